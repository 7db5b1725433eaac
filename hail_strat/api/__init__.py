"""The public functions."""

from hail_strat.api.functions import aims, demo, eigenstrat, gram, laplacian, pca, project

__all__ = ["aims", "demo", "eigenstrat", "gram", "laplacian", "pca", "project"]
