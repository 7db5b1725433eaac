"""What the cells of a column mean: numbers, categories or nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.errors import InputError
from plink_adapter.missing_codes import CODES, meaning_of
from plink_adapter.text import shown

MISSING = (
    *("", ".", "-", "--", "?", "\u2013", "\u2014", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "\\n"),
    *("missing", "-9", "-9.0"),
)
# Excel's errors in any language, such as #REF!, #NAME? and #BEZUG!; a cell too narrow; LibreOffice's errors.
_SPREADSHEET_ERROR = r"^(#\S+[!?]|#n/?[adv]|##+|err:\d{3})$"
# Among numbers these cannot be a category.
_MISSING_NUMBER = (*MISSING, "none", "unknown", "nd", "n.d.", "nil", "not available")

_EXPONENT = r"([eE][-+]?\d+)?"
_DECIMAL_COMMA = rf"^[-+]?(\d*|\d{{1,3}}(\.\d{{3}})+),\d+{_EXPONENT}$"
_COMMA_GROUPS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_WITH_UNIT = r"^(?:[$\u20ac\u00a3] ?[-+]?[\d.,]+|[-+]?\d[\d.,' \u00a0\u202f]* ?(\D{0,12}))$"


@dataclass
class Column:
    """Values aligned to the cohort, null for absent samples, and where each came from.

    A message places a value by its line in a file, or else by its sample's IID.
    """

    name: str
    values: pl.Series
    origin: str = ""
    lines: NDArray[np.int64] | None = None
    prefers_decimal_comma: bool = False
    ids: pl.Series | None = None
    is_category: bool = False

    def __post_init__(self) -> None:
        if self.values.dtype in (pl.Categorical, pl.Enum):
            self.values, self.is_category = self.values.cast(pl.String), True
        if self.values.dtype == pl.String:
            # The typographic minus sign.
            self.values = self.values.str.replace_all("\u2212", "-", literal=True)

    @property
    def title(self) -> str:
        return f"{self.origin}, column {shown(self.name)}" if self.origin else shown(self.name)

    def fault(self, row: int, cause: str) -> InputError:
        """The error for one value."""
        if self.lines is not None:
            place = f"line {self.lines[row]}"
        else:
            place = f"sample {row + 1 if self.ids is None else shown(self.ids[row])}"
        return InputError(f"{self.title}, {place}: {shown(self.values[row])} {cause}")

    def refuse(self, is_bad: pl.Series | NDArray[np.bool_], cause: str) -> None:
        """Raise the error for the first bad value, if there is one."""
        if len(rows := pl.Series(is_bad).arg_true()):
            raise self.fault(rows[0], cause)

    def words(self) -> pl.Series:
        """The values as lower-case text, null where a number would be missing."""
        text = self.values.cast(pl.String).str.strip_chars().str.to_lowercase()
        return text.set(text.is_in(_MISSING_NUMBER) | text.str.contains(_SPREADSHEET_ERROR), None)


def is_missing_number(text: str) -> bool:
    return Column("", pl.Series([text])).words()[0] is None


def as_numbers(column: Column) -> NDArray[np.float64] | None:
    """A column's numbers, NaN where missing; None if it is mostly words. A stray word is an error."""
    numbers = column.values.cast(pl.Float64, strict=False).to_numpy(writable=True)
    if column.values.dtype == pl.String and np.isnan(numbers).sum() > column.values.null_count():
        gaps = np.flatnonzero(np.isnan(numbers))
        distinct = column.values.gather(gaps).drop_nulls().unique()
        if any(value.lower() not in _MISSING_NUMBER for value in distinct.head(len(_MISSING_NUMBER))):
            words, is_nine = _with_decimal_points(column), numbers == -9
            numbers = words.cast(pl.Float64, strict=False).to_numpy(writable=True)
            strays = np.flatnonzero(np.isnan(numbers) & words.is_not_null().to_numpy())
            present = numbers[np.isfinite(numbers)]
            # Many different numbers are measurements, however often "<0.1" stands among them.
            is_measured = len(np.unique(present)) > max(10, words.gather(strays).n_unique())
            if len(strays) >= max(1, len(present)) and not is_measured:
                return None
            if len(strays):
                raise column.fault(
                    int(strays[0]),
                    "is not a number, unlike others in the column. Correct it, or write NA if it is missing. "
                    "If these are categories, start each with a letter.",
                )
            # Among words -9 was missing; among numbers the other values decide.
            numbers[is_nine] = -9
    column.refuse(np.isinf(numbers), "is not a finite number. Correct it, or write NA if it is missing.")
    _check_no_thousands_points(numbers, column)
    return _without_missing_codes(numbers, column)


def _check_no_thousands_points(numbers: NDArray[np.float64], column: Column) -> None:
    """Refuse 950 beside 1.050: whole numbers up to 999, and three decimals on all the others."""
    if column.values.dtype != pl.String:
        return
    is_hundreds = (numbers >= 100) & (numbers == np.floor(numbers))
    if not is_hundreds.any() or (numbers >= 1000).any():
        return
    has_point = column.values.str.contains(r"\d\.\d")
    is_grouped = column.values.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")
    if (has_point == is_grouped).all() and (is_hundreds & ~has_point.fill_null(True).to_numpy()).any():
        column.refuse(
            is_grouped, "is ambiguous: its point may mark decimals or thousands. Write 1.2340 or 1234."
        )


def _with_decimal_points(column: Column) -> pl.Series:
    """A column's words with decimal commas and thousands separators resolved."""
    words = column.words().str.replace_many(["\xa0", "\u202f"], ["", ""])
    is_decimal, is_grouped = words.str.contains(_DECIMAL_COMMA), words.str.contains(_COMMA_GROUPS)
    has_point = (words.str.contains(r"^[-+]?[\d,]*\.\d") & ~is_decimal).any()
    is_surely_decimal = (is_decimal & ~is_grouped).any()
    is_surely_grouped = (is_grouped & ~is_decimal).any() or has_point
    if is_surely_decimal or (column.prefers_decimal_comma and not is_surely_grouped):
        # Beside decimal commas, 1.234 may be a thousand times what it seems.
        has_thousands = words.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
        column.refuse(has_thousands, "is ambiguous among decimal commas. Write it without the point.")
        plain = words.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        return plain.zip_with(is_decimal.fill_null(False), words)
    if not is_surely_grouped:
        column.refuse(
            is_grouped, "is ambiguous: its comma may mark decimals or thousands. Write 1.234 or 1234."
        )
    return words.str.replace_all(",", "", literal=True).zip_with(is_grouped.fill_null(False), words)


def _without_missing_codes(numbers: NDArray[np.float64], column: Column) -> NDArray[np.float64]:
    for code in CODES:
        is_code = numbers == code
        if not is_code.any():
            continue
        meaning = meaning_of(code, numbers, column.values)
        if meaning == "ambiguous":
            raise column.fault(
                int(is_code.argmax()),
                "is ambiguous: it is a code for missing, but the column has values near it. Write NA or NaN "
                "if it is missing; otherwise add 0.01 to the whole column, which changes no test.",
            )
        if meaning == "missing":
            numbers[is_code] = np.nan
    return numbers


def as_categories(column: Column) -> pl.Series:
    """A column's text, null where missing, with one spelling for words that differ in case alone."""
    text = column.values.cast(pl.String).str.strip_chars().str.normalize("NFC").str.replace_all("\xa0", " ")
    lower = text.str.to_lowercase()
    # NONE is PLINK 2's missing category.
    text = text.set(lower.is_in(MISSING) | lower.str.contains(_SPREADSHEET_ERROR) | (text == "NONE"), None)
    levels = text.drop_nulls().unique(maintain_order=True)
    spellings: dict[str, str] = {}
    for level in levels.filter(levels.str.to_lowercase().is_duplicated()):
        first = spellings.setdefault(level.lower(), level)
        if first != level and len(level) <= 2:
            raise column.fault(
                (text == level).arg_true()[0],
                f"differs from {shown(first)} in case alone. Spell them alike, or name them apart.",
            )
    if spellings:
        text = lower.replace_strict(spellings, default=text, return_dtype=pl.String).set(text.is_null(), None)
    return text.alias(column.name)


def check_no_units(column: Column, categories: pl.Series) -> None:
    """Refuse measurements such as ``45 kg``, which would otherwise pass as many categories."""
    levels = categories.head(10_000).drop_nulls().unique(maintain_order=True)
    # 1A is a plate or a well.
    measures = levels.filter(levels.str.contains(_WITH_UNIT) & ~levels.str.contains(r"^\d+[-_]?[A-Z]$"))
    units = {re.sub(r"[-+\d.,'\s]", "", value) for value in measures}
    if len(measures) > max(5, len(levels) / 2) and len(units - {""}) <= 1:
        example = next((value for value in measures if not re.fullmatch(r"[-+\d.]+", value)), None)
        if example is not None:
            raise column.fault(
                (categories == example).arg_true()[0],
                "is a number with a unit or separator. Write plain numbers, or list it in --cat-covar.",
            )
