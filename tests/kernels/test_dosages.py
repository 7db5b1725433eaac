"""The kernels that pack calls, against the NumPy that packs those of a .pgen."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hail_strat.kernels.dosages import as_dosages, draw_calls, pack_counts
from plink_adapter import bed
from plink_adapter.packing import CALL_DISTANCE, NO_DOSAGE, STEPS
from plink_adapter.whole_dosages import MISSING, fill_missing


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
    fill_missing(counts, a2)
    assert_array_equal(draw_calls(steps).packed, bed.pack(2 - counts.view(np.int8)))


def test_one_step_is_a_fraction():
    steps = np.array([[0, STEPS, 2 * STEPS, NO_DOSAGE]] * 2, np.uint16)
    assert not draw_calls(steps).has_fractions
    steps[0, 1] += 1
    assert draw_calls(steps).has_fractions
