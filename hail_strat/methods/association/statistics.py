"""The fields of a variant's result, and the reasons for having none."""

from enum import IntEnum

import numpy as np


class Field(IntEnum):
    """The last axis of the array of statistics."""

    N = 0
    A1_FREQUENCY = 1
    BETA = 2
    STANDARD_ERROR = 3
    CHI_SQUARE = 4
    RAW_CHI_SQUARE = 5
    NOTE = 6
    #: The phenotype's sum over the ``N`` samples: the number of cases, where it has any.
    PHENOTYPE_SUM = 7
    MINOR_ALLELE_COUNT = 8
    DOSAGE_R2 = 9


class Note(IntEnum):
    """Why a variant has no statistic. Its lower-case name is what users see."""

    NONE = 0
    NO_CALLS = 1
    CONSTANT_GENOTYPE = 2
    TOO_FEW_SAMPLES = 3
    CONSTANT_PHENOTYPE = 4
    PHENOTYPE_EXPLAINED_BY_COVARIATES = 5
    GENOTYPE_EXPLAINED_BY_COVARIATES = 6
    NO_MALES = 7
    MULTIALLELIC = 8


def untested(n_variants: int, n_phenotypes: int, note: Note) -> np.ndarray:
    statistics = np.full((n_variants, n_phenotypes, len(Field)), np.nan, np.float32)
    statistics[..., Field.N], statistics[..., Field.NOTE] = 0, note
    return statistics
