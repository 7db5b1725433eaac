"""Whether -9 and its like are numbers, or stand for missing ones."""

from __future__ import annotations

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

CODES = (-9, -99, -999, -9999)
Meaning = Literal["missing", "number", "ambiguous"]

# Distances from the nearest other value, in standard deviations of the column.
_NEAR, _FAR = 1, 3
# By chance, two equally likely values differ in count by under four times its root (P = 0.002).
_CHANCE_EXCESS = 4
_N_NEIGHBOURS = 10


def meaning_of(code: int, numbers: NDArray[np.float64], given: pl.Series) -> Meaning:
    """What a code means among the ``numbers`` that were read from a ``given`` column."""
    meaning = _judged_by_others(code, numbers)
    if code == -9 and given.dtype == pl.String and (given == "-9").any():
        # This is how PLINK writes a missing value, so text needs evidence that it is anything else.
        if not given.is_in(["-8", "-10"]).any():
            return "missing"
        if meaning == "number" and not (numbers % 1 > 0).any():
            return "ambiguous"
    return meaning


def _judged_by_others(code: int, numbers: NDArray[np.float64]) -> Meaning:
    """A code is missing if it stands out: far from the other values, or much commoner than its neighbours."""
    others = numbers[~np.isnan(numbers) & ~np.isin(numbers, CODES)]
    if code < 2 * others.min(initial=0):
        return "missing"
    values, counts = np.unique(others, return_counts=True)
    distances = np.abs(values - code)
    is_whole = ((values == values.round()) & (np.abs(values) < 2**53)).all()
    step = max(1, np.gcd.reduce(values.astype(np.int64))) if is_whole else 0
    # Among multiples of 3, -9 is in a run with -6 and -12. Among multiples of 5 it cannot occur.
    if step and code % step and len(others) >= _N_NEIGHBOURS:
        return "missing"
    is_in_run = (distances == step).any()
    if is_in_run:
        usual = variance = counts[distances == step].mean()
    else:
        # Where the neighbours never repeat, or there are none below, a repeat is no chance.
        usual = counts[distances.argsort()[:_N_NEIGHBOURS]].mean() if values[0] < code else 1
        variance = usual - 1
    if np.count_nonzero(numbers == code) > usual + _CHANCE_EXCESS * np.sqrt(variance):
        # In a run of whole numbers, some of them are real.
        return "ambiguous" if is_in_run else "missing"
    if is_in_run or distances.min() <= _NEAR * others.std():
        return "number"
    return "missing" if distances.min() > _FAR * others.std() else "ambiguous"
