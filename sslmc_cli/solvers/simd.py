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

CACHE_LINE_BITS = 512


class Vector(types.Type):
    """numba's type for a SIMD vector of `width` values of one dtype."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    """The representation of a Vector in LLVM."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    """Emit the pointer to a vector in an array, from an intrinsic's first two arguments.

    Those are the array and an index, as for `load`. Nothing checks the bounds.
    """
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    pointer_type = context.get_value_type(vector).as_pointer()
    if isinstance(index_type, types.Integer):
        number = context.cast(builder, values[1], index_type, types.intp)
        return builder.gep(builder.bitcast(array.data, pointer_type), [number])
    index = [
        context.cast(builder, builder.extract_value(values[1], axis), axis_type, types.intp)
        for axis, axis_type in enumerate(index_type)
    ]
    return builder.bitcast(
        get_item_pointer(context, builder, array_type, array, index), pointer_type
    )


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """Load a vector of `width` values from a contiguous array.

    A tuple index is the position of the first value. An integer index is a row of an array [row,
    width].
    """
    vector = Vector(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, index, width), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store a vector in a contiguous array of the same dtype, at an index as for `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return (types.none(array, index, vector), emit) if vector.dtype == array.dtype else None


@intrinsic
def lanes(_: Any, array: Any, short_row: Any) -> Any:
    """Return the vector width for loading from this array, as a compile-time constant.

    It is the number of values in a cache line, or the length of the tuple short_row if that is
    shorter and not 0.
    """
    count = min(CACHE_LINE_BITS // array.dtype.bitwidth, len(short_row) or CACHE_LINE_BITS)
    signature = types.literal(count)(array, short_row)
    return signature, lambda context, *_: context.get_constant(types.intp, count)


def _spread(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    """Emit a vector with a scalar value in every lane. A vector is returned unchanged."""
    if isinstance(value_type, Vector):
        return value
    empty, index = context.get_value_type(vector)(None), ir.IntType(32)
    first = builder.insert_element(
        empty, context.cast(builder, value, value_type, vector.dtype), index(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(index, vector.width)(None))


@intrinsic(prefer_literal=True)
def repeated(_: Any, value: Any, width: Any) -> Any:
    """Return a vector with this scalar in each of its `width` lanes."""
    vector = Vector(types.unliteral(value), width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, vector)

    return vector(value, width), emit


def _compare(builder: Any, vector: Vector, sign: str, left: Any, right: Any) -> Any:
    """Emit a comparison of two vectors, lane by lane. Integers are taken as unsigned."""
    is_float = vector.dtype in types.real_domain
    return (builder.fcmp_ordered if is_float else builder.icmp_unsigned)(sign, left, right)


@intrinsic
def where(_: Any, condition: Any, vector: Any, otherwise: Any) -> Any:
    """Select each lane from `vector` if its condition holds, and else from `otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values[:2], _spread(context, builder, values[2], otherwise, vector))

    return vector(condition, vector, otherwise), emit


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Return the larger of two vectors' values in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_compare(builder, left, ">", *values), *values)

    return left(left, right), emit


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """Return the smaller of two vectors' values in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_compare(builder, left, "<", *values), *values)

    return left(left, right), emit


@intrinsic
def least_tag(_: Any, vector: Any, mask: Any) -> Any:
    """Return the tag of the least float in a vector that `tagged` made with this mask.

    The vector's width must be a power of 2.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        least, width, index = values[0], vector.width, ir.IntType(32)
        while width := width // 2:
            orders = (ir.VectorType(index, width)(list(range(n, n + width))) for n in (0, width))
            halves = [builder.shuffle_vector(least, least, order) for order in orders]
            least = builder.select(_compare(builder, vector, "<", *halves), *halves)
        bits = builder.bitcast(least, ir.IntType(vector.dtype.bitwidth))
        tag = context.cast(builder, values[1], mask, types.uint32)
        return builder.and_(builder.trunc(bits, index), tag)

    return types.uint32(vector, mask), emit


@intrinsic
def tagged(_: Any, floats: Any, tags: Any, mask: Any) -> Any:
    """Return the floats with their low bits, those of the mask, replaced by integer tags.

    One minimum then finds both the least float and its tag.
    """
    wide = Vector(types.uint32 if floats.dtype == types.float32 else types.uint64, floats.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = builder.not_(_spread(context, builder, values[2], mask, wide))
        bits = builder.and_(builder.bitcast(values[0], kept.type), kept)
        bits = builder.or_(bits, builder.zext(values[1], kept.type))
        return builder.bitcast(bits, values[0].type)

    return floats(floats, tags, mask), emit


@intrinsic
def as_floats(_: Any, vector: Any) -> Any:
    """Convert a vector of unsigned integers to float64."""
    floats = Vector(types.float64, vector.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.uitofp(values[0], context.get_value_type(floats))

    return floats(vector), emit


@intrinsic
def packed(_: Any, condition: Any) -> Any:
    """Pack a vector of booleans into a uint64, with one bit for each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(condition.width))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(condition), emit


@intrinsic(prefer_literal=True)
def unpacked(_: Any, bits: Any, width: Any) -> Any:
    """Unpack the low `width` bits of an integer into a vector of booleans."""
    vector = Vector(types.boolean, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane_bits = builder.trunc(values[0], ir.IntType(vector.width))
        return builder.bitcast(lane_bits, context.get_value_type(vector))

    return vector(bits, width), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set in an integer."""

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
        operands = values[0], _spread(context, builder, values[1], right, left)
        if compares:
            return _compare(builder, left, for_floats, *operands)
        is_float = left.dtype in types.real_domain
        return getattr(builder, for_floats if is_float else for_integers)(*operands)

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, Vector, types.Any)(emit)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "udiv", "fdiv")
_define(operator.eq, "==", "==")
_define(operator.gt, ">", ">")
_define(operator.ge, ">=", ">=")
