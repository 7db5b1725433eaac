"""Where the samples of a saved model lay, as far as its summaries tell."""

from typing import Any

import numpy as np

from hail_strat.data.fit import Fit
from hail_strat.output.report.style import GREY, INK, literals

#: An outline this many SDs from its mean holds 95% of a Gaussian on two axes.
RADIUS = 2.448
N_CORNERS = 48


class Reference:
    """The ``means`` and ``spreads`` of the largest groups on the first ``n_axes`` axes, then on file order.

    A model without groups is drawn as one.
    """

    def __init__(self, fit: Fit, n_axes: int, n_samples: int, max_groups: int) -> None:
        groups = None if fit.placement is None else fit.placement.groups
        self.has_groups, names, sizes = groups is not None, ["reference"], np.array([fit.n_fitted])
        if groups is not None:
            names, sizes = groups.names, groups.sizes
        # Groups are known on the axes that tell them apart. The others have mean 0 and unit length.
        means = np.zeros((len(names), n_axes + 1))
        spreads = np.tile(np.eye(n_axes + 1) / fit.n_fitted, (len(names), 1, 1))
        if groups is not None:
            k = min(n_axes, groups.k)
            means[:, :k], spreads[:, :k, :k] = groups.means[:, :k], groups.spreads()[:, :k, :k]
        means[:, -1], spreads[:, -1, -1] = (n_samples + 1) / 2, (n_samples / 2 / RADIUS) ** 2
        largest = np.argsort(-sizes, kind="stable")[:max_groups]
        self.means, self.spreads, self.sizes = means[largest], spreads[largest], sizes[largest]
        self.names = literals(names[group] for group in largest)

    def traces(self, colours: dict[str, str]) -> list[dict[str, Any]]:
        """The outlines and their names. They list ``groups`` instead of points, until `placed`."""
        together = {"type": "scatter", "legendgroup": "reference", "legendrank": 1003}
        outlines = [
            {
                **together,
                "groups": [group],
                "name": "reference groups" if self.has_groups else "reference samples",
                "showlegend": group == 0,
                # Plotly leaves room around markers, and none around lines.
                "mode": "lines+markers",
                "marker": {"opacity": 0, "maxdisplayed": 1},
                "line": {"color": colours.get(name, GREY), "width": 2},
                "fill": "toself",
                "opacity": 0.4,
                "hoverinfo": "skip",
            }
            for group, name in enumerate(self.names)
        ]
        names = {
            "groups": list(range(len(self.names))),
            "showlegend": False,
            "mode": "text",
            "text": self.names,
            "textposition": "top center",
            "cliponaxis": False,
            "textfont": {"color": INK, "size": 12},
            "hovertext": [
                f"{name}: {n:,.0f} samples" for name, n in zip(self.names, self.sizes, strict=True)
            ],
            "hovertemplate": "In the reference<br>%{hovertext}<extra></extra>",
        }
        return [*outlines, together | names]

    def placed(self, trace: dict[str, Any], x: int, y: int) -> dict[str, Any]:
        groups, rest = trace["groups"], {key: value for key, value in trace.items() if key != "groups"}
        outlines = [self.outline(group, x, y) for group in groups]
        tops = np.transpose([outline[:, outline[1].argmax()] for outline in outlines])
        across, up = outlines[0] if "fill" in trace else tops
        return rest | {"x": across, "y": up}

    def outline(self, group: int, x: int, y: int) -> np.ndarray:
        """An ellipse; or a band, since file order says nothing of the reference."""
        axes = np.arange(self.means.shape[1])[[x, y]]
        spread = self.spreads[group][np.ix_(axes, axes)]
        sds = np.sqrt(spread.diagonal())
        phase = np.arccos(np.clip(spread[0, 1] / sds.prod(), -1, 1))
        waves = np.cos(2 * np.pi * (np.arange(N_CORNERS + 1) + 0.5) / N_CORNERS + np.array([[0], [phase]]))
        shape = np.sign(waves) if axes.max() == self.means.shape[1] - 1 else waves
        return np.asarray(self.means[group, axes, None] + RADIUS * sds[:, None] * shape)

    def for_page(self) -> dict[str, Any]:
        spreads = self.spreads.reshape(len(self.spreads), -1)
        return {"means": self.means, "spreads": spreads, "radius": RADIUS, "nCorners": N_CORNERS}
