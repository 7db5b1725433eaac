"""How well a marker panel stands in for the whole genome."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.panel import MarkerPanel
from hail_strat.output.report import style, thinning
from hail_strat.output.report.genome_line import GenomeLine
from hail_strat.output.report.grouping import MAX_GROUPS, Grouping
from hail_strat.output.report.sample_figures import SampleCloud
from hail_strat.output.report.style import BLUE, Figure, figure, literals, named_ticks, points, titled

#: About a pixel each.
HEAT_MAP_SAMPLES = 1000
MAX_SCORES = 2000
BASELINE_NAMES = {"in": "Informativeness", "pca": "PCA loadings", "random": "Random"}
_METHOD_COLOURS = (BLUE, style.ORANGE, style.GREY, style.GREEN)


def embeddings(panel: MarkerPanel, cloud: SampleCloud, colouring: Figure) -> Figure:
    """The first two axes from all variants, and from the panel alone, on the same scales."""
    is_flat = panel.scores.shape[1] == 1
    full = cloud.at(colouring, 0, -1 if is_flat else 1)
    x, y = panel.scores[cloud.shown, 0], cloud.coordinates[-1] if is_flat else panel.scores[cloud.shown, 1]
    traces = []
    for number, (trace, source) in enumerate(zip(full["data"], colouring["data"], strict=True)):
        rows = source["rows"]
        # The names are in the figure above; thrice over, they would crowd the page's size.
        left = {key: value for key, value in trace.items() if key not in ("text", "hovertemplate")}
        left |= {"legendgroup": str(number), "hoverinfo": "skip"}
        place = {
            "x": x[rows].astype(np.float32),
            "y": y[rows].astype(np.float32),
            "xaxis": "x2",
            "yaxis": "y2",
        }
        traces += [left, left | place | {"showlegend": False}]
    heading = {"x": 0, "y": 1, "yanchor": "bottom", "xanchor": "left", "showarrow": False}
    across, up = cloud.names[0], cloud.names[-1 if is_flat else 1]
    # On a phone, one stands above the other.
    domains = {"xaxis": [0, 1], "xaxis2": [0, 1], "yaxis": [0.59, 1], "yaxis2": [0, 0.41]}
    layout = full["layout"] | {
        "xaxis": titled(across, domain=[0, 0.46]),
        "xaxis2": titled(across, domain=[0.54, 1], matches="x", anchor="y2"),
        "yaxis": titled(up),
        "yaxis2": titled(up, matches="y", anchor="x2"),
        "annotations": [
            {**heading, "xref": f"x{side} domain", "yref": f"y{side} domain", "text": f"<b>{text}</b>"}
            for side, text in (("", "All variants"), ("2", f"The panel of {len(panel.variants):,}"))
        ],
        "meta": {"plot_height": 460, "narrow": {axis: {"domain": part} for axis, part in domains.items()}},
    }
    return {"data": traces, "layout": layout}


def _by_method(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, str, str]]:
    """Each method's name, rows, colour and symbol. The panel's own comes first."""
    parts = table.partition_by("METHOD")
    names = ["This panel", *(BASELINE_NAMES[rows["METHOD"][0]] for rows in parts[1:])]
    return zip(names, parts, _METHOD_COLOURS, style.SYMBOLS, strict=False)


def accuracy(table: pl.DataFrame) -> Figure:
    traces: list[dict[str, Any]] = []
    for name, rows, colour, symbol in _by_method(table):
        spread = {"array": rows["SD"].fill_nan(0).to_numpy(), "color": colour, "thickness": 1, "width": 0}
        trace = points(
            rows["SIZE"].to_list(),
            rows["ACCURACY"].to_numpy(),
            {"color": colour, "symbol": symbol, "size": 8},
            name=name,
            error_y=spread,
            hovertemplate="%{y:.1%} with %{x} variants<extra></extra>",
        )
        traces.append(trace | {"mode": "lines+markers"})
    *smaller, size = table["SIZE"].unique().sort().to_list()
    sizes = [*(tick for tick in smaller if tick < 0.75 * size), size]
    return figure(
        traces,
        style.FIRST_HEIGHT,
        showlegend=True,
        legend={"x": 1, "y": 0.02, "xanchor": "right"},
        xaxis=titled("Variants in the panel", type="log", tickvals=sizes),
        yaxis=titled("Held-out samples given the right label", tickformat=".0%"),
    )


def errors(table: pl.DataFrame) -> Figure:
    """At the full size; of very many groups, those that the panel's own method gets wrong most."""
    table = table.filter(pl.col("SIZE") == pl.col("SIZE").max(), pl.col("N_TESTED") > 0)
    own = table.filter(pl.col("METHOD") == pl.col("METHOD").first())
    groups = own.sort("ERROR", descending=True, maintain_order=True).head(MAX_GROUPS).select("GROUP")
    traces: list[dict[str, Any]] = []
    for name, rows, colour, symbol in _by_method(table):
        shares = groups.join(rows, "GROUP", maintain_order="left")["ERROR"].to_numpy()
        look = {"name": name, "hovertemplate": "%{y:.1%}<extra></extra>"}
        if traces:
            traces.append(
                points(np.arange(len(shares)), shares, {"color": colour, "symbol": symbol, "size": 7}, **look)
            )
        else:
            traces.append({"type": "bar", "y": shares, "marker": {"color": colour}, **look})
    return figure(
        traces,
        320,
        showlegend=True,
        legend=style.LEGEND_ON_TOP,
        xaxis=named_ticks(literals(groups["GROUP"])),
        yaxis=titled("Given a wrong label", tickformat=".0%", rangemode="tozero"),
    )


def redundancy(panel: MarkerPanel) -> Figure:
    counts = panel.r2_counts
    bars = {
        "type": "bar",
        "x": (np.arange(len(counts)) + 0.5) / len(counts),
        "y": counts,
        "text": [f"{count:,}" if count else "" for count in counts],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": BLUE},
        "hoverinfo": "skip",
    }
    axes = {
        "xaxis": titled("r² of two variants of the panel", dtick=0.1, showgrid=False),
        "yaxis": titled("Pairs", tickformat=","),
    }
    return figure([bars], 320, bargap=0.08, **axes)


def scores(panel: MarkerPanel, line: GenomeLine) -> Figure:
    variants, values = panel.variants[:MAX_SCORES], panel.table["SCORE"].to_numpy()[:MAX_SCORES]
    text, traces = np.array(line.names(variants), object), []
    is_scored, (_, x, is_odd) = np.isfinite(values), line.places(variants)
    for rows, marker in (
        (is_scored & ~is_odd, {"color": BLUE}),
        (is_scored & is_odd, {"color": style.SKY}),
        (~is_scored, {"color": style.ORANGE, "symbol": "triangle-up"}),
    ):
        y, hover = np.where(is_scored, values, 0)[rows], "%{text}<br>score %{y:.3g}<extra></extra>"
        traces.append(
            points(
                x[rows],
                y,
                marker | {"size": 7},
                cliponaxis=False,
                text=text[rows],
                hovertemplate=hover,
            )
        )
    return figure(traces, 250, xaxis=line.axis(), yaxis=titled("Score", rangemode="tozero"))


def genotypes(analysis: Analysis, panel: MarkerPanel, grouping: Grouping | None) -> Figure:
    """Samples run by group and along the first axis; variants, by the axis that they follow most."""
    first_axis = analysis.fit.scores[:, 0]
    samples = np.flatnonzero(~np.isnan(first_axis))
    places = np.zeros(len(first_axis), int) if grouping is None else grouping.places[grouping.codes]
    samples = samples[np.lexsort((first_axis[samples], places[samples]))]
    samples = thinning.evenly_spaced(samples, HEAT_MAP_SAMPLES)
    variants = panel.variants[: len(panel.calls)]
    dosages = panel.calls.of_samples(samples).dosages()

    scores = analysis.fit.scores[samples] - analysis.fit.scores[samples].mean(axis=0)
    slopes = np.nan_to_num(dosages - 1) @ scores
    leading = np.abs(slopes).argmax(axis=1)
    order = np.lexsort((slopes[np.arange(len(variants)), leading], leading))
    shades = ("#d9dde2", "#ffffff", style.SKY, "#08306b")
    heat_map = {
        "type": "heatmap",
        "z": np.nan_to_num(dosages[order], nan=-1).astype(np.int8),
        "zmin": -1.5,
        "zmax": 2.5,
        "colorscale": [[(step + side) / 4, shade] for step, shade in enumerate(shades) for side in (0, 1)],
        "colorbar": {"tickvals": [-1, 0, 1, 2], "ticktext": ["no call", "0", "1", "2"], "thickness": 12}
        | {"title": {"text": "A1 count"}, "lenmode": "pixels", "len": 130, "outlinewidth": 0.5},
        "hoverinfo": "skip",
    }
    along = titled(f"Samples, in order of {analysis.fit.axis_names[0]}", showticklabels=False, ticks="")
    lines: list[dict[str, Any]] = []
    if grouping is not None:
        along, lines = grouping.along_axis(samples, style.ORANGE)
    down = named_ticks(literals(panel.names.gather(order))) | {"ticks": "", "tickfont": {"size": 8}}
    return figure(
        [heat_map],
        100 + max(140, 9 * len(variants)),
        xaxis=along | {"showgrid": False},
        yaxis=down | {"autorange": "reversed"},
        shapes=lines,
        meta={"narrow": {"yaxis": {"showticklabels": False}}},
    )
