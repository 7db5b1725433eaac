"""BGEN files as the input of a run."""
