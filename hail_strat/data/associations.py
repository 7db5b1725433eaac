"""The statistics of every variant and phenotype, and their tables."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from hail_strat.kernels.tails import log_p_of
from hail_strat.methods.association.statistics import Field, Note

P_COLUMNS = ("P", "P_GC", "P_RAW", "P_RAW_GC")
COLUMNS = (
    *("CHR", "SNP", "BP", "A1", "A2", "TEST", "NMISS", "A1_FREQ", "BETA", "SE"),
    *("CHISQ", "P", "P_GC", "CHISQ_RAW", "P_RAW", "P_RAW_GC", "NOTE"),
)


@dataclass(frozen=True)
class TestedPhenotype:
    __test__ = False  # Not a test class, whatever pytest makes of the name.

    name: str
    test: str
    n_samples: int
    #: None for a quantitative phenotype.
    n_cases: int | None
    lambda_raw: float
    lambda_adjusted: float


@dataclass(frozen=True)
class Associations:
    """``statistics`` is float32 (n_variants, n_phenotypes, ``Field``), in the order of ``variants``."""

    variants: pl.DataFrame
    statistics: np.ndarray
    phenotypes: list[TestedPhenotype]

    def log_p(self, phenotype: int) -> dict[str, np.ndarray]:
        """The natural logarithm of each of ``P_COLUMNS``."""
        tested, logs = self.phenotypes[phenotype], []
        for field, inflation in (
            (Field.CHI_SQUARE, tested.lambda_adjusted),
            (Field.RAW_CHI_SQUARE, tested.lambda_raw),
        ):
            chi_square = self.statistics[:, phenotype, field].astype(np.float64)
            logs.append(log_p_of(chi_square))
            logs.append(log_p_of(chi_square / inflation) if inflation > 1 else logs[-1])
        return dict(zip(P_COLUMNS, logs, strict=True))

    def table(self, phenotype: int, p_column: Any = None) -> pl.DataFrame:
        """The ``COLUMNS`` of P.assoc. ``p_column(name, log_p)`` makes a P column; by default, of floats."""
        values = np.ascontiguousarray(self.statistics[:, phenotype].T)
        notes = pl.Series("NOTE", [".", *(note.name.lower() for note in Note if note)])
        make = p_column or (lambda name, log_p: pl.Series(name, np.exp(log_p)))
        return self.variants.with_columns(
            *(make(name, log_p) for name, log_p in self.log_p(phenotype).items()),
            notes.gather(values[Field.NOTE].astype(np.uint32)),
            TEST=pl.lit("ADD"),
            NMISS=values[Field.N].astype(np.int32),
            A1_FREQ=values[Field.A1_FREQUENCY],
            BETA=values[Field.BETA],
            SE=values[Field.STANDARD_ERROR],
            CHISQ=values[Field.CHI_SQUARE],
            CHISQ_RAW=values[Field.RAW_CHI_SQUARE],
        ).select(COLUMNS)

    def summary(self, phenotype: int) -> dict[str, Any]:
        tested, values = self.phenotypes[phenotype], self.statistics[:, phenotype]
        notes = np.bincount(values[:, Field.NOTE].astype(np.int64), minlength=len(Note))
        threshold = 0.05 / max(1, int(notes[Note.NONE]))
        critical = math.pow(NormalDist().inv_cdf(threshold / 2), 2)
        return {
            "test": tested.test,
            "n_samples": tested.n_samples,
            "n_cases": tested.n_cases,
            "variants_tested": int(notes[Note.NONE]),
            "variants_not_tested": {
                note.name.lower(): int(notes[note]) for note in Note if note and notes[note]
            },
            "lambda_raw": tested.lambda_raw,
            "lambda_adjusted": tested.lambda_adjusted,
            "bonferroni_p": threshold,
            "hits_raw": int((values[:, Field.RAW_CHI_SQUARE] > critical).sum()),
            "hits_adjusted": int((values[:, Field.CHI_SQUARE] > critical).sum()),
        }
