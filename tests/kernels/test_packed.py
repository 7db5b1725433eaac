"""Every kernel on packed calls against its float64 twin, over shapes that straddle the vector widths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import naive
from cohorts import as_calls, random_dosages
from hail_strat.kernels import pairs
from hail_strat.kernels.calls import Counts, SampleMask
from hail_strat.kernels.loops import lookups
from hail_strat.kernels.products import SCRATCH_SHAPE, CenteredCalls, Columns, accumulator, ungroup

sizes = st.sampled_from([1, 2, 3, 5, 31, 63, 255, 256, 257, 513, 1030])


def for_any_cohort(test):
    """Give ``test`` a generator, dosages, the same as calls in shuffled rows, and some of the samples."""

    @settings(max_examples=30, deadline=None, derandomize=True, database=None)
    @given(sizes, sizes, st.sampled_from([0, 0.01, 0.3, 1]), st.integers(0, 1000))
    def run(n_variants, n_samples, missing, seed):
        random = np.random.default_rng(seed)
        dosages, order = (
            random_dosages(random, n_variants, n_samples, missing),
            random.permutation(n_variants),
        )
        included = random.random(n_samples) < random.choice([0.7, 1])
        included[0] = True
        test(random, dosages[order], as_calls(dosages)[order], included)

    return run


def centered(dosages, calls, included):
    mask = SampleMask.of(included)
    counts = Counts(calls.count(mask), mask.n_included)
    fast = CenteredCalls(calls, mask, counts.mean, calls.find_missing(mask, counts.n_missing))
    return fast, np.nan_to_num(dosages - counts.mean[:, None]) * included


def assert_product(actual, left, right, precision):
    size = np.sqrt((left**2).sum(axis=1, keepdims=True) + 1) * np.abs(right).max(axis=0)
    assert (np.abs(actual - left @ right) <= precision * size).all()


@for_any_cohort
def test_counts_and_missing_lists(_, dosages, calls, included):
    mask, seen = SampleMask.of(included), np.where(included, dosages, 0)
    counts = calls.count(mask)
    assert_array_equal(
        counts.T, [np.isnan(seen).sum(axis=1), (seen == 1).sum(axis=1), (seen == 2).sum(axis=1)]
    )
    assert_array_equal(calls.count_by_sample(mask), np.isnan(seen).sum(axis=0))
    assert_array_equal(calls.count_by_sample(mask, heterozygous=True), (seen == 1).sum(axis=0))
    missing = calls.find_missing(mask, counts[:, 0])
    assert_array_equal(missing.samples, np.nonzero(np.isnan(seen))[1])
    assert_array_equal(np.diff(missing.starts), np.isnan(seen).sum(axis=1))


@for_any_cohort
def test_decoding(random, dosages, calls, included):
    mean, scale = random.uniform(0, 2, (2, len(dosages)))
    expected = np.nan_to_num((dosages - mean[:, None]) * scale[:, None]) * included
    assert_allclose(calls.decode(SampleMask.of(included), mean, scale), expected, atol=1e-6)
    assert_array_equal(calls.dosages(), dosages)


@for_any_cohort
def test_transposing_and_choosing_samples(random, dosages, calls, included):
    assert_array_equal(calls.transposed().dosages(), dosages.T)
    samples = random.permutation(np.flatnonzero(included))
    assert_array_equal(calls.of_samples(samples).dosages(), dosages[:, samples])


@for_any_cohort
def test_products(random, dosages, calls, included):
    fast, x = centered(dosages, calls, included)
    width = random.choice([1, 16, 19])
    # Columns of very different sizes are rounded each on its own scale.
    right = (
        random.normal(size=(len(included), width)) * included[:, None] * 10.0 ** random.integers(-6, 6, width)
    )
    assert_product(fast.times(Columns.of(right)), x, right, 1e-4)
    assert_product(fast.times(Columns.of(right, precise=True)), x, right, 1e-8)
    left, out = random.normal(size=(len(dosages), width)), accumulator(len(included), width)
    fast.add_transposed_times(Columns.of(left), out)
    assert_product(ungroup(out, len(included), width)[included], x.T[included], left, 2e-4)
    some, out = random.permutation(len(dosages))[::2], accumulator(len(included), width)
    fast.add_transposed_times(Columns.of(left[some]), out, some)
    assert_product(ungroup(out, len(included), width)[included], x[some].T[included], left[some], 2e-4)


@pytest.mark.parametrize("dosage", [2, np.nan])
def test_sums_do_not_overflow_at_the_extremes(dosage):
    dosages, included = np.full((3, 70_001), float(dosage)), np.ones(70_001, bool)
    # A mean of 0 would hide the sum over the missing calls, which it multiplies.
    dosages[:, 0] = 1
    fast, x = centered(dosages, as_calls(dosages), included)
    right = np.column_stack([np.ones(70_001), np.full(70_001, -1.0)])
    right[0] = 0.25
    assert_allclose(fast.times(Columns.of(right, precise=True)), x @ right, atol=1e-6)


@for_any_cohort
def test_king_counts(random, dosages, calls, _):
    chosen = random.integers(0, len(dosages), (20, 2))
    _, opposite, mixed, first, second = pairs.king_counts(
        pairs.bit_planes(calls, SampleMask.everyone(calls.n_samples)), chosen
    ).T
    fewer = np.where(np.minimum(first, second) > 0, np.minimum(first, second), np.nan)
    assert_allclose(
        0.5 - (4 * opposite + mixed) / (4 * fewer), [naive.kinship(*dosages[pair]) for pair in chosen]
    )


@for_any_cohort
def test_pruning_a_pair_follows_r_squared(random, dosages, calls, included):
    for pair in random.integers(0, len(dosages), (10, 2)):
        planes, r2 = (
            pairs.bit_planes(calls[pair], SampleMask.of(included)),
            naive.r_squared(*dosages[pair][:, included]),
        )
        windows, maf = (np.zeros(2, np.int64), np.arange(2)), np.array([0.1, 0.2])
        assert pairs.prune(planes, *windows, maf, r2 + 1e-9).all()
        if r2 > 1e-8:
            assert pairs.prune(planes, *windows, maf, r2 - 1e-9).tolist() == [False, True]


@for_any_cohort
def test_counts_of_the_columns_of_bit_planes(random, dosages, calls, included):
    counts = pairs.column_counts(pairs.bit_planes(calls, SampleMask.everyone(calls.n_samples)))
    expected = np.transpose([flags.sum(axis=0) for flags in (np.isnan(dosages), dosages == 1, dosages == 2)])
    is_called = expected[:, 0] < len(dosages)
    assert sorted(counts.table[counts.n_called > 0].tolist()) == sorted(expected[is_called].tolist())


def test_the_sums_of_a_sweep_of_lookups_end_within_the_scratch():
    assert SCRATCH_SHAPE[0] >= lookups._SUMS + lookups.ROWS_PER_SWEEP
