"""The Gram matrix of a cohort, in bands of rows so that it need never be held whole."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.fit import Fit
from hail_strat.data.settings import ScreeningSettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.screening import screen
from hail_strat.pipeline.study import Study

TILE_SAMPLES = 2048


def screened_matrix(study: Study, settings: ScreeningSettings) -> Standardized:
    screening = screen(study, settings)
    return Standardized.of(study.genotypes.select(variants=screening.variants), screening.gram_samples())


def fitted_matrix(genotypes: Genotypes, fit: Fit) -> Standardized:
    return Standardized.of(genotypes.select(variants=fit.variants), fit.roles.fitted)


def lower_bands(matrix: Standardized) -> Iterator[tuple[int, np.ndarray]]:
    """The first row of each band, and the band as far as its diagonal."""
    n = matrix.n_samples
    tiles = [np.arange(start, min(start + TILE_SAMPLES, n)) for start in range(0, n, TILE_SAMPLES)]
    for index, rows in enumerate(tiles):
        parts = [*(matrix.gram(rows, columns) for columns in tiles[:index]), matrix.gram(rows)]
        yield int(rows[0]), np.hstack(parts)


def bands_of(gram: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    return ((start, gram[start : start + TILE_SAMPLES]) for start in range(0, len(gram), TILE_SAMPLES))
