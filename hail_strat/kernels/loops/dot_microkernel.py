"""The innermost product: a few rows of dosages, one byte each, times 16 columns of 16-bit integers.

Each 16-bit integer is split into a signed low and high byte, so that 8-bit dot product instructions
do the work and the result is exact.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hail_strat.kernels.loops.processor import instruction_sets
from hail_strat.kernels.loops.simd import I32, I64, address, call, pick, repeat

_HAS_AVX2, _HAS_AVX512, _HAS_VNNI, _ = instruction_sets()
#: Rows per call: as many as leave their sums in registers.
ROWS = 8 if _HAS_AVX512 else 2 if _HAS_AVX2 else 1
#: A step takes four dosages a row. Sums of this many steps fit 16 bits.
STEPS_PER_RUN = 64

_I8, _I16 = ir.IntType(8), ir.IntType(16)
_BYTES, _SUMS = ir.VectorType(_I8, 64), ir.VectorType(I32, 16)
_RUNNING = _SUMS if _HAS_VNNI else ir.VectorType(_I16, 32 if _HAS_AVX2 else 64)


def _accumulate(builder: Any, running: Any, four_dosages: Any, limbs: Any) -> Any:
    if _HAS_VNNI:
        limbs = builder.bitcast(limbs, _SUMS)
        return call(builder, "llvm.x86.avx512.vpdpbusd.512", _SUMS, running, four_dosages, limbs)
    dosages = builder.bitcast(four_dosages, _BYTES)
    if _HAS_AVX512:
        products = call(builder, "llvm.x86.avx512.pmaddubs.w.512", _RUNNING, dosages, limbs)
    elif _HAS_AVX2:
        first, second = (
            call(
                builder,
                "llvm.x86.avx2.pmadd.ub.sw",
                ir.VectorType(_I16, 16),
                pick(builder, dosages, range(32)),
                pick(builder, limbs, half),
            )
            for half in (range(32), range(32, 64))
        )
        products = pick(builder, first, range(32), second)
    else:
        products = builder.mul(builder.zext(dosages, _RUNNING), builder.sext(limbs, _RUNNING))
    return builder.add(running, products)


def _widen(builder: Any, sums: Any, running: Any) -> Any:
    per_column = _RUNNING.count // 16
    for first in range(per_column):
        part = pick(builder, running, range(first, _RUNNING.count, per_column))
        sums = builder.add(sums, builder.sext(part, _SUMS))
    return sums


@intrinsic
def multiply(
    _: Any, dosages: Any, start: Any, limbs: Any, first_step: Any, strides: Any, n_runs: Any, out: Any
) -> Any:
    """Write ``ROWS`` x 16 sums to ``out``.

    The four dosages of a row and step lie ``row * strides[0] + step * strides[1]`` bytes after
    ``dosages[start]``. Each step reads the next 128 bytes after ``limbs[first_step]``: low, then high.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left = address(context, builder, signature.args, values, _I8)
        right = address(context, builder, signature.args[2:], values[2:], _BYTES)
        row_stride, step_stride = cgutils.unpack_tuple(builder, values[4])
        cells = [(row, limb) for row in range(ROWS) for limb in range(2)]
        sums = {cell: cgutils.alloca_once_value(builder, _SUMS(None)) for cell in cells}
        running = (
            sums if _HAS_VNNI else {c: cgutils.alloca_once_value(builder, _RUNNING(None)) for c in cells}
        )

        def add_step(step: Any) -> None:
            first_limb = builder.mul(step, I64(2))
            both = [
                builder.load(builder.gep(right, [builder.add(first_limb, I64(i))]), align=1) for i in (0, 1)
            ]
            for row, limb in cells:
                offset = builder.add(builder.mul(step, step_stride), builder.mul(I64(row), row_stride))
                four = builder.load(builder.bitcast(builder.gep(left, [offset]), I32.as_pointer()), align=1)
                cell = running[row, limb]
                builder.store(
                    _accumulate(builder, builder.load(cell), repeat(builder, four, 16), both[limb]), cell
                )

        if _HAS_VNNI:
            with cgutils.for_range(builder, builder.mul(values[5], I64(STEPS_PER_RUN))) as step:
                add_step(step.index)
        else:
            with cgutils.for_range(builder, values[5]) as run:
                with cgutils.for_range(builder, I64(STEPS_PER_RUN)) as step:
                    add_step(builder.add(builder.mul(run.index, I64(STEPS_PER_RUN)), step.index))
                for cell in cells:
                    builder.store(
                        _widen(builder, builder.load(sums[cell]), builder.load(running[cell])), sums[cell]
                    )
                    builder.store(_RUNNING(None), running[cell])

        result = builder.bitcast(
            context.make_array(out)(context, builder, values[6]).data, _SUMS.as_pointer()
        )
        for row in range(ROWS):
            high = builder.shl(builder.load(sums[row, 1]), _SUMS([8] * 16))
            builder.store(
                builder.add(high, builder.load(sums[row, 0])), builder.gep(result, [I64(row)]), align=1
            )

    pair = types.UniTuple(types.int64, 2)
    return types.void(dosages, start, limbs, first_step, pair, types.int64, out), generate
