"""Parses the lines of a VCF. The text ends with a line end, which stops every scan."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.loops.simd import loop
from hail_strat.kernels.loops.vcf_codes import DS, GP, GT, N_ALT, NO_CALL, SITE_END, START, STOP
from hail_strat.kernels.loops.vcf_genotypes import (
    INVALID,
    UNSTATED,
    count_of,
    from_dosages,
    from_probabilities,
    store_dosage,
)

Array = Any

TAB, NEWLINE, RETURN, COLON, COMMA, DOT, SLASH, BAR, ZERO, MINUS, PLUS, EXPONENT = b"\t\n\r:,./|0-+e"
_ALT_COLUMN, _N_SITE_COLUMNS = 4, 8
_LOWER_CASE = 0x20
_TENTHS = 0.1 ** np.arange(32)


def sites(content: Array, ends: Array, keys: Array, records: Array, text: Array, fault: Array) -> None:
    """Fill in ``records``, and copy the first eight columns to ``text``. ``keys`` name GT, DS and GP."""
    at, n_written = 0, 0
    for number in range(len(ends)):
        record, column, n_alt = records[number], 0, 1
        while column < _N_SITE_COLUMNS:
            byte = content[at]
            if byte == NEWLINE:
                fault[0], fault[1] = codes.BAD_RECORD, number
                return
            n_alt += column == _ALT_COLUMN and byte == COMMA
            column += byte == TAB
            text[n_written] = byte
            at, n_written = at + 1, n_written + 1
            if column == _ALT_COLUMN and byte == TAB and content[at] == DOT and content[at + 1] == TAB:
                n_alt = 0
        text[n_written - 1] = NEWLINE
        record[GT], record[DS], record[GP], field = -1, -1, -1, 0
        while True:
            key = 0
            while not _ends_field(content[at]):
                key, at = (key << 8 | content[at]) & 0xFFFFFFFFFFFFFF, at + 1
            for which in range(3):
                if key == keys[which]:
                    record[GT + which] = field
            at, field = at + 1, field + 1
            if content[at - 1] != COLON:
                break
        stop = ends[number] - 1
        while content[stop - 1] == RETURN or content[stop - 1] == TAB:
            stop -= 1
        record[START], record[STOP], record[N_ALT], record[SITE_END] = at, stop, n_alt, n_written
        at = ends[number]


def genotypes(
    content: Array, records: Array, rows: Array, values: Array, counts: Array, steps: Array, fault: Array
) -> None:
    """For each of ``rows`` (record, ALT allele) the ``counts`` or the ``steps``: the other has no columns."""
    for row in range(len(rows)):
        record, allele = records[rows[row, 0]], rows[row, 1]
        if _plain_calls(content[record[START] : record[STOP] + 1], record, allele, counts[row]):
            continue
        problem, sample = _samples(content, record, allele, values, counts[row], steps[row])
        if problem:
            fault[0], fault[1], fault[2] = problem, rows[row, 0], sample
            return


@loop
def _plain_calls(line: Array, record: Array, allele: int, counts: Array) -> bool:
    """The usual line, of four bytes a sample, in a loop that LLVM vectorises. False if it is another."""
    if record[GT] != 0 or not len(counts) or len(line) != 4 * len(counts) or record[N_ALT] > 9:
        return False
    ours, highest, n_odd = np.uint32(ZERO + allele), np.uint32(record[N_ALT]), np.uint32(0)
    cells = line.view(np.uint32)
    for sample in range(len(cells)):
        cell = cells[sample]
        first, mark, second, end = np.uint8(cell), np.uint8(cell >> 8), np.uint8(cell >> 16), cell >> 24
        is_first, is_second = np.uint8(first - ZERO) <= highest, np.uint8(second - ZERO) <= highest
        is_plain = (is_first | (first == DOT)) & (is_second | (second == DOT))
        n_odd |= np.uint32(not (is_plain & ((mark == SLASH) | (mark == BAR)) & (end <= RETURN)))
        counts[sample] = np.int8(first == ours) + np.int8(second == ours) if is_first & is_second else NO_CALL
    return bool(n_odd == 0)


@loop
def _samples(
    content: Array, record: Array, allele: int, values: Array, counts: Array, steps: Array
) -> tuple[int, int]:
    """Any line. Gives a fault, or 0, and its sample."""
    at, stop, n_alt = record[START], record[STOP], record[N_ALT]
    call_field, dosage_field = record[GT], record[DS] if record[DS] >= 0 else record[GP]
    is_dosage, last_field = record[DS] >= 0, max(call_field, dosage_field)
    for sample in range(len(counts) + len(steps)):
        if at >= stop:
            return codes.TOO_FEW, sample
        count, ploidy, dosage, n_values, field = NO_CALL, 2, UNSTATED, 0, 0
        while True:
            if field == call_field:
                first, at = _allele(content, at)
                second, ploidy = first, 1
                if _is_phase_mark(content[at]):
                    (second, at), ploidy = _allele(content, at + 1), 2
                if first < -1 or second < -1 or not _ends_field(content[at]):
                    return codes.POLYPLOID if _is_phase_mark(content[at]) else codes.BAD_CALL, sample
                if max(first, second) > n_alt:
                    return codes.BAD_ALLELE, sample
                count = count_of(first, second, allele)
            elif field == dosage_field:
                n_values, at = _numbers(content, at, values)
            else:
                while not _ends_field(content[_index(at)]):
                    at += 1
            if field == last_field or content[_index(at)] != COLON:
                break
            at, field = at + 1, field + 1
        while content[_index(at)] > RETURN:
            at += 1
        at += 1
        if len(counts):
            counts[sample] = count
            continue
        if n_values < 0:
            dosage = INVALID
        elif n_values and is_dosage:
            dosage = from_dosages(values, n_values, n_alt, allele, ploidy)
        elif n_values:
            dosage = from_probabilities(values, n_values, n_alt, allele)
        if store_dosage(steps, sample, dosage, count):
            return codes.BAD_DOSAGE, sample
    return codes.TOO_MANY if at <= stop else 0, 0


@loop
def _index(at: int) -> Any:
    """Unsigned, which spares Numba's test for an index from the end."""
    return np.uint64(at)


@loop
def _ends_field(byte: int) -> bool:
    return byte == COLON or byte <= RETURN


@loop
def _is_phase_mark(byte: int) -> bool:
    return (byte == SLASH) | (byte == BAR)


@loop
def _digits(content: Array, at: int, value: Any) -> tuple[Any, int]:
    """``value`` with the digits at ``at`` appended, and their end."""
    while np.uint8(content[_index(at)] - ZERO) <= 9:
        value, at = 10 * value + (content[_index(at)] & 15), at + 1
    return value, at


@loop
def _allele(content: Array, start: int) -> tuple[int, int]:
    """Its number, -1 if missing, or -2 if it is neither; and its end. VCF 4.4 may lead with a phase mark."""
    start += _is_phase_mark(content[_index(start)]) and _ends_field(content[start - 1])
    if content[_index(start)] == DOT:
        return -1, start + 1
    number, at = _digits(content, start, 0)
    return number if 0 < at - start < 10 else -2, at


@loop
def _numbers(content: Array, at: int, values: Array) -> tuple[int, int]:
    """Read a list into ``values``. Gives its length, 0 if any is missing or -1 if malformed; and its end."""
    n_values, is_missing = 0, False
    while n_values < len(values):
        sign = -1.0 if content[_index(at)] == MINUS else 1.0
        start = at + (sign < 0)
        value, at = _digits(content, start, 0.0)
        n_digits = at - start
        if content[_index(at)] == DOT:
            value, end = _digits(content, at + 1, value)
            value *= _TENTHS[_index(min(end - at - 1, len(_TENTHS) - 1))]
            n_digits, at = n_digits + end - at - 1, end
        if content[_index(at)] | _LOWER_CASE == EXPONENT:
            mark = content[at + 1]
            power, at = _digits(content, at + 1 + (mark == MINUS or mark == PLUS), 0)  # noqa: SIM109
            scale = _TENTHS[min(power & 0xFFFF, len(_TENTHS) - 1)]
            value = value * scale if mark == MINUS else value / scale
        values[n_values] = sign * value
        n_values, is_missing = n_values + 1, is_missing or n_digits == 0
        if content[_index(at)] != COMMA:
            return -1 if not _ends_field(content[_index(at)]) else 0 if is_missing else n_values, at
        at += 1
    return -1, at
