"""Splits the records of a VCF or BCF into their sites and their genotypes."""

from typing import NamedTuple

import numpy as np

from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.native import Kernel
from plink_adapter.frozen import frozen

#: No sound record is as short, in either format.
_MIN_RECORD_BYTES = 16

_line_ends = Kernel("vcf.line_ends", content="uint8[:]", ends="int64[:]", n_found="int64[:]")
_record_ends = Kernel(
    "bcf.record_ends",
    content="uint8[:]",
    n_samples="int64",
    ends="int64[:]",
    n_found="int64[:]",
    fault="int64[:]",
)
_SITES = {
    "content": "uint8[:]",
    "ends": "int64[:]",
    "keys": "int64[:]",
    "records": "int64[:, :]",
    "text": "uint8[:]",
    "fault": "int64[:]",
}
_GENOTYPES = {
    "content": "uint8[:]",
    "records": "int64[:, :]",
    "rows": "int64[:, :]",
    "values": "float64[:]",
    "cells": "uint32[:]",
    "counts": "int8[:, :]",
    "steps": "uint16[:, :]",
    "fault": "int64[:]",
}
_sites = {False: Kernel("vcf.sites", **_SITES), True: Kernel("bcf.sites", **_SITES)}
_genotypes = {
    False: Kernel("vcf_samples.genotypes", **_GENOTYPES),
    True: Kernel("bcf.genotypes", **_GENOTYPES),
}


class Fault(NamedTuple):
    """A ``code`` of `vcf_codes`, and where it was found."""

    code: int
    record: int
    sample: int


class Malformed(Exception):
    """Its argument is a `Fault`."""


def text_key(name: str) -> int:
    """The number by which the loops know a FORMAT field of a VCF: its last seven letters."""
    return int.from_bytes(name.encode()[-7:], "big")


def line_ends(content: np.ndarray) -> np.ndarray:
    """The place after each line end in ``content``, but for its last ``PADDING`` bytes."""
    ends, n_found = _room_for_ends(content)
    _line_ends(content, ends, n_found)
    return ends[: n_found[0]].copy()


def bcf_record_ends(content: np.ndarray, n_samples: int) -> np.ndarray:
    """Where the whole records end, in ``content`` that starts with one and ends with ``PADDING`` bytes."""
    ends, n_found = _room_for_ends(content)
    _run(_record_ends, content, n_samples, ends, n_found)
    return ends[: n_found[0]].copy()


def _room_for_ends(content: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(len(content) // _MIN_RECORD_BYTES, np.int64), np.zeros(1, np.int64)


@frozen
class Records:
    """Consecutive records. ``sites`` has a line for each: see the loops for its columns."""

    content: np.ndarray
    is_bcf: bool
    table: np.ndarray
    sites: bytes

    @classmethod
    def of(cls, content: np.ndarray, ends: np.ndarray, keys: np.ndarray, is_bcf: bool) -> "Records":
        """``content`` goes on for ``PADDING`` bytes after the last of the records' ``ends``."""
        table = np.empty((len(ends), codes.N_COLUMNS), np.int64)
        # A byte of a BCF gives at most four of text. Pages that are not written cost nothing.
        text = np.empty(len(content) * (4 if is_bcf else 1), np.uint8)
        _run(_sites[is_bcf], content, ends, keys, table, text)
        return cls(content, is_bcf, table, text[: table[-1, codes.SITE_END]].tobytes())

    @property
    def has_calls(self) -> np.ndarray:
        return np.asarray(self.table[:, codes.GT] >= 0)

    @property
    def has_dosages(self) -> np.ndarray:
        return np.asarray((self.table[:, [codes.DS, codes.GP, codes.HDS]] >= 0).any(axis=1))

    def variants(self) -> np.ndarray:
        """The record and the number of the ALT allele, for each such allele. A record with none has one."""
        n_alt = self.table[:, codes.N_ALT].clip(1)
        records = np.arange(len(n_alt)).repeat(n_alt)
        return np.column_stack([records, np.arange(len(records)) - (n_alt.cumsum() - n_alt)[records] + 1])

    def counts(self, variants: np.ndarray, n_samples: int) -> np.ndarray:
        """ALT counts (n_variants, n_samples) as int8, negative where missing."""
        counts = np.empty((len(variants), n_samples), np.int8)
        self._read(variants, counts, np.empty((len(variants), 0), np.uint16))
        return counts

    def dosages(self, variants: np.ndarray, n_samples: int) -> np.ndarray:
        """ALT dosages (n_variants, n_samples) in a .pgen's steps, ``NO_DOSAGE`` where missing."""
        steps = np.empty((len(variants), n_samples), np.uint16)
        self._read(variants, np.empty((len(variants), 0), np.int8), steps)
        return steps

    def _read(self, variants: np.ndarray, counts: np.ndarray, steps: np.ndarray) -> None:
        # One more than a sample's GP can hold.
        n_alleles = int(self.table[:, codes.N_ALT].max(initial=1)) + 1
        values = np.empty(n_alleles * (n_alleles + 1) // 2 + 1)
        cells = np.empty(2 * counts.shape[1] + steps.shape[1] + codes.SPARE_CELLS, np.uint32)
        _run(_genotypes[self.is_bcf], self.content, self.table, variants, values, cells, counts, steps)


def _run(kernel: Kernel, *arguments: np.ndarray | int) -> None:
    fault = np.zeros(3, np.int64)
    kernel(*arguments, fault)
    if fault[0]:
        raise Malformed(Fault(*fault.tolist()))
