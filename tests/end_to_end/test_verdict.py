"""Is confounding gone? Small forms of tests/verify_verdicts.py, and the cases that have no answer."""

import numpy as np
import pytest

import families
import hail_strat
from cohorts import write_fileset
from end_to_end.studies import summary, write_columns
from verify_verdicts import along, draw_cohort, verdicts


@pytest.mark.parametrize("design", ["polygenic", "polygenic_with_ld"])
def test_true_effects_are_not_taken_for_confounding(design):
    rows = verdicts(design, 1, 2400, 4000, 4, ".")
    assert rows["lambda_adjusted"].min() > 1.1
    assert "confounded" not in set(rows["state"])
    assert list(rows["state"][::2]) == ["polygenic"] * 2
    assert (rows["intercept"] - 1 < 3 * rows["intercept_standard_error"]).all()
    assert "P_GC" in rows["verdict"][0]["advice"]
    assert "--" not in rows["verdict"][0]["advice"]


@pytest.mark.parametrize(
    ("design", "advice"),
    [
        ("no_axes_and_polygenic", "Adjust for axes (--k 10), or use --mixed."),
        ("too_few_axes", "Adjust for more axes than 1 (--k), or use --mixed."),
        ("sibships_without_the_mixed_model", "Use --mixed, which allows for the relatives."),
        ("mixed_model_without_axes", "Adjust for axes (--k 10)."),
    ],
)
def test_confounding_that_was_left_in_is_caught_and_measured(design, advice):
    rows = verdicts(design, 1, 900 if design.startswith("mixed") else 1600, 6000, 2, ".")
    assert list(rows["state"]) == ["confounded"] * 2
    assert [each["advice"] for each in rows["verdict"]] == [advice] * 2
    assert (rows["intercept"] - 1).to_numpy() == pytest.approx(rows["truth"] - 1, rel=0.3, abs=0.05)


def test_a_plain_test_of_families_is_confounded_by_its_true_effects(run):
    random = np.random.default_rng(5)
    cohort = families.sibships(random, 3000, 60, 6)
    write(cohort, families.quantitative(random, cohort, 0.7))
    printed = run("eigenstrat --bfile in --pheno in.pheno --no-mixed --out out")
    assert "No: relatedness remains" in printed
    assert summary()["phenotypes"]["y"]["verdict"]["advice"].startswith("Use --mixed")


def test_a_plain_test_of_families_is_never_passed_beneath_its_warning(run):
    random = np.random.default_rng(5)
    cohort = families.sibships(random, 3000, 60, 6)
    write(cohort, random.normal(size=360))
    printed = run("eigenstrat --bfile in --pheno in.pheno --no-mixed --out out")
    tested = summary()["phenotypes"]["y"]
    assert tested["lambda_adjusted"] < 1.1
    assert tested["verdict"]["state"] == "unknown"
    assert tested["verdict"]["advice"].startswith("Use --mixed")
    assert printed.count("P-values are too small if the phenotype runs in families") == 2


def test_the_mixed_model_passes_polygenic_sibships():
    rows = verdicts("polygenic_in_sibships", 1, 3200, 4000, 1, ".")
    assert (rows["test"][0], rows["state"][0]) == ("linear mixed", "polygenic")


def test_the_error_of_lambda_allows_for_ld_and_spares_the_work():
    rows = verdicts("small_and_null", 1, 2000, 12_000, 40, ".")
    error, spread = rows["lambda_standard_error"].mean(), rows["lambda_adjusted"].std()
    assert error > 1.3 * 2.33 / np.sqrt(3000)
    assert error == pytest.approx(spread, rel=0.3)
    assert set(rows["state"]) == {"clean"}
    assert rows["intercept"].isna().mean() > 0.9


@pytest.fixture(scope="module")
def confounded():
    random = np.random.default_rng(2)
    cohort = draw_cohort(random, 400, 2200, [0.02] * 2)
    return cohort, along(cohort, 0, 1) + 2 * families.quantitative(random, cohort, 0)


def write(cohort, phenotype, chromosomes=None):
    names = cohort.chromosome.astype(str) if chromosomes is None else [chromosomes] * len(cohort.dosages)
    write_fileset("in", cohort.dosages, chromosome=names)
    write_columns("in.pheno", y=phenotype)


@pytest.mark.parametrize("chromosomes", ["1", "0"])
@pytest.mark.parametrize("flags", ["--no-mixed", "--preset paper"])
def test_without_chromosomes_to_compare_it_cannot_tell(run, confounded, chromosomes, flags):
    write(*confounded, chromosomes)
    printed = run(f"eigenstrat --bfile in --pheno in.pheno --k 0 {flags} --out out")
    tested = summary()["phenotypes"]["y"]
    assert (tested["verdict"]["state"], tested["intercept"]) == ("unknown", None)
    assert "Cannot tell" in printed
    assert "cannot be told from true effects, since" in printed


def test_the_printed_summary_and_the_file_agree(run, confounded):
    cohort, phenotype = confounded
    write(cohort, phenotype)
    printed = run("eigenstrat --bfile in --pheno in.pheno --k 0 --no-mixed --out out")
    found = summary()["phenotypes"]["y"]["verdict"]
    assert found["state"] == "confounded"
    assert all(found[part] in printed for part in ("headline", "evidence", "advice"))
    corrected = hail_strat.eigenstrat("in", pheno="in.pheno").summary["phenotypes"]["y"]["verdict"]
    assert (corrected["state"], corrected["headline"], corrected["advice"]) == ("clean", "Yes", None)


def test_a_saved_fit_gives_the_verdict_of_a_new_one(run):
    random = np.random.default_rng(3)
    cohort = draw_cohort(random, 450, 2200, [0.1, 0.02, 0.02])
    write(cohort, along(cohort, 0, 1, -1) + 2 * families.quantitative(random, cohort, 0))
    run("eigenstrat --bfile in --pheno in.pheno --k 1 --no-mixed --out out")
    run("pca --bfile in --k 1 --out fit")
    run("eigenstrat --bfile in --pheno in.pheno --model fit.model --no-mixed --out again")
    new, again = (summary(prefix)["phenotypes"]["y"] for prefix in ("out", "again"))
    assert new["verdict"]["state"] == again["verdict"]["state"] == "confounded"
    assert again["intercept"] == pytest.approx(new["intercept"], rel=1e-3)
