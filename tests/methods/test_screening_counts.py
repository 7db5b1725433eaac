"""One pass gives the call rates and the common variants, and the rare ones are not read again."""

import numpy as np
import pytest

import hail_strat
from hail_strat.genotypes.blocks import ArrayReader
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.methods import call_rates
from hail_strat.methods.screening_counts import ScreeningCounts
from plink_adapter.bed import BedReader, pack
from sequence_data import IS_RARE, count_reads, sequenced_fileset

N_SAMPLES, MIN_MAF = 401, 0.02


def naive_maf(dosages):
    frequency = np.ma.masked_less(dosages, 0).mean(axis=1).filled(0) / 2
    return np.minimum(frequency, 1 - frequency)


@pytest.mark.parametrize("n_left", [N_SAMPLES, 390, 301, 300, 60])
def test_no_variant_is_lost_that_becomes_common_as_samples_leave(n_left):
    rng = np.random.default_rng(n_left)
    # Those who leave are called and lack the minor allele, which raises its frequency most.
    dosages = np.zeros((3000, N_SAMPLES), np.int8)
    dosages[:, :n_left] = rng.binomial(2, rng.uniform(0, 0.04, (3000, 1)), (3000, n_left))
    dosages[::2] = 2 - dosages[::2]
    dosages[:, :n_left][rng.random((3000, n_left)) < rng.uniform(0, 1, (3000, 1)) ** 4] = -1
    with ThreadEngine(2) as threads:
        genotypes = Genotypes.of([ArrayReader(pack(dosages), N_SAMPLES)], threads)
        counted = ScreeningCounts.of(genotypes, np.ones(N_SAMPLES, bool), MIN_MAF).among(
            np.arange(N_SAMPLES) < n_left
        )
    np.testing.assert_allclose(counted.call_rate, (dosages >= 0).mean(axis=0))
    maf = naive_maf(dosages[:, :n_left])
    np.testing.assert_allclose(counted.counts.maf, maf[counted.places], atol=1e-12)
    assert 0 < np.delete(maf, counted.places).max() < MIN_MAF


@pytest.mark.parametrize(("function", "n_reads"), [("pca", 1), ("eigenstrat", 2)])
def test_the_screening_reads_the_rare_variants_of_a_fileset_once(tmp_path, monkeypatch, function, n_reads):
    prefix = sequenced_fileset(tmp_path)
    monkeypatch.setattr(call_rates, "SKETCH_VARIANTS", n_sketched := 256)
    reads = count_reads(monkeypatch, BedReader)
    result = getattr(hail_strat, function)(prefix, k=2)
    assert result.fit.roles.counts()["low_call_rate"] == 3
    assert result.fit.relatives.pairs.tolist() == [[0, 1]]
    assert result.fit.relatives.n_variants[0] <= np.count_nonzero(~IS_RARE)
    assert np.median(reads[IS_RARE]) == n_reads
    assert reads[IS_RARE].sum() <= n_reads * IS_RARE.sum() + n_sketched
