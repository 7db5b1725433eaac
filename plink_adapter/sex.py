"""Each sample's sex, in PLINK's codes."""

from __future__ import annotations

import polars as pl

from plink_adapter.columns import read_columns
from plink_adapter.errors import InputError
from plink_adapter.tables import Source
from plink_adapter.text import simplified
from plink_adapter.values import MISSING, Column, as_categories

MALE, FEMALE, UNKNOWN_SEX = 1, 2, 0
#: By how files write them, in lower case. pandas writes 1.0 once a column has had a gap.
SEX_CODES = {
    **dict.fromkeys(("1", "1.0", "m", "male", "xy"), MALE),
    **dict.fromkeys(("2", "2.0", "f", "female", "xx"), FEMALE),
}
SEX_TITLES = ("sex", "gender")
UNKNOWN_SEXES = (*MISSING, "0", "0.0", "u", "unknown")


def sex_codes(sex: pl.Expr) -> pl.Expr:
    return sex.str.to_lowercase().replace_strict(SEX_CODES, default=UNKNOWN_SEX, return_dtype=pl.Int8)


def read_sex(source: Source, samples: pl.DataFrame) -> pl.Series:
    """From a table's column titled sex, or its only column. A sample that it lacks keeps its own."""
    column = _sex_column(list(read_columns(source, samples, names=None, default_name="COLUMN")))
    text = as_categories(Column(column.name, column.values.cast(pl.String).str.to_lowercase()))
    codes = pl.select(sex_codes(pl.lit(text))).to_series()
    if len(strange := (text.is_not_null() & ~text.is_in([*SEX_CODES, *UNKNOWN_SEXES])).arg_true()):
        raise column.fault(strange[0], "is no sex. Write 1 or M for males, and 2 or F for females.")
    if FEMALE not in codes and len(zeros := text.is_in(["0", "0.0"]).arg_true()):
        raise column.fault(
            zeros[0], "may be a sex, or PLINK's unknown. Write M for males, F for females and NA for unknown."
        )
    return codes.zip_with(column.values.is_not_null(), samples["SEX"]).alias("SEX")


def _sex_column(columns: list[Column]) -> Column:
    titled = [column for column in columns if simplified(column.name) in SEX_TITLES]
    if len(titled or columns) != 1:
        raise InputError(
            f"{columns[0].origin} has several columns. Title that of the sexes SEX, and no other."
        )
    return (titled or columns)[0]
