"""What each axis is made of, and what it goes with."""

from typing import Any

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.methods.genome import GenomeMap
from hail_strat.output.report import style
from hail_strat.output.report.genome_line import GenomeLine, Places
from hail_strat.output.report.grouping import Grouping
from hail_strat.output.report.style import BLUE, Figure, figure, literals, named_ticks, p_text, points, titled

N_BINS = 10


def scree(analysis: Analysis) -> Figure:
    fit, traces = analysis.fit, []
    n_significant, numbers = None if fit.pca is None else fit.pca.n_significant, np.arange(1, fit.k + 1)
    text = [
        name if np.isnan(statistic) else f"{name}<br>Tracy-Widom {statistic:.1f}, P = {p_text(log_p)}"
        for name, statistic, log_p in zip(fit.axis_names, fit.tracy_widom, fit.tracy_widom_log_p, strict=True)
    ]
    for name, axes, marker in (
        ("significant, allowing for LD", slice(n_significant), {"color": BLUE}),
        (
            "not significant",
            slice(fit.k if n_significant is None else n_significant, None),
            {"color": "white"},
        ),
    ):
        hover = {"text": text[axes], "hovertemplate": "%{text}<br>eigenvalue %{y:.4g}<extra></extra>"}
        look = {**marker, "size": 9 if fit.k <= 30 else 6, "line": {"color": BLUE, "width": 1.5}}
        traces.append(points(numbers[axes], fit.eigenvalues[axes], look, name=name, **hover))
    line = {"type": "scatter", "mode": "lines", "x": numbers, "y": fit.eigenvalues, "showlegend": False}
    # On a linear scale, continents would hide where the smaller axes level off.
    is_steep = fit.eigenvalues.min() > 0 and fit.eigenvalues.max() > 10 * fit.eigenvalues.min()
    return figure(
        [line | {"line": {"color": style.GREY, "width": 1}, "hoverinfo": "skip"}, *traces],
        320,
        showlegend=n_significant is not None,
        legend=style.LEGEND_ON_TOP,
        xaxis=titled("Axis", dtick=1 if fit.k <= 20 else 5, showgrid=False, range=[0.5, fit.k + 0.5]),
        yaxis=titled("Eigenvalue (log scale)", type="log", dtick="D2", tickformat="~g")
        if is_steep
        else titled("Eigenvalue", rangemode="normal" if fit.axis_prefix == "LAP" else "tozero"),
    )


def loadings(
    analysis: Analysis, line: GenomeLine, places: Places, axis: int, regions: list[dict[str, Any]]
) -> Figure:
    fit = analysis.fit
    assert fit.loadings is not None
    traces = line.traces(
        places,
        np.abs(np.nan_to_num(fit.loadings[:, axis])),
        colours=(BLUE, style.SKY),
        value="|loading| %{y:.3g}",
        n_rows=28,
        n_named=40,
    )
    return figure(
        [*regions, *traces],
        250,
        xaxis=line.axis(),
        yaxis=titled(f"|Loading| on {fit.axis_names[axis]}", rangemode="nonnegative"),
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    )


def region_bars(analysis: Analysis, line: GenomeLine) -> list[dict[str, Any]]:
    """The regions that were dropped from the fit, as bars of full height on the second y axis."""
    regions, genome = analysis.fit.regions, analysis.cohort.genome
    if not regions:
        return []
    spans = []
    for region in regions:
        contig = genome.contig_numbers[genome.variants.chromosome_names.index_of(region.chromosome)]
        ends = GenomeMap(np.full(2, contig), np.array([region.start, region.end]))
        spans.append(line.places(np.zeros(2, np.intp), ends).x)
    first, last = np.array(spans).T
    names = literals([region.chromosome for region in regions])
    return [
        {
            "type": "bar",
            "x": (first + last) / 2,
            "y": np.ones(len(regions)),
            "width": np.maximum(last - first, 0.003),
            "yaxis": "y2",
            "marker": {"color": style.ORANGE, "opacity": 0.55, "line": {"width": 0}},
            "hovertext": [f"dropped: {n}:{r.start:,}-{r.end:,}" for n, r in zip(names, regions, strict=True)],
            "hoverinfo": "text",
        }
    ]


def shared_variance(rows: list[tuple[str, list[float]]], axis_names: list[str]) -> Figure:
    """Each of the ``rows`` has a title, and an r2 with each axis."""
    heatmap = {
        "type": "heatmap",
        "z": [shares[: len(axis_names)] for _, shares in rows],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [list(stop) for stop in zip((0, 0.15, 1), style.TINTS, strict=True)],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": "%{z:.2f}",
        "textfont": {"color": style.INK},
        "hovertemplate": "r² = %{z:.4f}<extra></extra>",
    }
    bare = {"showline": False, "ticks": "", "fixedrange": True}
    return figure(
        [heatmap],
        44 + 34 * len(rows),
        margin={"t": 24, "b": 12},
        xaxis=named_ticks(axis_names) | bare | {"side": "top"},
        yaxis=named_ticks(literals(title for title, _ in rows)) | bare | {"autorange": "reversed"},
    )


class SortedAxis:
    """One axis over all the samples that have covariates, in order of score."""

    def __init__(self, analysis: Analysis, axis: int) -> None:
        usable = np.flatnonzero(~analysis.fit.left_out(keep_related=True))
        self.name, scores = analysis.fit.axis_names[axis], analysis.fit.scores[usable, axis]
        order = np.argsort(scores)
        self.samples, self.scores = usable[order], scores[order]

    def trend(self, values: np.ndarray, title: str, number_format: str) -> Figure:
        """The mean of ``values`` in each tenth of the axis, with its 95% interval. ``title`` is Plotly's."""
        is_known = ~np.isnan(values := values[self.samples])
        scores, values = self.scores[is_known], values[is_known]
        n_bins = min(N_BINS, max(1, len(values) // 2), len(values))
        starts = -(-np.arange(n_bins) * len(values) // max(1, n_bins))
        sizes = np.diff(starts, append=len(values))
        means = np.add.reduceat(values, starts) / sizes
        variances = np.add.reduceat((values - means.repeat(sizes)) ** 2, starts) / np.maximum(sizes - 1, 1)
        trace = points(
            np.add.reduceat(scores, starts) / sizes,
            means,
            {"color": BLUE, "size": 7},
            error_y={"array": 1.96 * np.sqrt(variances / sizes), "color": BLUE, "thickness": 1, "width": 0},
            hovertemplate=f"%{{y:{number_format}}}<extra></extra>",
        )
        ticks = {"tickformat": "~%"} if number_format.endswith("%") else {}
        return figure([trace], 260, xaxis=titled(self.name), yaxis=titled(title, **ticks))

    def boxes(self, grouping: Grouping) -> Figure:
        """Each group's quartiles, with whiskers at 2.5% and 97.5%."""
        codes = grouping.codes[self.samples]
        sizes = np.bincount(codes + 1, minlength=len(grouping.names) + 1)
        by_group, groups = self.scores[np.argsort(codes, kind="stable")], np.flatnonzero(sizes[1:])
        places = np.cumsum(sizes)[groups] + np.outer([0.025, 0.25, 0.5, 0.75, 0.975], sizes[groups + 1] - 1)
        quantiles = np.interp(places, np.arange(len(by_group)), by_group) if len(groups) else places
        box = {
            "type": "box",
            "x": groups,
            **dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), quantiles, strict=True)),
            "line": {"color": BLUE, "width": 1.2},
            "fillcolor": style.TINTS[1],
            "hoverinfo": "y",
            "yhoverformat": ".3g",
        }
        return figure([box], 260, xaxis=named_ticks(grouping.names), yaxis=titled(self.name))
