"""One module a source of genotypes, behind one interface."""
