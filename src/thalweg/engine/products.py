"""Products of columns with each other, in tiles whose sums stay in the processor's registers.

Left to itself the compiler unrolls such loops so far that, on a short column, starting and ending cost most.
"""

from collections.abc import Iterable
from itertools import combinations_with_replacement, product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from thalweg.engine.memory import WORD


def _tile(pairs: Iterable[tuple[int, int]]) -> Any:
    """A compiled function from the addresses of some columns, and their length, to these pairs' products.

    It reads up to seven numbers past their ends, and ignores them.
    """
    pairs = list(pairs)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = 8 if "+avx512f" in context.codegen().magic_tuple()[2] else 4
        vector, positions = ir.VectorType(ir.DoubleType(), lanes), ir.VectorType(args[1].type, lanes)
        zeros, count = vector([0.0] * lanes), args[1]
        columns = [builder.inttoptr(address, vector.as_pointer()) for address in cgutils.unpack_tuple(builder, args[0])]
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in pairs]

        def load(index: Any) -> list[Any]:
            return [builder.load(builder.gep(column, [index]), align=WORD) for column in columns]

        def add(values: list[Any]) -> None:
            for total, (i, j) in zip(sums, pairs, strict=True):
                term = builder.fmul(values[i], values[j], flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        n_whole = builder.udiv(count, count.type(lanes))
        with cgutils.for_range(builder, n_whole) as loop:
            add(load(loop.index))
        rest = builder.insert_element(positions(None), builder.urem(count, count.type(lanes)), ir.IntType(32)(0))
        rest = builder.shuffle_vector(rest, rest, ir.VectorType(ir.IntType(32), lanes)(None))
        is_inside = builder.icmp_signed("<", positions(list(range(lanes))), rest)
        add([builder.select(is_inside, value, zeros) for value in load(n_whole)])
        add_up = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector.element, [vector.element, vector]),
            f"llvm.vector.reduce.fadd.v{lanes}f64",
        )
        start = vector.element(-0.0)
        totals = [builder.call(add_up, [start, builder.load(total)], fastmath=["reassoc"]) for total in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float64, len(pairs))
    return intrinsic(lambda typing, columns, count: (result(columns, types.int64), generate))


among_three = _tile(combinations_with_replacement(range(3), 2))
three_by_three = _tile(product(range(3), range(3, 6)))
