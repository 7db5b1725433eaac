"""The samples on two axes, in each of their colourings."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Status
from hail_strat.output.report import style, thinning
from hail_strat.output.report.style import COLOURS, SYMBOLS, Figure, figure, literal, literals, titled
from plink_adapter.phenotypes import Phenotype

#: A browser draws this many SVG markers without a pause. Outliers may take half of them.
MAX_POINTS = 6000
#: Each has its own colour and shape. Smaller groups than these share grey.
MAX_GROUPS = len(COLOURS) * len(SYMBOLS)
N_TOUR_AXES = 4
_STATUS_MARKERS: dict[Status, dict[str, Any]] = {
    Status.FITTED: {"color": style.SKY},
    Status.PROJECTED: {"color": style.BLUE, "symbol": "square"},
    Status.RELATED: {"color": style.ORANGE, "symbol": "triangle-up", "size": 8},
    Status.OUTLIER: {"color": style.VERMILION, "symbol": "x", "size": 8},
    Status.LOW_CALL_RATE: {"color": style.INK, "symbol": "diamond-open", "size": 8},
}
_HOVER = "%{text}<extra></extra>"


class Grouping:
    """``codes`` index ``names``, which are sorted and fit for Plotly; -1 is no group or too small a one."""

    def __init__(self, labels: pl.Series, scores: np.ndarray, unnamed: str) -> None:
        sizes = labels.rename("name").drop_nulls().value_counts()
        shown = sizes.sort(["count", "name"], descending=[True, False]).head(MAX_GROUPS).sort("name")["name"]
        self.names, self.n_hidden = literals(shown), sizes.height - len(shown)
        self.rest = "other" if self.n_hidden else unnamed
        self.codes = (
            labels.cast(pl.Enum(shown), strict=False).to_physical().cast(pl.Int16).fill_null(-1).to_numpy()
        )
        #: Each code's place on a tour of the groups, with -1 last. Neighbours get different colours.
        self.places = np.append(_tour(self.codes, np.nan_to_num(scores[:, :N_TOUR_AXES])), len(shown))
        self.markers = [_marker(place, len(shown)) for place in self.places[:-1]]


def _tour(codes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From one end of the first axis, always on to the nearest group that is left."""
    means = (
        np.array([np.bincount(codes + 1, column) for column in scores.T])[:, 1:] / np.bincount(codes + 1)[1:]
    ).T
    places, distances = np.full(len(means), -1), means[:, 0]
    for place in range(len(means)):
        group = np.where(places < 0, distances, np.inf).argmin()
        places[group], distances = place, ((means - means[group]) ** 2).sum(axis=1)
    return places


def _marker(place: int, n_groups: int) -> dict[str, Any]:
    """Few groups differ in shape too, for print in grey; many need every pair of shape and colour."""
    shape = place if n_groups <= len(COLOURS) else place // len(COLOURS)
    return {"color": COLOURS[place % len(COLOURS)], "symbol": SYMBOLS[shape]}


class SampleCloud:
    """The samples to draw. A colouring is a figure whose traces list ``rows`` of them instead of points.

    `at` fills in the points; the page's script does the same when the reader picks other axes.
    """

    def __init__(self, analysis: Analysis, n_axes: int, groupings: list[Grouping]) -> None:
        self.analysis, fit = analysis, analysis.fit
        self.placed = np.flatnonzero(~np.isnan(fit.scores[:, 0]))
        self.shown = self.placed
        if len(self.placed) > MAX_POINTS:
            status, codes = fit.roles.status[self.placed], [g.codes[self.placed] + 1 for g in groupings]
            self.shown = self.placed[choose_samples(fit.scores[self.placed, :n_axes], status, codes)]
        #: The last is the place in the file, which shows batches, and gives a single axis a partner.
        self.coordinates = [*fit.scores[self.shown, :n_axes].T.astype(np.float32), self.shown + 1]
        self.names = [*fit.axis_names[:n_axes], "File order"]
        self.titles = [
            f"{name} ({share:.1%} of variance)" if np.isfinite(share) else name
            for name, share in zip(self.names, [*fit.variance_shares[:n_axes], np.nan], strict=True)
        ]

    @cached_property
    def hover(self) -> list[str]:
        cohort, fit = self.analysis.cohort, self.analysis.fit
        families, names = (cohort.samples[column].gather(self.shown).to_list() for column in ("FID", "IID"))
        labels = [None] * len(names) if cohort.labels is None else cohort.labels.gather(self.shown).to_list()
        statuses = ["", *(f"<br>{_status_name(status)}" for status in Status if status)]
        return [
            literal(name)
            + ("" if family in (name, "0") else f"<br>family {literal(family)}")
            + ("" if label is None else f"<br>{literal(label)}")
            + statuses[status]
            for family, name, label, status in zip(
                families, names, labels, fit.roles.status[self.shown].tolist(), strict=True
            )
        ]

    def at(self, colouring: Figure, x: int, y: int) -> Figure:
        traces, hover = [], np.array(self.hover, object)
        for trace in map(dict, colouring["data"]):
            rows = trace.pop("rows")
            traces.append(
                trace | {"x": self.coordinates[x][rows], "y": self.coordinates[y][rows], "text": hover[rows]}
            )
        axes = {"xaxis": titled(self.titles[x]), "yaxis": titled(self.titles[y])}
        return {"data": traces, "layout": colouring["layout"] | axes}

    def by_status(self) -> Figure:
        status = self.analysis.fit.roles.status
        traces = [self._trace(status == s, _status_name(s), marker) for s, marker in _STATUS_MARKERS.items()]
        return self._figure(traces, marks_outliers=False)

    def by_group(self, grouping: Grouping) -> Figure:
        traces = [
            self._trace(grouping.codes < 0, grouping.rest, {"color": style.GREY}) | {"legendrank": 1001}
        ]
        for code, (name, marker) in enumerate(zip(grouping.names, grouping.markers, strict=True)):
            traces.append(self._trace(grouping.codes == code, name, marker))
        return self._figure(traces)

    def by_phenotype(self, phenotype: Phenotype) -> Figure:
        values = phenotype.values
        if not phenotype.is_binary:
            return self.by_number(values, phenotype.name)
        return self._figure(
            [
                self._trace(np.isnan(values), "missing", {"color": style.GREY, "symbol": "circle-open"}),
                self._trace(values == 0, "controls", {"color": style.SKY}),
                self._trace(values == 1, "cases", {"color": style.VERMILION, "symbol": "diamond"}),
            ]
        )

    def by_number(self, values: np.ndarray, name: str) -> Figure:
        known = values[self.shown][~np.isnan(values[self.shown])]
        marker: dict[str, Any] = {"color": known.astype(np.float32), "colorscale": "Viridis"}
        if len(known):
            # A few extreme values should not take the whole scale.
            ordered = np.sort(known)
            low, high = ordered[len(known) // 100], ordered[-1 - len(known) // 100]
            marker |= {"cmin": float(low), "cmax": float(high)} if low < high else {}
        title = {"text": literal(name), "side": "right"}
        marker["colorbar"] = {"title": title, "thickness": 12, "outlinewidth": 0}
        hover = {"showlegend": False, "hovertemplate": "%{text}<br>%{marker.color:.4~g}<extra></extra>"}
        missing = self._trace(np.isnan(values), "missing", {"color": style.GREY, "symbol": "circle-open"})
        drawn = self._figure([missing, self._trace(~np.isnan(values), "", marker) | hover])
        drawn["layout"]["legend"] = style.LEGEND_ON_TOP
        return drawn

    def _trace(self, members: np.ndarray, name: str, marker: dict[str, Any]) -> dict[str, Any]:
        size = 9 if len(self.shown) < 200 else 6 if len(self.shown) < 3000 else 5
        # Plotly's triangles have half the area of its other shapes.
        if marker.get("symbol", "").startswith("triangle"):
            size += 2
        return {
            "type": "scatter",
            "mode": "markers",
            "rows": np.flatnonzero(members[self.shown]).astype(np.uint16),
            "name": f"{name} ({np.count_nonzero(members[self.placed]):,})",
            "marker": {"size": size, "opacity": 0.75, **marker},
            "hovertemplate": _HOVER,
        }

    def _figure(self, traces: list[dict[str, Any]], *, marks_outliers: bool = True) -> Figure:
        if marks_outliers:
            ring = {"color": style.INK, "symbol": "circle-open", "size": 12}
            is_outlier = self.analysis.fit.roles.status == Status.OUTLIER
            traces = [*traces, self._trace(is_outlier, "outliers", ring) | {"legendrank": 1002}]
        traces = [trace for trace in traces if len(trace["rows"])]
        # Plotly would scroll a longer column, and print only its head.
        below = {"orientation": "h", "x": 0, "y": -0.16, "yanchor": "top", "font": {"size": 11}}
        if len(traces) > 19:
            n_columns = max(1, 90 // (7 + max(len(trace["name"]) for trace in traces)))
            return figure(
                traces, 360 + 19 * min(20, -(-len(traces) // n_columns)), showlegend=True, legend=below
            )
        return figure(traces, 440, showlegend=True)


def choose_samples(scores: np.ndarray, status: np.ndarray, groupings: list[np.ndarray]) -> np.ndarray:
    """``MAX_POINTS`` rows: outliers, extremes, lone samples and some of every group, then a random few."""
    priority = np.random.default_rng(0).random(len(scores))
    columns = np.ascontiguousarray(scores.T, np.float32)
    for codes in (status, *groupings):
        # About twenty of each group, and all of a smaller one.
        priority[priority * np.bincount(codes)[codes] < 20] += 1
    for first in range(0, len(columns), 2):
        pair = columns[first], columns[(first + 1) % len(columns)]
        priority[thinning.one_per_cell(*pair, *[40 if first == 0 else 10] * 2)] = 2
    outliers = np.flatnonzero(status == Status.OUTLIER)
    priority[outliers[thinning.largest(np.abs(columns[:, outliers]).max(axis=0), MAX_POINTS // 2)]] = 3
    priority[columns.argmin(axis=1)] = priority[columns.argmax(axis=1)] = 3
    return np.sort(thinning.largest(priority, MAX_POINTS))


def _status_name(status: Status) -> str:
    return status.name.lower().replace("_", " ")
