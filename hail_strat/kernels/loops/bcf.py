"""Decodes the records of a BCF 2 file. No length in a record is used before it is checked."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.loops.bytes import unsigned
from hail_strat.kernels.loops.simd import loop
from hail_strat.kernels.loops.vcf_codes import DS, GT, N_ALT, N_FIELDS, NO_CALL, SITE_END, START, STOP
from hail_strat.kernels.loops.vcf_genotypes import (
    count_of,
    dosage_column,
    dosage_of,
    for_each_variant,
    store_dosage,
)
from plink_adapter.packing import STEPS

Array = Any

TAB, NEWLINE, COMMA, DOT, ZERO = b"\t\n,.0"
INT8, INT16, INT32, FLOAT = 1, 2, 3, 5
#: The bytes of a value of each type.
_WIDTHS = np.array([0, 1, 2, 4, 0, 4, 0, 1, *[0] * 8])
#: Two lengths, CHROM, POS, the length of REF, QUAL, and the numbers of INFO fields, alleles and so on.
_FIXED_BYTES = 32
_FLOAT_MISSING = 0x7F800001


def record_ends(content: Array, n_samples: int, ends: Array, n_found: Array, fault: Array) -> None:
    """Of the records that are whole."""
    end, length = 0, len(content) - codes.PADDING
    while end + _FIXED_BYTES <= length:
        n_shared = unsigned(content, end, 4)
        if n_shared < _FIXED_BYTES - 8 or unsigned(content, end + 28, 3) != n_samples:
            fault[0], fault[1] = codes.BAD_RECORD, n_found[0]
            return
        end += 8 + n_shared + unsigned(content, end + 4, 4)
        if end <= length:
            ends[n_found[0]] = end
            n_found[0] += 1


def sites(content: Array, ends: Array, keys: Array, records: Array, text: Array, fault: Array) -> None:
    """Fill in ``records``, and write a line of ``text`` for each, with numbers for the header's names.

    The columns are CHROM, POS, ID, REF, ALT, the length on the reference, FILTER, and the bits of each r2.
    ``keys`` number GT, DS, GP and HDS, and then the INFO fields that hold an r2.
    """
    start, n = 0, 0
    for number in range(len(ends)):
        record, end = records[number], ends[number]
        shared_end = start + 8 + unsigned(content, start, 4)
        n_info, n_alleles = unsigned(content, start + 24, 2), unsigned(content, start + 26, 2)
        n = _write(text, n, unsigned(content, start + 8, 4), TAB)
        n = _write(text, n, (unsigned(content, start + 12, 4) + 1) & 0xFFFFFFFF, TAB)
        at = start + _FIXED_BYTES
        for item in range(1 + max(n_alleles, 2)):
            length = 0
            if item <= n_alleles:
                _, length, at, after = _vector(content, at, shared_end, 1)
                for byte in content[at : at + length]:
                    # Strings may be padded with zeros.
                    text[n], n = byte, n + (byte > NEWLINE)
                at = after
            if at > shared_end:
                break
            text[n], n = DOT, n + (length == 0)
            text[n], n = COMMA if 1 < item < n_alleles else TAB, n + 1
        n = _write(text, n, unsigned(content, start + 16, 4), TAB)
        kind, length, first, at = _vector(content, at, shared_end, 1)
        n = _write_list(text, n, content[first:], length, _WIDTHS[kind], TAB)
        quality, n_qualities = at, 0
        for _ in range(n_info):
            key, at = _key(content, at, shared_end)
            kind, length, first, at = _vector(content, at, shared_end, 1)
            for wanted in keys[N_FIELDS:]:
                if key == wanted and kind == FLOAT and not n_qualities:
                    quality, n_qualities = first, length
        n = _write_list(text, n, content[quality:], n_qualities, 4, NEWLINE)
        is_damaged, at = at > shared_end, shared_end
        record[START], record[STOP], record[N_ALT], record[SITE_END] = at, end, max(n_alleles - 1, 0), n
        record[GT : GT + N_FIELDS] = -1
        for _ in range(content[start + 31]):
            key, field = _key(content, at, end)
            kind, _, _, at = _vector(content, field, end, unsigned(content, start + 28, 3))
            for which in range(N_FIELDS):
                if key == keys[which] and INT8 <= kind <= (INT32 if which == 0 else FLOAT):
                    record[GT + which] = field
        if is_damaged or at != end:
            fault[0], fault[1] = codes.BAD_RECORD, number
            return
        start = end


@loop
def _plain_calls(content: Array, record: Array, allele: int, counts: Array) -> bool:
    """The usual record, of two bytes a sample, in a loop that LLVM vectorises. False if it is another."""
    if not len(counts) or record[GT] < 0 or content[record[GT]] != 2 << 4 | INT8 or record[N_ALT] > 60:
        return False
    cells = content[record[GT] + 1 : record[GT] + 1 + 2 * len(counts)].view(np.uint16)
    # An allele is stored as its number plus one, above the bit for phase.
    ours, highest = np.uint8(allele + 1), np.uint8(0)
    for sample in range(len(cells)):
        first, second = np.uint8(cells[sample] >> 1 & 127), np.uint8(cells[sample] >> 9)
        highest = max(highest, max(first, second))
        is_called = (first != 0) & (second != 0)
        counts[sample] = np.int8(first == ours) + np.int8(second == ours) if is_called else NO_CALL
    return bool(highest <= record[N_ALT] + 1)


@loop
def _plain_dosages(content: Array, record: Array, counts: Array, steps: Array) -> bool:
    """The usual imputed record: diploid calls, which go to ``counts``, and one DS each. False if another."""
    if record[DS] < 0 or content[record[DS]] != 1 << 4 | FLOAT or record[N_ALT] != 1:
        return False
    dosages = content[record[DS] + 1 : record[DS] + 1 + 4 * len(steps)].view(np.float32)
    n_odd = np.uint32(0)
    for sample in range(len(steps)):
        is_plain = (dosages[sample] >= 0) & (dosages[sample] <= 2)
        n_odd = np.uint32(n_odd + (not is_plain))
        steps[sample] = np.int32((dosages[sample] if is_plain else 0.0) * STEPS + 0.5)
    return bool(n_odd == 0) and _plain_calls(content, record, 1, counts[: len(steps)])


@loop
def _samples(
    content: Array, record: Array, allele: int, values: Array, cells: Array, counts: Array, steps: Array
) -> tuple[int, int]:
    """Any record. Gives a fault, or 0, and its sample."""
    if _plain_calls(content, record, allele, counts) or _plain_dosages(
        content, record, cells.view(np.int8), steps
    ):
        return 0, 0
    n_alt, column = record[N_ALT], dosage_column(record)
    call_kind, most_alleles, calls, _ = _vector(content, record[GT], record[STOP], 1)
    kind, most_values, numbers, _ = _vector(content, record[column], record[STOP], 1)
    call_width, width = _WIDTHS[call_kind], _WIDTHS[kind]
    for sample in range(len(counts) + len(steps)):
        first, second, ploidy = -1, -1, 0
        for place in range(most_alleles):
            code = unsigned(content, calls + (sample * most_alleles + place) * call_width, call_width)
            # The two lowest integers mean "missing" and "no more values".
            if code >> (8 * call_width - 1):
                ploidy += place == 0
                break
            second, ploidy = (code >> 1) - 1, ploidy + 1
            first = second if place == 0 else first
        if ploidy > 2 or max(first, second) > n_alt:
            return codes.POLYPLOID if ploidy > 2 else codes.BAD_ALLELE, sample
        count = count_of(first, second, allele)
        if len(counts):
            counts[sample] = count
            continue
        n_values = 0
        for place in range(min(most_values, len(values))):
            bits = np.uint32(unsigned(content, numbers + (sample * most_values + place) * width, width))
            lowest = _FLOAT_MISSING if kind == FLOAT else 1 << (8 * width - 1)
            if bits == lowest or bits == lowest + 1:
                n_values *= bits != lowest
                break
            values[place], n_values = np.uint32(bits).view(np.float32) if kind == FLOAT else bits, place + 1
        dosage = dosage_of(column, values, n_values, n_alt, allele, ploidy or 2)
        if store_dosage(steps, sample, dosage, count):
            return codes.BAD_DOSAGE, sample
    return 0, 0


genotypes = for_each_variant(_samples)


@loop
def _key(content: Array, at: int, end: int) -> tuple[int, int]:
    """A lone integer that follows its type, and its end; which is past ``end`` if there is none."""
    if at >= end or not INT8 <= content[at] & 15 <= INT32:
        return -1, end + 1
    width = _WIDTHS[content[at] & 15]
    return unsigned(content, at + 1, width), at + 1 + width


@loop
def _vector(content: Array, at: int, end: int, n_vectors: int) -> tuple[int, int, int, int]:
    """The type and length that are stated at ``at``, and the start and end of ``n_vectors`` such.

    Where that is absent or reaches past ``end``, they are empty, and end after it.
    """
    if not 0 <= at < end:
        return 0, 0, end, end + 1
    descriptor: Any = np.int64(content[at])
    kind, length, at = descriptor & 15, descriptor >> 4, at + 1
    if length == 15:
        length, at = _key(content, at, end)
    after = at + n_vectors * length * _WIDTHS[kind]
    if length < 0 or after > end:
        return 0, 0, end, end + 1
    return kind, length if _WIDTHS[kind] else 0, at, after


@loop
def _write(text: Array, n: int, number: int, end: int) -> int:
    """Write a number and then the byte ``end`` at ``n``, and give the place after them."""
    n_digits, rest = 1, number // 10
    while rest:
        n_digits, rest = n_digits + 1, rest // 10
    for place in range(n_digits):
        text[n + n_digits - 1 - place], number = ZERO + number % 10, number // 10
    text[n + n_digits] = end
    return n + n_digits + 1


@loop
def _write_list(text: Array, n: int, items: Array, length: int, width: int, end: int) -> int:
    for item in range(length):
        n = _write(text, n, unsigned(items, item * width, width), COMMA)
    text[n - (length > 0)] = end
    return n + (length == 0)
