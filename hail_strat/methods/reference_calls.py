"""Recognises samples whose reference calls are missing, as when VCFs of one or a few samples are merged."""

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, SampleMask

#: The reason of a sample that is set aside for it.
NO_REFERENCE_CALLS = "no_reference_calls"
#: Fewer samples show no allele frequencies, and are judged one by one.
FEW_SAMPLES = 5
#: A kind of call is absent when no more than a trace is found, where at least so many were expected.
TRACE, MIN_EXPECTED = 0.05, 30
#: Heterozygotes and ALT homozygotes are each over this share of a genome's variant calls.
MIN_SHARE = 0.1
#: Between a variant's missing calls and its genotypes; and in standard errors.
MIN_CORRELATION, MIN_ERRORS = 0.3, 4.0
#: Homozygotes are lost when under this share of those that Hardy-Weinberg expects are called.
MAX_SURVIVING = 0.7
#: A sample that has lost them is heterozygous at this many times the usual share of its calls.
HETEROZYGOUS_EXCESS = 1.1


def lack_reference_calls(sketch: Calls, samples: np.ndarray) -> np.ndarray:
    """Flags those of ``samples`` that have no homozygous reference calls, or far too few."""
    own = Counts(sketch.transposed().count(SampleMask.everyone(len(sketch))), len(sketch))
    flags = samples & _have_none(own)
    if sketch.n_samples >= FEW_SAMPLES:
        # Beside other samples, the absent calls show as missing ones.
        flags &= own.n_missing > MIN_SHARE * len(sketch)
    suspects = flags | _have_few(own, samples)
    if _homozygotes_are_missing(sketch, suspects) and _miss_what_others_have_twice(sketch, suspects, samples):
        flags = suspects
    elif flags.sum() >= FEW_SAMPLES and not _homozygotes_are_missing(sketch, flags):
        flags = np.zeros_like(flags)
    return samples if _homozygotes_are_missing(sketch, samples & ~flags) else flags


def _n_a2_twice(counts: Counts) -> np.ndarray:
    return np.asarray(counts.n_called - counts.n_heterozygous - counts.table[:, 2])


def _have_none(own: Counts) -> np.ndarray:
    n_others = np.minimum(own.n_heterozygous, own.table[:, 2])
    is_enough = n_others > np.maximum(MIN_EXPECTED, MIN_SHARE * own.n_called)
    return np.asarray(is_enough & (_n_a2_twice(own) < TRACE * n_others))


def _have_few(own: Counts, samples: np.ndarray) -> np.ndarray:
    """Flags those with fewer calls than the well-called ``samples``, and more heterozygotes among them."""
    share = own.n_heterozygous / np.maximum(own.n_called, 1)
    usual = np.quantile(own.n_called[samples], 0.75)
    most = HETEROZYGOUS_EXCESS * np.median(share[samples & (own.n_called >= usual)])
    return np.asarray(samples & (own.n_called < (1 - MIN_SHARE) * usual) & (share > most))


def _miss_what_others_have_twice(sketch: Calls, suspects: np.ndarray, samples: np.ndarray) -> bool:
    """Poorly called hybrids lack homozygotes too, but miss calls whatever the other samples have there."""
    if not (rest := samples & ~suspects).any():
        return True
    others = Counts(sketch.count(SampleMask.of(rest)), int(rest.sum()))
    n_missing = sketch.count(SampleMask.of(suspects))[:, 0]
    return _correlate(n_missing, _n_a2_twice(others) / np.maximum(others.n_called, 1))


def _homozygotes_are_missing(sketch: Calls, samples: np.ndarray) -> bool:
    """Whether the variants that miss most calls lack homozygotes, and missing calls follow the genotypes."""
    if (n_samples := int(samples.sum())) < FEW_SAMPLES:
        return False
    table = sketch.count(SampleMask.of(samples))
    called = table[table[:, 0] < n_samples]
    counts = Counts(called[called[:, 1] > 0], n_samples)
    if not counts.n_missing.any():
        return False
    # A backcross lacks one homozygote too, but which calls it misses has nothing to do with its genotypes.
    if not (
        _correlate(counts.n_missing, counts.n_heterozygous / counts.n_called)
        or _correlate(counts.n_called, counts.maf)
        or _correlate(counts.n_called, counts.mean)
    ):
        return False
    # With few calls a variant, those that have a heterozygote would lack homozygotes for that alone.
    return any(
        _lack_homozygotes(Counts(called[called[:, 0] >= least], n_samples))
        for least in np.quantile(counts.n_missing, [0, 0.5, 0.75])
    )


def _lack_homozygotes(counts: Counts) -> bool:
    """Under Hardy-Weinberg 4 AA BB = AB (AB - 1) on average, whichever allele is the reference.

    So the ratio of the two sides is the share of one homozygote that is called. Structure only raises it.
    """
    weights = 1 / (4.0 * counts.n_called)
    expected = weights * counts.n_heterozygous * (counts.n_heterozygous - 1)
    deficit = MAX_SURVIVING * expected - 4 * weights * counts.table[:, 2] * _n_a2_twice(counts)
    is_beyond_chance = deficit.sum() > MIN_ERRORS * np.sqrt(len(deficit)) * deficit.std()
    return bool(is_beyond_chance and MIN_EXPECTED < expected.sum() < counts.n_missing.sum())


def _correlate(x: np.ndarray, y: np.ndarray) -> bool:
    least = max(MIN_CORRELATION, MIN_ERRORS / np.sqrt(len(x)))
    return bool(np.mean((x - x.mean()) * y) > least * x.std() * y.std() > 0)
