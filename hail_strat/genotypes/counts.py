"""Counts by variant and by sample from one reading of the calls, or from none where they were stored."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls, SampleMask


class CallCounts(NamedTuple):
    """The table of `Calls.count`, and every sample's missing calls."""

    table: np.ndarray
    n_missing: np.ndarray

    @classmethod
    def of(cls, pieces: Iterable[Calls], mask: SampleMask, n_samples: int) -> "CallCounts":
        """``mask`` chooses the samples of the table."""
        everyone = SampleMask.everyone(n_samples)
        tables, n_missing = [np.empty((0, 3), np.int32)], np.zeros(n_samples, np.int32)
        for calls in pieces:
            for tile in calls.tiles():
                tables.append(calls[tile].count(mask))
                n_missing += calls[tile].count_by_sample(everyone)
        return cls(np.concatenate(tables), n_missing)


@runtime_checkable
class Counted(Protocol):
    """A `CallReader` whose calls were counted as they were written."""

    def counts(self, rows: np.ndarray) -> CallCounts:
        """Of all the stored samples at these ascending ``rows``."""


def counting_spans(genotypes: Genotypes, mask: SampleMask) -> list[slice]:
    """The spans at which `count_span` reads least."""
    is_counted = all(isinstance(part, Counted) for part in genotypes.parts)
    return genotypes.part_spans if is_counted and _is_everyone(genotypes, mask) else genotypes.spans


def count_span(recipe: BlockRecipe, mask: SampleMask, n_samples: int) -> CallCounts:
    part, *others = recipe.parts
    if isinstance(part, Counted) and not others and _is_everyone(recipe, mask):
        return part.counts(recipe.rows)
    return CallCounts.of([recipe.read().calls], mask, n_samples)


def _is_everyone(source: Genotypes | BlockRecipe, mask: SampleMask) -> bool:
    return source.samples is None and mask.n_included == source.parts[0].n_samples
