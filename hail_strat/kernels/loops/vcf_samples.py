"""Reads the samples' calls or dosages in a line of a VCF."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.loops.bytes import byte_at
from hail_strat.kernels.loops.simd import loop
from hail_strat.kernels.loops.vcf_cells import (
    COLON,
    DOT,
    NO_ALLELE,
    RETURN,
    ZERO,
    eight_bytes,
    ends_field,
    find_cells,
    has_plain_call,
    is_phase_mark,
    read_call,
    read_numbers,
    read_short_number,
)
from hail_strat.kernels.loops.vcf_codes import DS, GT, N_ALT, NO_CALL, START, STOP
from hail_strat.kernels.loops.vcf_genotypes import (
    count_of,
    dosage_column,
    dosage_of,
    for_each_variant,
    store_dosage,
)
from plink_adapter.packing import STEPS

Array = Any


@loop
def _short_calls(heads: Array, is_bare: bool, n_alt: int, allele: int, counts: Array) -> bool:
    """From the first four bytes of each cell, in a loop that LLVM vectorises. False if they do not suffice.

    A bare cell is those four bytes: a diploid call and a tab.
    """
    # Each number is cut to a byte, or Numba's 64 bits would leave a vector few lanes.
    ours, highest, dot = np.uint8(min(allele, 10)), np.uint8(min(n_alt, 9)), np.uint8(DOT - ZERO + 256)
    any_odd = np.uint8(0)
    for sample in range(len(counts)):
        head = heads[sample]
        first, mark = np.uint8(head - ZERO), np.uint8(head >> 8)
        second, end = np.uint8((head >> 16) - ZERO), np.uint8(head >> 24)
        if is_bare:
            is_whole = is_phase_mark(mark) & bool(end <= RETURN)
        else:
            is_whole = ends_field(end if is_phase_mark(mark) else mark)
            second = second if is_phase_mark(mark) else first
        is_first, is_second = first <= highest, second <= highest
        is_short = is_whole & (is_first | (first == dot)) & (is_second | (second == dot))
        any_odd = np.uint8(any_odd | np.uint8(not is_short))
        count = np.int8(np.int8(first == ours) + np.int8(second == ours))
        counts[sample] = count if is_first & is_second else np.int8(NO_CALL)
    return bool(any_odd == 0)


@loop
def _short_dosages(line: Array, cells: Array, field: int, steps: Array) -> bool:
    """The usual line of an imputation server: 0|1:0.987 and any other fields. False if it is another."""
    for sample in range(len(steps)):
        if not has_plain_call(line, cells[sample]):
            return False
        at = cells[sample] + 4
        for _ in range(field - 1):
            while not ends_field(byte_at(line, at)):
                at += 1
            at += byte_at(line, at) == COLON
        dosage, end = read_short_number(line, at)
        if (end == at) | (dosage > 2) | (not ends_field(byte_at(line, end))):
            return False
        steps[sample] = int(dosage * STEPS + 0.5)
    return True


@loop
def _samples(
    content: Array, record: Array, allele: int, values: Array, cells: Array, counts: Array, steps: Array
) -> tuple[int, int]:
    """Any line, by the quickest way that fits it. Gives a fault, or 0, and its sample."""
    line, length, n_alt = content[record[START] :], record[STOP] - record[START], record[N_ALT]
    n_samples, has_calls_first = len(counts) + len(steps), record[GT] == 0
    is_bare = has_calls_first and len(counts) > 0 and length + 1 == 4 * n_samples
    if is_bare and _short_calls(line[: length + 1].view(np.uint32), True, n_alt, allele, counts):
        return 0, 0
    n_cells = find_cells(line, length, cells, n_samples)
    if n_cells != n_samples:
        return (codes.TOO_FEW, n_cells) if n_cells < n_samples else (codes.TOO_MANY, 0)
    if has_calls_first and len(counts):
        heads = cells[n_samples:]
        for sample in range(n_samples):
            heads[sample] = eight_bytes(line, cells[sample])
        if _short_calls(heads, False, n_alt, allele, counts):
            return 0, 0
    elif has_calls_first and record[DS] > 0 and n_alt == 1 and _short_dosages(line, cells, record[DS], steps):
        return 0, 0
    return _any_cells(line, record, allele, values, cells, counts, steps)


@loop
def _any_cells(
    line: Array, record: Array, allele: int, values: Array, cells: Array, counts: Array, steps: Array
) -> tuple[int, int]:
    n_alt, column = record[N_ALT], dosage_column(record)
    call_field, dosage_field = record[GT], record[column]
    last_field = max(call_field, dosage_field)
    for sample in range(len(counts) + len(steps)):
        at: Any = np.int64(cells[sample])
        count, ploidy, n_values, field = NO_CALL, 2, 0, 0
        while True:
            if field == call_field:
                first, second, ploidy, at = read_call(line, at)
                if min(first, second) == NO_ALLELE or not ends_field(byte_at(line, at)):
                    return codes.POLYPLOID if is_phase_mark(line[at]) else codes.BAD_CALL, sample
                if max(first, second) > n_alt:
                    return codes.BAD_ALLELE, sample
                count = count_of(first, second, allele)
            elif field == dosage_field:
                n_values, at = read_numbers(line, at, values)
            else:
                while not ends_field(byte_at(line, at)):
                    at += 1
            if field == last_field or byte_at(line, at) != COLON:
                break
            at, field = at + 1, field + 1
        if len(counts):
            counts[sample] = count
            continue
        dosage = dosage_of(column, values, n_values, n_alt, allele, ploidy)
        if store_dosage(steps, sample, dosage, count):
            return codes.BAD_DOSAGE, sample
    return 0, 0


genotypes = for_each_variant(_samples)
