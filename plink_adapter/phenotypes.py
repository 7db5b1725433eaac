"""Phenotypes, and how their coding is recognised."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.errors import InputError
from plink_adapter.frames import plain
from plink_adapter.frozen import frozen
from plink_adapter.values import Column, as_numbers

_CONTROLS = ("control", "controls", "ctrl", "unaffected", "healthy", "false", "f", "no", "n")
_CASES = ("case", "cases", "affected", "true", "t", "yes", "y")
# EIGENSOFT's word for a sample to leave out.
_IGNORED = "ignore"
_ZERO_ONE = "0 = control, 1 = case"
# With more zeros than this, 0/1/2 is as likely a count as PLINK's missing/control/case.
_MAX_SHARE_OF_ZEROS = 0.2
# Stray cells are a trace if they are this share of a column, or one among at least so many values.
_TRACE_SHARE, _FEWEST_VALUES = 0.01, 20
#: What questionnaires write for "unknown". As the only other value, one is refused however often it comes.
_MISSING_CODES = (9, 99, 999, 9999, -99, -999, -9999)
# More 2s than this are PLINK's cases, however rare; the second number holds where zeros are many.
_MAX_STRAY_TWOS, _MAX_STRAY_TWOS_AMONG_ZEROS = 2, 4


@frozen
class Phenotype:
    """One phenotype of every sample.

    Attributes
    ----------
    values : (n_samples,) array
        NaN where missing. If ``is_binary``, 0 is a control and 1 a case.
    coding : str
        How the values were read, for the log.
    """

    name: str
    values: NDArray[np.float64]
    is_binary: bool
    coding: str = ""


def table_phenotype(column: Column, zero_one: bool) -> Phenotype:
    """A column of a phenotype table, read as by `as_phenotype`."""
    phenotype = _decoded(column, zero_one, "Choose columns with --pheno-name, or recode this one.")
    if np.isnan(phenotype.values).all():
        raise InputError(
            f"{column.title} is missing for every sample of the genotypes. "
            "Choose another column with --pheno-name."
        )
    return phenotype


def fam_phenotype(samples: pl.DataFrame, *, zero_one: bool = False) -> Phenotype | None:
    """The phenotype of the .fam or .psam file; None if no sample has one."""
    if "DOUBT" in samples.columns:
        raise InputError(samples["DOUBT"][0])
    ids = samples.get_column("IID", default=None)
    column = Column("PHENO1", samples["PHENOTYPE"], "The .fam or .psam file", ids=ids)
    remedy = "It may hold population names: give a phenotype with --pheno."
    phenotype = _decoded(column, zero_one, remedy, is_plink=True)
    # Zeros alone are PLINK's way to say that there is no phenotype.
    has_zeros_alone = phenotype.coding == _ZERO_ONE and not (phenotype.values == 1).any()
    return None if has_zeros_alone or np.isnan(phenotype.values).all() else phenotype


def as_phenotype(
    name: str, values: pl.Series, *, zero_one: bool = False, ids: pl.Series | None = None
) -> Phenotype:
    """Recognise the coding of values that are aligned to the samples, which messages name by their ``ids``.

    1/2, 0/1, booleans and words such as case/control are binary. 0/1/2 is PLINK's missing/control/case.
    Other numbers are a quantity, but a trace of them in a binary column is an error. With ``zero_one``
    (``--1``), all that has more than 0/1 or 1/2 is a quantity.
    """
    return _decoded(Column(name, plain(values.alias(name)), ids=ids), zero_one, "Recode it.")


def _decoded(column: Column, zero_one: bool, remedy: str, *, is_plink: bool = False) -> Phenotype:
    try:
        numbers = as_numbers(column)
    except InputError as error:
        raise InputError(f"{error} {remedy}" if is_plink else str(error)) from None
    if numbers is None:
        return Phenotype(column.name, _from_words(column, remedy), True, "case/control, from words")

    n_zeros, n_ones, n_twos = (np.count_nonzero(numbers == code) for code in (0, 1, 2))
    n_present = np.count_nonzero(~np.isnan(numbers))
    # A -9 shows that the file was written for PLINK.
    has_nines = bool((column.values.cast(pl.Float64, strict=False) == -9).any())
    zero_may_be_missing = is_plink or has_nines or bool(n_zeros <= _MAX_SHARE_OF_ZEROS * n_present)
    if not zero_one:
        _check_no_strays(column, numbers, zero_may_be_missing)
    if n_zeros + n_ones + n_twos < n_present or (zero_one and n_zeros and n_twos):
        n_nines = np.count_nonzero(numbers == -9)
        coding = f"quantitative, -9 = a value ({n_nines:,} samples)" if n_nines else "quantitative"
        return Phenotype(column.name, numbers, False, coding)
    if not n_twos and (n_zeros or zero_one or not is_plink):
        return Phenotype(column.name, numbers, True, _ZERO_ONE)
    if not zero_may_be_missing:
        raise InputError(
            f"{column.title} is ambiguous: it holds 0 ({n_zeros:,} times), 1 and 2. If 0 means missing, as "
            "in PLINK, write NA or -9 instead. If these are counts, pass --1 to test them as a quantity."
        )
    coding = "1 = control, 2 = case" + (f", 0 = missing ({n_zeros:,} samples)" if n_zeros else "")
    return Phenotype(column.name, np.where(numbers == 0, np.nan, numbers - 1), True, coding)


def _check_no_strays(column: Column, numbers: NDArray[np.float64], zero_may_be_missing: bool) -> None:
    """Refuse a trace of cells, or a code for missing, that would change the kind of phenotype."""
    is_present = ~np.isnan(numbers)
    n_present = np.count_nonzero(is_present)
    counts = [np.count_nonzero(numbers == code) for code in (0, 1, 2)]
    trace = max(1, _TRACE_SHARE * n_present) if n_present >= _FEWEST_VALUES else 0
    codes = [0, 1]
    if sum(counts) == n_present:
        has_many_zeros = counts[0] > _MAX_SHARE_OF_ZEROS * n_present
        trace = min(trace, _MAX_STRAY_TWOS_AMONG_ZEROS if has_many_zeros else _MAX_STRAY_TWOS)
    elif zero_may_be_missing:
        codes = [0, 1, 2]
    is_stray = is_present & ~np.isin(numbers, codes)
    n_strays = np.count_nonzero(is_stray)
    n_in_smaller_group = sorted(counts[code] for code in codes)[-2]
    strays = np.unique(numbers[is_stray])
    is_missing_code = len(strays) == 1 and strays[0] in _MISSING_CODES and min(trace, n_in_smaller_group) > 0
    if is_missing_code or (n_strays <= trace and n_strays < n_in_smaller_group):
        *firsts, last = (str(code) for code in codes if counts[code])
        column.refuse(
            is_stray,
            f"does not fit a case/control phenotype: all but {n_strays:,} of its {n_present:,} values are "
            f"{', '.join(firsts)} or {last}. Correct it, or write NA for every missing value. If this is a "
            "quantity, such as a count, pass --1.",
        )


def _from_words(column: Column, remedy: str) -> NDArray[np.float64]:
    words = column.words()
    codes = dict.fromkeys(_CONTROLS, 0.0) | dict.fromkeys(_CASES, 1.0) | {_IGNORED: np.nan}
    is_strange = ~words.is_in(list(codes))
    is_word = words.cast(pl.Float64, strict=False).is_null()
    cause = "is not a phenotype. A phenotype is all plain numbers, or all words such as case and control."
    # A strange word says more than a number among the words.
    column.refuse(is_strange & is_word, f"{cause} {remedy}")
    column.refuse(is_strange, f"{cause} {remedy}")
    return words.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy(writable=True)
