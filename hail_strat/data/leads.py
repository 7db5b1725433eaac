"""The independent hits of one phenotype."""

from dataclasses import field

import numpy as np

from plink_adapter.frozen import frozen


def _none() -> np.ndarray:
    return np.empty(0, np.int64)


@frozen
class Locus:
    """The best variants around a lead, the lead among them: their ``rows``, and their r2 with it."""

    rows: np.ndarray
    r2: np.ndarray


@frozen
class Leads:
    """One entry for each lead, best first.

    Attributes
    ----------
    max_p
        The P-value that makes a hit.
    rows
        The leads' places among the cohort's variants.
    starts, ends, n_hits
        The first and last position, and the number, of the hits that each lead stands for, itself included.
    loci
        For the first few leads, what a view of the locus needs.
    """

    max_p: float = 0.0
    rows: np.ndarray = field(default_factory=_none)
    starts: np.ndarray = field(default_factory=_none)
    ends: np.ndarray = field(default_factory=_none)
    n_hits: np.ndarray = field(default_factory=_none)
    loci: list[Locus] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)
