"""Each figure shows the result's own numbers."""

import copy
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hail_strat
from cohorts import random_dosages, write_fileset
from hail_strat.data.fit import Region, Status
from hail_strat.methods.association.statistics import Field
from hail_strat.output.report import sample_figures, thinning
from hail_strat.output.report.association_figures import null_band
from hail_strat.output.report.genome_line import GenomeLine
from hail_strat.output.report.grouping import MAX_GROUPS
from hail_strat.output.report.style import p_text
from plink_adapter.errors import InputError
from report.report_helpers import inflated, page_of


def test_samples_stand_at_their_scores_under_their_labels(study):
    samples, drawn = study.result.samples.set_index("IID"), study.result.plot.axes(3, "PC1")
    assert [trace.name for trace in drawn.data] == ["pop0 (100)", "pop1 (80)", "pop2 (60)", "outliers (1)"]
    for group, trace in enumerate(drawn.data[:3]):
        names = [text.split("<br>")[0] for text in trace.text]
        assert names == samples.index[study.groups == group].tolist()
        assert_allclose(np.c_[trace.x, trace.y], samples.loc[names, ["PC3", "PC1"]], rtol=1e-6)


def test_colourings(study):
    plot = study.result.plot
    assert_allclose(plot.axes(color="height").data[0].marker.color, study.height, rtol=1e-6)
    n_cases = study.pheno["sick"].sum()
    assert [t.name for t in plot.axes(color="sick").data[:2]] == [
        f"controls ({240 - n_cases})",
        f"cases ({n_cases})",
    ]
    names = [trace.name for trace in plot.axes(color="status").data]
    assert names == ["fitted (237)", "related (1)", "outlier (1)", "low call rate (1)"]


@pytest.mark.parametrize(("stage", "column"), [("Before", "P_RAW"), ("After", "P")])
def test_qq_points_are_order_statistics(study, stage, column):
    p = np.sort(study.result.assoc.query("PHENOTYPE == 'sick'")[column].dropna())
    (trace,) = study.result.plot.qq("sick").select_traces({"name": stage})
    ranks = np.rint(10 ** -trace.x.astype(float) * len(p) + 0.5).astype(int)
    assert_array_equal(ranks[:150], np.arange(1, 151))
    assert ranks[-1] == len(p)
    assert_allclose(trace.y, -np.log10(p[ranks - 1]), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("n", [1, 5, 1000, 10_000_000])
def test_null_band_is_the_beta_distribution(n):
    ranks = thinning.ranks_to_draw(n, 8, 30)
    exact = -np.log10(stats.beta.ppf([[0.975], [0.025]], ranks, n + 1 - ranks))
    assert_allclose(null_band(ranks, n), exact, atol=0.05)


@pytest.mark.parametrize(("axis", "column"), [("y2", "P_RAW"), ("y", "P")])
def test_manhattan_names_the_top_variants_at_their_p(study, axis, column):
    table = study.result.assoc.query("PHENOTYPE == 'height'").set_index("SNP")
    named = [t for t in study.result.plot.manhattan().data if t.yaxis == axis and t.text is not None]
    heights = {
        text.split("<br>")[0]: y for trace in named for text, y in zip(trace.text, trace.y, strict=True)
    }
    best = table[column].nsmallest(200)
    assert set(heights) == set(best.index)
    assert_allclose([heights[name] for name in best.index], -np.log10(best), rtol=1e-5)


def test_p_below_the_range_of_a_float(study):
    result = replace(study.result, associations=copy.deepcopy(study.result.associations))
    row = result.associations.statistics.read(0, slice(100, 101)).copy()
    row[0, Field.CHI_SQUARE] = 5000
    result.associations.statistics.write([0], np.array([100]), row)
    expected = -(stats.norm.logsf(5000**0.5) + np.log(2)) / np.log(10)
    for drawn in (result.plot.qq(), result.plot.manhattan()):
        assert max(max(trace.y, default=0) for trace in drawn.data) == pytest.approx(expected)
    assert f"<td>{10 ** (1088 - expected):.1f}e-1088" in page_of(result)


def test_contigs_are_in_natural_order(study):
    line = GenomeLine(study.result.cohort.genome)
    assert line.axis()["ticktext"] == ["2", "10", "Sca9", "Sca10"]
    in_order = line.places(np.arange(6000)).x.reshape(4, -1)[[1, 0, 3, 2]].ravel()
    assert (np.diff(in_order) > 0).all()
    assert 0 < in_order[0] < 0.01 and 0.99 < in_order[-1] < 1


def test_variants_without_a_place_come_last(tmp_path):
    dosages = random_dosages(np.random.default_rng(0), 60, 20, frequency=(0.3, 0.7))
    places = {"chromosome": ["0", "X", "chr3"] * 20, "bp_position": np.arange(60, 0, -1) * 1000}
    line = GenomeLine(hail_strat.pca(write_fileset(tmp_path / "a", dosages, **places)).cohort.genome)
    assert line.axis()["ticktext"] == ["3", "X", "none"]
    x = line.places(np.arange(60)).x
    assert (np.diff(np.r_[x[2::3][::-1], x[1::3][::-1], x[::3]]) > 0).all()


def test_loadings_and_dropped_regions(study):
    region = Region("10", 600_001, 60_000_001, 100, 1, 0.5)
    fitted = replace(study.result.fit.fitted_variants, regions=[region])
    result = replace(study.result, fit=replace(study.result.fit, fitted_variants=fitted))
    bar, *traces = result.plot.loadings(2).data
    x = GenomeLine(result.cohort.genome).places(np.arange(6000)).x
    assert_allclose([bar.x - bar.width / 2, bar.x + bar.width / 2], [[x[1]], [x[100]]], rtol=1e-5)
    sizes = dict(zip(x[result.fit.variants], np.abs(result.fit.loadings[:, 1]), strict=True))
    assert all(sizes[at] == y for trace in traces for at, y in zip(trace.x, trace.y, strict=True))
    assert max(trace.y.max(initial=0) for trace in traces) == max(sizes.values())


def test_scree_marks_the_significant_axes(study):
    _, significant, others = study.result.plot.scree().data
    assert_array_equal(significant.y, study.result.eigenvalues[:2])
    assert_array_equal(others.y, study.result.eigenvalues[2:])


def test_axis_against_labels_and_phenotype(study):
    samples = study.result.samples.assign(group=study.groups, height=study.height)
    samples = samples[samples["STATUS"].isin(["fitted", "related"])].sort_values("PC2")
    (box,) = study.result.plot.against_labels(2).data
    expected = samples.groupby("group")["PC2"].quantile([0.025, 0.25, 0.5, 0.75, 0.975]).unstack()
    assert_allclose(np.c_[box.lowerfence, box.q1, box.median, box.q3, box.upperfence], expected)
    (trend,) = study.result.plot.against_phenotype(2, "height").data
    tenths = samples.groupby(np.arange(len(samples)) * 10 // len(samples))["height"]
    assert_allclose(trend.y, tenths.mean())
    assert_allclose(trend.error_y.array, 1.96 * tenths.sem())


def test_axes_against_the_call_rate(study):
    usable = study.result.samples["STATUS"].isin(["fitted", "related"]).to_numpy()
    rates, scores = np.isfinite(study.dosages).mean(axis=0)[usable], study.result.fit.scores[usable]
    shares = study.result.plot.shared_variance()
    assert shares.layout.yaxis.ticktext == ("height", "Labels", "Call rate")
    assert_allclose(shares.data[0].z[2], np.corrcoef(rates, scores.T)[0, 1:] ** 2, atol=1e-4)
    sick = study.pheno["sick"].to_numpy()[usable]
    assert_allclose(
        study.result.plot.shared_variance("sick").data[0].z[0],
        np.corrcoef(sick, scores.T)[0, 1:] ** 2,
        atol=1e-4,
    )
    lowest_tenth = rates[np.argsort(scores[:, 0])[:24]]
    assert study.result.plot.against_call_rate().data[0].y[0] == pytest.approx(lowest_tenth.mean())


def test_panel_figures(study):
    plot, panel = study.aims.plot, study.aims.panel
    full, alone = plot.panel_axes().data[2:4]
    assert_allclose(full.x, study.aims.fit.scores[study.groups == 1, 0], rtol=1e-6)
    assert_allclose(alone.y, panel.scores[study.groups == 1, 1], rtol=1e-6)
    accuracy = panel.accuracy.filter(METHOD="random")
    (random,) = plot.panel_accuracy().select_traces({"name": "Random"})
    assert (list(random.x), list(random.y)) == ([5, 10, 20], accuracy["ACCURACY"].to_list())
    errors = plot.panel_errors()
    for trace, method in zip(errors.data[:3], ["auto", "pca", "random"], strict=True):
        expected = dict(panel.errors.filter(METHOD=method, SIZE=20).select("GROUP", "ERROR").rows())
        assert dict(zip(errors.layout.xaxis.ticktext, trace.y, strict=True)) == expected
    assert sum(plot.panel_redundancy().data[0].y) == 20 * 19 // 2
    assert sorted(y for trace in plot.panel_scores().data for y in trace.y) == sorted(panel.table["SCORE"])


def test_heat_map_holds_the_genotypes(study):
    drawn, first_axis = study.aims.plot.panel_genotypes(), study.aims.fit.scores[:, 0]
    variants = [int(name[1:]) for name in drawn.layout.yaxis.ticktext]
    assert sorted(variants) == sorted(study.aims.panel.variants)
    blocks = [np.flatnonzero(study.groups == int(name[-1])) for name in drawn.layout.xaxis.ticktext]
    samples = np.concatenate([block[np.argsort(first_axis[block], kind="stable")] for block in blocks])
    assert_array_equal(drawn.data[0].z, np.nan_to_num(study.dosages[np.ix_(variants, samples)], nan=-1))


def test_a_figure_without_data_says_what_it_needs(study):
    plot = study.result.plot
    for draw, message in (
        (lambda: plot.axes(11), "no axis 'PC11'. Choose one of: PC1, PC2"),
        (lambda: plot.loadings(0), "no axis 'PC0'"),
        (lambda: plot.qq("weight"), "Choose one of: height, sick"),
        (lambda: plot.axes(color="batch"), "labels, height, sick, status, call rate"),
        (lambda: plot.locus(2), "it holds 1 locus for height"),
        (plot.ancestry, "project samples on a model"),
        (plot.panel_scores, "only aims gives a panel"),
        (study.aims.plot.manhattan, "run eigenstrat with a phenotype"),
    ):
        with pytest.raises(InputError, match=message):
            draw()


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e6, 0))
def test_p_is_written_from_its_logarithm(log_p):
    assert abs(Decimal(p_text(log_p)).ln() - Decimal(log_p)) < 0.05
    assert not p_text(log_p).startswith("10")


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 2000))
def test_every_thinned_point_has_a_drawn_neighbour(seed, n):
    x, y = np.random.default_rng(seed).standard_cauchy((2, n)).astype(np.float32)
    kept = thinning.one_per_cell(x, y, 20, 10)
    assert len(kept) <= 200
    is_near = (np.abs(x[:, None] - x[kept]) <= np.ptp(x) / 19.9) & (
        np.abs(y[:, None] - y[kept]) <= np.ptp(y) / 9.9
    )
    assert is_near.any(axis=1).all()


def test_thinning_keeps_outliers_small_groups_and_hits(study):
    result = inflated(study.result, 60_000, 300_000)
    *groups, rings = result.plot.axes().data
    assert sum(len(trace.x) for trace in groups) == sample_figures.MAX_POINTS
    outliers = result.fit.scores[result.fit.roles.status == Status.OUTLIER, 0]
    assert_allclose(rings.x, outliers, rtol=1e-6)
    assert len(groups) == MAX_GROUPS + 1
    assert min(len(trace.x) for trace in groups) >= 10

    drawn = result.plot.manhattan()
    heights = np.concatenate([trace.y for trace in drawn.data if trace.yaxis == "y"])
    assert (
        (heights > drawn.layout.shapes[1].y0).sum()
        == result.summary["phenotypes"]["s0"]["hits_adjusted"]
        >= 1000
    )
    assert len(heights) < 10_000
