"""The rules of each kind of chromosome in the test."""

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.methods.association.statistics import Note
from plink_adapter.chromosomes import Chromosome
from plink_adapter.frozen import frozen
from plink_adapter.sex import MALE, UNKNOWN_SEX

_AS_AUTOSOMES = tuple(kind for kind in Chromosome if kind not in (Chromosome.X, Chromosome.Y))


@frozen
class Stratum:
    """Chromosomes that are tested alike: on the flagged ``samples``, adjusted for ``predictors``."""

    kinds: tuple[Chromosome, ...]
    samples: np.ndarray
    predictors: np.ndarray
    #: The reason to give when it has no sample.
    why_empty: Note = Note.TOO_FEW_SAMPLES
    #: Flags the samples with one copy, where others have two.
    haploid: np.ndarray | None = None

    def variants(self, cohort: Cohort) -> np.ndarray:
        flags: np.ndarray = cohort.variants.is_biallelic & cohort.genome.on(*self.kinds)
        return flags


def strata(cohort: Cohort, fit: Fit, left_out: np.ndarray) -> list[Stratum]:
    """The autosomes' come first, even if there are none; the others only if they have variants.

    On X, sex is a covariate where known. On Y only males count. Calls count as stored, as in PLINK 2.
    """
    predictors, sex = np.hstack([fit.scores, cohort.covariates.values]), cohort.samples["SEX"].to_numpy()
    tested = ~left_out & ~np.isnan(predictors).any(axis=1)
    found = [Stratum(_AS_AUTOSOMES, tested, predictors)]
    if cohort.genome.on(Chromosome.X).any():
        with_sex = np.column_stack([predictors, sex == MALE, sex == UNKNOWN_SEX])
        found.append(Stratum((Chromosome.X,), tested, with_sex, haploid=sex == MALE))
    if Chromosome.Y in cohort.genome.contig_kinds:
        found.append(Stratum((Chromosome.Y,), tested & (sex == MALE), predictors, Note.NO_MALES))
    return found
