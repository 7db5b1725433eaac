"""The innermost product by look-up: one permutation of AVX-512 multiplies three dosages of 32 rows.

Three dosages are the digits of a number under 27, which indexes a table of 16-bit sums. The sums are of
dosages less 1, so that they need no more bits than the integers' magnitudes together.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hail_strat.kernels.loops.simd import I32, I64, WORDS, address, call, repeat

#: Two look-ups are added in 16 bits before they are widened, so a step takes six dosages a row.
TRIPLES_PER_STEP = 2
#: Vectors of 32 rows, and columns, of one call: as many as leave their sums in registers.
N_VECTORS, N_COLUMNS = 4, 2

_I16 = ir.IntType(16)
_SHORTS, _SUMS = ir.VectorType(_I16, 32), ir.VectorType(I32, 16)


@intrinsic
def table(_: Any, first: Any, second: Any, third: Any) -> Any:
    """Entry ``a + 3 b + 9 c`` is ``(a - 1) first + (b - 1) second + (c - 1) third``."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        entries = _SHORTS(None)
        for place, value in enumerate(values):
            digits = _SHORTS([index // 3**place % 3 - 1 for index in range(32)])
            entries = builder.add(
                entries, builder.mul(digits, repeat(builder, builder.trunc(value, _I16), 32))
            )
        return builder.bitcast(entries, context.get_value_type(WORDS))

    return WORDS(types.int32, types.int32, types.int32), generate


@intrinsic
def add_lookups(
    _: Any,
    indices: Any,
    first_index: Any,
    tables: Any,
    first_table: Any,
    sums: Any,
    first_sum: Any,
    n_steps: Any,
) -> Any:
    """Add to ``sums`` the entries of each triple's tables at its indices.

    Each triple has the next ``N_VECTORS`` vectors of indices, and the next ``N_COLUMNS`` tables. The sums of
    vector v and column c lie ``32 v + c`` vectors after the first for even rows, and 16 later for odd ones.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds = signature.args
        all_indices = address(context, builder, kinds, values, _SHORTS)
        all_tables = address(context, builder, kinds[2:], values[2:], _SHORTS)
        all_sums = address(context, builder, kinds[4:], values[4:], _SUMS)
        cells = [(vector, column) for column in range(N_COLUMNS) for vector in range(N_VECTORS)]
        places = {
            (vector, column, odd): builder.gep(all_sums, [I64(32 * vector + 16 * odd + column)])
            for vector, column in cells
            for odd in (0, 1)
        }
        running = {
            key: cgutils.alloca_once_value(builder, builder.load(at, align=1)) for key, at in places.items()
        }

        def load(vectors: Any, triple: Any, count: int, member: int) -> Any:
            at = builder.add(builder.mul(triple, I64(count)), I64(member))
            return builder.load(builder.gep(vectors, [at]), align=1)

        with cgutils.for_range(builder, values[6]) as step:
            first = builder.mul(step.index, I64(TRIPLES_PER_STEP))
            triples = [builder.add(first, I64(member)) for member in range(TRIPLES_PER_STEP)]
            for vector, column in cells:
                found = _SHORTS(None)
                for triple in triples:
                    operands = (
                        load(all_tables, triple, N_COLUMNS, column),
                        load(all_indices, triple, N_VECTORS, vector),
                    )
                    found = builder.add(
                        found, call(builder, "llvm.x86.avx512.permvar.hi.512", _SHORTS, *operands)
                    )
                for odd in (0, 1):
                    # A dot product with (1, 0) or (0, 1) widens and adds in one instruction.
                    cell = running[vector, column, odd]
                    operands = builder.bitcast(found, _SUMS), _SUMS([1 << 16 * odd] * 16)
                    builder.store(
                        call(builder, "llvm.x86.avx512.vpdpwssd.512", _SUMS, builder.load(cell), *operands),
                        cell,
                    )
        for key, place in places.items():
            builder.store(builder.load(running[key]), place, align=1)

    return types.void(indices, first_index, tables, first_table, sums, first_sum, types.int64), generate
