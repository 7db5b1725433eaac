import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import peers
from hail_strat import InputError
from hail_strat.cli import main
from hail_strat.pipeline import held_out
from panels.panel_helpers import common, explained, naive_laplacian, populations, read_dosages

ROOT = Path(__file__).resolve().parents[2]


def table(path):
    return pd.read_csv(path, sep="\t")


def write_cohort(prefix, dosages, groups, **properties):
    """Returns the labels."""
    ids = [f"s{i}" for i in range(len(groups))]
    m = len(dosages)
    known = {"fid": ids, "iid": ids, "chromosome": ["1"] * m, "bp_position": 10**5 * np.arange(1, m + 1)}
    known |= {"sid": [f"v{i}" for i in range(m)], "allele_1": ["A"] * m, "allele_2": ["G"] * m}
    to_bed(f"{prefix}.bed", dosages.T, known | properties, num_threads=1)
    return pd.DataFrame({"FID": ids, "IID": ids, "group": [f"g{group}" for group in groups]})


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """The prefix and labels of three far populations."""
    prefix = str(tmp_path_factory.mktemp("three") / "three")
    dosages, groups = populations([80, 60, 40], 1500, 0.2, seed=1, missing=0.01)
    return prefix, write_cohort(prefix, dosages, groups)


@pytest.fixture(scope="module")
def hgdp(public, data_dir):
    return public("hgdp934"), table(data_dir / "hgdp934" / "labels.tsv")


def test_laplacian_writes_the_papers_axes(hgdp, tmp_path, capsys):
    flags = ["--preset", "paper", "--epsilon", "1.1", "--k", "4", "--out", str(tmp_path / "p")]
    assert main(["laplacian", "--bfile", hgdp[0], *flags]) == 0
    values, vectors, _ = naive_laplacian(common(read_dosages(hgdp[0])), 1.1)
    scores = table(tmp_path / "p.eigenvec")
    assert list(scores) == ["#FID", "IID", "LAP1", "LAP2", "LAP3", "LAP4"]
    assert np.abs((scores.iloc[:, 2:] * vectors[:, :4]).sum()).min() > 0.99999
    assert_allclose(np.loadtxt(tmp_path / "p.eigenval"), values[:4], atol=1e-5)
    assert "epsilon 1.1 joins 94%" in capsys.readouterr().out


def test_no_outlier_is_removed(public):
    for result in (hail_strat.laplacian(public("hgdp942_ho")), hail_strat.aims(public("hgdp942_ho"), 10)):
        assert result.summary["samples"]["outlier"] == 0
        assert np.isfinite(result.fit.scores).all()


@pytest.mark.parametrize("design", ["extreme", "admixed"])
def test_eigenfunctions_correct_stratification(design, tmp_path):
    study = hail_strat.simulate(design, out=tmp_path / "s", samples=600, variants=15_000, fst=0.05)
    summary = hail_strat.eigenstrat(study, axes="laplacian").summary
    assert summary["fit"]["axes"][0] == "LAP1"
    assert summary["lambda_raw"] > 1.15
    assert summary["lambda_adjusted"] == pytest.approx(1, abs=0.06)


def test_a_graph_in_pieces_still_corrects(three, tmp_path):
    prefix, labels = three
    trait = labels[["FID", "IID"]].assign(
        y=2.0 * (labels.group == "g1") + np.random.default_rng(0).normal(size=180)
    )
    summary = hail_strat.eigenstrat(
        prefix, trait, axes="laplacian", epsilon=0.97, k=2, out=tmp_path / "p"
    ).summary
    assert summary["fit"]["graph"]["component_sizes"] == [80, 60, 40]
    assert summary["lambda_raw"] > 5 and summary["lambda_adjusted"] == pytest.approx(1, abs=0.15)
    assert_array_equal(table(tmp_path / "p.covar").COMPONENT2, labels.group == "g1")
    assert_array_equal(table(tmp_path / "p.components").COMPONENT, labels.group.str[1].astype(int) + 1)


def test_landmarks_fit_in_little_memory_and_only_when_asked_for(tmp_path):
    study = hail_strat.simulate("populations", out=tmp_path / "s", samples=3000, variants=3000, fst=0.05)
    options = {"memory": 450, "threads": 2, "preset": "paper"}
    result = hail_strat.laplacian(study, landmarks=1000, **options)
    assert result.summary["fit"]["graph"]["landmarks"] == 1000
    assert explained(pd.get_dummies(table(study.truth).POPULATION).to_numpy(float), result.fit.scores) > 0.97
    with pytest.raises(InputError, match=r"use fewer .*--landmarks"):
        hail_strat.laplacian(study, **options)


@pytest.mark.parametrize("n_populations", [3, 13, 19])
def test_a_large_cohort_gets_all_its_real_axes(tmp_path, n_populations):
    write_cohort(tmp_path / "c", *populations([3200 // n_populations] * n_populations, 1000, 0.1, seed=6))
    assert hail_strat.aims(tmp_path / "c", 5, preset="paper").fit.k == n_populations - 1


@pytest.mark.parametrize("method", ["auto", "slap"])
def test_plink_extracts_the_panel_and_project_classifies_by_it(hgdp, tmp_path, method):
    prefix, labels = hgdp
    out, typed = tmp_path / "p", tmp_path / "typed"
    hail_strat.aims(
        prefix, 100, method=method, keep=labels[::2], labels=labels, label_name="region", splits=0, out=out
    )
    panel = table(f"{out}.aims")
    assert list(panel) == ["RANK", "CHR", "SNP", "BP", "A1", "A2", "SCORE", "IN", "DELTA", "FST"]
    assert list(panel.RANK) == list(range(1, 101)) and panel.SCORE.is_monotonic_decreasing
    labels[1::2].to_csv(tmp_path / "new", sep="\t", index=False)
    peers.run(
        "plink2",
        "--bfile",
        prefix,
        "--extract",
        f"{out}.snplist",
        "--keep",
        tmp_path / "new",
        "--make-bed",
        "--out",
        typed,
    )
    assert sorted(np.loadtxt(f"{typed}.bim", str)[:, 1]) == sorted(panel.SNP)
    placed = hail_strat.project(typed, f"{out}.model").samples
    right = (placed.GROUP.to_numpy() == labels.region[1::2].to_numpy()).mean()
    assert right > 0.8
    assert placed.PROBABILITY.mean() == pytest.approx(right, abs=0.06)


def test_a_panel_places_new_samples_on_the_scale_of_the_full_axes(tmp_path):
    # Weak structure in many variants, where the best-looking variants owe the most to chance.
    dosages, groups = populations([200, 200], 20_000, 0.01, seed=2)
    labels = write_cohort(tmp_path / "c", dosages, groups)
    result = hail_strat.aims(tmp_path / "c", 300, keep=labels[::2])
    new = hail_strat.project(tmp_path / "c", result, keep=labels[1::2]).fit.scores[:, 0]
    old = result.fit.scores[:, 0]
    assert (new[:100].mean() - new[100:].mean()) / (old[:100].mean() - old[100:].mean()) == pytest.approx(
        1, abs=0.15
    )


def test_panel_scores_serve_as_covariates(tmp_path):
    study = hail_strat.simulate("extreme", out=tmp_path / "s", samples=1000, variants=10_000, fst=0.03)
    samples = table(study.truth)[["FID", "IID"]]
    lambdas = []
    for size in (3, 100):
        panel = hail_strat.aims(study, size, keep=samples[::2])
        summary = hail_strat.eigenstrat(study, model=panel, keep=samples[1::2], mixed=False).summary
        lambdas.append(summary["lambda_adjusted"])
    assert summary["lambda_raw"] > lambdas[0] > 1.3 and lambdas[1] < 1.12


@pytest.mark.parametrize(("name", "size", "aim"), [("hgdp934", 55, 0.85), ("kg2504", 20, 0.945)])
def test_held_out_accuracy_beats_the_baselines(public, data_dir, tmp_path, monkeypatch, name, size, aim):
    monkeypatch.setattr(held_out, "SIZES", ())
    labels = {"labels": data_dir / name / "labels.tsv", "label_name": "region"}
    hail_strat.aims(public(name), size, **labels, splits=2, out=tmp_path / "p", no_report=True)
    accuracy = table(tmp_path / "p.accuracy").set_index("METHOD").ACCURACY
    assert accuracy["auto"] > max(aim, accuracy["in"], accuracy["pca"], accuracy["random"])
    errors = table(tmp_path / "p.errors").query("METHOD == 'auto'")
    assert np.average(errors.ERROR, weights=errors.N_TESTED) == pytest.approx(1 - accuracy["auto"], abs=1e-6)
    summary = json.loads((tmp_path / "p.summary.json").read_text())["panel"]
    assert summary["axis_correlations"][0] > 0.9 and summary["mantel_p"] == 0.001
    assert sum(summary["r2_counts"]) == size * (size - 1) // 2


def test_the_test_half_has_no_part_in_the_choice(tmp_path):
    dosages, _ = populations([200], 5000, 0.01, seed=3)
    labels = write_cohort(tmp_path / "c", dosages, np.arange(200) % 2)
    accuracy = hail_strat.aims(tmp_path / "c", 50, method="in", labels=labels, splits=3).panel.accuracy
    assert accuracy["ACCURACY"].max() < 0.62


@pytest.mark.parametrize("method", ["auto", "slap", "lap", "pca", "random"])
def test_labels_do_not_change_the_panel(three, method):
    without, labelled = (
        hail_strat.aims(three[0], 12, method=method, labels=given, splits=0) for given in (None, three[1])
    )
    assert list(without.aims.SNP) == list(labelled.aims.SNP)


def test_candidates_and_include(three, tmp_path):
    (tmp_path / "must").write_text("v1\r\nv3\r\n")
    even = [f"v{i}" for i in range(0, 1500, 2)]
    ranked = hail_strat.aims(three[0], 10, candidates=even, include=tmp_path / "must").aims.SNP
    assert list(ranked[:2]) == ["v1", "v3"] and ranked[2:].isin(even).all()


def test_the_list_names_exactly_the_panel_when_ids_are_absent_or_shared(tmp_path):
    dosages, groups = populations([50, 50], 300, 0.2, seed=4)
    ids = [(".", "same", f"v{i}")[i % 3] for i in range(300)]
    write_cohort(tmp_path / "c", dosages, groups, sid=ids)
    result = hail_strat.aims(tmp_path / "c", 40, out=tmp_path / "p")
    assert any("--set-missing-var-ids" in warning for warning in result.summary["warnings"])
    flags = ["--set-missing-var-ids", "@:#", "--extract", tmp_path / "p.snplist", "--make-just-bim"]
    peers.run("plink2", "--bfile", tmp_path / "c", *flags, "--out", tmp_path / "typed")
    assert list(np.loadtxt(tmp_path / "typed.bim", int, usecols=3)) == sorted(result.aims.BP)


@pytest.mark.parametrize("method", ["auto", "slap", "lap", "pca", "random", "fst"])
@pytest.mark.parametrize(
    ("sizes", "n_variants", "size"), [([1, 1], 40, 3), ([2, 3], 30, 1), ([30, 30], 2, 2)]
)
def test_tiny_cohorts(tmp_path, method, sizes, n_variants, size):
    labels = write_cohort(tmp_path / "c", *populations(sizes, n_variants, 0.2, seed=5))
    result = hail_strat.aims(tmp_path / "c", size, method=method, labels=labels, splits=2, out=tmp_path / "p")
    assert result.aims.SNP.nunique() == size
    assert np.isfinite(hail_strat.project(tmp_path / "c", tmp_path / "p.model").fit.scores).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "aims needs --size"),
        ({"size": 2000}, r"--size is 2,000, but 1,500 variants can be chosen"),
        ({"size": 3, "candidates": ["v1", "v2"]}, r"2 variants can be chosen.*1,498 for --candidates"),
        ({"size": 3, "include": ["v1", "v1x"]}, r"--include has 1 IDs .* 'v1x'"),
        ({"size": 1, "include": ["v1", "v2"]}, r"--include names 2 variants, but --size is 1"),
        ({"size": 3, "method": "fst"}, r"--labels is not given"),
        ({"size": 3, "epsilon": 1.1}, r"--epsilon has no effect without --method slap"),
        ({"size": 3, "method": "slap", "epsilon": 0.01}, r"join no two samples"),
    ],
)
def test_refusals(three, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        hail_strat.aims(three[0], out=tmp_path / "p", **options)
    assert not list(tmp_path.iterdir())


def test_the_example_reproduces_the_ring(tmp_path):
    results = runpy.run_path(str(ROOT / "examples" / "laplacian_paper.py"))["ring"](tmp_path)
    assert min(results.values()) > 0.98
    assert (tmp_path / "laplacian-ring.png").stat().st_size > 5000
