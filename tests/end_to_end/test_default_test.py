"""What eigenstrat chooses with no flag, what it says about that, and the options that analysts expect."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import families
import hail_strat
import naive
import peers
from cohorts import populations, random_dosages, read_table, sample_table, write_fileset, write_table
from hail_strat import InputError


def written(cohort, **properties):
    places = {
        "chromosome": cohort.chromosome.astype(str),
        "bp_position": 1 + np.arange(len(cohort.dosages)) * 99_000,
    }
    return write_fileset("data", cohort.dosages, **places | properties)


@pytest.fixture
def sibs():
    """100 sibships of three and 200 strangers, of whom the last is the one before typed again."""
    random = np.random.default_rng(0)
    cohort = families.sibships(random, 5000, 100, 3, 200)
    cohort.dosages[:, -1] = cohort.dosages[:, -2]
    return cohort, families.quantitative(random, cohort, 0.6)


def test_relatives_are_tested_and_one_of_two_duplicates(sibs):
    cohort, y = sibs
    result = hail_strat.eigenstrat(written(cohort), y, out="out")
    (test,) = result.summary["phenotypes"].values()
    assert (test["test"], test["n_samples"], test["samples_not_tested"]) == (
        "linear mixed",
        499,
        {"being_a_duplicate": 1},
    )
    assert result.summary["heritability"] == pytest.approx(0.6, abs=0.25)
    assert (result.assoc["NMISS"] == 499).all()
    assert "would set aside 200 relatives" in repr(result) and "heritability 0." in repr(result)
    # PLINK's test still needs them gone.
    assert len(read_table("out.remove")) == 201


@pytest.mark.parametrize(("options", "n_tested"), [({"mixed": False}, 299), ({"preset": "paper"}, 500)])
def test_the_plain_test_can_be_had(sibs, options, n_tested):
    cohort, y = sibs
    (test,) = (
        hail_strat.eigenstrat(written(cohort), y, outlier_rounds=0, **options).summary["phenotypes"].values()
    )
    assert (test["test"], test["n_samples"], test["heritability"]) == ("linear", n_tested, None)


def test_with_one_chromosome_nothing_is_left_out_and_the_summary_says_so(sibs):
    cohort, y = sibs
    result = hail_strat.eigenstrat(written(cohort, chromosome=["1"] * 5000), y, mixed=True)
    assert "with one chromosome none can be left out" in repr(result)
    assert result.assoc["CHISQ"].mean() == pytest.approx(1, abs=0.05)


def test_of_many_phenotypes_only_those_that_follow_structure_past_the_axes_are_mixed():
    random = np.random.default_rng(1)
    dosages, village = populations(random, 6000, [30] * 30, 0.02)
    columns = {"local": random.normal(size=30)[village], "noise": np.zeros(900)}
    result = hail_strat.eigenstrat(
        write_fileset("data", dosages, chromosome=(1 + np.arange(6000) // 300).astype(str)),
        {name: mean + random.normal(size=900) for name, mean in columns.items()},
        k=3,
        outlier_rounds=0,
    )
    assert result.summary["test"] == {"local": "linear mixed", "noise": "linear"}
    assert result.assoc["CHISQ"].mean() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("n_samples", "n_pairs"), [(600, 120), (600, 15), (3100, 600)])
def test_affected_sib_pairs_keep_their_power_and_effects(n_samples, n_pairs):
    random, is_case = np.random.default_rng(6), np.arange(n_samples) < 0.4 * n_samples
    cohort = families.sibships(random, 8000, n_pairs, 2, n_samples - 2 * n_pairs)
    cohort.dosages[0] = random.binomial(2, np.where(is_case, 0.5, 0.25))
    result = hail_strat.eigenstrat(written(cohort), is_case)
    assert (result.assoc["NMISS"] == n_samples).all() and result.summary["heritability"] is None
    assert result.assoc["CHISQ"][1:].mean() == pytest.approx(1, abs=0.05)
    assert result.assoc["BETA"][0] == pytest.approx(np.log(3), abs=0.3) and result.assoc["P"][0] < 1e-8


def test_discordant_sib_pairs_are_not_deflated():
    cohort = families.sibships(np.random.default_rng(7), 8000, 300, 2, 0)
    tests = hail_strat.eigenstrat(written(cohort), np.arange(600) % 2, k=0).assoc
    assert tests["CHISQ"].mean() == pytest.approx(1, abs=0.05)


def test_a_minority_whose_noise_fills_the_later_axes_is_not_made_of_outliers():
    dosages, _ = populations(np.random.default_rng(8), 12_000, [100, 800], 0.2)
    prefix = write_fileset("data", dosages)
    assert hail_strat.pca(prefix).summary["samples"]["outlier"] == 0
    assert hail_strat.pca(prefix, small_populations=False).summary["samples"]["outlier"] > 0


def test_a_code_for_unknown_is_named_however_often_it_comes(strangers):
    prefix, _, random = strangers
    with pytest.raises(InputError, match="does not fit a case/control phenotype"):
        hail_strat.eigenstrat(prefix, random.choice([1, 2, 9], 400))


def test_a_polygenic_phenotype_of_strangers_keeps_the_plain_test():
    random = np.random.default_rng(2)
    cohort = families.sibships(random, 5000, 0, 1, 3000)
    prefix, y = written(cohort), families.quantitative(random, cohort, 0.8)
    result, plain = (
        hail_strat.eigenstrat(prefix, y, **options) for options in ({}, {"mixed": False, "calibrate": False})
    )
    assert result.summary["lambda_adjusted"] > 1.1
    assert result.assoc.equals(plain.assoc)


@pytest.mark.parametrize("n_cases", [500, 50])
def test_lambda_of_sequenced_data_rests_on_common_variants(n_cases):
    random, counts = np.random.default_rng(3), np.arange(1, 1001)
    frequency = random.choice(counts, 30_000, p=counts**-1.3 / (counts**-1.3).sum()) / 2000
    prefix = write_fileset("data", random.binomial(2, frequency[:, None], (30_000, 1000)).astype(np.int8))
    common, every = (
        hail_strat.eigenstrat(prefix, np.arange(1000) < n_cases, calibrate=flag).summary
        for flag in (True, False)
    )
    assert common["lambda_raw"] == pytest.approx(1, abs=0.1) == common["lambda_adjusted"]
    assert abs(every["lambda_raw"] - 1) > 0.3


@pytest.fixture
def strangers():
    random = np.random.default_rng(4)
    dosages = random_dosages(random, 300, 400, 0.02, (0.2, 0.8))
    return write_fileset("data", dosages), dosages, random


def test_a_covariate_that_separates_cases_from_controls_is_named(strangers):
    prefix, _, random = strangers
    is_case = np.arange(400) % 2
    with pytest.raises(InputError, match="covariate DOSE tells the cases"):
        hail_strat.eigenstrat(
            prefix, is_case, {"AGE": random.normal(size=400), "DOSE": 5 * is_case + random.random(400)}
        )


def test_an_axis_that_separates_them_leads_the_summary():
    dosages, batch = populations(np.random.default_rng(5), 6000, [150, 150], 0.03)
    warnings = hail_strat.eigenstrat(write_fileset("data", dosages), batch).summary["warnings"]
    assert warnings[0].startswith("PC1 separates the cases") and "lower --k" not in " ".join(warnings)


def test_a_wild_value_is_named_and_hides_no_effect(strangers):
    prefix, dosages, random = strangers
    height = 170 + 6 * np.nan_to_num(dosages[7], nan=1) + random.normal(0, 6, 400)
    height[33] = 1750
    result = hail_strat.eigenstrat(prefix, height, k=1)
    assert "1750 (s33)" in repr(result)
    assert result.assoc.query("P < 1e-5")["SNP"].tolist() == ["v7"]
    assert result.assoc["BETA"][7] == pytest.approx(6, abs=1.5)


def test_unusable_phenotypes_are_reported_and_skipped(strangers, run):
    prefix, _, random = strangers
    columns = {"flat": np.ones(400) * 3, "good": random.normal(size=400), "empty": np.nan, "site": "Lund"}
    write_table("y.tsv", sample_table(prefix, **columns))
    run("eigenstrat --bfile data --pheno y.tsv --out out")
    summary = json.loads(Path("out.summary.json").read_text())
    assert [path.name for path in Path().glob("*.assoc")] == ["out.good.assoc"]
    assert sorted(summary["phenotypes_skipped"]) == ["empty", "flat", "site"]
    assert any("flat is skipped" in warning and "constant" in warning for warning in summary["warnings"])


def test_no_axes_categories_conditioning_and_ranks_are_plink2s(strangers, run):
    prefix, dosages, random = strangers
    plate = random.integers(1, 5, 400)
    y = np.exp(np.nan_to_num(dosages[7]) + plate % 2 + random.normal(size=400)).round(1)
    write_table("y.tsv", sample_table(prefix, y=y))
    write_table("ours.tsv", sample_table(prefix, plate=plate))
    write_table("theirs.tsv", sample_table(prefix, plate=[f"p{number}" for number in plate]))
    run(
        "eigenstrat --bfile data --pheno y.tsv --covar ours.tsv --cat-covar plate --condition v7 --k 0 "
        "--quantile-normalize --test linear --out out"
    )
    flags = (
        "--pheno y.tsv --covar theirs.tsv --condition v7 --pheno-quantile-normalize --glm hide-covar omit-ref"
    )
    peers.run("plink2", "--bfile", prefix, "--allow-extra-chr", *flags.split())
    ours, theirs = read_table("out.assoc"), read_table("plink2.y.glm.linear")
    assert_allclose(ours[["BETA", "SE"]], theirs[["BETA", "SE"]], rtol=1e-4, atol=1e-6)
    assert ours["NOTE"][7] == "genotype_explained_by_covariates"
    assert not Path("out.eigenvec").exists() and "Association" in Path("out.html").read_text("utf-8")


def test_without_axes_or_covariates_the_test_is_a_plain_regression(strangers):
    prefix, dosages, random = strangers
    y = random.normal(size=400)
    expected = [naive.linear_test(row, y, np.empty((400, 0)))[1] for row in dosages]
    assert_allclose(hail_strat.eigenstrat(prefix, y, k=0).assoc["BETA"], expected, rtol=1e-4, atol=1e-7)


def test_conditioning_takes_a_variant_that_the_filters_leave_out_and_no_unknown_one(strangers):
    prefix, _, random = strangers
    y = random.normal(size=400)
    assert hail_strat.eigenstrat(prefix, y, condition="v7,v8", exclude=["v7"]).summary["covariates"] == [
        "v7",
        "v8",
    ]
    with pytest.raises(InputError, match="--condition names 'rs1'"):
        hail_strat.eigenstrat(prefix, y, condition="rs1")
