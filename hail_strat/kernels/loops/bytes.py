"""Reads numbers from the bytes of a file, and searches them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hail_strat.kernels.loops.simd import I64, address, loop, repeat

Array = Any

#: The bytes that are compared at once.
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


def _comparer(relation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), SEARCHED_BYTES)
        searched = builder.load(address(context, builder, signature.args, values, kind), align=1)
        sought = repeat(builder, builder.trunc(values[2], kind.element), SEARCHED_BYTES)
        return builder.bitcast(builder.icmp_unsigned(relation, searched, sought), I64)

    return intrinsic(lambda _, content, at, byte: (types.int64(content, at, types.int64), generate))


#: ``equal_bytes(content, at, byte)`` has a bit for each of the ``SEARCHED_BYTES`` from ``at`` on.
equal_bytes, bytes_up_to = _comparer("=="), _comparer("<=")
