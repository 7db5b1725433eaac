"""Samples and variants that are chosen by an expression, a Table or intervals."""

from collections.abc import Mapping
from typing import Any

import hail as hl
import numpy as np

from hail_strat.data.filter_counts import FilterCounts
from hail_strat.inputs.hail.columns import check_source
from hail_strat.support.option_rules import flag_of
from plink_adapter.errors import InputError

#: In the order in which they apply.
_REASONS = "--keep", "--remove", "--extract", "--exclude"


def as_table(given: Any, option: str, axis: str) -> Any:
    """The Table of keys that a MatrixTable or another Table's expression stands for; else ``given``."""
    if isinstance(given, hl.MatrixTable):
        return given.cols() if axis == "column" else given.rows()
    if isinstance(given, hl.expr.Expression) and isinstance(table := given._indices.source, hl.Table):
        return table.filter(_boolean(given, option))
    return given


def chosen_columns(mt: Any, given: Any, option: str) -> Any:
    """Whether each column is among those of an expression or a Table. A missing answer is no."""
    if isinstance(given, hl.Table):
        return hl.is_defined(_of_column(given, mt, option))
    return _flag(mt, given, option, "column")


def chosen_rows(mt: Any, given: Any, option: str) -> Any:
    """As `chosen_columns`; ``given`` may also be intervals."""
    if isinstance(given, hl.Table):
        return hl.is_defined(_of_row(given, mt, option))
    if (intervals := intervals_in(given)) is None:
        return _flag(mt, given, option, "row")
    if other := {str(each.point_type) for each in intervals} - {str(mt.locus.dtype)}:
        raise InputError(
            f"The intervals of {option}= are of {other.pop()}, and the rows are of {mt.locus.dtype}. Make "
            "them with the same reference_genome."
        )
    return hl.literal(intervals, hl.tarray(hl.tinterval(mt.locus.dtype))).any(
        lambda interval: interval.contains(mt.locus)
    )


def intervals_in(given: Any) -> list[Any] | None:
    """One or several intervals, as values or as constant expressions; None for anything else."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    if any(isinstance(item, hl.expr.Expression) and item._indices.source is not None for item in items):
        return None
    if any(isinstance(item, hl.expr.IntervalExpression | hl.expr.ArrayExpression) for item in items):
        values = hl.eval(hl.tuple(items))
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return items if items and all(isinstance(item, hl.Interval) for item in items) else None


def why_removed(chosen: Any, to_keep: str, to_remove: str) -> Any:
    """The flag of the first of these two options that drops a row or column, by the struct of its choices."""
    reason = hl.case()
    if to_keep in chosen:
        reason = reason.when(~chosen[to_keep], flag_of(to_keep))
    if to_remove in chosen:
        reason = reason.when(chosen[to_remove], flag_of(to_remove))
    return reason.or_missing()


def removal_counts(by_reason: Mapping[str | None, int], noun: str) -> dict[str, int]:
    """``by_reason`` counts the values of `why_removed`. Refuses filters that leave nothing."""
    removed = {reason: by_reason[reason] for reason in _REASONS if reason in by_reason}
    FilterCounts(np.array([None in by_reason]), removed).require_some(f"No {noun} is left")
    return removed


def _flag(mt: Any, given: Any, option: str, axis: str) -> Any:
    check_source(mt, _boolean(given, option), f"{option}=")
    if other := given._indices.axes - {axis}:
        raise InputError(
            f"{option}= differs from {(name := other.pop())} to {name}. Give an expression with one value "
            f"a {axis}."
        )
    return hl.or_else(given, False)


def _boolean(given: Any, option: str) -> Any:
    if not isinstance(given, hl.expr.BooleanExpression):
        found = given.dtype if isinstance(given, hl.expr.Expression) else type(given).__name__
        raise InputError(
            f"{option}= has the type {found}. Give a boolean expression, or a Table whose keys are the "
            "chosen ones."
        )
    return given


def _of_column(table: Any, mt: Any, option: str) -> Any:
    types = table.key.dtype.types
    if types == mt.col_key.dtype.types:
        return table[mt.col_key]
    # The nodes of hl.maximal_independent_set, after hl.pc_relate.
    if types == (mt.col_key.dtype,):
        return table.index(hl.struct(node=mt.col_key))
    if types and all(mt.col.dtype.get(name) == dtype for name, dtype in table.key.dtype.items()):
        return table.index(*(mt[name] for name in table.key))
    raise InputError(
        f"The Table of {option}= has the key {table.key.dtype}, and the columns have {mt.col_key.dtype}. Key "
        "them alike."
    )


def _of_row(table: Any, mt: Any, option: str) -> Any:
    types, locus = table.key.dtype.types, mt.locus.dtype
    if types == (locus, mt.alleles.dtype):
        return table.index(mt.locus, mt.alleles)
    if types in ((locus,), (hl.tinterval(locus),)):
        return table.index(mt.locus)
    if types == (hl.tstr,) == (mt.row.dtype.get("rsid"),):
        return table.index(mt.rsid)
    raise InputError(
        f"The Table of {option}= has the key {table.key.dtype}. Key it by locus and alleles, by locus or "
        f"by interval, where the rows have {locus}; or by rsid."
    )
