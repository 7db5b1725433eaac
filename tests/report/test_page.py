"""What the page says, for every kind of result."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import families
import hail_strat
from cohorts import random_dosages, sample_table, write_fileset
from hail_strat.data.associations import Intercept
from hail_strat.output.report.answers import answers_of_test
from hail_strat.output.report.association_section import phenotypes_to_draw
from hail_strat.output.report.methods_text import methods
from hail_strat.output.verdict import verdict
from plink_adapter.bed import BedReader
from report.report_helpers import data_of, downloads_of, inflated, markup_of, page_of, text_of, with_lambdas


def first_answers(result):
    return answers_of_test(result, 0, 0)


def verdicts(result):
    return [answer.verdict for answer in first_answers(result)]


def test_answers_of_a_stratified_study(study):
    assert verdicts(study.result) == ["Yes", "Yes", "3 of 240 samples"]
    text = text_of(page_of(study.result))
    assert "1 outlier, 1 for a low call rate, 1 duplicate." in text
    assert f"s3 s3 pop0 low call rate call rate {np.isfinite(study.dosages[:, 3]).mean():.4g}" in text
    assert re.search(r"s0 s0 pop0 outlier round 1, axis \d, sd ", text)


@pytest.mark.parametrize(
    ("before", "after", "n_tests", "expected"),
    [
        (1.01, 1.0, 50_000, "None that inflates lambda"),
        (1.2, 1.02, 50_000, "Yes"),
        (3.0, 1.3, 50_000, "Yes"),
        (1.3, 1.3, 50_000, "None along these axes"),
        (1.3, 1.3, 100, "Too few variants to tell"),
        (9.0, 4.0, 100, "Yes"),
        (np.nan, np.nan, 0, "Cannot tell"),
    ],
)
def test_stratification_follows_lambda_and_the_verdict_is_the_summarys(
    study, before, after, n_tests, expected
):
    tests = study.result.associations
    height = with_lambdas(tests.phenotypes[0], before, after, n_variants=n_tests)
    result = replace(study.result, associations=replace(tests, phenotypes=[height]))
    assert verdicts(result)[:2] == [expected, verdict(height, result).headline]


def with_height(result, before, after, intercept, **counts):
    height = with_lambdas(result.associations.phenotypes[0], before, after, **counts)
    height = replace(height, intercept=intercept)
    return replace(result, associations=replace(result.associations, phenotypes=[height]))


@pytest.mark.parametrize(
    ("k", "intercept", "expected"),
    [
        (0, 1.5, ["Yes", "No: confounding remains"]),
        (1, 1.5, ["Yes", "No: confounding remains"]),
        (0, 1.13, ["Cannot tell", "Cannot tell"]),
        (1, 1.13, ["None along these axes", "Cannot tell"]),
        (10, 1.13, ["None along these axes", "Yes: what is left looks polygenic"]),
        (0, 1.02, ["None was found", "Yes: what is left looks polygenic"]),
    ],
)
def test_true_effects_do_not_hide_axes_that_were_left_in(study, k, intercept, expected):
    result = hail_strat.eigenstrat(study.prefix, pheno=study.pheno, k=k, mixed=False)
    assert verdicts(with_height(result, 1.75, 1.75, Intercept(intercept, 0.05)))[:2] == expected


@pytest.mark.parametrize(("intercept", "expected"), [(1.02, "No clear inflation"), (1.17, "Cannot tell")])
def test_a_lambda_between_two_and_three_errors_is_judged_by_its_intercept(study, intercept, expected):
    result = with_height(study.result, 2.6, 1.2, Intercept(intercept, 0.07), n_variants=900)
    assert verdicts(result)[1] == expected


@pytest.mark.parametrize(("intercept", "advice"), [(4.4, "Use --mixed."), (1.2, None)])
def test_an_uncertain_intercept_gets_advice_if_it_is_large(study, intercept, advice):
    result = with_height(study.result, 15, 4.5, Intercept(intercept, 2.9))
    found = verdict(result.associations.phenotypes[0], result)
    assert (found.headline, found.advice) == ("Cannot tell", advice)


def test_a_page_leaves_out_what_does_not_apply(study):
    text = text_of(
        page_of(hail_strat.project(study.prefix, model=study.result, pheno=study.pheno, keep=["s9"]))
    )
    assert "Against" not in text
    assert "Chromosomes 23" not in text


def test_a_confounded_phenotype_is_not_hidden_behind_the_menu(study):
    height, sick = study.result.associations.phenotypes
    sick = replace(with_lambdas(sick, 3, 1.5), intercept=Intercept(1.5, 0.01))
    result = replace(study.result, associations=replace(study.result.associations, phenotypes=[height, sick]))
    page = page_of(result)
    assert first_answers(result)[1].detail.endswith("Confounding remains in 1 other phenotype.")
    assert f"Do not rely on these P-values yet. {verdict(sick, result).advice}" in text_of(page)
    assert [row[0] for row in downloads_of(page)["study_All_phenotypes.csv"][1:]] == ["sick", "height"]


def test_samples_without_a_phenotype_or_covariate_are_counted_and_listed(study):
    pheno = study.pheno.assign(height=study.pheno["height"].where(np.arange(240) < 200))
    age = np.where(np.isin(np.arange(240), [50, 230]), np.nan, np.arange(240) % 7)
    options = {"pheno": pheno, "pheno_name": "height", "remove": ["s10", "s11"], "keep_related": True}
    result = hail_strat.eigenstrat(study.prefix, covar=sample_table(study.prefix, age=age), **options)
    answer = first_answers(result)[2]
    assert answer.verdict == f"{240 - result.associations.phenotypes[0].n_samples} of 240 samples"
    assert "2 for --remove, 40 without the phenotype, 1 without a covariate" in answer.detail
    assert "Kept by --keep-related: 1 duplicate." in answer.detail
    listed = downloads_of(page_of(result))["study_Samples_without_height_or_a_covariate.csv"]
    assert [row[1:] for row in listed[1:]] == [
        ["s50", "age"],
        *([f"s{i}", "height"] for i in range(200, 240)),
    ]


def test_tables_of_hits(study):
    table = study.result.assoc.query("PHENOTYPE == 'height'").set_index("SNP")
    threshold, text = 0.05 / table["P"].count(), text_of(page_of(study.result))
    top, removed = (
        re.search(rf"{title} Variant .*? P after (.*?) variant", text)[1]
        for title in ("Top variants", "removed")
    )
    assert re.findall(r"v\d+", top) == table["P"].nsmallest(10).index.tolist()
    assert top.startswith(
        f"v100 10:60000001 A {table.loc['v100', 'A1_FREQ']:.3f} {table.loc['v100', 'BETA']:.2f}"
    )
    spurious = table[(table["P_RAW"] < threshold) & (table["P"] >= threshold)]
    assert re.findall(r"v\d+", removed) == spurious["P_RAW"].nsmallest(10).index.tolist()
    assert removed.endswith(f" {len(spurious)}")


def test_a_locus_is_listed_once(study):
    result = inflated(study.result, 400, 220_000)
    places = re.findall(r"s\d+ (\d+):(\d+) A", text_of(page_of(result)))[:10]
    line = np.sort([int(contig) * 10**10 + int(bp) for contig, bp in places])
    assert len(line) == 10 and np.diff(line).min() > 500_000


def test_methods_name_only_the_steps_that_ran(study):
    text, references = methods(study.result)
    for phrase in (
        "237 samples",
        "1 duplicate",
        "1 outlier",
        "pruned to r² ≤ 0.2 within 500 kb",
        "saddlepoint",
    ):
        assert phrase in text
    assert set(re.findall(r"\d{4}(?=[);])", text)) == set(re.findall(r" (\d{4}), ", references))
    paper = hail_strat.eigenstrat(study.prefix, pheno=study.pheno, preset="paper", outlier_rounds=0)
    text, references = methods(paper)
    assert not re.search("pruned|kinship|outlier|saddlepoint|projected|frequency", text)
    assert re.findall(r"(\w+) (?:et al.|and)", references) == ["Devlin", "Patterson", "Price"]


def tiny(folder, n_variants, n_samples, **properties):
    dosages = random_dosages(np.random.default_rng(5), n_variants, n_samples, 0, (0.3, 0.7))
    return write_fileset(folder / "tiny", dosages, **properties)


def odd_results(study, folder):
    """By name, a way to make each, and something that its page must say."""
    prefix, pheno, random = study.prefix, study.pheno, np.random.default_rng(2)
    scores = sample_table(prefix, PC1=random.normal(size=240)).iloc[5:]
    many = sample_table(prefix).join(pd.DataFrame(random.normal(size=(240, 100))).add_prefix("t"))
    no_map = {
        "chromosome": ["0"] * 300,
        "bp_position": [0] * 300,
        "pheno": random.normal(size=40).astype(str),
    }
    contigs = {"chromosome": [f"locus{j // 2}" for j in range(3840)], "sid": ["."] * 3840}
    return {
        "one axis": (lambda: hail_strat.eigenstrat(prefix, pheno=pheno, k=1), "1 principal component ("),
        "no axes": (lambda: hail_strat.eigenstrat(prefix, pheno=pheno, k=0, labels=study.labels), "mixed"),
        "mixed, no map": (
            lambda: hail_strat.eigenstrat(tiny(folder, 300, 40, **no_map), mixed=True),
            "whole kinship",
        ),
        "no phenotype": (
            lambda: hail_strat.eigenstrat(prefix),
            "to another tool. hail-strat eigenstrat --pheno",
        ),
        "100 phenotypes": (lambda: hail_strat.eigenstrat(prefix, pheno=many, k=2), "drawn for 8 of 100"),
        "eigenvec": (
            lambda: hail_strat.eigenstrat(prefix, pheno=pheno, eigenvec=scores, preset="paper"),
            "5 samples could not be placed",
        ),
        "model": (lambda: hail_strat.eigenstrat(prefix, pheno=pheno, model=study.result), "of a saved model"),
        "project": (lambda: hail_strat.project(prefix, model=study.result), "In 3 groups"),
        "one sample": (
            lambda: hail_strat.project(prefix, model=study.aims, keep=["s200"]),
            "With pop2",
        ),
        "4 samples": (lambda: hail_strat.pca(tiny(folder, 50, 4)), "from 4 samples"),
        "no map": (
            lambda: hail_strat.eigenstrat(tiny(folder, 300, 40, **no_map)),
            "Too few variants to tell",
        ),
        "contigs": (lambda: hail_strat.pca(tiny(folder, 3840, 30, **contigs)), "None was found"),
        "only X": (
            lambda: hail_strat.eigenstrat(tiny(folder, 300, 40, **no_map | {"chromosome": ["X"] * 300})),
            "Warning. There is no autosomal variant",
        ),
        "laplacian": (lambda: hail_strat.laplacian(prefix, labels=study.labels), "Laplacian eigenfunction"),
        "aims": (lambda: study.aims, "right On held-out samples"),
        "one marker": (lambda: hail_strat.aims(prefix, size=1, include=["v7"]), "Not measured"),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("one axis", "no phenotype", "100 phenotypes", "eigenvec", "model", "project", "one sample"),
        *("4 samples", "no map", "contigs", "only X", "laplacian", "aims", "one marker"),
        *("no axes", "mixed, no map"),
    ],
)
def test_every_kind_of_result_has_a_page(study, tmp_path, name):
    make, phrase = odd_results(study, tmp_path)[name]
    page = page_of(make())
    assert phrase in text_of(page)
    assert not re.search(r"\b(nan|None|inf)\b(?! (was|that|along))", text_of(page).partition("Settings")[0])
    shared, *figures = data_of(page)
    assert len(figures) == page.count('<div class="chart"') > 1
    for figure in (figures[0], figures[-1]):
        # Plotly's own check of every attribute.
        go.Figure(
            [{k: v for k, v in t.items() if k not in ("rows", "groups")} for t in figure["data"]],
            figure["layout"],
        )
    assert name == "no axes" or np.isfinite(shared["cloud"]["coordinates"][0]).any()
    anchors = re.findall(r' id="([^"]*)"', markup_of(page))
    assert len(set(anchors)) == len(anchors)
    assert set(re.findall(r'href="#([^"]*)"', markup_of(page))) <= set(anchors)
    assert len(downloads_of(page)) == page.count("<table ")


def test_the_plain_test_of_a_family_cohort_leads_with_the_mixed_model(tmp_path):
    sibs = families.sibships(np.random.default_rng(0), 6000, 40, 3, 0).dosages
    prefix = write_fileset(tmp_path / "sibs", sibs)
    pheno = sample_table(prefix, y=np.random.default_rng(0).normal(size=120))
    result = hail_strat.eigenstrat(prefix, pheno=pheno, mixed=False, out=str(tmp_path / "out"))
    lead, *_ = text_of((tmp_path / "out.html").read_text("utf-8")).partition("Was there")
    assert re.search(r"^[^.]*Warning. Most samples have close relatives[^.]*\. Use the mixed model", lead)
    assert verdicts(result)[1] == verdict(result.associations.phenotypes[0], result).headline


def test_the_mixed_model_of_a_family_cohort_is_described(tmp_path):
    study = hail_strat.simulate("populations", out=tmp_path / "s", samples=200, variants=6000, families=20)
    result = hail_strat.eigenstrat(study, study.pheno, k=2)
    text = text_of(page_of(result))
    assert verdicts(result)[1:] == ["Yes", "Nobody"]
    assert "Warning" not in text and "The mixed model tests relatives." in text
    mixed = result.associations.phenotypes[0].mixed_model
    heritability = f"Heritability {mixed.heritability:.2f} (SE {mixed.heritability_error:.2f})"
    assert heritability in text.partition("Overview")[0]
    assert "leaving one chromosome out (Loh et al. 2015)" in text


def test_a_panel_is_written_after_its_genotypes_have_gone(study):
    cohort = study.aims.cohort
    gone = replace(cohort.source, parts=(BedReader(f"{study.prefix}.gone.bed", 240, 6000),))
    assert page_of(replace(study.aims, cohort=replace(cohort, source=gone))) == page_of(study.aims)


def test_the_phenotypes_drawn_are_the_first_the_inflated_and_the_associated(study):
    height = study.result.associations.phenotypes[0]
    tests = [with_lambdas(height, 2, 1 + i / 1000, n_hits=9 * (40 <= i < 43)) for i in range(100)]
    assert phenotypes_to_draw(study.result, tests) == [0, 40, 41, 42, 96, 97, 98, 99]


def test_the_page_needs_no_heavy_import(study, tmp_path):
    code = (
        "import sys, hail_strat; hail_strat.pca(sys.argv[1], out=sys.argv[2]); "
        "print(*sorted({'plotly', 'pandas', 'sklearn'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, study.prefix, tmp_path / "out"], capture_output=True, check=True
    )
    assert done.stdout.strip() == b""
    assert b"plotly.js" in (tmp_path / "out.html").read_bytes()


def test_size_with_every_cap_reached(study):
    page = page_of(
        inflated(study.result, 20_000, 150_000, n_phenotypes=210, k=100, stem="x" * 200, n_outliers=5000)
    )
    assert len(page.encode()) < 10_000_000
    assert "The first 200 of 5,000 rows; the CSV has the first" in text_of(page)
