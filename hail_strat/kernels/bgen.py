"""The variants of a BGEN file, and the dosages in their inflated probabilities."""

from typing import NamedTuple

import numpy as np

from hail_strat.kernels.native import Kernel

#: A variant without names, alleles or genotypes.
_SHORTEST_VARIANT = 16

_variants = Kernel(
    "bgen.variants",
    content="uint8[:]",
    ref_first="int64",
    table="int64[:, :]",
    text="uint8[:]",
    ends="int64[:]",
)
_dosages = Kernel(
    "bgen.dosages", blocks="uint8[:, :]", ref_first="int64", steps="uint16[:, :]", n_decoded="int64[:]"
)


class Described(NamedTuple):
    """Consecutive variants: see the loop for the columns of ``table`` and of ``text``."""

    table: np.ndarray
    text: bytes


def describe_variants(content: np.ndarray, max_variants: int, ref_first: bool) -> Described:
    """``content`` starts with a variant. The genotypes of the last one may go on beyond it."""
    table = np.empty((min(max_variants, len(content) // _SHORTEST_VARIANT), 4), np.int64)
    text, ends = np.empty_like(content), np.zeros(2, np.int64)
    _variants(content, int(ref_first), table, text, ends)
    return Described(table[: ends[0]].copy(), text[: ends[1]].tobytes())


def usual_dosages(blocks: np.ndarray, n_samples: int, ref_first: bool) -> np.ndarray | None:
    """A1 dosages in a .pgen's steps, from a row of bytes for each variant; None if any has another layout."""
    steps, n_decoded = np.empty((len(blocks), n_samples), np.uint16), np.zeros(1, np.int64)
    _dosages(blocks, int(ref_first), steps, n_decoded)
    return steps if n_decoded[0] == len(blocks) else None
