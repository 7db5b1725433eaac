"""What a panel is chosen from, and what a method gives back."""

from functools import cached_property

import numpy as np

from hail_strat.kernels.calls import SampleMask
from hail_strat.methods.standardized import Standardized
from plink_adapter.frozen import frozen

#: Shortlists are decoded for at most this many samples, which gives a correlation to about 0.02.
MAX_DECODED_SAMPLES = 3000


@frozen
class Panel:
    """``variants`` (rows of the pool), best first; each one's score, and what the user should know."""

    variants: np.ndarray
    scores: np.ndarray
    notes: tuple[str, ...] = ()


@frozen
class Pool:
    """The rows of ``x`` that are ``free`` to be chosen, and those ``included`` in any case."""

    x: Standardized
    free: np.ndarray
    included: np.ndarray

    @property
    def size(self) -> int:
        """The size of the largest possible panel."""
        return int(self.free.sum()) + len(self.included)

    @cached_property
    def candidates(self) -> Standardized:
        return self.x.without(~self.free)

    @cached_property
    def decoded_samples(self) -> np.ndarray:
        """The columns of ``x`` that ``decode`` gives."""
        n = self.x.n_samples
        return np.sort(np.random.default_rng(0).permutation(n)[:MAX_DECODED_SAMPLES])

    def decode(self, variants: np.ndarray) -> np.ndarray:
        """These rows of ``x`` for ``decoded_samples``, as float32."""
        return decode(self.x.of_variants(variants), self.x.samples[self.decoded_samples])

    def best(self, scores: np.ndarray, size: int, ties: np.ndarray | None = None) -> Panel:
        """The included variants, then the free ones by descending score, then by ``ties``."""
        free = np.flatnonzero(self.free)
        order = np.lexsort((-scores[free],) if ties is None else (-ties[free], -scores[free]))
        variants = np.concatenate([self.included, free[order[: size - len(self.included)]]])
        return Panel(variants, np.where(self.free[variants], scores[variants], np.nan))


def decode(x: Standardized, samples: np.ndarray) -> np.ndarray:
    """A small ``x`` as float32 (n_variants, len(samples)), for any samples of its source."""
    calls = x.genotypes.select(samples=samples).collect()
    return calls.decode(SampleMask.everyone(calls.n_samples), x.scaling.mean, x.scaling.scale)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Centre each row and give it length 1, in place, so that products of rows are correlations."""
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-20)[:, None]
    return rows
