"""Counts, finds, decodes and transposes packed calls."""

import numpy as np

from hail_strat.kernels.loops import codes
from hail_strat.kernels.loops.codes import Array, load_codes
from hail_strat.kernels.loops.simd import (
    floats,
    ints,
    load_ints,
    load_words,
    loop,
    lowest_bit,
    nonzero_bytes,
    popcount,
    prefetch,
    store,
    total,
    words,
)
from hail_strat.kernels.loops.squares import SIDE, transpose_calls


@loop
def count(packed: Array, rows: Array, blank: Array, counts: Array) -> None:
    for variant in range(len(rows)):
        n_missing = n_heterozygous = n_two_copies = words(0)
        for offset in range(0, len(blank), 64):
            calls = load_codes(packed, rows[variant], offset, blank)
            n_missing += popcount(codes.missing(calls))
            n_heterozygous += popcount(codes.heterozygous(calls))
            n_two_copies += popcount(codes.two_copies(calls))
        counts[variant, 0] = total(n_missing)
        counts[variant, 1] = total(n_heterozygous)
        counts[variant, 2] = total(n_two_copies)


@loop
def count_by_sample(
    packed: Array, rows: Array, blank: Array, heterozygous: int, byte_counts: Array, counts: Array
) -> None:
    """Count in one byte a sample, which is emptied into ``counts`` before it can overflow."""
    for first in range(0, len(rows), 255):
        for row in rows[first : first + 255]:
            for offset in range(0, len(blank), 64):
                calls = load_codes(packed, row, offset, blank)
                flags = codes.heterozygous(calls) if heterozygous else codes.missing(calls)
                for plane in range(4):
                    at = (plane, offset)
                    increments = flags >> 2 * plane & codes.FIRST_OF_BYTE
                    store(byte_counts, at, load_words(byte_counts, at) + increments)
        for plane in range(4):
            for byte in range(len(blank)):
                counts[plane, byte] += byte_counts[plane, byte]
                byte_counts[plane, byte] = 0


@loop
def _list_bits(bits: int, first: int, shift: int, out: Array, at: int) -> int:
    """Write ``first + (position >> shift)`` of each set bit from ``out[at]`` on; return where they end."""
    end = at + popcount(bits)
    # Four places are always written, because a branch on each bit would be mispredicted.
    while True:
        for _ in range(4):
            out[np.uint64(at)] = first + (lowest_bit(bits) >> shift)
            bits &= bits - 1
            at += 1
        if bits == 0:
            return end


@loop
def find_missing(
    packed: Array, rows: Array, blank: Array, starts: Array, samples: Array, flags: Array, marked: Array
) -> None:
    """``samples`` and ``marked`` need four spare places at the end."""
    for variant in range(len(rows)):
        at, n_marked = starts[variant], 0
        if starts[variant + 1] == at:
            continue
        # Where missing calls are rare, most words have none, and it pays to find the bytes that do.
        is_sparse = 12 * (starts[variant + 1] - at) < len(blank)
        for offset in range(0, len(blank), 64):
            prefetch(packed, (rows[variant], offset + 2048))
            absent = codes.missing(load_codes(packed, rows[variant], offset, blank))
            store(flags, offset >> 3, absent)
            if is_sparse:
                n_marked = _list_bits(nonzero_bytes(absent), offset, 0, marked, n_marked)
        for byte in marked[:n_marked]:
            bits = flags[byte >> 3] >> 8 * (byte & 7) & 255
            while bits:
                samples[np.uint64(at)] = 4 * byte + (lowest_bit(bits) >> 1)
                at, bits = at + 1, bits & bits - 1
        if not is_sparse:
            for word in range(len(flags)):
                at = _list_bits(flags[word], 32 * word, 1, samples, at)


@loop
def decode(
    packed: Array, rows: Array, blank: Array, mean: Array, scale: Array, shifts: Array, row: Array, out: Array
) -> None:
    shift = load_ints(shifts, 0)
    for variant in range(len(rows)):
        for offset in range(0, len(blank), 64):
            calls = load_codes(packed, rows[variant], offset, blank)
            store(row, (0, offset >> 2), codes.dosages(calls))
            store(row, (1, offset >> 2), (codes.missing(calls) | load_words(blank, offset)) ^ -1)
        for group in range(out.shape[1] >> 4):
            dosage = floats(ints(row[0, group]) >> shift & 3)
            called = floats(ints(row[1, group]) >> shift & 1)
            store(out, (variant, 16 * group), (dosage - called * mean[variant]) * scale[variant])


@loop
def transpose(packed: Array, rows: Array, blank: Array, square: Array, out: Array) -> None:
    """Variants past the last are missing."""
    for offset in range(0, len(blank), 64):
        for first in range(0, len(rows), SIDE):
            for member in range(SIDE):
                if first + member < len(rows):
                    store(square, (member, 0), load_codes(packed, rows[first + member], offset, blank))
                else:
                    store(square, (member, 0), words(codes.LOW_BITS))
            transpose_calls(square, (0, 0))
            for member in range(SIDE):
                store(out, (4 * offset + member, first >> 2), load_words(square, (member, 0)))
