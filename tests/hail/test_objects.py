"""Hail's own objects, as options, give what files and lists give."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
from hail_sessions import collected, statistics_of
from hail_strat import InputError, cli
from hail_strat.data.keywords import settings_of
from hail_strat.inputs.hail.export import Export
from hail_strat.inputs.hail.sex import sex_of
from hail_strat.inputs.hail_objects import without_hail_objects
from plink_adapter.lists import read_sample_pairs

PAPER = {"preset": "paper", "outlier_rounds": 0, "k": 3}


def plain(data, **options):
    return without_hail_objects(data, settings_of("eigenstrat", options))


def scores_in(table):
    return np.array(table.scores.collect())


def pc_project(hl, mt, loadings):
    return scores_in(hl.experimental.pc_project(mt.GT, loadings.loadings, loadings.pca_af))


@pytest.fixture(scope="module")
def fit(mt):
    return hail_strat.pca(mt, **PAPER)


def test_pc_project_gives_our_scores_from_our_loadings(hl, mt, fit):
    assert list(fit.loadings.row) == ["locus", "alleles", "loadings", "pca_af"]
    assert_allclose(pc_project(hl, mt, fit.loadings), scores_in(fit.samples), atol=1e-4)


def test_published_loadings(hl, tmp_path):
    """Positions that only number the variants, a monomorphic row, and loadings that are not orthogonal."""
    mt = hl.balding_nichols_model(3, 60, 1500, n_partitions=1, fst=[0.2] * 3)
    mt = mt.annotate_rows(
        pca_af=hl.agg.mean(mt.GT.n_alt_alleles()) / 2, rsid="rs" + hl.str(mt.locus.position)
    )
    mt = mt.checkpoint(str(tmp_path / "panel.mt"))
    table = hl.hwe_normalized_pca(mt.GT, k=2, compute_loadings=True)[2]
    table = table.annotate(
        loadings=[table.loadings[0], table.loadings[0] / 2 + table.loadings[1]],
        pca_af=hl.if_else(table.locus.position == 7, 0, mt.rows()[table.key].pca_af),
    ).checkpoint(path := str(tmp_path / "loadings.ht"))
    expected = pc_project(hl, mt, table)
    result = hail_strat.project(mt, model=table, out=tmp_path / "whole")
    assert_allclose(scores_in(result.samples), expected, atol=1e-4)
    assert not result.fit.placement.is_corrected_for_shrinkage

    is_swapped = mt.locus.position % 4 == 0
    mt = mt.annotate_entries(
        GT=hl.if_else(is_swapped, hl.unphased_diploid_gt_index_call(2 - mt.GT.n_alt_alleles()), mt.GT)
    )
    mt = mt.key_rows_by("locus", alleles=hl.if_else(mt.locus.position % 4 == 0, ["C", "A"], mt.alleles))
    mt.filter_rows(mt.locus.position % 2 == 0).write(str(tmp_path / "half.mt"))
    arguments = ["--mt", tmp_path / "half.mt", "--model", path, "--out", tmp_path / "half"]
    assert cli.main(["project", *map(str, arguments)]) == 0
    half = pd.read_csv(tmp_path / "half.eigenvec", sep="\t")[["PC1", "PC2"]].to_numpy()
    assert_allclose((half * expected).sum(axis=0) / (expected**2).sum(axis=0), 1, atol=0.06)


def test_the_command_says_nothing_again_through_the_root_logger(study, tmp_path, caplog, capsys):
    """Hail gives that a handler, as pytest does."""
    arguments = ["--bfile", study.prefix, "--chr", "1", "--no-report", "--out", str(tmp_path / "out")]
    assert cli.main(["pca", *arguments]) == 0
    assert ("".join(capsys.readouterr()) + caplog.text).count("The axes rest on only") == 1


def test_a_fileset_on_a_table_of_loadings(study, fit):
    on_table, on_model = (hail_strat.project(study.prefix, each) for each in (fit.loadings, fit.fit.model))
    assert_allclose(on_table.fit.scores, on_model.fit.scores * np.sqrt(fit.eigenvalues), atol=2e-3)


def test_selections(hl, mt, study):
    samples, rows = collected(mt.cols().flatten()), collected(mt.rows())
    contigs, positions = np.array([(int(locus.contig), locus.position) for locus in rows.locus]).T
    edge = int(positions[contigs == 2][100])
    # An ID that two variants share must not choose both.
    twins = mt.annotate_rows(rsid=hl.str(mt.locus.position // 10**7))
    ours = hail_strat.eigenstrat(
        twins,
        twins.pheno.height,
        [hl.array([twins.pheno.age, twins.pheno.age**2])],
        keep=hl.or_missing(twins.pheno.age > 25, True),
        remove=mt.filter_cols(mt.pheno.age > 75).cols(),
        fit_samples=twins.batch != "a",
        extract=[hl.parse_locus_interval("1-9"), hl.parse_locus_interval("12")],
        exclude=mt.filter_rows(mt.locus.position % 7 == 0).rows(),
        fit_variants=twins.locus.position % 3 > 0,
        fit_exclude_regions=hl.Interval(hl.Locus("1", 5), hl.Locus("2", edge)),
        **PAPER,
    )
    age, frame = samples["pheno.age"], pd.DataFrame({"IID": samples.s})
    theirs = hail_strat.eigenstrat(
        study.prefix,
        frame.assign(height=samples["pheno.height"]),
        frame.assign(age=age, squared=age**2),
        keep=list(samples.s[(age > 25) & (age <= 75)]),
        fit_samples=list(samples.s[samples.batch != "a"]),
        extract=list(rows.rsid[((contigs < 10) | (contigs == 12)) & (positions % 7 > 0)]),
        fit_variants=list(rows.rsid[positions % 3 > 0]),
        fit_exclude_regions=["1:5-999999999", f"2:1-{edge - 1}"],
        **PAPER,
    )
    assert_array_equal(ours.fit.variants, theirs.fit.variants)
    assert_array_equal(ours.fit.roles.status, theirs.fit.roles.status)
    assert_allclose(statistics_of(ours), statistics_of(theirs), rtol=1e-3, atol=1e-3)
    is_extracted = (contigs < 10) | (contigs == 12)
    assert ours.summary["samples"] == theirs.summary["samples"] | {
        "removed": {"--keep": (age <= 25).sum(), "--remove": (age > 75).sum()}
    }
    assert ours.summary["variants"] == theirs.summary["variants"] | {
        "removed": {"--extract": (~is_extracted).sum(), "--exclude": (positions[is_extracted] % 7 == 0).sum()}
    }
    assert ours.summary["settings"]["keep"] == "<BooleanExpression>"


def test_a_panel_takes_the_chosen_rows_and_not_others_of_their_rsid(hl, mt):
    mt = mt.head(300).add_row_index()
    mt = mt.annotate_rows(rsid=hl.str(mt.row_idx // 2))
    options = {"include": mt.row_idx == 7, "candidates": mt.row_idx % 2 == 0}
    panel = hail_strat.aims(mt, size=10, k=2, preset="paper", **options).panel
    assert [row for row in panel.variants if row % 2] == [7]


def test_pairs_of_each_of_hails_methods(hl, tmp_path):
    mt = hl.balding_nichols_model(1, 20, 1000, n_partitions=1).choose_cols([*range(20), 3]).add_col_index()
    mt = mt.key_cols_by(s=hl.str(mt.col_idx)).checkpoint(str(tmp_path / "twins.mt"))
    pc_relate = hl.pc_relate(mt.GT, 0.01, scores_expr=[hl.float64(mt.col_idx % 17)], statistics="kin")
    for pairs in (hl.king(mt.GT), hl.identity_by_descent(mt), pc_relate):
        listed = plain(mt, related_pairs=pairs, king_cutoff=0.3)[1].screening.related_pairs
        assert read_sample_pairs(
            listed, pl.DataFrame({"FID": "0", "IID": [*map(str, range(21))]})
        ).tolist() == [[3, 20]]


def test_sex_is_found_or_given(hl):
    mt = hl.utils.range_matrix_table(6, 3)
    mt = mt.key_rows_by(locus=hl.locus("Y", 5_000_000 + mt.row_idx), alleles=["A", "C"])
    mt = mt.annotate_entries(GT=hl.call(mt.col_idx % 2))

    def each(*values):
        return hl.literal([*values, None])[mt.col_idx]

    mt = mt.annotate_cols(a=hl.struct(is_male=each(True, False)), b=hl.struct(Sex=each("Male", "XX")))
    found = [
        mt.drop("a"),
        mt.drop("b"),
        plain(mt, sex=mt.b.Sex == "XX")[0],
        plain(mt, sex="a.is_male")[0],
    ]
    assert [sex_of(each).collect() for each in found] == [[1, 2, 0]] * 4
    sexless = mt.drop("a", "b")
    warnings = hail_strat.eigenstrat(sexless, sexless.col_idx + 0.5, k=0, preset="paper").journal.warnings
    assert any("Y is not tested" in warning for warning in warnings)


def test_saved_samples_give_the_axes_and_statuses(hl, mt, tmp_path):
    fit = hail_strat.pca(mt, k=3)
    pickle.loads(pickle.dumps(fit)).samples.write(path := str(tmp_path / "samples.ht"))
    mt = mt.filter_rows(mt.locus.contig == "2")
    ours, theirs = (hail_strat.eigenstrat(mt, "pheno.height", eigenvec=e, mixed=False) for e in (path, fit))
    assert ours.fit.roles.counts()["related"] == theirs.fit.roles.counts()["related"] > 0
    assert_allclose(statistics_of(ours), statistics_of(theirs), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda hl, mt: {"model": "absent.model"}, "absent.model"),
        (lambda hl, mt: {"model": "absent.ht"}, "Hail cannot read absent.ht"),
        (lambda hl, mt: {"model": mt.rows()}, "has no loadings"),
        (lambda hl, mt: {"model": mt.rows().annotate(loadings=[1.0])}, "has no pca_af"),
        (lambda hl, mt: {"memory": 50}, "--memory allows 50 MB"),
        (lambda hl, mt: {"keep": "absent.txt"}, "--keep names absent.txt"),
        (lambda hl, mt: {"keep": mt.pheno.age}, "keep= has the type int32"),
        (lambda hl, mt: {"keep": mt.rsid == "snp1"}, "differs from row to row"),
        (lambda hl, mt: {"keep": mt.pheno.age < 0}, "No sample is left.*203 for --keep"),
        (lambda hl, mt: {"keep": mt.rows()}, "Key them alike"),
        (lambda hl, mt: {"extract": mt.head(3).rsid == "snp1"}, "expression of another"),
        (lambda hl, mt: {"extract": hl.parse_locus_interval("chr1", "GRCh38")}, "same reference_genome"),
        (lambda hl, mt: {"fit_samples": mt.pheno.age < 0}, "chooses no sample"),
        (lambda hl, mt: {"fit_exclude_regions": mt.rsid == "snp1"}, "use fit_variants="),
        (lambda hl, mt: {"eigenvec": mt.cols()}, "an array named scores"),
        (lambda hl, mt: {"covariates": hl.range(mt.pheno.age)}, "differs in length"),
        (lambda hl, mt: {"sex": "pheno.gender"}, "The fields are"),
    ],
)
def test_faults_are_found_before_the_export(hl, mt, monkeypatch, options, message):
    monkeypatch.delattr(Export, "of")
    with pytest.raises(InputError, match=message):
        hail_strat.eigenstrat(mt, **options(hl, mt))
