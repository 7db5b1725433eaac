"""Reads PLINK's 2-bit codes, 256 samples at a time: 00 is two A1, 01 missing, 10 one, 11 none."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from hail_strat.kernels.loops.simd import I64, WORDS, address, load_words, loop

Array = Any  # Numba's arrays, and the vectors of ``simd``, have no static types.

LOW_BITS = 0x5555555555555555
FIRST_OF_BYTE = 0x0303030303030303


@intrinsic
def _load_within(_: Any, packed: Any, index: Any, n_left: Any) -> Any:
    """``load_words`` that reads at most ``n_left`` bytes: a mapped file may end at a page boundary."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(WORDS)
        source = address(context, builder, signature.args, values, vector)
        spare = cgutils.alloca_once(builder, vector)
        is_short = builder.icmp_signed("<", values[2], I64(64))
        with builder.if_then(is_short, likely=False):
            octets = ir.IntType(8).as_pointer()
            ends = builder.bitcast(spare, octets), builder.bitcast(source, octets)
            cgutils.raw_memcpy(builder, *ends, values[2], 1)
        return builder.load(builder.select(is_short, spare, source), align=1)

    return WORDS(packed, index, n_left), generate


@loop
def load_codes(packed: Array, row: int, offset: int, blank: Array) -> Array:
    """64 bytes of a row. Where ``blank`` is 11 (padding, and samples not wanted), so is the result."""
    n_left = (packed.shape[0] - row) * packed.shape[1] - offset
    return _load_within(packed, (row, offset), n_left) | load_words(blank, offset)


@loop
def heterozygous(codes: Array) -> Array:
    """1 in the low bit of each heterozygous call, as below."""
    return (codes >> 1) & (codes ^ -1) & LOW_BITS


@loop
def two_copies(codes: Array) -> Array:
    return ((codes | codes >> 1) ^ -1) & LOW_BITS


@loop
def missing(codes: Array) -> Array:
    return codes & ((codes >> 1) ^ -1) & LOW_BITS


@loop
def homozygous(codes: Array) -> Array:
    return (codes ^ (codes >> 1) ^ -1) & LOW_BITS


@loop
def dosages(codes: Array) -> Array:
    """The count of A1 in each 2-bit field; 0 for a missing call."""
    return heterozygous(codes) | two_copies(codes) << 1
