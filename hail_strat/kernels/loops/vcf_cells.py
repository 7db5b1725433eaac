"""Reads the values in a sample's cell of a VCF. Each function takes a place, and gives the next."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from hail_strat.kernels.loops.bytes import SEARCHED_BYTES, byte_at, bytes_up_to
from hail_strat.kernels.loops.simd import I64, address, loop, lowest_bit, popcount

Array = Any

TAB, NEWLINE, RETURN, COLON, COMMA, DOT, SLASH, BAR, ZERO, MINUS, PLUS, EXPONENT = b"\t\n\r:,./|0-+e"
MISSING_ALLELE, NO_ALLELE = -1, -2
_LOWER_CASE = 0x20
_TENTHS = 0.1 ** np.arange(32)
_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F


@intrinsic
def eight_bytes(_: Any, content: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, signature.args, values, I64), align=1)

    return types.int64(content, at), generate


@loop
def ends_field(byte: Any) -> bool:
    return (byte == COLON) | (byte <= RETURN)


@loop
def is_phase_mark(byte: Any) -> bool:
    return (byte == SLASH) | (byte == BAR)


@loop
def find_cells(line: Array, length: int, cells: Array, n_samples: int) -> int:
    """Put in ``cells`` where each starts, and give their number. It stops soon after ``n_samples``."""
    cells[0], n_found = 0, int(length > 0)
    for at in range(0, length, SEARCHED_BYTES):
        # All that ends a call counts as a tab, or a stray control character would cut a call unseen.
        tabs = bytes_up_to(line, at, RETURN)
        if length - at < SEARCHED_BYTES:
            tabs &= (1 << length - at) - 1
        place, n_found = n_found, n_found + popcount(tabs)
        # Four at a time, wanted or not, since the end of a loop over each could not be predicted.
        while tabs:
            for _ in range(4):
                cells[np.uint64(place)], place, tabs = at + lowest_bit(tabs) + 1, place + 1, tabs & tabs - 1
        if n_found > n_samples:
            break
    return n_found


@loop
def has_plain_call(content: Array, at: int) -> bool:
    """Whether a diploid call of the first two alleles, or of missing ones, and a colon come next."""
    word = eight_bytes(content, at)
    # The dot, the slash, 0 and 1 are neighbours.
    first, second = np.uint8((word & 255) - DOT), np.uint8((word >> 16 & 255) - DOT)
    is_call = (first <= 3) & (first != 1) & (second <= 3) & (second != 1) & is_phase_mark(word >> 8 & 255)
    return bool(is_call & (word >> 24 & 255 == COLON))


@loop
def read_call(content: Array, at: int) -> tuple[int, int, int, int]:
    """Two alleles, of which a haploid call repeats its one, and the ploidy."""
    # VCF 4.4 may mark the phase of the first allele too.
    first, at = _read_allele(content, at + is_phase_mark(byte_at(content, at)))
    if not is_phase_mark(byte_at(content, at)):
        return first, first, 1, at
    second, at = _read_allele(content, at + 1)
    return first, second, 2, at


@loop
def read_numbers(content: Array, at: int, values: Array) -> tuple[int, int]:
    """Read a list into ``values``, and give its length: 0 if any is missing, -1 if it is malformed."""
    is_missing = False
    for place in range(len(values)):
        value, end = read_short_number(content, at)
        if end == at or not (ends_field(byte_at(content, end)) | (byte_at(content, end) == COMMA)):
            value, end = _read_number(content, at)
            is_missing |= np.isnan(value)
        values[place] = value
        if byte_at(content, end) != COMMA:
            return -1 if not ends_field(byte_at(content, end)) else 0 if is_missing else place + 1, end
        at = end + 1
    return -1, at


@loop
def _read_digits(content: Array, at: int, value: Any) -> tuple[Any, int]:
    """``value`` with the digits appended."""
    while np.uint8(byte_at(content, at) - ZERO) <= 9:
        value, at = 10 * value + (byte_at(content, at) & 15), at + 1
    return value, at


@loop
def _read_allele(content: Array, start: int) -> tuple[int, int]:
    if byte_at(content, start) == DOT:
        return MISSING_ALLELE, start + 1
    number, at = _read_digits(content, start, 0)
    return number if 0 < at - start < 10 else NO_ALLELE, at


@loop
def read_short_number(content: Array, at: int) -> tuple[float, int]:
    """As much as fits the pattern 0.123456, without a branch: the lengths of dosages cannot be predicted."""
    digits = eight_bytes(content, at) ^ 0x3030303030302E30
    # The sum overflows in each byte that is not a digit, or in the second if that is not the point.
    length = lowest_bit(((digits + 0x7676767676767F76) | digits) & _HIGH_BITS) >> 3
    digits &= (1 << 4 * length << 4 * length) - 1
    digits = digits & ~0xFFFF | (digits & 255) << 8
    # Neighbouring digits join into pairs, fours and eights.
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    return ((digits * 10_000 + (digits >> 32)) & 0xFFFFFFFF) * 1e-6, at + length


@loop
def _read_number(content: Array, at: int) -> tuple[float, int]:
    """NaN if it has no digit."""
    sign = -1.0 if byte_at(content, at) == MINUS else 1.0
    start = at + (sign < 0)
    value, at = _read_digits(content, start, 0.0)
    n_digits = at - start
    if byte_at(content, at) == DOT:
        value, end = _read_digits(content, at + 1, value)
        value *= _TENTHS[min(end - at - 1, len(_TENTHS) - 1)]
        n_digits, at = n_digits + end - at - 1, end
    if byte_at(content, at) | _LOWER_CASE == EXPONENT:
        mark = byte_at(content, at + 1)
        power, at = _read_digits(content, at + 1 + ((mark == MINUS) | (mark == PLUS)), 0)
        scale = _TENTHS[min(power & 0xFFFF, len(_TENTHS) - 1)]
        value = value * scale if mark == MINUS else value / scale
    return sign * value if n_digits else np.nan, at
