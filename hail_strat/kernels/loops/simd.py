"""Explicit SIMD for Numba: a vector type with arithmetic, loads and stores.

LLVM maps these vectors onto whatever registers the processor has, so the loops are written once.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])
I32, I64 = ir.IntType(32), ir.IntType(64)


def loop(function: Function) -> Function:
    """Let compiled code call ``function``, inlined. It stays a Python function, which a handle compiles."""
    register = register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True)
    return cast(Function, register(function))


class Vector(types.Type):
    def __init__(self, scalar: Any, lanes: int) -> None:
        self.scalar, self.lanes = scalar, lanes
        self.is_float = isinstance(scalar, types.Float)
        super().__init__(f"Vector({scalar}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.scalar).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


WORDS, INTS = Vector(types.uint64, 8), Vector(types.int32, 16)
FLOATS, DOUBLES = Vector(types.float32, 16), Vector(types.float64, 8)


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    """IR for ``value`` in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(I32, lanes)(None))


def pick(builder: Any, first: Any, lanes: Sequence[int], second: Any = None) -> Any:
    """IR for some lanes of ``first``, which ``second`` continues."""
    return builder.shuffle_vector(first, second or first, ir.VectorType(I32, len(lanes))(list(lanes)))


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """IR that calls a function of LLVM or of the C library."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def address(context: Any, builder: Any, kinds: Any, values: Any, pointee: Any) -> Any:
    """IR for the address of ``array[index]``, given the Numba types and IR values of both."""
    (array_type, index_type), (array, index) = kinds[:2], values[:2]
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
    else:
        parts = zip([index], [index_type], strict=True)
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    fields = context.make_array(array_type)(context, builder, array)
    item = cgutils.get_item_pointer(context, builder, array_type, fields, indices)
    return builder.bitcast(item, pointee.as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    return repeat(builder, context.cast(builder, value, kind, vector.scalar), vector.lanes)


def _loader(vector: Vector) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature.args, values, context.get_value_type(vector))
        return builder.load(pointer, align=1)

    return intrinsic(lambda _, array, index: (vector(array, index), generate))


def _converter(vector: Vector) -> Any:
    """Converts a vector lane by lane (floats are rounded), or repeats a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (kind,), (value,) = signature.args, values
        result = context.get_value_type(vector)
        if not isinstance(kind, Vector):
            return _as_vector(context, builder, value, kind, vector)
        if vector.is_float:
            return builder.sitofp(value, result)
        return builder.fptosi(call(builder, "llvm.rint.v16f32", value.type, value), result)

    return intrinsic(lambda _, value: (vector(value), generate))


#: ``load_words(array, index)`` is the 64 bytes that start at ``array[index]``, whatever its dtype.
load_words, load_ints, load_floats, load_doubles = map(_loader, (WORDS, INTS, FLOATS, DOUBLES))
words, ints, floats, doubles = map(_converter, (WORDS, INTS, FLOATS, DOUBLES))


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, signature.args, values, values[2].type), align=1)

    return types.void(array, index, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring ``array[index]`` into the L2 cache. An index outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = address(context, builder, signature.args, values, ir.IntType(8))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    return types.void(array, index), generate


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    return vector.scalar(vector, index), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        value, add = values[0], builder.fadd if vector.is_float else builder.add
        while (half := value.type.count // 2) >= 1:
            value = add(pick(builder, value, range(half)), pick(builder, value, range(half, 2 * half)))
        return builder.extract_element(value, I32(0))

    return vector.scalar(vector), generate


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    """The set bits of a 64-bit integer, or of each word of a vector."""
    name = "llvm.ctpop.v8i64" if bits == WORDS else "llvm.ctpop.i64"
    return bits(bits), lambda _, builder, __, values: call(builder, name, values[0].type, *values)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 when there is none."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call(builder, "llvm.cttz.i64", I64, values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def nonzero_bytes(_: Any, vector: Any) -> Any:
    """One bit for each of the 64 bytes, set where it is not zero."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        octets = ir.VectorType(ir.IntType(8), 64)
        return builder.bitcast(
            builder.icmp_unsigned("!=", builder.bitcast(values[0], octets), octets(None)), I64
        )

    return types.int64(vector), generate


@intrinsic
def zero_unless_within(_: Any, vector: Any, bound: Any) -> Any:
    """``vector`` with 0 in the lanes that are NaN or larger in magnitude than ``bound``."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        size = call(builder, "llvm.fabs.v16f32", values[0].type, values[0])
        within = builder.fcmp_ordered("<=", size, _as_vector(context, builder, values[1], bound, FLOATS))
        return builder.select(within, values[0], values[0].type(None))

    return FLOATS(vector, bound), generate


@intrinsic
def larger_magnitude(_: Any, largest: Any, vector: Any) -> Any:
    """Lane by lane, the larger of ``largest`` and ``abs(vector)``; NaN is passed over."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        size = call(builder, "llvm.fabs.v16f32", values[1].type, values[1])
        return builder.select(builder.fcmp_ordered(">", size, values[0]), size, values[0])

    return FLOATS(largest, vector), generate


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    """The first and last eight of 16 integers or floats, as doubles."""
    pair = types.UniTuple(DOUBLES, 2)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convert = builder.fpext if vector.is_float else builder.sitofp
        halves = pick(builder, values[0], range(8)), pick(builder, values[0], range(8, 16))
        return context.make_tuple(
            builder, pair, [convert(half, context.get_value_type(DOUBLES)) for half in halves]
        )

    return pair(vector), generate


@loop
def add_as_doubles(vector: Any, out: Any, row: int, column: int) -> None:
    """Add 16 integers or floats to ``out[row, column:]``."""
    low, high = widen(vector)
    store(out, (row, column), load_doubles(out, (row, column)) + low)
    store(out, (row, column + 8), load_doubles(out, (row, column + 8)) + high)


def _define_operator(name: str, on_integers: str, on_floats: str = "") -> None:
    """Give vectors ``operator.name``; a number on the right stands for itself in every lane."""

    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = signature.args
        operands = values[0], _as_vector(context, builder, values[1], right, left)
        if left.is_float:
            return getattr(builder, on_floats)(*operands, flags=("contract",))
        return getattr(builder, on_integers)(*operands)

    # An ``overload`` would be compiled as a function of its own for each pair of types.
    for variant in (getattr(operator, name), getattr(operator, "i" + name.rstrip("_"))):
        type_callable(variant)(lambda _: result_type)
        lower_builtin(variant, Vector, types.Any)(generate)


_define_operator("add", "add", "fadd")
_define_operator("sub", "sub", "fsub")
_define_operator("mul", "mul", "fmul")
_define_operator("truediv", "sdiv", "fdiv")
_define_operator("and_", "and_")
_define_operator("or_", "or_")
_define_operator("xor", "xor")
_define_operator("lshift", "shl")
_define_operator("rshift", "lshr")
