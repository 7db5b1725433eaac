"""VCF and BCF files as the input of a run."""
