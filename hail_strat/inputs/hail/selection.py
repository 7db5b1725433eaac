"""Filters a MatrixTable to some of its rows, by their loci: a filter by number would cost Hail a pass."""

from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.inputs.hail.row_keys import RowKeys

#: Loci lie on one line, where each contig has room for every int32, and one more to keep them apart.
_CONTIG_LENGTH = 1 << 33


def with_rows(mt: Any, keys: RowKeys, wanted: np.ndarray) -> tuple[Any, np.ndarray]:
    """``mt`` with the ``wanted`` rows and any others among their loci; and flags of the rows that it has."""
    contigs: dict[str, int] = {}
    edges = _edges([_runs(_places(chunk, contigs), wanted[span]) for span, chunk in keys.chunks()])
    is_kept = np.empty(len(keys), bool)
    for span, chunk in keys.chunks():
        is_kept[span] = np.searchsorted(edges, _places(chunk, contigs), "right") % 2
    # Hail then skips the other partitions unread. Random numbers follow the partitions, and would change.
    is_random = getattr(getattr(mt, "_mir", None), "uses_randomness", True)
    if isinstance(mt.locus.dtype, hl.tlocus) and list(mt.row_key)[:1] == ["locus"] and not is_random:
        mt = hl.filter_intervals(mt, _one_a_contig(edges, list(contigs), mt.locus.dtype.reference_genome))
    place = hl.literal(contigs, hl.tdict(hl.tstr, hl.tint64))[mt.locus.contig] + mt.locus.position
    n_before = hl.binary_search(hl.literal(edges.tolist(), hl.tarray(hl.tint64)), place + 1)
    return mt.filter_rows(n_before % 2 == 1), is_kept


def _places(chunk: pl.DataFrame, contigs: dict[str, int]) -> np.ndarray:
    """Adds to ``contigs`` where new ones start on the line."""
    for name in chunk["contig"].unique(maintain_order=True):
        contigs.setdefault(name, len(contigs) * _CONTIG_LENGTH)
    return (chunk["contig"].replace_strict(contigs, return_dtype=pl.Int64) + chunk["position"]).to_numpy()


def _runs(places: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The half-open range of each run of wanted rows on one contig, in the order of ``places``."""
    order = np.argsort(places, kind="stable")
    places, wanted = places[order], wanted[order]
    is_joined = wanted[1:] & wanted[:-1] & (np.diff(places // _CONTIG_LENGTH) == 0)
    firsts, lasts = wanted & ~np.append(False, is_joined), wanted & ~np.append(is_joined, False)
    return np.column_stack([places[firsts], places[lasts] + 1])


def _edges(runs: list[np.ndarray]) -> np.ndarray:
    """The start and end of each range of their union, ascending."""
    starts, ends = np.sort(np.concatenate(runs), axis=0).T
    is_gap = starts[1:] > ends[:-1]
    return np.column_stack([starts[np.append(True, is_gap)], ends[np.append(is_gap, True)]]).ravel()


def _one_a_contig(edges: np.ndarray, names: list[str], genome: Any) -> list[Any]:
    numbers, positions = np.divmod(edges, _CONTIG_LENGTH)
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    return [
        hl.Interval(
            hl.Locus(names[numbers[first]], int(positions[first]), genome),
            hl.Locus(names[numbers[last]], int(positions[last]) - 1, genome),
            includes_end=True,
        )
        for first, last in zip(firsts, np.append(firsts[1:], len(edges)) - 1, strict=True)
    ]
