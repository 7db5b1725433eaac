"""Transposes squares of calls or of integers, sixteen vectors at a time in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hail_strat.kernels.loops.simd import I32, I64, address, pick

#: A vector holds this many calls, and a square this many vectors.
SIDE = 256

_INTS = ir.VectorType(I32, 16)


def _exchange(builder: Any, first: Any, second: Any, n_bits: int) -> tuple[Any, Any]:
    """Swap the odd fields of ``first`` with the even ones of ``second``."""
    if n_bits >= 32:
        width = n_bits // 32
        even = [lane + (16 - width if lane & width else 0) for lane in range(16)]
        return pick(builder, first, even, second), pick(builder, first, [at + width for at in even], second)
    shift, mask = _INTS([n_bits] * 16), _INTS([0xFFFFFFFF // (2**n_bits + 1)] * 16)
    difference = builder.and_(builder.xor(builder.lshr(first, shift), second), mask)
    return builder.xor(first, builder.shl(difference, shift)), builder.xor(second, difference)


def _transpose_sixteen(builder: Any, first: Any, stride: int, n_bits: int) -> None:
    """Among 16 vectors that lie ``stride`` apart, transpose each 16 x 16 fields of ``n_bits``."""
    places = [builder.gep(first, [I64(stride * member)]) for member in range(16)]
    vectors = [builder.load(place, align=1) for place in places]
    for step in (1, 2, 4, 8):
        for upper in (member for member in range(16) if not member & step):
            pair = vectors[upper], vectors[upper + step]
            vectors[upper], vectors[upper + step] = _exchange(builder, *pair, n_bits * step)
    for vector, place in zip(vectors, places, strict=True):
        builder.store(vector, place, align=1)


@intrinsic
def transpose_ints(_: Any, array: Any, index: Any) -> Any:
    """The 16 vectors of 16 integers that start at ``array[index]``, in place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _transpose_sixteen(builder, address(context, builder, signature.args, values, _INTS), 1, 32)

    return types.void(array, index), generate


@intrinsic
def transpose_calls(_: Any, array: Any, index: Any) -> Any:
    """The ``SIDE`` vectors of 2-bit fields that start at ``array[index]``, in place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        square = address(context, builder, signature.args, values, _INTS)
        with cgutils.for_range(builder, I64(16)) as band:
            _transpose_sixteen(builder, builder.gep(square, [builder.mul(band.index, I64(16))]), 1, 2)
        with cgutils.for_range(builder, I64(16)) as member:
            _transpose_sixteen(builder, builder.gep(square, [member.index]), 16, 32)

    return types.void(array, index), generate
