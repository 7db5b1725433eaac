"""What chromosome names mean, for any species."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.errors import InputError
from plink_adapter.text import shown


class Chromosome(IntEnum):
    """How a chromosome is inherited. Scaffolds and chromosome 0 count as autosomes."""

    AUTOSOME = 0
    X = 1
    Y = 2
    PAR = 3
    MT = 4
    ZW = 5


_HUMAN_AUTOSOMES = 22
# PLINK numbers these after the last autosome.
_NUMBERED = ("X", "Y", "XY", "MT")
_KINDS = {
    "X": Chromosome.X,
    "Y": Chromosome.Y,
    "XY": Chromosome.PAR,
    "MT": Chromosome.MT,
    "Z": Chromosome.ZW,
    "W": Chromosome.ZW,
}
_SYNONYMS = {"M": "MT", "0M": "MT", "0X": "X", "0Y": "Y", "PAR1": "XY", "PAR2": "XY"}
_NUMBER = re.compile(r"[0-9]{1,18}")


def kinds_of(names: pl.Series) -> NDArray[np.int8]:
    """The `Chromosome` of each name that `recode` gave."""
    return np.array([_KINDS.get(name, Chromosome.AUTOSOME) for name in names], np.int8)


def is_x(name: str) -> bool:
    """Whether it names X, where numbers are read as in humans."""
    return _code(name, _HUMAN_AUTOSOMES) == "X"


def describe_reading(n_autosomes: int | None, chr_set: int | None) -> str:
    """A sentence that says how numbers were read, given what `count_autosomes` took and made."""
    if n_autosomes is None:
        return "All numbered chromosomes were read as autosomes, since a number above 26 occurs."
    reason = "as in humans" if chr_set is None else f"following --chr-set {chr_set}"
    return f"Chromosomes {n_autosomes + 1}-{n_autosomes + 4} were read as X, Y, XY and MT, {reason}."


def count_autosomes(names: pl.Series, chr_set: int | None) -> int | None:
    """The number after which PLINK's codes for X, Y, XY and MT start; None if no number is one.

    Numbers 23-26 are those four, unless a higher number occurs. With ``chr_set`` autosomes, the four
    numbers after that are, as in PLINK.
    """
    if chr_set is not None:
        # PLINK marks a haploid genome by a negative count.
        return abs(chr_set)
    highest = max(_numbers(_codes(names, None).values()), default=0)
    return _HUMAN_AUTOSOMES if highest <= _HUMAN_AUTOSOMES + len(_NUMBERED) else None


def recode(names: pl.Series, n_autosomes: int | None) -> pl.Series:
    """Names that can be compared between files: ``chr1``, ``Chr01`` and ``1`` all give ``1``."""
    return names.replace(_codes(names, n_autosomes))


def select(
    names: pl.Series, wanted: str, chr_set: int | None = None, *, xy_is_on_x: bool = False
) -> NDArray[np.bool_]:
    """Which names PLINK's ``--chr`` syntax takes, such as ``1-4,22 X``. Taking none is an error."""
    n_autosomes = count_autosomes(names, chr_set)
    codes = _codes(names, n_autosomes)
    present = set(codes.values())
    taken: set[str] = set()
    for word in re.sub(r" ?- ?", "-", " ".join(re.split(r"[\s,;]+", wanted.replace("\u2013", "-")))).split():
        code = _code(word, n_autosomes)
        if code in present or code in _KINDS or _NUMBER.fullmatch(code):
            taken.add(code)
            continue
        ends = [_rank(_code(end, n_autosomes), n_autosomes) for end in word.split("-")]
        if len(ends) != 2 or not 0 <= ends[0] <= ends[1]:
            raise InputError(
                f"--chr: {shown(word)} is neither a chromosome of the data ({_listed(codes)}) nor a "
                "rising range such as 1-22."
            )
        taken |= {code for code in {*present, "X"} if ends[0] <= _rank(code, n_autosomes) <= ends[1]}
    if xy_is_on_x and "X" in taken:
        taken.add("XY")
    if not taken & present:
        raise InputError(f"--chr {shown(wanted)} leaves no variant. The data has {_listed(codes)}.")
    return names.is_in([name for name, code in codes.items() if code in taken]).to_numpy(writable=True)


def _code(name: str, n_autosomes: int | None) -> str:
    code = re.sub(r"^CHR(OM|OMOSOME)?_?(?=.)", "", unicodedata.normalize("NFKC", name).upper())
    # pandas writes 23.0 once a column of numbers has had a gap, and a spreadsheet may write 2.3E+01.
    if re.fullmatch(r"[0-9]{1,3}(\.0+|(\.[0-9]+)?E\+0[01])", code):
        code = f"{float(code):g}"
    if not _NUMBER.fullmatch(code):
        return _SYNONYMS.get(code, code)
    if n_autosomes is not None and 0 < int(code) - n_autosomes <= len(_NUMBERED):
        return _NUMBERED[int(code) - n_autosomes - 1]
    return str(int(code))


def _codes(names: pl.Series, n_autosomes: int | None) -> dict[str, str]:
    return {name: _code(name, n_autosomes) for name in names.unique(maintain_order=True)}


def _numbers(codes: Iterable[str]) -> list[int]:
    return [int(code) for code in codes if _NUMBER.fullmatch(code)]


def _rank(code: str, n_autosomes: int | None) -> int:
    """A chromosome's place in a range, or -1 for a contig, which has none."""
    if code in _NUMBERED:
        return (10**18 if n_autosomes is None else n_autosomes) + 1 + _NUMBERED.index(code)
    return int(code) if _NUMBER.fullmatch(code) else -1


def _listed(codes: dict[str, str]) -> str:
    names = list(codes)
    return ", ".join(names if len(names) <= 8 else [*names[:5], "...", *names[-2:]])
