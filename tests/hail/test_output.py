"""Results as Tables and annotations, against Hail's own methods."""

import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hail_strat
from hail_sessions import assert_same_result, collected, imported
from hail_strat import InputError
from hail_strat.output.tables import association_chunks
from hail_strat.output.views.hail import block_matrix
from hail_strat.pipeline import gram

PAPER = {"preset": "paper", "outlier_rounds": 0}


def test_kg2504_with_shuffled_columns_matches_hail(hl, public, tmp_path):
    mt = imported(hl, public("kg2504"), reference_genome=None, n_partitions=2)
    # Hail's PCA is the cost here, and takes time in proportion to the variants.
    mt = mt.filter_rows(mt.locus.position % 4 == 0)
    mt = mt.choose_cols(np.random.default_rng(0).permutation(2504).tolist())
    mt = mt.annotate_cols(y=hl.rand_norm(), age=hl.rand_norm()).checkpoint(str(tmp_path / "kg.mt"))
    result = hail_strat.eigenstrat(mt, phenotype=mt.y, covariates=[mt.age], k=4, **PAPER)
    eigenvalues, scores, _ = hl.hwe_normalized_pca(mt.GT, k=4)

    # In yet another order, so that a join by position would fail.
    mt = result.annotate(mt.choose_cols(list(range(2503, -1, -1))))
    columns = collected(
        mt.select_cols(ours=mt.ancestry.scores, theirs=scores[mt.s].scores).key_cols_by().cols()
    )
    ours, theirs = np.stack(columns.ours), np.stack(columns.theirs)
    # Price's p differs from Hail's most where an allele is rare.
    np.testing.assert_allclose(result.eigenvalues, eigenvalues, rtol=0.01)
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=0.01 * ours.max())

    covariates = [1.0, mt.age, *(mt.ancestry.scores[axis] for axis in range(4))]
    rows = collected(
        hl.linear_regression_rows(mt.y, mt.GT.n_alt_alleles(), covariates, pass_through=["eigenstrat"])
    )
    rows = rows[[ours.note is None for ours in rows.eigenstrat]]
    assert len(rows) > 5000
    for field in ("beta", "standard_error"):
        error = np.array([ours[field] for ours in rows.eigenstrat]) - rows[field]
        assert np.abs(error / rows.standard_error).max() < 1e-3


def test_annotations_follow_keys_and_not_positions(hl, mt, study):
    """Two rows that differ in rsid alone, a key with a missing part, several phenotypes, and filters."""
    mt = mt.head(400)
    twin = mt.filter_rows(mt.rsid == "snp7").annotate_rows(rsid="twin")
    mt = mt.union_rows(twin.annotate_entries(GT=hl.call(hl.rand_int32(2), hl.rand_int32(2))))
    mt = mt.annotate_cols(fam_id=hl.or_missing(mt.batch == "a", "one")).key_cols_by("fam_id", "s")
    options = {"remove": ["sample2"], "exclude": ["snp3"], "k": 2, **PAPER}
    result = hail_strat.eigenstrat(mt, [mt.pheno.height, mt.is_case], **options)
    mt = result.annotate(mt.filter_rows(mt.rsid != "snp1").choose_cols(list(range(202, 0, -1))))

    betas = {row.rsid: row.eigenstrat and row.eigenstrat.beta for row in mt.rows().collect()}
    assert betas.pop("snp3") is None
    assert betas["twin"] != betas["snp7"]
    for index in range(2):
        expected = dict(pl.concat(association_chunks(result, index)).select("SNP", "BETA").rows())
        assert {rsid: beta[index] for rsid, beta in betas.items()} == {rsid: expected[rsid] for rsid in betas}
    ancestry = {column.s: column.ancestry for column in mt.key_cols_by().cols().collect()}
    assert ancestry.pop("sample2") is None
    expected = dict(
        zip(result.cohort.samples["IID"], result.fit.scores * np.sqrt(result.eigenvalues), strict=True)
    )
    np.testing.assert_allclose([each.scores for each in ancestry.values()], [expected[s] for s in ancestry])
    assert {each.status for each in ancestry.values()} == {"fitted"}

    with pytest.raises(InputError, match="keyed by fam_id"):
        result.annotate(mt.key_cols_by("s").drop("fam_id"))
    with pytest.raises(InputError, match="of a fileset"):
        hail_strat.pca(study.prefix).annotate(mt)


def test_residuals_are_those_of_the_fileset_on_every_chromosome(hl, study, tmp_path):
    prefix = tmp_path / "sexed"
    for suffix in ("bed", "fam"):
        Path(f"{prefix}.{suffix}").symlink_to(f"{study.prefix}.{suffix}")
    lines = Path(f"{study.prefix}.bim").read_text().splitlines(keepends=True)
    lines[-20:] = [f"{'XY'[n // 10]}\tsex{n}\t0\t{9_000_000 + n}\tA\tC\n" for n in range(20)]
    Path(f"{prefix}.bim").write_text("".join(lines))
    blocks = list(hail_strat.eigenstrat(prefix, k=3).residualize())
    expected = np.empty((6000, 203))
    for block in blocks:
        expected[block.variants] = block.genotypes

    mt = imported(hl, prefix)
    adjusted = hail_strat.eigenstrat(mt, k=3).residualize(mt.tail(50).choose_cols(list(range(202, 2, -1))))
    assert set(adjusted.entry) == {"GT", "adjusted_dosage"}
    table = adjusted.localize_entries("entries", "columns")
    ours = np.array(table.entries.adjusted_dosage.collect(), float)
    np.testing.assert_allclose(ours, expected[-50:, :2:-1], atol=1e-4)
    phenotype = np.array(hl.eval(table.index_globals().columns.adjusted_phenotype), float)
    np.testing.assert_allclose(phenotype, blocks[0].phenotype[:2:-1], atol=1e-5)
    assert np.isnan(phenotype).any()


def test_gram_is_a_block_matrix(hl, mt, study, monkeypatch):
    monkeypatch.setattr(gram, "TILE_SAMPLES", 128)
    monkeypatch.setattr(block_matrix, "ENTRIES_PER_FILE", 100 * 203)
    matrix = hail_strat.gram(mt)
    assert isinstance(matrix, hl.linalg.BlockMatrix)
    np.testing.assert_allclose(matrix.to_numpy(), hail_strat.gram(study.prefix), atol=1e-6)


def test_laplacian_panel_and_projection(hl, mt, study):
    assert_same_result(hail_strat.laplacian(mt, k=3), hail_strat.laplacian(study.prefix, k=3))
    result = hail_strat.aims(mt, size=30, labels=mt.batch, method="slap", k=3)
    assert_same_result(result, hail_strat.aims(study.prefix, size=30, method="slap", k=3))
    mt = result.annotate(mt)
    panel = mt.filter_rows(hl.is_defined(mt.aim))
    rows = sorted((row.aim.rank, row.rsid, row.aim.score) for row in panel.rows().collect())
    assert rows == result.panel.table.select("RANK", "SNP", "SCORE").rows()

    projected = hail_strat.project(panel, result)
    np.testing.assert_allclose(projected.fit.scores, hail_strat.project(study.prefix, result).fit.scores)
    assert {"scores", "status", "group", "probability"} <= set(projected.samples.take(1)[0])


def test_the_example_draws_a_manhattan_plot(hl, study, tmp_path, monkeypatch, capsys):
    example = Path(__file__).parents[2] / "examples" / "hail_gwas.py"
    monkeypatch.setattr(sys, "argv", [str(example), "--bfile", study.prefix, "--out", str(tmp_path / "gwas")])
    runpy.run_path(str(example), run_name="__main__")
    assert "snp" in capsys.readouterr().out
    assert (tmp_path / "gwas.manhattan.html").read_text().count("snp") > 5000
    assert (tmp_path / "gwas.assoc").exists()
