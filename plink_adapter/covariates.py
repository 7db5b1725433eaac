"""Covariates as a matrix of numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import limits
from plink_adapter.columns import find_titles, read_columns
from plink_adapter.errors import InputError
from plink_adapter.frames import plain
from plink_adapter.frozen import frozen
from plink_adapter.tables import Source
from plink_adapter.values import Column, as_categories, as_numbers, check_no_units


@frozen
class Covariates:
    """Covariates of every sample: ``values`` is ``(n_samples, len(names))``, NaN where missing."""

    names: list[str]
    values: NDArray[np.float64]


def read_covariates(
    source: Source,
    samples: pl.DataFrame,
    *,
    names: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
) -> Covariates:
    """Read the named columns of a table and the ``categorical`` ones, or all, as `as_covariates` does."""
    columns = read_columns(source, samples, names=names, default_name="COVAR", categorical=categorical)
    return _encoded(columns, samples.height)


def as_covariates(
    frame: pl.DataFrame, *, categorical: Sequence[str] | None = None, ids: pl.Series | None = None
) -> Covariates:
    """Encode columns that are aligned to the samples, which messages name by their ``ids``.

    Numbers stay, unless their column is named in ``categorical`` or has such a type. Categories become a
    0/1 column ``COLUMN_level`` for each level but the first, in the order of numbers or of the alphabet.
    Names are made unique and safe for PLINK.
    """
    categories = find_titles(categorical, frame.columns, "The table of covariates")
    columns = (
        Column(values.name, plain(values), ids=ids, is_category=number in categories)
        for number, values in enumerate(frame)
    )
    return _encoded(columns, frame.height)


def _encoded(columns: Iterable[Column], n_samples: int) -> Covariates:
    names: list[str] = []
    blocks = [np.empty((n_samples, 0))]
    for column in columns:
        numbers = None if column.is_category and _has_words(column) else as_numbers(column)
        if numbers is None:
            titles, block = _indicators(column, *_word_levels(column))
        elif np.isnan(numbers).all():
            raise InputError(
                f"{column.title} is missing for every sample of the genotypes. "
                "Leave it out with --covar-name."
            )
        elif column.is_category:
            titles, block = _indicators(column, *_number_levels(numbers))
        else:
            titles, block = [column.name], numbers[:, None]
        names += titles
        blocks.append(block)
    return Covariates(safe_names(names), np.hstack(blocks))


def _has_words(column: Column) -> bool:
    # "unknown" is missing among measurements, but a level among categories.
    categories = as_categories(column)
    return categories.cast(pl.Float64, strict=False).null_count() > categories.null_count()


def _number_levels(numbers: NDArray[np.float64]) -> tuple[list[str], NDArray[np.float64]]:
    """The names of the levels, and each sample's place among them or NaN."""
    levels = np.unique(numbers[~np.isnan(numbers)])
    places = np.where(np.isnan(numbers), np.nan, np.searchsorted(levels, numbers))
    return [np.format_float_positional(level, trim="-") for level in levels], places


def _word_levels(column: Column) -> tuple[list[str], NDArray[np.float64]]:
    """As `_number_levels`, for text."""
    categories = as_categories(column)
    if not column.is_category:
        check_no_units(column, categories)
    # Where something else marks the missing values, "None" must be a level.
    if categories.null_count() == _n_absent(column):
        column.refuse(
            categories == "None", "may be a category or a missing value. Write NA, or another word."
        )
    levels = categories.drop_nulls().unique().sort()
    return levels.to_list(), categories.cast(pl.Enum(levels)).to_physical().cast(pl.Float64).to_numpy()


def _n_absent(column: Column) -> int:
    """The samples that a file does not list. In typed data a null is itself a mark for missing."""
    return 0 if column.lines is None else column.values.null_count()


def _indicators(
    column: Column, levels: list[str], places: NDArray[np.float64]
) -> tuple[list[str], NDArray[np.float64]]:
    is_present = ~np.isnan(places)
    if len(levels) > min(limits.MAX_CATEGORIES, max(10, is_present.sum() // 2)):
        raise column.fault(
            int(is_present.argmax()),
            f"is one of {len(levels):,} different values for {is_present.sum():,} samples, too many to be "
            f"categories (at most half the samples, and {limits.MAX_CATEGORIES:,}). Give a quantity as plain "
            "numbers and without --cat-covar, or leave the column out with --covar-name.",
        )
    # A single level is kept as a constant, which is then reported as any constant covariate is.
    kept = range(1, len(levels)) if len(levels) > 1 else range(1)
    indicators = np.where(is_present[:, None], places[:, None] == kept, np.nan)
    return [f"{column.name}_{levels[place]}" for place in kept], indicators


def safe_names(names: list[str]) -> list[str]:
    """Names without what PLINK's flags read as a separator or range, and without repeats."""
    safe = dict.fromkeys(["FID", "IID"])
    for name in names:
        stem = re.sub(r"[^\w.]+", "_", name).strip("_") or "COVAR"
        stem = stem if stem[0].isalpha() else f"X{stem}"
        unique, number = stem, 1
        while unique in safe:
            number += 1
            unique = f"{stem}_{number}"
        safe[unique] = None
    return list(safe)[2:]
