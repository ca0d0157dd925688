"""Short vectors for numba's kernels, which the processor keeps in registers and works on at once.

numba vectorises long loops by itself, but not the short ones of a few classes. These are LLVM's
own SIMD vectors, which it translates for any processor. Each element, or lane, is computed as a
scalar would be.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_item_pointer
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    """The first two arguments are an array and an index. Nothing checks the bounds."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    vectors = context.get_value_type(vector).as_pointer()
    if isinstance(index_kind, types.Integer):
        number = context.cast(builder, values[1], index_kind, types.intp)
        return builder.gep(builder.bitcast(array.data, vectors), [number])
    index = [
        context.cast(builder, builder.extract_value(values[1], axis), own, types.intp)
        for axis, own in enumerate(index_kind)
    ]
    return builder.bitcast(get_item_pointer(context, builder, kind, array, index), vectors)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """A vector of a contiguous array: from a tuple's position on, or else row n of [row, width]."""
    vector = Vector(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, index, width), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return (types.none(array, index, vector), emit) if vector.dtype == array.dtype else None


@intrinsic
def lanes(_: Any, array: Any, short_row: Any) -> Any:
    """A constant for `load`: so many of its values fill a cache line, or else the short row."""
    count = min(512 // array.dtype.bitwidth, len(short_row) or 512)
    signature = types.literal(count)(array, short_row)
    return signature, lambda context, *_: context.get_constant(types.intp, count)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A scalar stands for itself in every lane."""
    if isinstance(kind, Vector):
        return value
    empty, index = context.get_value_type(vector)(None), ir.IntType(32)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, vector.dtype), index(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(index, vector.width)(None))


@intrinsic(prefer_literal=True)
def repeated(_: Any, value: Any, width: Any) -> Any:
    vector = Vector(types.unliteral(value), width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, vector)

    return vector(value, width), emit


def _compare(builder: Any, vector: Vector, sign: str, left: Any, right: Any) -> Any:
    is_float = vector.dtype in types.real_domain
    return (builder.fcmp_ordered if is_float else builder.icmp_unsigned)(sign, left, right)


@intrinsic
def where(_: Any, condition: Any, vector: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values[:2], _spread(context, builder, values[2], otherwise, vector))

    return vector(condition, vector, otherwise), emit


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_compare(builder, left, ">", *values), *values)

    return left(left, right), emit


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_compare(builder, left, "<", *values), *values)

    return left(left, right), emit


@intrinsic
def least_tag(_: Any, vector: Any, mask: Any) -> Any:
    """Of the least of the tagged floats, whose number is a power of 2."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own, width, index = values[0], vector.width, ir.IntType(32)
        while width := width // 2:
            orders = (ir.VectorType(index, width)(list(range(n, n + width))) for n in (0, width))
            halves = [builder.shuffle_vector(own, own, order) for order in orders]
            own = builder.select(_compare(builder, vector, "<", *halves), *halves)
        bits = builder.bitcast(own, ir.IntType(vector.dtype.bitwidth))
        tag = context.cast(builder, values[1], mask, types.uint32)
        return builder.and_(builder.trunc(bits, index), tag)

    return types.uint32(vector, mask), emit


@intrinsic
def tagged(_: Any, floats: Any, tags: Any, mask: Any) -> Any:
    """The floats, with the bits of the mask replaced by the tags. One minimum then finds both."""
    wide = Vector(types.uint32 if floats.dtype == types.float32 else types.uint64, floats.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = builder.not_(_spread(context, builder, values[2], mask, wide))
        bits = builder.and_(builder.bitcast(values[0], kept.type), kept)
        bits = builder.or_(bits, builder.zext(values[1], kept.type))
        return builder.bitcast(bits, values[0].type)

    return floats(floats, tags, mask), emit


@intrinsic
def as_floats(_: Any, vector: Any) -> Any:
    """Unsigned integers, as float64."""
    result = Vector(types.float64, vector.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.uitofp(values[0], context.get_value_type(result))

    return result(vector), emit


@intrinsic
def packed(_: Any, condition: Any) -> Any:
    """One bit for each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(condition.width))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(condition), emit


@intrinsic(prefer_literal=True)
def unpacked(_: Any, bits: Any, width: Any) -> Any:
    result = Vector(types.boolean, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own = builder.trunc(values[0], ir.IntType(result.width))
        return builder.bitcast(own, context.get_value_type(result))

    return result(bits, width), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The number of the first lane that is set in packed bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(bits), emit


def _define(function: Callable[..., Any], for_integers: str, for_floats: str) -> None:
    """Give vectors an operator, by the name of LLVM's instruction or the sign of a comparison."""
    compares = not for_floats.isalpha()

    def result_type(left: Any, right: Any) -> Vector | None:
        if not isinstance(left, Vector) or (isinstance(right, Vector) and right != left):
            return None
        return Vector(types.boolean, left.width) if compares else left

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = signature.args
        both = values[0], _spread(context, builder, values[1], right, left)
        if compares:
            return _compare(builder, left, for_floats, *both)
        is_float = left.dtype in types.real_domain
        return getattr(builder, for_floats if is_float else for_integers)(*both)

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, Vector, types.Any)(emit)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "udiv", "fdiv")
_define(operator.eq, "==", "==")
_define(operator.gt, ">", ">")
_define(operator.ge, ">=", ">=")
