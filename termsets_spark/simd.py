"""Vector operations and prefetching, which Numba has no words for.

Only kernels can call the intrinsics. They take a contiguous array as flat, and check no bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from termsets_spark.arrays import Array

LANES = 8
# How many steps before its use a loop asks for a value.
AHEAD = 16
intrinsic: Any = extending.intrinsic


def padded(count: int) -> int:
    """The next whole number of lanes."""
    return count + -count % LANES


def aligned_zeros(rows: int, columns: int) -> Array:
    """A float32 matrix that starts on a cache line, so that its rows span as few as they can."""
    room = np.zeros(rows * columns + 16, np.float32)
    first = -room.ctypes.data % 64 // room.itemsize
    return room[first : first + rows * columns].reshape(rows, columns)


@intrinsic
def add_lanes(_: Any, target: Any, to: Any, source: Any, start: Any, scale: Any) -> Any:
    """target[to : to + LANES] += scale * source[start : start + LANES], in float32.

    The compiler leaves so short a loop scalar. The sums are the very same.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        lanes = ir.VectorType(ir.FloatType(), LANES)
        into = _address(context, builder, target, values[:2], lanes)
        out_of = _address(context, builder, source, values[2:4], lanes)
        scales = _vector(builder, [values[4]] * LANES)
        product = builder.fmul(scales, builder.load(out_of, align=4))
        builder.store(builder.fadd(builder.load(into, align=4), product), into, align=4)

    return types.void(target, types.intp, source, types.intp, types.float32), emit


@intrinsic
def add_four(_: Any, target: Any, to: Any, source: Any, start: Any, even: Any, odd: Any) -> Any:
    """target[to : to + 4] += [even, odd, even, odd] * source[start : start + 4].

    The source is float32, and the rest float64.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        scales = _vector(builder, [*values[4:]] * 2)
        into = _address(context, builder, target, values[:2], scales.type)
        out_of = _address(context, builder, source, values[2:4], ir.VectorType(ir.FloatType(), 4))
        product = builder.fmul(scales, builder.fpext(builder.load(out_of, align=4), scales.type))
        builder.store(builder.fadd(builder.load(into, align=8), product), into, align=8)

    return types.void(target, types.intp, source, types.intp, types.float64, types.float64), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to bring array[position] into the cache. Any position is safe."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, word = _address(context, builder, array, values, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, soon, as data

    return types.void(array, types.intp), emit


@intrinsic
def eight_bytes(_: Any, array: Any, position: Any) -> Any:
    """array[position : position + 8] as one number, in the machine's order of bytes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, ir.IntType(64)), align=1)

    return types.uint64(array, types.intp), emit


@intrinsic
def nonzero_bits(_: Any, array: Any, position: Any) -> Any:
    """A bit for each of 64 bytes from this position, the lowest first: whether it is not 0."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        block = ir.VectorType(ir.IntType(8), 64)
        held = builder.load(_address(context, builder, array, values, block), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", held, block(None)), ir.IntType(64))

    return types.uint64(array, types.intp), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or 64."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.uint64), emit


def _vector(builder: Any, values: list[Any]) -> Any:
    vector = ir.VectorType(values[0].type, len(values))(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _address(context: Any, builder: Any, kind: Any, place: Any, pointee: Any) -> Any:
    array, position = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), pointee.as_pointer())
