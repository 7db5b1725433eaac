"""The colour and shape of each group of samples."""

from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.fit import NO_GROUP, Fit
from hail_strat.methods.groups import Groups
from hail_strat.output.report.style import COLOURS, GREY, INK, SYMBOLS, literals

#: Each has its own colour and shape. Smaller groups than these share grey.
MAX_GROUPS = len(COLOURS) * len(SYMBOLS)
N_TOUR_AXES = 4


def has_assignment(fit: Fit) -> np.ndarray:
    """Flags the samples that a reference gave a group, or refused one."""
    return (
        np.zeros(len(fit.scores), bool)
        if fit.groups is None
        else fit.groups["GROUP"].is_not_null().to_numpy()
    )


class Grouping:
    """``codes`` index ``names``, which are sorted and fit for Plotly; -1 is no group or too small a one.

    With a ``reference``, the labels are those that it assigned, and the groups are all of its own.
    """

    def __init__(self, labels: pl.Series, scores: np.ndarray, reference: Groups | None = None) -> None:
        self.is_assigned = reference is not None
        if reference is None:
            sizes = labels.rename("name").drop_nulls().value_counts()
        else:
            sizes = pl.DataFrame({"name": reference.names, "count": reference.sizes})
        self.labels = sizes.sort(["count", "name"], descending=[True, False]).head(MAX_GROUPS)["name"].sort()
        self.names, self.n_hidden = literals(self.labels), sizes.height - len(self.labels)
        codes = labels.cast(pl.Enum(self.labels), strict=False).to_physical()
        self.codes = codes.cast(pl.Int16).fill_null(-1).to_numpy()
        if reference is None:
            sums = [
                np.bincount(self.codes + 1, column) for column in np.nan_to_num(scores[:, :N_TOUR_AXES]).T
            ]
            means = (np.array(sums)[:, 1:] / np.bincount(self.codes + 1)[1:]).T
        else:
            means = reference.means[[reference.names.index(name) for name in self.labels], :N_TOUR_AXES]
        #: Each code's place on a tour of the groups, with -1 last. Neighbours get different colours.
        self.places = np.append(_tour(means), len(means))
        self.markers = [_marker(place, len(means)) for place in self.places[:-1]]
        self.rest, self.rest_marker = "no label", {"color": GREY}
        if self.n_hidden:
            self.rest = "other"
        elif self.is_assigned:
            self.rest, self.rest_marker = "not assigned", {"color": INK, "symbol": "diamond-open"}

    @classmethod
    def assigned(cls, fit: Fit, reference: Groups) -> "Grouping":
        assert fit.groups is not None
        return cls(fit.groups["GROUP"].replace(NO_GROUP, None), fit.scores, reference)

    def along_axis(self, samples: np.ndarray, colour: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """For ``samples`` that stand at 0, 1, 2... by group: the ticks that name each, and lines between."""
        codes = self.codes[samples]
        starts = np.flatnonzero(np.diff(codes, prepend=-2))
        names = [[*self.names, self.rest][code] for code in codes[starts]]
        ticks = {
            "tickvals": (starts + np.r_[starts[1:], len(samples)] - 1) / 2,
            "ticktext": names,
            "ticks": "",
        }
        upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": colour, "width": 1.5}}
        lines = [upright | {"x0": start - 0.5, "x1": start - 0.5} for start in starts[1:].tolist()]
        return ticks | {"showgrid": False}, lines


def _tour(means: np.ndarray) -> np.ndarray:
    """From one end of the first axis, always on to the nearest group that is left."""
    places, distances = np.full(len(means), -1), means[:, 0]
    for place in range(len(means)):
        group = np.where(places < 0, distances, np.inf).argmin()
        places[group], distances = place, ((means - means[group]) ** 2).sum(axis=1)
    return places


def _marker(place: int, n_groups: int) -> dict[str, Any]:
    """Few groups differ in shape too, for print in grey; many need every pair of shape and colour."""
    shape = place if n_groups <= len(COLOURS) else place // len(COLOURS)
    return {"color": COLOURS[place % len(COLOURS)], "symbol": SYMBOLS[shape]}
