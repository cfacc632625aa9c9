"""Processor instructions that Numba does not offer. LLVM emits each one's like on any machine."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.int64), emit


@intrinsic
def _lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.uint64(types.int64), emit


@intrinsic
def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # Read, keep, data.

    return types.none(array, types.intp), emit


@intrinsic
def _add_four(_: Any, array: Any, at: Any, addends: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own, vector = context.make_array(array)(context, builder, arguments[0]), ir.VectorType
        if context.enable_boundscheck:
            last = builder.add(arguments[1], arguments[1].type(3))
            cgutils.do_boundscheck(context, builder, last, own.nitems)
        four = vector(ir.DoubleType(), 4)(ir.Undefined)
        for lane, addend in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            four = builder.insert_element(four, addend, _INT32(lane))
        address = builder.bitcast(builder.gep(own.data, [arguments[1]]), four.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), four), address, align=8)

    return types.none(array, types.intp, types.UniTuple(types.float64, 4)), emit


count_bits: Any = _count_bits  # (word)
lowest_bit: Any = _lowest_bit  # (word): the place of its lowest 1.
prefetch: Any = _prefetch  # (array, at): start loading it. A place out of range is harmless.
add_four: Any = _add_four  # (array, at, (a, b, c, d)): add to four adjacent doubles at once.
