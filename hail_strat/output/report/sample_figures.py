"""The samples on two axes, in each of their colourings."""

from functools import cached_property
from typing import Any

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Status
from hail_strat.output.report import style, thinning
from hail_strat.output.report.grouping import MAX_GROUPS, Grouping, has_assignment
from hail_strat.output.report.reference import Reference
from hail_strat.output.report.sample_text import descriptions, status_name
from hail_strat.output.report.style import Figure, literal, titled
from plink_adapter.phenotypes import Phenotype

#: A browser draws this many SVG markers without a pause. Outliers may take half of them.
MAX_POINTS = 6000
_STATUS_MARKERS: dict[Status, dict[str, Any]] = {
    Status.FITTED: {"color": style.SKY},
    Status.PROJECTED: {"color": style.BLUE, "symbol": "square"},
    Status.RELATED: {"color": style.ORANGE, "symbol": "triangle-up", "size": 8},
    Status.OUTLIER: {"color": style.VERMILION, "symbol": "x", "size": 8},
    Status.LOW_CALL_RATE: {"color": style.INK, "symbol": "diamond-open", "size": 8},
}
_HOVER = "%{text}<extra></extra>"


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
        self.n_axes, self.coordinates = n_axes, _coordinates(fit.scores, self.shown, n_axes)
        self.reference = None
        if fit.placement is not None:
            self.reference = Reference(fit, n_axes, len(fit.scores), MAX_GROUPS)
        self.names = [*fit.axis_names[:n_axes], "File order"]
        self.titles = [
            f"{name} ({share:.1%} of variance)" if np.isfinite(share) else name
            for name, share in zip(self.names, [*fit.variance_shares[:n_axes], np.nan], strict=True)
        ]

    @cached_property
    def hover(self) -> list[str]:
        return descriptions(self.analysis, self.shown)

    def for_page(self, room: int) -> dict[str, Any]:
        """The samples that are drawn, then the others, for the search, if all fit in ``room`` bytes."""
        scores, others = (
            self.analysis.fit.scores,
            np.delete(np.arange(self.analysis.cohort.n_samples), self.shown),
        )
        # In base64, a score takes 16 / 3 bytes.
        each = len("".join(self.hover)) / max(len(self.hover), 1) + 3 + 16 / 3 * len(self.names)
        not_found = (
            "No sample matches. Those that a filter such as --remove or --mind took are not on this page."
        )
        if len(others) and len(scores) * each > room:
            others, not_found = others[:0], "No match among the samples drawn. The .eigenvec file has all."
        return {
            "coordinates": _coordinates(scores, np.append(self.shown, others), self.n_axes),
            "hover": self.hover + descriptions(self.analysis, others),
            "names": self.names,
            "titles": self.titles,
            "notFound": not_found,
            "reference": None if self.reference is None else self.reference.for_page(),
        }

    def at(self, colouring: Figure, x: int, y: int) -> Figure:
        traces, hover = [], np.array(self.hover, object)
        for trace in map(dict, colouring["data"]):
            if self.reference is not None and "groups" in trace:
                traces.append(self.reference.placed(trace, x, y))
                continue
            rows = trace.pop("rows")
            traces.append(
                trace | {"x": self.coordinates[x][rows], "y": self.coordinates[y][rows], "text": hover[rows]}
            )
        axes = {"xaxis": titled(self.titles[x]), "yaxis": titled(self.titles[y])}
        return {"data": traces, "layout": colouring["layout"] | axes}

    def by_status(self) -> Figure:
        status = self.analysis.fit.roles.status
        traces = [self._trace(status == s, status_name(s), marker) for s, marker in _STATUS_MARKERS.items()]
        return self._figure(traces, marks_outliers=False)

    def by_group(self, grouping: Grouping) -> Figure:
        rest, colours = grouping.codes < 0, {}
        if grouping.is_assigned:
            # A sample that defines a group is not one that was refused a group.
            rest &= has_assignment(self.analysis.fit)
            colours = {
                name: marker["color"] for name, marker in zip(grouping.names, grouping.markers, strict=True)
            }
        traces = [
            self._trace((grouping.codes < 0) & ~rest, "reference", {"color": style.GREY})
            | {"legendrank": 1001},
            self._trace(rest, grouping.rest, grouping.rest_marker) | {"legendrank": 1001},
        ]
        for code, (name, marker) in enumerate(zip(grouping.names, grouping.markers, strict=True)):
            title = f"assigned to {name}" if grouping.is_assigned else name
            traces.append(self._trace(grouping.codes == code, title, marker))
        return self._figure(traces, reference_colours=colours)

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
        size = (
            13 if len(self.shown) < 10 else 9 if len(self.shown) < 200 else 6 if len(self.shown) < 3000 else 5
        )
        # Plotly's triangles have half the area of its other shapes.
        if marker.get("symbol", "").startswith("triangle"):
            size += 2
        return {
            "type": "scatter",
            "mode": "markers",
            "rows": np.flatnonzero(members[self.shown]).astype(np.uint16),
            "name": f"{name} ({np.count_nonzero(members[self.placed]):,})",
            "marker": {"size": size, "opacity": 1 if len(self.shown) < 10 else 0.75, **marker},
            "hovertemplate": _HOVER,
        }

    def _figure(
        self,
        traces: list[dict[str, Any]],
        *,
        marks_outliers: bool = True,
        reference_colours: dict[str, str] | None = None,
    ) -> Figure:
        if marks_outliers:
            ring = {"color": style.INK, "symbol": "circle-open", "size": 12}
            is_outlier = self.analysis.fit.roles.status == Status.OUTLIER
            traces = [*traces, self._trace(is_outlier, "outliers", ring) | {"legendrank": 1002}]
        traces = [trace for trace in traces if len(trace["rows"])]
        if self.reference is not None:
            *outlines, names = self.reference.traces(reference_colours or {})
            traces = [*outlines, *traces, names]
        return style.with_legend(traces, style.FIRST_HEIGHT)


def _coordinates(scores: np.ndarray, samples: np.ndarray, n_axes: int) -> list[np.ndarray]:
    """The last is the place in the file, which shows batches, and gives a single axis a partner."""
    return [*scores[samples, :n_axes].T.astype(np.float32), samples + 1]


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
