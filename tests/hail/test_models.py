"""The mixed model and the test's options give through a MatrixTable what they give on a fileset."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hail_strat
from hail_sessions import assert_same_result, collected, statistics_of
from hail_strat import InputError
from hail_strat.methods.association.mixed import kinship
from related_study import assert_is_mixed, write_related_study


@pytest.fixture(scope="module")
def related(tmp_path_factory):
    return write_related_study(tmp_path_factory.mktemp("related"))


@pytest.fixture(scope="module")
def related_mt(hl, related):
    return related.matrix_table(hl).checkpoint(f"{related.calls}.mt")


@pytest.mark.parametrize("is_exact", [True, False], ids=["exact", "iterative"])
@pytest.mark.parametrize("dosage_field", [None, "DS"], ids=["calls", "dosages"])
def test_mixed_model(related, related_mt, monkeypatch, is_exact, dosage_field):
    if not is_exact:
        monkeypatch.setattr(kinship, "MAX_EXACT_SAMPLES", 100)
    result = hail_strat.eigenstrat(related_mt, related.traits, k=2, dosage_field=dosage_field)
    expected = hail_strat.eigenstrat(related.dosages if dosage_field else related.calls, related.traits, k=2)
    assert_is_mixed(result, is_exact)
    assert_same_result(result, expected)


@pytest.mark.parametrize("keyword", ["eigenvec", "model"])
def test_one_chromosome_on_a_fit_of_all(related, related_mt, keyword):
    traits = related.traits[["FID", "IID", "HEIGHT"]]
    whole = hail_strat.eigenstrat(related.calls, traits, k=2).assoc
    fit = hail_strat.pca(related_mt, pheno=traits, k=2)
    second = related_mt.filter_rows(related_mt.locus.contig == "2")
    result = hail_strat.eigenstrat(second, traits, **{keyword: fit})
    assert result.summary["test"] == "linear mixed"
    assert_allclose(result.assoc.beta.collect(), whole["BETA"][whole["CHR"] == "2"], atol=1e-4)


def test_a_saved_fit_finds_its_kinship_in_the_stored_matrix_table(hl, related, related_mt, tmp_path):
    traits = related.traits[["FID", "IID", "HEIGHT"]]
    chosen = related_mt.filter_rows(related_mt.locus.position % 300_000 > 0).choose_cols([*range(200, 0, -1)])
    whole = hail_strat.eigenstrat(chosen, traits, k=2)
    whole.write(tmp_path / "whole", report=False)
    second = chosen.filter_rows(chosen.locus.contig == "2")
    is_second = whole.cohort.genome.comparable(np.arange(whole.cohort.n_variants))["CHR"].to_numpy() == "2"
    for saved in (tmp_path / "whole.eigenvec", pickle.loads(pickle.dumps(whole)), whole.samples):
        result = hail_strat.eigenstrat(second, traits, eigenvec=saved)
        assert result.summary["test"] == "linear mixed"
        assert_allclose(statistics_of(result), statistics_of(whole)[:, is_second], rtol=1e-3, atol=1e-4)

    edited = chosen.annotate_entries(GT=hl.or_missing(hl.rand_bool(0.98), chosen.GT))
    with pytest.raises(InputError, match="not those that were fitted"):
        hail_strat.eigenstrat(
            second, traits, eigenvec=pickle.loads(pickle.dumps(hail_strat.pca(edited, k=2)))
        )


def test_no_axes_categories_conditioning_ranks_and_a_skipped_phenotype(hl, mt, study):
    mt = mt.annotate_cols(skewed=hl.exp(mt.pheno.height), flat=1.5, decade=mt.pheno.age // 20)
    frame = collected(mt.cols().select("skewed", "flat", "decade")).rename(columns={"s": "IID"})
    options = {"k": 0, "cat_covar": "decade", "condition": "snp9", "quantile_normalize": True, "mixed": False}
    result = hail_strat.eigenstrat(mt, [mt.flat, mt.skewed], **options)
    expected = hail_strat.eigenstrat(
        study.prefix, frame[["IID", "flat", "skewed"]], frame[["IID", "decade"]], **options
    )
    assert_same_result(result, expected)
    assert result.cohort.covariates.names == ["decade_2", "decade_3", "snp9"]
    assert list(result.summary["phenotypes_skipped"]) == ["flat"]
    assert result.cohort.phenotypes[0].values.mean() == pytest.approx(0, abs=1e-9)

    mt = result.residualize(result.annotate(mt.head(20)))
    assert mt.ancestry.scores.take(1) == [[]]
    assert hl.eval(result.assoc.phenotypes) == ["skewed"]
    assert_allclose(np.array(mt.eigenstrat.beta.collect(), float), expected.assoc[["BETA"]][:20], atol=1e-5)
    adjusted = mt.localize_entries("entries", "columns").entries.adjusted_dosage.collect()
    assert_allclose(np.array(adjusted, float), next(expected.residualize()).genotypes[:20], atol=1e-4)


def test_a_pickle_annotates_and_residualizes(hl, mt, tmp_path):
    mt, threads = mt.head(300), set(threading.enumerate())
    result = hail_strat.eigenstrat(mt, mt.pheno.height, [mt.pheno.age], k=2, labels=mt.batch, no_report=True)
    assert set(threading.enumerate()) <= threads
    copy = pickle.loads(pickle.dumps(result))

    def outcome(each):
        table = each.residualize(each.annotate(mt)).localize_entries("entries", "columns")
        return (
            table.collect(),
            hl.eval(table.columns),
            {name: Path(name).read_bytes() for name in each.write(tmp_path / "out")},
        )

    rows, columns, files = outcome(result)
    assert rows[0].eigenstrat.p_value > 0 and len(columns[0].ancestry.scores) == 2
    assert any(entry.adjusted_dosage for entry in rows[0].entries)
    assert outcome(copy) == (rows, columns, files)
    with pytest.raises(InputError, match="other rows or columns"):
        copy.residualize(mt.head(10))
