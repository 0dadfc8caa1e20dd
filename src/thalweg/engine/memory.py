"""Raw addresses in compiled code: views of them, and calls through them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD = 8  # bytes in a float64 or an int64
CACHE_LINE = 64  # bytes


def viewer(view_type: Any) -> Any:
    """A compiled function from an address to a pointer or a record of this type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(view_type))

    return intrinsic(lambda typing, address: (view_type(types.int64), generate))


floats_at = viewer(types.CPointer(types.float64))
integers_at = viewer(types.CPointer(types.int64))


@intrinsic
def address_of(typing: Any, value: Any) -> Any:
    """The address of an array's first element, or of a record."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_array = isinstance(value, types.Array)
        pointer = context.make_array(value)(context, builder, args[0]).data if is_array else args[0]
        return builder.ptrtoint(pointer, ir.IntType(64))

    return types.int64(value), generate


def _call(builder: Any, address: Any, arguments: list[Any]) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, function_type.as_pointer()), arguments)


@intrinsic
def call_routine(typing: Any, address: Any, argument: Any) -> Any:
    """Calls a C function `void f(int64)`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _call(builder, args[0], [args[1]])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


@intrinsic
def call_loop(typing: Any, address: Any, extra: Any, operands: Any, count: Any, stride: Any) -> Any:
    """Calls a ufunc's inner loop on a tuple of operand addresses, of which it reads as many as it needs."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strides = cgutils.pack_array(builder, [args[4]] * len(operands))
        pointers = [cgutils.alloca_once_value(builder, value) for value in (args[2], args[3], strides)]
        _call(builder, args[0], [*pointers, args[1]])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, operands, types.int64, types.int64), generate


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Starts to bring the memory there into the cache. Any address will do."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # to read, soon, as data
        arguments = [builder.inttoptr(args[0], cgutils.voidptr_t), *flags]
        function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0"), arguments)
        return context.get_dummy_value()

    return types.void(types.int64), generate


def _reinterpreter(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda typing, value: (target(source), generate))


bits_of = _reinterpreter(types.float64, types.int64)
float_from = _reinterpreter(types.int64, types.float64)
