"""The variants of a cohort along one line, and the traces that stand on it."""

from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.output.report import thinning
from hail_strat.output.report.style import literal, literals, points, titled

#: About a marker's width each, across the page.
N_COLUMNS = 260
#: As shares of the line: the shortest contig that gets a name, and the gap between contigs.
MIN_NAMED_SHARE, GAP = 0.008, 0.002


class GenomeLine:
    """``x`` is each variant's place from 0 to 1. Those without a position come last, in file order."""

    def __init__(self, cohort: Cohort) -> None:
        self.variants, genome = cohort.variants, cohort.genome
        self.has_map = genome.why_unusable() is None
        is_placed = genome.is_placed
        codes = np.where(is_placed, genome.contig + 1, 0)
        position = np.where(is_placed, genome.position, np.cumsum(~is_placed)).astype(np.int64)
        members = thinning.one_of_each(codes)
        members = members[_natural_order(cohort.contigs.gather(members), is_placed[members])]
        order = codes[members]

        first, last = np.full(order.max() + 1, position.max()), np.zeros(order.max() + 1, np.int64)
        np.minimum.at(first, codes, position)
        np.maximum.at(last, codes, position)
        spans, n_unplaced = (last - first + 1)[order].astype(float), len(codes) - int(is_placed.sum())
        shares = spans.copy()
        if 0 < n_unplaced < len(codes):
            shares[-1] = spans[:-1].sum() * n_unplaced / (len(codes) - n_unplaced)
        shares /= shares.sum()
        gap = min(GAP, 0.1 / len(order))
        widths = shares * (1 - gap * len(order))
        starts = np.cumsum(widths + gap) - widths - gap / 2

        rank = np.zeros(len(first), np.intp)
        rank[order] = np.arange(len(order))
        scale = (widths / spans)[rank]
        self.x = ((starts[rank] - (first - 0.5) * scale)[codes] + position * scale[codes]).astype(np.float32)
        self.is_odd = (rank % 2 == 1)[codes]

        named = np.flatnonzero((shares >= MIN_NAMED_SHARE) & (is_placed.any()))
        names = self.variants["CHR"].gather(members[named]).str.replace(r"(?i)^chr(.)", "$1")
        self._ticks: dict[str, Any] = {
            "tickvals": (starts + widths / 2)[named].tolist(),
            "ticktext": literals(names.set(pl.Series(~is_placed[members[named]]), "none")),
        }
        if all(len(name) <= 2 for name in self._ticks["ticktext"]):
            self._ticks["tickangle"] = 0
        self._title = "Chromosome" if self.has_map else "Variants in order (there is no map)"
        if self.has_map and shares[named].sum() < 0.5:
            self._title = f"{len(order) - bool(n_unplaced):,} contigs"

    def axis(self) -> dict[str, Any]:
        return titled(
            self._title, range=[-0.005, 1.005], showgrid=False, ticks="", tickfont={"size": 10}, **self._ticks
        )

    def traces(
        self,
        variants: np.ndarray,
        y: np.ndarray,
        *,
        colours: tuple[str, str],
        value: str,
        n_rows: int,
        n_named: int,
        n_kept: int = 0,
        **placement: str,
    ) -> list[dict[str, Any]]:
        """A Manhattan plot of finite ``y``.

        The highest ``n_named`` show their name and ``value`` on hover; they and the highest ``n_kept`` are
        all drawn. Of the others, those that would hide each other are drawn once.
        """
        if not len(variants):
            return [points([], [], {}, **placement)]
        x, is_odd, y = self.x[variants], self.is_odd[variants], y.astype(np.float32)
        highest = thinning.largest(y, max(n_named, n_kept))
        named, is_drawn = highest[:n_named], np.zeros(len(y), bool)
        is_drawn[thinning.one_per_cell(x, y, N_COLUMNS, n_rows)] = is_drawn[highest] = True
        is_drawn[named] = False
        unnamed, names = np.flatnonzero(is_drawn), np.array(self.names(variants[named]), object)
        traces = []
        for side, colour in enumerate(colours):
            marker = {"color": colour, "size": 5}
            rows, is_here = unnamed[is_odd[unnamed] == side], is_odd[named] == side
            hover = {"text": names[is_here].tolist(), "hovertemplate": f"%{{text}}<br>{value}<extra></extra>"}
            traces.append(points(x[rows], y[rows], marker, hoverinfo="skip", **placement))
            traces.append(points(x[named[is_here]], y[named[is_here]], marker, **hover, **placement))
        return traces

    def names(self, variants: np.ndarray) -> list[str]:
        columns = (self.variants[name].gather(variants).to_list() for name in ("SNP", "CHR", "BP"))
        return [
            f"{literal(name)}<br>{literal(contig)}:{bp}" for name, contig, bp in zip(*columns, strict=True)
        ]


def _natural_order(names: pl.Series, is_placed: np.ndarray) -> np.ndarray:
    """1, 2, ..., 10, then X, Y and MT, then Sca2 before Sca10."""
    name = pl.col("name")
    keys = [
        ~pl.col("is_placed"),
        name.cast(pl.Int64, strict=False),
        name.replace_strict({"X": 0, "Y": 1, "XY": 2, "MT": 3}, default=4),
        name.str.len_chars(),
        name,
    ]
    contigs = pl.DataFrame({"name": names, "is_placed": is_placed}).with_row_index()
    return contigs.sort(keys, nulls_last=True)["index"].to_numpy()
