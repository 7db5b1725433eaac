"""QQ and Manhattan plots, before and after the correction."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hail_strat.data.associations import Inflation
from hail_strat.kernels.tails import log_p_of
from hail_strat.methods.association.statistics import Field
from hail_strat.output.report import thinning
from hail_strat.output.report.genome_line import GenomeLine, Places, visible
from hail_strat.output.report.scans import Scan
from hail_strat.output.report.style import (
    BLUE,
    FAINT,
    FIRST_HEIGHT,
    GREY,
    SKY,
    VERMILION,
    Figure,
    dashed_line,
    figure,
    points,
    titled,
)

#: In a Manhattan plot every hit is drawn, up to this many; and this many variants show their name.
MAX_HITS, N_NAMED = 2000, 200
#: About a marker's height each.
N_ROWS = 36
MINUS_LOG_P = "\N{MINUS SIGN}log<sub>10</sub> P"


class _Stage(NamedTuple):
    """Before stands above after, on its own scale: inflation would flatten the lower plot."""

    name: str
    field: Field
    colours: tuple[str, str]
    suffix: str
    domain: list[float]


_STAGES = (
    _Stage("Before", Field.RAW_CHI_SQUARE, (VERMILION, "#efa776"), "2", [0.55, 1]),
    _Stage("After", Field.CHI_SQUARE, (BLUE, SKY), "", [0, 0.45]),
)


def _stages(scan: Scan) -> Iterator[tuple[_Stage, Inflation]]:
    return zip(_STAGES, (scan.tested.scan.raw, scan.tested.scan.adjusted), strict=True)


def minus_log10_p(chi_square: np.ndarray) -> np.ndarray:
    return (log_p_of(chi_square) / -math.log(10)).astype(np.float32)


def qq(scan: Scan) -> Figure:
    """Of the autosomes."""
    traces, headings, axes = [], [], {}
    for stage, inflation in _stages(scan):
        ordered = scan.statistics.tested_values(scan.phenotype, stage.field, scan.cohort.genome.autosomal())
        ordered.sort()
        n, ranks = max(1, len(ordered)), thinning.ranks_to_draw(len(ordered), 150, 250)
        observed = points(
            _expected(ranks, n),
            minus_log10_p(ordered[len(ordered) - ranks]),
            {"color": stage.colours[0], "size": 5},
            name=stage.name,
            hovertemplate="expected %{x:.2f}<br>observed %{y:.2f}<extra></extra>",
        )
        traces += [trace | {"yaxis": f"y{stage.suffix}"} for trace in (*_chance(n), observed)]
        headings.append(_heading(stage, f"λ = {inflation.factor:.3f}" if inflation.n_variants else "no λ"))
        axes[f"yaxis{stage.suffix}"] = titled("Observed", domain=stage.domain, rangemode="tozero", anchor="x")
    xaxis = titled(f"Expected {MINUS_LOG_P}", rangemode="tozero")
    return figure(traces, FIRST_HEIGHT, xaxis=xaxis, annotations=headings, **axes)


def _heading(stage: _Stage, text: str) -> dict[str, Any]:
    corner = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "paper", "y": stage.domain[1]}
    return {**corner, "yanchor": "bottom", "text": f"<b>{stage.name}</b>: {text}", "showarrow": False}


def _expected(ranks: np.ndarray, n: int) -> np.ndarray:
    return -np.log10((ranks - 0.5) / n).astype(np.float32)


def _chance(n: int) -> list[dict[str, Any]]:
    """The diagonal, and the band that holds 95% of each order statistic of independent null tests."""
    ranks = thinning.ranks_to_draw(n, 8, 30)
    x, (low, high) = _expected(ranks, n), null_band(ranks, n)
    line = {"type": "scatter", "mode": "lines", "hoverinfo": "skip"}
    band = {"x": np.r_[x, x[::-1]], "y": np.r_[low, high[::-1]], "fill": "toself", "fillcolor": FAINT}
    return [
        {**line, **band, "line": {"width": 0}},
        {**line, "x": [0, float(x[0])], "y": [0, float(x[0])], "line": {"color": GREY, "width": 1}},
    ]


def null_band(ranks: np.ndarray, n: int) -> np.ndarray:
    """The 2.5% and 97.5% points of -log10 of the rank-th smallest of ``n`` uniform values.

    That value is Beta(rank, n + 1 - rank). Paulson's cube-root approximation spares importing SciPy.
    """
    a, b, z = 1 / (9.0 * ranks), 1 / (9.0 * (n + 1 - ranks)), np.array([[1.96], [-1.96]])
    root = np.sqrt((1 - a) ** 2 * b + (1 - b) ** 2 * a - z**2 * a * b)
    odds = (((1 - a) * (1 - b) + z * root) / ((1 - b) ** 2 - z**2 * b)) ** 3 * b / a
    band: np.ndarray = np.log10(1 + 1 / odds)
    # It is poor for the smallest value, which has a closed form.
    band[:, ranks == 1] = -np.log10(-np.expm1(np.log([[0.025], [0.975]]) / n))
    return band


def _to_draw(scan: Scan, field: Field, line: GenomeLine) -> tuple[Places, np.ndarray]:
    """Each chunk is thinned by itself, and so at least as finely as the whole will be."""
    parts = []
    for span, where in scan.cohort.genome.maps():
        chi_square = scan.statistics.read(scan.phenotype, span)[:, field]
        rows = np.flatnonzero(np.isfinite(chi_square))
        places, y = line.places(span.start + rows, where[rows]), minus_log10_p(chi_square[rows])
        kept = np.flatnonzero(visible(places.x, y, N_ROWS, MAX_HITS)) if len(rows) else rows
        parts.append([column[kept] for column in (*places, y)])
    variants, x, is_odd, y = map(np.concatenate, zip(*parts, strict=True))
    return Places(variants, x, is_odd), y


def manhattan(scan: Scan, line: GenomeLine) -> Figure:
    threshold, traces, shapes, headings, axes = -math.log10(scan.tested.scan.bonferroni_p), [], [], [], {}
    for stage, inflation in _stages(scan):
        (places, y), n_hits, axis = _to_draw(scan, stage.field, line), inflation.n_hits, f"y{stage.suffix}"
        traces += line.traces(
            places,
            y,
            colours=stage.colours,
            value=MINUS_LOG_P + " = %{y:.1f}",
            n_rows=N_ROWS,
            n_named=N_NAMED,
            n_kept=min(n_hits, MAX_HITS),
            yaxis=axis,
        )
        top = 1.08 * max(threshold, float(y.max(initial=0)))
        axes[f"yaxis{stage.suffix}"] = titled(MINUS_LOG_P, domain=stage.domain, range=[0, top], anchor="x")
        shapes.append(dashed_line(threshold, axis))
        headings.append(_heading(stage, f"{n_hits:,} above the line"))
    return figure(traces, 440, xaxis=line.axis(), shapes=shapes, annotations=headings, **axes)
