"""Parses the lines of a VCF. The text ends with a line end, which stops every scan."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.loops.bytes import SEARCHED_BYTES, byte_at, first_equal
from hail_strat.kernels.loops.simd import loop
from hail_strat.kernels.loops.vcf_cells import (
    COLON,
    COMMA,
    DOT,
    NEWLINE,
    NO_ALLELE,
    RETURN,
    TAB,
    ZERO,
    end_of_cell,
    ends_field,
    has_plain_call,
    is_phase_mark,
    read_call,
    read_numbers,
    read_short_number,
)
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

_ALT_COLUMN, _N_SITE_COLUMNS = 4, 8


def record_ends(content: Array, n_samples: int, ends: Array, n_found: Array, fault: Array) -> None:
    """Empty lines after the last record are not counted, so that those which end a file are no records."""
    at, start, n_lines, length = 0, 0, 0, len(content) - codes.PADDING
    while at < length and n_lines < len(ends):
        place = first_equal(content, at, NEWLINE)
        if place == SEARCHED_BYTES:
            at += SEARCHED_BYTES
            continue
        at += place + 1
        if at <= length:
            ends[n_lines], n_lines = at, n_lines + 1
            # An empty line may have a carriage return.
            n_found[0], start = n_lines if at - start > 2 else n_found[0], at


def sites(content: Array, ends: Array, keys: Array, records: Array, text: Array, fault: Array) -> None:
    """Fill in ``records``, and copy the first eight columns to ``text``. ``keys`` name the fields."""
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
        record[GT : GT + N_FIELDS], field = -1, 0
        while True:
            key = 0
            while not ends_field(content[at]):
                key, at = (key << 8 | content[at]) & 0xFFFFFFFFFFFFFF, at + 1
            for which in range(N_FIELDS):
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
        n_odd |= np.uint32(not (is_plain & is_phase_mark(mark) & (end <= RETURN)))
        counts[sample] = np.int8(first == ours) + np.int8(second == ours) if is_first & is_second else NO_CALL
    return bool(n_odd == 0)


@loop
def _plain_dosages(content: Array, record: Array, steps: Array) -> bool:
    """The usual line of an imputation server: 0|1:0.987 and any other fields. False if it is another."""
    at, stop, n_between = record[START], record[STOP], record[DS] - 1
    if not len(steps) or record[GT] != 0 or n_between < 0 or record[N_ALT] != 1:
        return False
    for sample in range(len(steps)):
        if at >= stop or not has_plain_call(content, at):
            return False
        at += 4
        for _ in range(n_between):
            while not ends_field(byte_at(content, at)):
                at += 1
            at += byte_at(content, at) == COLON
        dosage, end = read_short_number(content, at)
        if (end == at) | (dosage > 2) | (not ends_field(byte_at(content, end))):
            return False
        steps[sample], at = int(dosage * STEPS + 0.5), end_of_cell(content, end) + 1
    return bool(at == stop + 1)


@loop
def _samples(
    content: Array, record: Array, allele: int, values: Array, counts: Array, steps: Array
) -> tuple[int, int]:
    """Any line. Gives a fault, or 0, and its sample."""
    at, stop, n_alt = record[START], record[STOP], record[N_ALT]
    if _plain_calls(content[at : stop + 1], record, allele, counts) or _plain_dosages(content, record, steps):
        return 0, 0
    column = dosage_column(record)
    call_field, dosage_field = record[GT], record[column]
    last_field = max(call_field, dosage_field)
    for sample in range(len(counts) + len(steps)):
        if at >= stop:
            return codes.TOO_FEW, sample
        count, ploidy, n_values, field = NO_CALL, 2, 0, 0
        while True:
            if field == call_field:
                first, second, ploidy, at = read_call(content, at)
                if min(first, second) == NO_ALLELE or not ends_field(byte_at(content, at)):
                    return codes.POLYPLOID if is_phase_mark(content[at]) else codes.BAD_CALL, sample
                if max(first, second) > n_alt:
                    return codes.BAD_ALLELE, sample
                count = count_of(first, second, allele)
            elif field == dosage_field:
                n_values, at = read_numbers(content, at, values)
            else:
                while not ends_field(byte_at(content, at)):
                    at += 1
            if field == last_field or byte_at(content, at) != COLON:
                break
            at, field = at + 1, field + 1
        at = end_of_cell(content, at) + 1
        if len(counts):
            counts[sample] = count
            continue
        dosage = dosage_of(column, values, n_values, n_alt, allele, ploidy)
        if store_dosage(steps, sample, dosage, count):
            return codes.BAD_DOSAGE, sample
    return codes.TOO_MANY if at <= stop else 0, 0


genotypes = for_each_variant(_samples)
