"""Reads numbers from the bytes of a file, and searches them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hail_strat.kernels.loops.simd import I64, address, loop, repeat

Array = Any

#: The bytes that `equal_bytes` compares.
SEARCHED_BYTES = 64


@loop
def byte_at(content: Array, at: int) -> Any:
    """An unsigned index spares Numba's test for one that counts from the end."""
    return content[np.uint64(at)]


@loop
def unsigned(content: Array, at: int, width: int) -> int:
    """A little-endian number of up to four bytes. Four are read, whatever its ``width``."""
    word = np.int64(0)
    for place in range(4):
        word |= np.int64(byte_at(content, at + place)) << 8 * place
    return int(word & ((1 << 8 * width) - 1))


@intrinsic
def equal_bytes(_: Any, content: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the ``SEARCHED_BYTES`` from ``at`` on, which is set where that is ``byte``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), SEARCHED_BYTES)
        searched = builder.load(address(context, builder, signature.args, values, kind), align=1)
        sought = repeat(builder, builder.trunc(values[2], kind.element), SEARCHED_BYTES)
        return builder.bitcast(builder.icmp_unsigned("==", searched, sought), I64)

    return types.int64(content, at, types.int64), generate
