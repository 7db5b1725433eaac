"""Compiles one loop to self-contained object code. This relies on Numba's internals: see ``native``."""

import itertools
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import intrinsic

from hail_strat.kernels.loops.processor import numba_target
from hail_strat.kernels.object_code import ENTRY_SYMBOL, ObjectCode, target_machine
from hail_strat.kernels.plain_numba import jit_enabled, numba_types, source_of
from hail_strat.kernels.signature import Signature

#: Cached code cannot reach Numba's runtime, NRT. The functions that a loop calls inherit its absence.
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def compile_object(signature: Signature) -> ObjectCode:
    """Object code whose entry point takes the arguments as 8-byte words, as ``Kernel`` packs them."""
    with jit_enabled():
        call_with = _caller(signature)

        @numba.cfunc(types.void(types.CPointer(types.int64)), **OPTIONS)
        def entry(words: Any) -> None:
            call_with(words)

    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = ENTRY_SYMBOL
    declared = [value.name for value in (*module.functions, *module.global_variables) if value.is_declaration]
    return ObjectCode(
        target_machine(*numba_target()).emit_object(module),
        [name for name in declared if not name.startswith("llvm.")],
    )


def _caller(signature: Signature) -> Any:
    """An intrinsic that unpacks the words and calls the loop."""
    kinds = numba_types(signature)
    jit = numba.njit(kinds, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
    compiled = jit(source_of(signature)).overloads[kinds]

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        positions = itertools.count()

        def next_word() -> Any:
            position = context.get_constant(types.intp, next(positions))
            return builder.load(builder.gep(arguments[0], [position]), align=1)

        def next_argument(kind: Any) -> Any:
            if not isinstance(kind, types.Array):
                return builder.bitcast(next_word(), context.get_value_type(kind))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(next_word(), array.data.type)
            shape = [next_word() for _ in range(kind.ndim)]
            strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
            for length in reversed(shape[1:]):
                strides.insert(0, builder.mul(strides[0], length))
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        context.add_linking_libs([compiled.library])
        # Loops raise nothing, and the code that would report an exception needs Numba's runtime.
        values = [next_argument(kind) for kind in kinds]
        context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, values)

    return intrinsic(lambda _, words: (types.void(words), generate))
