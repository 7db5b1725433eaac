"""Finds a model's variants in another cohort, and which way round their alleles are."""

import numpy as np
import polars as pl

from plink_adapter.frozen import frozen

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
#: PLINK's marks for an allele that was never seen.
_UNSEEN = ["0", "."]
_MAX_AT_POSITION = 8
_COUNTS = (
    *("in_model", "used", "by_position", "by_id", "swapped_alleles"),
    *("strand_flips", "dropped_strand_in_doubt", "other_alleles", "not_found"),
)


@frozen
class Matches:
    """Variant ``in_model[i]`` is ``in_cohort[i]``, with A1 and A2 exchanged where ``is_swapped``."""

    in_model: np.ndarray
    in_cohort: np.ndarray
    is_swapped: np.ndarray
    counts: dict[str, int]


def match_variants(model: pl.DataFrame, cohort: pl.DataFrame, *, trust_positions: bool) -> Matches:
    """Match by position and alleles, else by ID. Both tables have CHR (canonical), SNP, BP, A1 and A2.

    Without ``trust_positions`` (a dummy map), positions serve only variants that have no ID.
    """
    if model.equals(cohort):
        # The same array and calling pipeline, so the same strand; this is the usual case, and needs no join.
        rows = np.arange(model.height)
        counts = dict.fromkeys(_COUNTS, 0) | dict.fromkeys(("in_model", "used", "by_position"), model.height)
        return Matches(rows, rows, np.zeros(model.height, bool), counts)
    ours, theirs = model.with_row_index("row"), cohort.with_row_index("row")
    has_id = pl.col("SNP") != "."
    placed = (pl.col("BP") > 0) & (pl.col("CHR") != "0") & (pl.lit(trust_positions) | ~has_id)
    at_positions = _pairs(ours.filter(placed), theirs.filter(placed), ["BP", "CHR"], _MAX_AT_POSITION)
    by_position = _oriented(at_positions)
    found = _one_to_one(by_position)
    rest = ours.filter(has_id & ~pl.col("row").is_in(found["row"].implode()))
    named = theirs.filter(
        pl.col("SNP").is_in(rest["SNP"].implode()) & ~pl.col("row").is_in(found["row_right"].implode())
    )
    by_id = _oriented(_pairs(rest, named, ["SNP"], 1))
    found_by_id = _one_to_one(by_id)
    both = pl.concat([found, found_by_id])

    n_flipped, n_palindromic = int(both["flipped"].sum()), int(both["palindromic"].sum())
    # A/T and C/G read the same on either strand, so the other variants must show that strands agree.
    in_doubt = n_flipped > 0 or n_palindromic == both.height
    kept = (both.filter(~pl.col("palindromic")) if in_doubt else both).sort("row_right")
    n_seen = pl.concat([by_position["row"], by_id["row"]]).n_unique()
    counts = {
        "in_model": model.height,
        "used": kept.height,
        "by_position": found.height,
        "by_id": found_by_id.height,
        "swapped_alleles": int(kept["swapped"].sum()),
        "strand_flips": n_flipped,
        "dropped_strand_in_doubt": both.height - kept.height,
        "other_alleles": n_seen - both.height,
        "not_found": model.height - n_seen,
    }
    in_model, in_cohort = (kept[name].to_numpy().astype(np.int64) for name in ("row", "row_right"))
    return Matches(in_model, in_cohort, kept["swapped"].to_numpy(), counts)


def _pairs(ours: pl.DataFrame, theirs: pl.DataFrame, keys: list[str], most: int) -> pl.DataFrame:
    """An inner join. Keys that more than ``most`` variants share say nothing, and would pair each with each.

    Variants come nearly in order, so that a merge is several times as fast as a join by hashing.
    """
    sought, among = (_key_numbers(table, keys) for table in (ours, theirs))
    our_order, their_order = np.argsort(sought, kind="stable"), np.argsort(among, kind="stable")
    sought, among = sought[our_order], among[their_order]
    firsts = np.searchsorted(among, sought)
    counts = np.searchsorted(among, sought, "right") - firsts
    counts[(counts > most) | (np.bincount(firsts, counts > 0)[firsts] > most)] = 0
    places = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
    left, right = ours[our_order.repeat(counts)], theirs[their_order[places]]
    pairs = left.hstack(right.rename(lambda name: f"{name}_right"))
    return pairs.filter(*(pl.col(key) == pl.col(f"{key}_right") for key in keys))


def _key_numbers(table: pl.DataFrame, keys: list[str]) -> np.ndarray:
    """Equal for equal keys, and rising along a chromosome."""
    parts = (table[key].cast(pl.UInt64) if key == "BP" else table[key].hash() for key in keys)
    return np.asarray(np.sum([part.to_numpy() for part in parts], axis=0, dtype=np.uint64))


def _oriented(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each pair's orientation; ``swapped`` is null where the alleles do not agree in any."""
    first, second = pl.col("A1_right"), pl.col("A2_right")
    ours = pl.col("A1"), pl.col("A2")
    opposite = [allele.replace_strict(_COMPLEMENT, default=None, return_dtype=pl.String) for allele in ours]

    def agree(a1: pl.Expr, a2: pl.Expr) -> pl.Expr:
        is_first, is_second = (first == a1).fill_null(False), (second == a2).fill_null(False)
        return (is_first & (is_second | second.is_in(_UNSEEN))) | (is_second & first.is_in(_UNSEEN))

    straight, crossed = agree(*ours), agree(*ours[::-1])
    is_direct, can_flip = straight | crossed, opposite[0].is_not_null() & opposite[1].is_not_null()
    swapped = (
        pl.when(is_direct)
        .then(~straight)
        .when(can_flip & (agree(*opposite) | agree(*opposite[::-1])))
        .then(~agree(*opposite))
    )
    palindromic = (opposite[0] == ours[1]).fill_null(False)
    flags = {"swapped": swapped, "flipped": ~is_direct, "palindromic": palindromic}
    alleles = pairs.lazy().with_columns(pl.col("A1", "A2", "A1_right", "A2_right").str.to_uppercase())
    return alleles.select("row", "row_right", same_id=pl.col("SNP") == pl.col("SNP_right"), **flags).collect()


def _one_to_one(pairs: pl.DataFrame) -> pl.DataFrame:
    """Of several candidates, the one on the same strand wins, then the one with the same ID."""
    agreeing = pairs.drop_nulls("swapped")
    if agreeing["row"].n_unique() == agreeing["row_right"].n_unique() == agreeing.height:
        return agreeing
    ranked = agreeing.sort("flipped", ~pl.col("same_id"), "row", "row_right")
    return ranked.unique("row", keep="first", maintain_order=True).unique("row_right", keep="first")
