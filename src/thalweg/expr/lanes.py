"""Rewrites the graph of a small objective so that one run of its tape evaluates several points.

Each element that depends on the variables becomes a row of `LANES` elements, one for each point. A tape then
spends its time in vector loops, and not between instructions.
"""

import numpy as np

from thalweg.expr import arrays
from thalweg.expr.arrays import Index, as_index, size_of
from thalweg.expr.graph import SCALAR, Node, beneath
from thalweg.expr.operations import OPERATIONS

LANES = 16
MOST_ELEMENTS = 200  # in a longer array the loops already outweigh their overhead
MOST_NODES = 2000


def suits_lanes(value: Node) -> bool:
    varying = [node for node in beneath([value]) if node.parameters]
    return 0 < len(varying) <= MOST_NODES and all(
        size_of(node) <= MOST_ELEMENTS and node.operation != "matrix_times" for node in varying
    )


def in_lanes(value: Node, variables: Node) -> tuple[Node, Node]:
    """The new value and the new variables."""
    wide = {variables: value.graph.node("lanes", (), None, (LANES * size_of(variables),), variables.parameters)}
    for node in beneath([value]):
        if node.parameters and node is not variables:
            wide[node] = _widened(node, wide)
    return wide[value], wide[variables]


def _widened(node: Node, wide: dict[Node, Node]) -> Node:
    graph, size, first = node.graph, size_of(node), node.args[0]
    if node.operation in OPERATIONS:
        return graph.apply(node.operation, *(_operand(arg, size, wide) for arg in node.args))
    if node.operation == "spread":
        return _operand(first, size, wide)
    if node.operation == "take":
        return arrays.take(wide[first], _wide_index(node.label, size), LANES * size)
    if node.operation == "sum":
        return arrays.matrix_times(wide[first], graph.constant(1), size_of(first), LANES, transposed=True)
    pieces = [
        (
            arrays.spread(_operand(piece, size_of(piece), wide), LANES * size_of(piece)),
            _wide_index(index, size_of(piece)),
        )
        for piece, index in zip(node.args, node.label, strict=True)
    ]
    return arrays.assemble(pieces, LANES * size)


def _operand(node: Node, size: int, wide: dict[Node, Node]) -> Node:
    """As it takes part in an operation on so many elements."""
    if not node.parameters:
        return arrays.take(node, as_index(np.arange(size).repeat(LANES)), LANES * size)
    if node.shape == SCALAR:
        return arrays.take(wide[node], as_index(np.tile(np.arange(LANES), size)), LANES * size)
    return wide[node]


def _wide_index(index: Index, size: int) -> Index:
    positions = index + np.arange(size) if isinstance(index, int) else np.frombuffer(index, np.int64)
    return as_index(LANES * positions[:, None] + np.arange(LANES))
