"""Phenotypes, covariates and labels that are given as a MatrixTable's column expressions or fields."""

import functools
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.support.option_rules import did_you_mean, words
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.tables import is_frame


def expressions_of(mt: Any, given: Any, names: Any, noun: str) -> dict[str, Any] | None:
    """The named column expressions that an option stands for; None if it is not given, or is a file."""
    wanted = words(names)
    if given is None:
        return None if wanted is None else expressions_of(mt, wanted, None, noun)
    if is_frame(given) or isinstance(given, os.PathLike):
        return None
    if (
        isinstance(given, str)
        and field_at(mt, given) is None
        and storage.size(storage.normalize(given)) is not None
    ):
        return None
    found: dict[str, Any] = {}
    for name, expression in _flattened(mt, given, None, noun):
        name = name or f"{noun[:5].upper()}{len(found) + 1}"
        found[f"{name}_{len(found) + 1}" if name in found else name] = _checked(mt, expression, name, noun)
    if absent := [name for name in wanted or () if name not in found]:
        raise InputError(f"The {noun}s given have none named {absent[0]!r}.{did_you_mean(absent[0], found)}")
    return found if wanted is None else {name: found[name] for name in wanted}


def _flattened(mt: Any, given: Any, name: str | None, noun: str) -> list[tuple[str | None, Any]]:
    if isinstance(given, hl.Table):
        if given.key.dtype.types != mt.col_key.dtype.types:
            raise InputError(
                f"The Table of {noun}s has the key {given.key.dtype}, and the columns have "
                f"{mt.col_key.dtype}. Key them alike."
            )
        given = given[mt.col_key]
    if isinstance(given, str):
        if (field := field_at(mt, given)) is None:
            raise InputError(
                f"The {noun} {storage.redact(given)!r} is neither a column field of the MatrixTable nor a "
                f"file.{did_you_mean(given, mt.col.flatten())} The fields are: {', '.join(mt.col)[:200]}."
            )
        return _flattened(mt, field, name, noun)
    if isinstance(given, Mapping):
        return [pair for key, item in given.items() for pair in _flattened(mt, item, str(key), noun)]
    if isinstance(given, list | tuple):
        # Hail's regressions take their intercept as the covariate 1.0; ours always have one.
        items = [item for item in given if not (noun == "covariate" and isinstance(item, Real))]
        return [pair for item in items for pair in _flattened(mt, item, None, noun)]
    if not isinstance(given, hl.expr.Expression):
        raise InputError(
            f"A {noun} is a {type(given).__name__}, which has no sample IDs. Give a column expression such "
            "as mt.height, a field name, a file, or a DataFrame with IDs."
        )
    name = name or field_name(given)
    if isinstance(given.dtype, hl.tarray) and noun != "label" and "row" not in given._indices.axes:
        return _elements(mt, given, name, noun)
    return [(name, given)]


def _elements(mt: Any, array: Any, name: str | None, noun: str) -> list[tuple[str | None, Any]]:
    """Of an array such as each sample's scores, whose length only the data can tell."""
    title = f"The {noun} {name or 'array'}"
    check_source(mt, array, title)
    lengths = set(mt.aggregate_cols(hl.agg.collect_as_set(hl.len(array)))) - {None}
    if len(lengths) != 1:
        cause = "differs in length from sample to sample" if lengths else "is missing for every sample"
        raise InputError(f"{title} {cause}. Check the join that made it.")
    return [(name and f"{name}_{index + 1}", array[index]) for index in range(lengths.pop())]


def field_name(expression: Any) -> str | None:
    return str(expression._ir.name) if isinstance(expression._ir, hl.ir.GetField) else None


def field_at(mt: Any, path: str, axis: str = "column") -> Any:
    """The field of this name, or at this dotted path; else None."""
    fields = mt.col if axis == "column" else mt.row
    if path in fields:
        return mt[path]
    return functools.reduce(
        lambda parent, name: parent.get(name) if isinstance(parent, hl.expr.StructExpression) else None,
        path.split("."),
        fields,
    )


def check_source(mt: Any, expression: Any, title: str) -> None:
    source = expression._indices.source
    if source is not None and source is not mt:
        raise InputError(
            f"{title} is an expression of another MatrixTable or Table than the one given. After a filter or "
            "annotation, take it from the new MatrixTable, or give the field's name."
        )


def _checked(mt: Any, expression: Any, name: str, noun: str) -> Any:
    check_source(mt, expression, f"The {noun} {name}")
    if "row" in expression._indices.axes:
        raise InputError(
            f"The {noun} {name} differs from row to row. Give a column field, with a value a sample."
        )
    if not (hl.expr.types.is_numeric(expression.dtype) or expression.dtype == hl.tstr):
        raise InputError(
            f"The {noun} {name} has the type {expression.dtype}. Give numbers, booleans or strings."
        )
    return hl.str(expression) if noun == "label" else expression


def as_series(name: str, values: list[Any], dtype: Any) -> pl.Series:
    """Evaluated values, for the rules that a file's column meets."""
    if dtype == hl.tstr:
        return pl.Series(name, values, pl.String)
    return pl.Series(name, np.array(values, np.float64), nan_to_null=True)
