"""A VariantDataset, and dosages without calls, give the genotypes that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
from hail_strat import InputError
from hail_strat.data.keywords import settings_of
from hail_strat.inputs.hail_objects import without_hail_objects
from hail_strat.pipeline.opening import open_study

N_SITES, N_SAMPLES, BLOCK_SITES = 120, 30, 10
#: Each sample's two alleles at each site, of which every fifth has a second ALT.
ALLELES = np.random.default_rng(0).choice(3, (N_SITES, N_SAMPLES, 2), p=[0.7, 0.15, 0.15])
ALLELES[np.arange(N_SITES) % 5 > 0] = ALLELES[np.arange(N_SITES) % 5 > 0].clip(max=1)


def read(data, **options):
    with open_study(*without_hail_objects(data, settings_of("eigenstrat", options))) as (study, _):
        stored = study.stored
        dosages = stored.map_dosages(lambda block: block.dosages) if stored.has_dosages else None
        return study.cohort, study.genotypes.collect().dosages(), dosages


def is_covered(site, sample):
    return (site // BLOCK_SITES + sample) % 17 > 0


@pytest.fixture(scope="module")
def vds(hl, tmp_path_factory):
    def sites(n_rows, step, offset):
        mt = hl.utils.range_matrix_table(n_rows, N_SAMPLES, n_partitions=2)
        mt = mt.key_rows_by(locus=hl.locus("1", step * mt.row_idx + offset))
        return mt.key_cols_by(s=hl.str(mt.col_idx))

    blocks = sites(N_SITES // BLOCK_SITES, 1000 * BLOCK_SITES, 1)
    blocks = blocks.annotate_entries(END=blocks.locus.position + 1000 * BLOCK_SITES - 1, GQ=40)
    blocks = blocks.filter_entries(is_covered(blocks.row_idx * BLOCK_SITES, blocks.col_idx))
    mt = sites(N_SITES, 1000, 500)
    mt = mt.key_rows_by("locus", alleles=hl.if_else(mt.row_idx % 5 == 0, ["A", "C", "G"], ["A", "C"]))
    pair = hl.literal(ALLELES.tolist())[mt.row_idx][mt.col_idx]
    local = hl.sorted(hl.array(hl.set(pair.append(0))))
    mt = mt.annotate_entries(LA=local, LGT=hl.call(local.index(pair[0]), local.index(pair[1])))
    mt = mt.annotate_cols(height=mt.col_idx**2)
    mt = mt.filter_entries(mt.LGT.is_non_ref())
    path = str(tmp_path_factory.mktemp("vds") / "cohort.vds")
    return hl.vds.VariantDataset(blocks.select_rows().select_cols(), mt).checkpoint(path)


@pytest.fixture(scope="module")
def split(hl, vds, tmp_path_factory):
    return hl.vds.split_multi(vds).variant_data.checkpoint(str(tmp_path_factory.mktemp("vds") / "split.mt"))


def test_variant_dataset(hl, vds):
    variants = vds.variant_data
    cohort, calls, _ = read(
        vds, pheno=variants.height, remove=variants.s == "0", exclude=variants.row_idx == 5
    )
    known = is_covered(*np.indices((N_SITES, N_SAMPLES))) | ALLELES.any(axis=2)
    expected = [
        np.where(known[site], (ALLELES[site] == allele).sum(axis=1), np.nan)[1:]
        for site in range(N_SITES)
        for allele in (1, 2)
        if site != 5 and (allele == 1 or site % 5 == 0)
    ]
    assert_array_equal(calls, expected)
    assert_array_equal(cohort.phenotypes[0].values, np.arange(1, N_SAMPLES) ** 2)


def test_a_variant_dataset_is_fitted_on_split_variants_and_annotated(vds, split):
    second = split.filter_rows(split.a_index == 2).rows()
    result = hail_strat.eigenstrat(vds, "height", k=1, fit_variants=second, preset="paper")
    assert result.cohort.variants.take(result.fit.variants, ["A1"])["A1"].to_list() == ["G"] * (N_SITES // 5)
    assert "ancestry" in result.annotate(vds).variant_data.col


def test_variant_data_is_refused_until_it_is_dense(hl, vds, split):
    for data, options in ((vds.variant_data, {"call_field": "LGT"}), (split, {"preset": "paper"})):
        with pytest.raises(InputError, match="Give the VariantDataset itself"):
            hail_strat.eigenstrat(data, **options)
    dense = hl.vds.to_dense_mt(vds)
    assert without_hail_objects(dense, settings_of("pca", {"call_field": "LGT"}))[0] is dense


@pytest.mark.parametrize("field", ["DS", "GP"])
def test_dosages_alone(hl, field):
    mt = hl.utils.range_matrix_table(40, 23, n_partitions=2)
    mt = mt.key_rows_by(locus=hl.locus("1", 1 + mt.row_idx), alleles=["A", "G"])
    dosage = hl.or_missing(mt.col_idx > 0, (mt.row_idx + mt.col_idx) % 32 / 16)
    p = dosage / 2
    values = {
        "DS": [dosage],
        "GP": hl.or_else(hl.or_missing(mt.col_idx > 0, [(1 - p) ** 2, 2 * p * (1 - p), p**2]), [0.0] * 3),
    }
    _, calls, dosages = read(mt.select_entries(**{field: values[field]}))
    rows, columns = np.indices(calls.shape)
    expected = np.where(columns > 0, (rows + columns) % 32 / 16, np.nan)
    assert_allclose(dosages, expected, atol=1e-6)
    assert_array_equal(np.isnan(calls), columns == 0)
    is_certain = np.abs(expected - expected.round()) < 0.1
    assert_array_equal(calls[is_certain], expected.round()[is_certain])
    assert np.nanmax(np.abs(calls - expected)) < 1
