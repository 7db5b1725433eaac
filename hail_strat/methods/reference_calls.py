"""Recognises samples that were called only where they carry an ALT allele, as in a one-sample VCF."""

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, SampleMask

#: Fewer samples show no allele frequencies, and are judged one by one.
FEW_SAMPLES = 5
#: A kind of call is absent when no more than a trace is found, where at least so many were expected.
TRACE, MIN_EXPECTED = 0.05, 30
#: Heterozygotes and ALT homozygotes are each over this share of a genome's variant calls.
MIN_SHARE = 0.1
#: Between a variant's missing calls and its share of heterozygotes; and in standard errors.
MIN_CORRELATION, MIN_ERRORS = 0.1, 4.0


def lack_reference_calls(sketch: Calls, samples: np.ndarray) -> np.ndarray:
    """Flags those of ``samples`` that have no homozygous reference call."""
    if samples.sum() >= FEW_SAMPLES and _only_carriers_are_called(sketch, samples):
        return samples
    own = Counts(sketch.transposed().count(SampleMask.everyone(len(sketch))), len(sketch))
    n_others = np.minimum(own.n_heterozygous, own.table[:, 2])
    flags: np.ndarray = (
        samples
        & (n_others > np.maximum(MIN_EXPECTED, MIN_SHARE * own.n_called))
        & (_n_a2_twice(own) < TRACE * n_others)
    )
    if sketch.n_samples >= FEW_SAMPLES:
        # Beside other samples, the absent calls show as missing ones.
        flags &= own.n_missing > MIN_SHARE * len(sketch)
    if flags.sum() >= FEW_SAMPLES and not _only_carriers_are_called(sketch, flags):
        return np.zeros_like(flags)
    return flags


def _n_a2_twice(counts: Counts) -> np.ndarray:
    return np.asarray(counts.n_called - counts.n_heterozygous - counts.table[:, 2])


def _only_carriers_are_called(sketch: Calls, samples: np.ndarray) -> bool:
    """Whether each variant lacks one homozygote, which Hardy-Weinberg expects, and misses calls instead."""
    table = sketch.count(SampleMask.of(samples))
    counts = Counts(table[table[:, 0] < samples.sum()], int(samples.sum()))
    # Either allele may be the reference, since PLINK 1 orders them by frequency.
    n_rarer_twice = np.minimum(counts.table[:, 2], _n_a2_twice(counts))
    n_minor = counts.n_heterozygous + 2.0 * n_rarer_twice
    expected = (n_minor * (n_minor - 1) / (4 * counts.n_called - 2)).sum()
    if expected < max(MIN_EXPECTED, n_rarer_twice.sum() / TRACE) or counts.n_missing.sum() < expected / 2:
        return False
    # A backcross lacks one homozygote too, but does not miss most calls where most carriers are heterozygous.
    n_missing, share = counts.n_missing, counts.n_heterozygous / counts.n_called
    covariance = np.mean((n_missing - n_missing.mean()) * share)
    least = max(MIN_CORRELATION, MIN_ERRORS / np.sqrt(len(share)))
    return bool(covariance > least * n_missing.std() * share.std())
