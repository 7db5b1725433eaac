"""Downloads, the reference, the proportions, the loci and the panel's command, against their sources."""

import base64
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose

import hail_strat
from cohorts import random_dosages, sample_table, write_fileset
from hail_strat.cli.parser import parse
from hail_strat.data.keywords import described, settings_of
from hail_strat.output.next_steps import panel_command
from hail_strat.output.report.blocks import Table
from hail_strat.output.report.downloads import on_page
from hail_strat.output.report.panel_sizes import size_for
from report.report_helpers import csv_rows, downloads_of, page_of, text_of


def saved_rows(table):
    return csv_rows(base64.b64decode(on_page(table).link.partition(",")[2]))


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", '=HYPERLINK("x","y")'])
def test_a_spreadsheet_gets_no_formula(name):
    rows = saved_rows(Table(["ID", name], [[name, "-1,234.5"], ['a,"=b";c\nλ', "NA"]]))
    assert rows == [["ID", f"'{name}"], [f"'{name}", "-1234.5"], ['a,"=b";c\nλ', "NA"]]


def test_a_download_has_the_rows_and_the_names_that_the_page_cuts():
    table = Table(["ID"], [[f"{'x' * 100}{row}"] for row in range(300)])
    shown = on_page(table)
    assert (len(shown.rows), len(shown.rows[0][0])) == (200, 60)
    assert saved_rows(table)[1:] == table.rows
    assert shown.extent == "The first 200 of 300 rows; the CSV has all."
    assert on_page(table._replace(n_rows=9000)).extent.endswith("of 9,000 rows; the CSV has the first 300.")


@pytest.mark.parametrize("axes", [(1, 2), (2, 4)])
def test_outlines_hold_their_reference_samples(placed, axes):
    scores = placed.model.fit.scores[:, np.subtract(axes, 1)]
    *traces, names = placed.result.plot.axes(*axes).data
    for name, trace in zip(names.text, traces, strict=False):
        members, outline = scores[placed.groups == int(name[-1])], Path(np.c_[trace.x, trace.y])
        assert outline.contains_points(members).mean() >= 0.85
        assert outline.contains_points(3 * members - 2 * members.mean(axis=0)).mean() < 0.6


def test_a_model_without_groups_is_drawn_as_one(placed):
    model = replace(placed.model.fit.model, groups=None)
    result = hail_strat.project(
        placed.prefix, model=replace(placed.model, fit=replace(placed.model.fit, model=model)), keep=["n9"]
    )
    outline, sample, _ = result.plot.axes().data
    assert (outline.name, sample.name) == ("reference samples", "projected (1)")
    assert max(outline.x) == pytest.approx(2.448 * placed.model.fit.scores[:, 0].std(), rel=0.01)


def test_bars_and_lists_hold_the_proportions(placed):
    shares, drawn = placed.result.ancestry.set_index("IID"), placed.result.plot.ancestry()
    for trace in drawn.data:
        assert_allclose(trace.y, shares.loc[list(trace.hovertext), trace.name], rtol=1e-6)
    assert sum(trace.y.sum() for trace in drawn.data) == pytest.approx(120, rel=0.005)
    assert drawn.layout.xaxis.ticktext[-1] == "not assigned"
    for _, name, mixture, _ in downloads_of(page_of(placed.result))["study_Unassigned_samples.csv"][1:]:
        assert all(f"{shares.loc[name, group]:.0%} {group}" in mixture for group in ("pop0", "pop1"))


def test_unlabelled_samples_of_a_fit_are_told_from_the_reference(study):
    labels = study.labels.assign(label=study.labels["label"].where(np.arange(240) % 10 != 9))
    result = hail_strat.pca(study.prefix, labels=labels, fit_label=["pop0", "pop1"], k=3)
    names = [trace.name for trace in result.plot.axes(color="group").data]
    n_assigned = sum(int(name.split("(")[1][:-1]) for name in names if "assigned" in name)
    assert n_assigned == result.fit.groups["GROUP"].count() < 30
    assert names[0] == f"reference ({240 - n_assigned})"
    assert "Ancestry proportions" in text_of(page_of(result))


def test_a_locus_is_coloured_by_ld_with_its_lead(tmp_path):
    random = np.random.default_rng(0)
    dosages = random_dosages(random, 2000, 300, 0, (0.3, 0.7))
    for row, share in zip(range(1001, 1005), (0.03, 0.15, 0.3, 0.45), strict=True):
        dosages[row] = np.where(random.random(300) < share, dosages[row], dosages[1000])
    prefix = write_fileset(
        tmp_path / "ld", dosages, chromosome=["1"] * 2000, bp_position=1 + 20_000 * np.arange(2000)
    )
    result = hail_strat.eigenstrat(
        prefix, pheno=sample_table(prefix, y=3 * dosages[1000] + random.normal(size=300)), k=2
    )
    traces = result.plot.locus().data
    assert sum(len(trace.x) for trace in traces) == 51
    for trace in traces:
        rows = np.rint(trace.x * 50).astype(int)
        r2 = np.corrcoef(dosages[1000], dosages[rows])[0, 1:] ** 2
        assert_allclose(trace.customdata, r2, atol=0.01)
        assert_allclose(trace.y, -np.log10(result.assoc["P"][rows]), rtol=1e-4, atol=1e-6)
        assert np.ptp(r2) < 0.2


def test_a_size_that_passes_by_chance_does_not_count(study):
    accuracy = pl.DataFrame({"METHOD": "auto", "SIZE": [5, 10, 15, 20], "ACCURACY": [0.91, 0.89, 0.92, 0.93]})
    assert size_for(replace(study.aims.panel, accuracy=accuracy), 0.9).size == 15


@pytest.mark.parametrize(
    "options",
    [
        {"labels": "my labels.tsv", "kinship": False, "chr": ["2", "10"], "avoid_ambiguous": True, "k": 3},
        {"preset": "paper", "prune_r2": 0.5, "method": "slap", "zero_one": True, "seed": 7},
    ],
)
def test_the_command_for_a_size_repeats_the_run(study, options):
    result = replace(study.aims, settings=settings_of("aims", options | {"size": 20, "out": "a panel"}))
    command, given = parse(shlex.split(panel_command(result, 10))[1:])
    assert (command, given.pop("bfile")) == ("aims", [str(study.prefix)])
    assert described(settings_of("aims", given)) == described(result.settings) | {
        "size": 10,
        "out": "a panel_10",
    }
