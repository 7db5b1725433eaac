"""The GRM's files are plink2's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import naive
import peers
from end_to_end.studies import draw, fitted_variants, statuses, write_fileset
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.methods.relationships import Relationships
from hail_strat.pipeline import gram
from plink_adapter.plink_filesets import open_filesets


@pytest.fixture
def dosages(tmp_path, monkeypatch):
    """With a duplicate, two samples that share few calls, and variants that are constant, rare or on X."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gram, "TILE_SAMPLES", 70)
    values = draw(181, 1300, missing=0.08)
    values[:, 100] = np.where(np.isnan(values[:, 100]), np.nan, values[:, 0])
    values[:650, 1] = values[650:, 2] = values[10] = np.nan
    values[11:60] *= 0
    values[40:60, 7], values[60:90] = 1, np.nan_to_num(values[60:90])
    write_fileset("data", values, chromosomes=np.repeat(["1", "X"], [1250, 50]), sex=2)
    return values


def read_grm(prefix):
    return [np.fromfile(f"{prefix}.grm.{suffix}", "<f4") for suffix in ("bin", "N.bin")]


@pytest.mark.parametrize(
    ("options", "flags"), [({}, ""), ({"min_maf": 0.05}, "--maf 0.05"), ({"mac": 1}, "--mac 1")]
)
def test_gram_writes_the_grm_of_plink2(dosages, options, flags):
    hail_strat.gram("data", out="ours", **options)
    peers.run("plink2", *f"--bfile data {flags} --make-grm-bin --out theirs".split())
    (ours, our_counts), (theirs, their_counts) = read_grm("ours"), read_grm("theirs")
    assert_array_equal(our_counts, their_counts)
    assert_allclose(ours, theirs, atol=1e-5)
    assert np.loadtxt("ours.grm.id", str).tolist() == np.loadtxt("theirs.grm.id", str).tolist()


def test_frequencies_are_those_of_the_founders(dosages):
    is_founder = np.arange(181) % 3 > 0
    write_fileset("family", dosages[100:1000])
    with open("family.fam", "w") as fam:
        fam.writelines(f"f s{n} {'0 0' if flag else 's1 s2'} 0 -9\n" for n, flag in enumerate(is_founder))
    peers.run("plink2", "--bfile", "family", "--make-grm-bin", "--out", "theirs")
    with ThreadEngine(1) as threads:
        genotypes = Genotypes.of(open_filesets(["family"]).parts, threads)
        ours, _ = Relationships.of(genotypes, np.ones(181, bool), is_founder).tile(np.arange(181))
    # Two samples share none of these variants, for which plink2 writes NaN.
    assert_allclose(ours[np.tril_indices(181)], np.nan_to_num(read_grm("theirs")[0]), atol=1e-5)


def test_gram_returns_the_matrix_of_the_axes_whatever_it_writes(dosages):
    varies = np.nansum(dosages[:1250], axis=1) > 0
    assert_allclose(hail_strat.gram("data", out="ours"), naive.gram(dosages[:1250][varies]), atol=2e-5)


def test_the_grm_of_pca_is_of_the_fitted_samples_and_variants(dosages):
    hail_strat.pca("data", k=2, grm=True, out="out", no_report=True)
    is_fitted = statuses() == "fitted"
    assert not is_fitted.all()
    expected = naive.relationships(dosages[fitted_variants()][:, is_fitted])
    for ours, square in zip(read_grm("out"), expected, strict=True):
        assert_allclose(ours, square[np.tril_indices(len(square))], atol=1e-5)
