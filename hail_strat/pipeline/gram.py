"""The Gram matrix and the GRM of a cohort, in bands of rows so that neither need be held whole."""

from collections.abc import Callable, Iterator

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.settings import ScreeningSettings, Settings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.relationships import Relationships
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study

TILE_SAMPLES = 2048
#: The first row of each band of a symmetric matrix, and the band as far as its diagonal.
Bands = Iterator[tuple[int, np.ndarray]]


def screened_matrix(study: Study, screening: Screening) -> Standardized:
    return Standardized.of(study.genotypes.select(variants=screening.variants), screening.roles.fitted)


def screened_relationships(study: Study, screening: Screening, settings: Settings) -> Relationships:
    variants = screening.variants if _filters_variants(settings.screening) else None
    return _relationships(study.cohort, study.genotypes, variants, screening.roles.fitted, settings)


def fitted_relationships(analysis: Analysis, genotypes: Genotypes) -> Relationships:
    fit, settings = analysis.fit, analysis.settings
    variants = fit.variants if fit.regions or _filters_variants(settings.screening) else None
    return _relationships(analysis.cohort, genotypes, variants, fit.roles.fitted, settings)


def _filters_variants(settings: ScreeningSettings) -> bool:
    has_lists = settings.fit_variants is not None or settings.fit_exclude_regions is not None
    return has_lists or settings.prune or settings.min_maf > 0 or settings.max_missing < 1


def _relationships(
    cohort: Cohort, genotypes: Genotypes, variants: np.ndarray | None, samples: np.ndarray, settings: Settings
) -> Relationships:
    """Without ``variants``, of all the autosomal ones: plink2 counts the monomorphic ones too."""
    chosen = genotypes.select(variants=cohort.genome.autosomal() if variants is None else variants)
    has_pedigree = "FOUNDER" in cohort.samples.columns and not settings.quality.nonfounders
    return Relationships.of(
        chosen, samples, cohort.samples["FOUNDER"].to_numpy() if has_pedigree else samples
    )


def lower_bands(matrix: Standardized) -> Bands:
    return _bands(matrix.n_samples, matrix.gram)


def relationship_bands(relationships: Relationships) -> Bands:
    """Each band is a stack of two: the relationships, and the numbers of variants that they are of."""
    return _bands(len(relationships.samples), relationships.tile)


def _bands(n: int, tile: Callable[[np.ndarray, np.ndarray | None], np.ndarray]) -> Bands:
    tiles = [np.arange(start, min(start + TILE_SAMPLES, n)) for start in range(0, n, TILE_SAMPLES)]
    for index, rows in enumerate(tiles):
        yield int(rows[0]), np.concatenate([tile(rows, columns) for columns in [*tiles[:index], None]], -1)
