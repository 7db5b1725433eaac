"""Flagged rows against the array of their numbers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hail_strat.genotypes.rows import FlaggedRows
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from plink_adapter.bed import BedReader


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 1])
def test_they_are_indexed_as_their_numbers_are(share):
    rng = np.random.default_rng(0)
    flags = rng.random(1003) < share
    rows, numbers = FlaggedRows.of(flags) - 5, np.flatnonzero(flags) - 5
    for start, stop in rng.integers(0, len(numbers) + 9, (100, 2)).tolist():
        part, expected = rows[start:stop], numbers[start:stop]
        assert len(part) == len(expected)
        for key in (slice(None), rng.random(len(part)) < 0.5, rng.permutation(len(part)).astype(np.uint64)):
            assert_array_equal(np.asarray(part[key]), expected[key])
    with pytest.raises(IndexError):
        rows[np.array([len(rows)])]


@pytest.mark.parametrize("n_parts", [1, 4])
def test_a_pass_sends_under_a_byte_a_variant(n_parts):
    parts = [BedReader(f"{number}.bed", 1000, 1_000_000 // n_parts) for number in range(n_parts)]
    genotypes = Genotypes.of(parts, ThreadEngine(1)).select(variants=np.arange(1_000_000) % 9 > 0)
    assert len(pickle.dumps(genotypes._recipes(genotypes.spans))) < 250_000
