"""Working with labels: choosing samples by them, loadings as text, and panels that a lab can order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hail_strat
import naive
from cohorts import populations, read_table, sample_table, write_fileset, write_table
from hail_strat import InputError

NAMES = np.array(["Africa", "East Asia", "Han, north"])


@pytest.fixture
def study(tmp_path):
    dosages, group = populations(np.random.default_rng(0), 2000, [60, 50, 40], 0.1)
    # Every tenth variant has a twin beside it, and every third is A/T.
    dosages[1::10] = 2 - dosages[::10]
    second = np.where(np.arange(2000) % 3 == 0, "T", "G")
    prefix = write_fileset(tmp_path / "d", dosages, allele_2=second)
    return prefix, sample_table(prefix, group=NAMES[group]), dosages


@pytest.mark.parametrize(("by_label", "by_list"), [("keep_label", "keep"), ("fit_label", "fit_samples")])
def test_labels_choose_what_a_list_of_their_samples_does(study, by_label, by_list):
    prefix, labels, _ = study
    listed = labels["IID"][labels["group"] != "Africa"].tolist()
    ours = hail_strat.pca(prefix, labels=labels, **{by_label: ["east asia", "Han, north"]})
    assert ours.summary["samples"]["fitted"] == 90
    assert_allclose(ours.fit.scores, hail_strat.pca(prefix, **{by_list: listed}).fit.scores)


def test_a_single_group_is_warned_of_only_where_others_are_given_it(study):
    prefix, labels, _ = study
    within = hail_strat.pca(prefix, labels=labels, keep_label="Africa")
    partly = hail_strat.pca(prefix, labels=labels[labels["group"] == "Africa"])
    results = within, partly, hail_strat.project(prefix, model=within)
    assert ["the only group" in str(each.summary["warnings"]) for each in results] == [False, True, True]


def test_a_label_that_is_not_fitted_is_a_group_and_is_not_overruled(study):
    prefix, labels, _ = study
    partly = labels.assign(group=labels["group"].where(np.arange(150) >= 10))
    samples = hail_strat.pca(prefix, labels=partly, fit_label=["East Asia", "Han, north"]).samples
    assert samples["GROUP"].notna().tolist() == [True] * 10 + [False] * 140
    assert (samples["GROUP"] == "Africa").sum() >= 8


def test_a_label_that_no_sample_has_is_refused(study):
    prefix, labels, _ = study
    with pytest.raises(InputError, match=r"--keep-label names 'Afrika'.* Did you mean Africa"):
        hail_strat.pca(prefix, labels=labels, keep_label="East Asia,Afrika")
    with pytest.raises(InputError, match="--fit-label chooses by --labels"):
        hail_strat.pca(prefix, fit_label="Africa")


def test_assign_then_analyse_within_one_ancestry(study, run, tmp_path):
    prefix, labels, _ = study
    write_table("labels.tsv", labels)
    write_table("y.tsv", sample_table(prefix, y=np.random.default_rng(1).normal(size=150)))
    run(f"pca --bfile {prefix} --labels labels.tsv --out reference")
    run(f"project --bfile {prefix} --model reference.model --out placed")
    run(f"eigenstrat --bfile {prefix} --pheno y.tsv --labels placed.groups --keep-label Africa --out within")
    assert read_table("within.eigenvec")["IID"].tolist() == labels["IID"][:60].tolist()


def test_loadings_as_text_give_the_scores(study, tmp_path):
    prefix, _, dosages = study
    result = hail_strat.pca(prefix, k=2, loadings=True, out=tmp_path / "out")
    table, fitted = read_table(tmp_path / "out.loadings"), dosages[result.fit.variants]
    assert table.columns.tolist() == ["CHR", "SNP", "BP", "A1", "A2", "A1_FREQ", "PC1", "PC2"]
    assert table["SNP"].tolist() == [f"v{row}" for row in result.fit.variants]
    assert_allclose(table["A1_FREQ"], fitted.mean(axis=1) / 2, rtol=1e-6)
    scores = naive.standardize(fitted).T @ table[["PC1", "PC2"]].to_numpy()
    assert_allclose(scores / np.sqrt(2 * len(fitted) * result.eigenvalues), result.fit.scores, atol=1e-4)


def test_a_panel_avoids_ambiguous_sites_and_lists_the_best_substitutes(study, tmp_path):
    prefix, _, dosages = study
    assert (hail_strat.aims(prefix, 40).aims["A2"] == "T").any()
    panel = hail_strat.aims(prefix, 40, avoid_ambiguous=True, substitutes=True, out=tmp_path / "out").aims
    markers, substitutes = (panel[column].str[1:].astype(int).to_numpy() for column in ("SNP", "SUBSTITUTE"))
    assert len({*markers, *substitutes}) == 80 and (np.r_[markers, substitutes] % 3 != 0).all()
    r2 = np.nan_to_num(np.corrcoef(dosages)[markers] ** 2)
    r2[:, ::3] = r2[:, markers] = r2[:, np.abs(dosages.mean(axis=1) - 1) > 0.98] = 0
    for shares, substitute, reported in zip(r2, substitutes, panel["SUBSTITUTE_R2"], strict=True):
        assert (
            reported == pytest.approx(shares[substitute], abs=1e-3) == pytest.approx(shares.max(), abs=1e-3)
        )
        r2[:, substitute] = 0
    assert (panel["SUBSTITUTE_R2"] > 0.999).any()
