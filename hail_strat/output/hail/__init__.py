"""Results as Hail Tables, annotations and a BlockMatrix."""
