"""The kernels that pack calls, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hail_strat.kernels.dosages import as_dosages, draw_calls, fill_missing, pack_counts
from plink_adapter import bed
from plink_adapter.packing import CALL_DISTANCE, MISSING, NO_DOSAGE, STEPS


def naive_fill(counts, dosages):
    """The draws of version 0.2.0, on which saved fits rest."""
    draws = np.random.PCG64(0).random_raw(2**19).view("<u2") // 4
    filled = counts.copy()
    for row, values in zip(filled, dosages.astype(float), strict=True):
        places = np.flatnonzero((row == MISSING) & (values > -1))
        steps = np.rint(values[places].clip(0, 2) * STEPS).astype(int)
        row[places] = (steps + draws[steps.sum() % 2**20 + places]) // STEPS
    return filled


@pytest.mark.parametrize("n_samples", [1, 6, 131])
def test_counts_are_packed_as_in_a_bed(n_samples):
    counts = np.random.default_rng(0).integers(-1, 3, (9, n_samples), np.int8)
    assert_array_equal(pack_counts(counts), bed.pack(counts))


@pytest.mark.parametrize("n_samples", [2, 113, 32_770])
def test_every_dosage_gets_the_call_that_a_pgen_gives(n_samples):
    steps = np.random.default_rng(0).permutation([*range(2 * STEPS + 1), NO_DOSAGE]).astype(np.uint16)
    steps = steps.reshape(-1, n_samples)
    dosages = np.where(steps == NO_DOSAGE, np.nan, steps / STEPS).astype(np.float32)
    assert_array_equal(as_dosages(steps), dosages)
    a2 = 2 - dosages
    counts = np.where(np.abs(a2 - np.rint(a2)) < CALL_DISTANCE, np.rint(a2), MISSING).astype(np.uint8)
    counts = naive_fill(counts, a2)
    assert_array_equal(draw_calls(steps).packed, bed.pack(2 - counts.view(np.int8)))


@pytest.mark.parametrize("n_samples", [1, 70, 1001])
def test_only_missing_calls_that_have_a_dosage_are_filled(n_samples):
    rng = np.random.default_rng(0)
    dosages = rng.uniform(-0.01, 2.01, (30, n_samples)).astype(np.float32)
    dosages.flat[::7], dosages.flat[::11] = np.nan, -9
    counts = rng.integers(0, 4, (30, n_samples + 3), np.uint8)
    expected = np.hstack([naive_fill(counts[:, :-3], dosages), counts[:, -3:]])
    fill_missing(counts, dosages)
    assert_array_equal(counts, expected)


def test_one_step_is_a_fraction():
    steps = np.array([[0, STEPS, 2 * STEPS, NO_DOSAGE]] * 2, np.uint16)
    assert not draw_calls(steps).has_fractions
    steps[0, 1] += 1
    assert draw_calls(steps).has_fractions
