"""The variants of a cohort along one line, and the traces that stand on it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hail_strat.data.genome import Genome
from hail_strat.methods.genome import GenomeMap
from hail_strat.output.report import thinning
from hail_strat.output.report.style import literals, points, titled

#: About a marker's width each, across the page.
N_COLUMNS = 260
#: As shares of the line: the shortest contig that gets a name, and the gap between contigs.
MIN_NAMED_SHARE, GAP = 0.008, 0.002


class Places(NamedTuple):
    """Where these variants stand, and whether their contig has the second of two alternating colours."""

    variants: np.ndarray
    x: np.ndarray
    is_odd: np.ndarray


class GenomeLine:
    """Places variants from 0 to 1. Those without a position come last, in file order."""

    def __init__(self, genome: Genome) -> None:
        self.genome, self.has_map = genome, genome.why_no_map is None
        # Contigs are numbered from 1 here, and 0 stands for no place.
        first, last, sizes = _extents(genome)
        name_of = np.zeros(len(sizes), np.intp)
        name_of[np.maximum(genome.contig_numbers, 0)] = np.arange(len(genome.contig_numbers))
        order = np.flatnonzero(sizes)
        order = order[_natural_order(genome.contig_names.gather(name_of[order]), order > 0)]
        spans, n_unplaced = (last - first + 1)[order].astype(float), int(sizes[0])
        shares = spans.copy()
        if 0 < n_unplaced < sizes.sum():
            shares[-1] = spans[:-1].sum() * n_unplaced / (sizes.sum() - n_unplaced)
        shares /= shares.sum()
        gap = min(GAP, 0.1 / len(order))
        widths = shares * (1 - gap * len(order))
        starts = np.cumsum(widths + gap) - widths - gap / 2

        rank = np.zeros(len(first), np.intp)
        rank[order] = np.arange(len(order))
        self._scale, self._is_odd = (widths / spans)[rank], rank % 2 == 1
        self._origin = starts[rank] - (first - 0.5) * self._scale

        named = np.flatnonzero((shares >= MIN_NAMED_SHARE) & (order > 0).any())
        names = genome.variants.chromosome_names.gather(name_of[order[named]]).str.replace(
            r"(?i)^chr(.)", "$1"
        )
        self._ticks: dict[str, Any] = {
            "tickvals": (starts + widths / 2)[named].tolist(),
            "ticktext": literals(names.set(pl.Series(order[named] == 0), "none")),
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

    def places(self, variants: np.ndarray, where: GenomeMap | None = None) -> Places:
        """``where`` saves looking the variants up."""
        contigs, positions = _on_line(variants, self.genome.map_of(variants) if where is None else where)
        x = self._origin[contigs] + positions * self._scale[contigs]
        return Places(variants, x.astype(np.float32), self._is_odd[contigs])

    def traces(
        self,
        places: Places,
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
        if not len(y):
            return [points([], [], {}, **placement)]
        (variants, x, is_odd), y = places, y.astype(np.float32)
        named = thinning.largest(y, n_named)
        is_unnamed = visible(x, y, n_rows, n_kept)
        is_unnamed[named] = False
        unnamed = np.flatnonzero(is_unnamed)
        names = np.array(self.names(variants[named]), object)
        traces = []
        for side, colour in enumerate(colours):
            marker = {"color": colour, "size": 5}
            rows, is_here = unnamed[is_odd[unnamed] == side], is_odd[named] == side
            hover = {"text": names[is_here].tolist(), "hovertemplate": f"%{{text}}<br>{value}<extra></extra>"}
            traces.append(points(x[rows], y[rows], marker, hoverinfo="skip", **placement))
            traces.append(points(x[named[is_here]], y[named[is_here]], marker, **hover, **placement))
        return traces

    def names(self, variants: np.ndarray) -> list[str]:
        names, contigs, positions = (
            column.to_list() for column in self.genome.variants.take(variants, ["SNP", "CHR", "BP"])
        )
        rows = zip(literals(names), literals(contigs), positions, strict=True)
        return [f"{name}<br>{contig}:{bp}" for name, contig, bp in rows]


def visible(x: np.ndarray, y: np.ndarray, n_rows: int, n_highest: int) -> np.ndarray:
    """Flags the highest points, and of the others one of those that would hide each other."""
    flags = np.zeros(len(y), bool)
    flags[thinning.one_per_cell(x, y, N_COLUMNS, n_rows)] = True
    if n_highest:
        flags[thinning.largest(y, n_highest)] = True
    return flags


def _on_line(variants: np.ndarray, where: GenomeMap) -> tuple[np.ndarray, np.ndarray]:
    is_placed = where.is_placed
    return np.where(is_placed, where.contig, 0), np.where(is_placed, where.position, variants)


def _extents(genome: Genome) -> np.ndarray:
    """The first and the last position of each contig, and its number of variants."""
    extents = np.zeros((3, max(genome.contig_numbers.max(), 0) + 1), np.int64)
    extents[0] = 1 << 53
    for span, where in genome.maps():
        contigs, positions = _on_line(np.arange(span.start, span.stop), where)
        np.minimum.at(extents[0], contigs, positions)
        np.maximum.at(extents[1], contigs, positions)
        extents[2] += np.bincount(contigs, minlength=extents.shape[1])
    return extents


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
