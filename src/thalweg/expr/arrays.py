"""Operations that move or add up elements, and the adjoint of each.

In the graph every array is flat, and one of a single element is a scalar. An index is an int where the
elements lie in a row from there on, and otherwise the bytes of an array of positions.
"""

from collections.abc import Callable, Sequence

import numpy as np

from thalweg.expr.graph import SCALAR, Node, Shape

Index = int | bytes


def shape_of(size: int) -> Shape:
    return SCALAR if size == 1 else (size,)


def size_of(node: Node) -> int:
    return node.shape[0] if node.shape else 1


def as_index(positions: np.ndarray) -> Index:
    flat = positions.ravel()
    is_a_row = flat.size == 1 or (flat[-1] - flat[0] == flat.size - 1 and (np.diff(flat) == 1).all())
    return int(flat[0]) if is_a_row else flat.astype(np.int64).tobytes()


def take(array: Node, index: Index, size: int) -> Node:
    """A scalar stays one, and so stands for any number of equal elements."""
    if array.shape == SCALAR or (index == 0 and size == size_of(array)):
        return array
    return array.graph.node("take", (array,), index, shape_of(size))


def assemble(pieces: Sequence[tuple[Node, Index]], size: int) -> Node:
    """Zeros, with each piece added at its index."""
    nodes, indices = zip(*pieces, strict=True)
    if indices == (0,) and size_of(nodes[0]) == size:
        return nodes[0]
    return nodes[0].graph.node("assemble", nodes, indices, shape_of(size))


def spread(node: Node, size: int) -> Node:
    """An array of this size, even if the node is a scalar that stands for one."""
    return node if size_of(node) == size else node.graph.node("spread", (node,), size, (size,))


def total(node: Node, size: int) -> Node:
    return node * size if node.shape == SCALAR else node.graph.node("sum", (node,), None, SCALAR)


def matrix_times(matrix: Node, vector: Node, n_rows: int, n_columns: int, transposed: bool = False) -> Node:
    """For a matrix stored by rows."""
    n_in, n_out = (n_rows, n_columns) if transposed else (n_columns, n_rows)
    args = spread(matrix, n_rows * n_columns), spread(vector, n_in)
    return matrix.graph.node("matrix_times", args, (n_rows, n_columns, transposed), shape_of(n_out))


def _matrix_adjoints(node: Node, adjoint: Node) -> list[Node]:
    (matrix, vector), (n_rows, n_columns, transposed) = node.args, node.label
    by_matrix = node.graph.constant(0)
    if matrix.parameters:
        rows, columns = (as_index(positions) for positions in np.indices((n_rows, n_columns)))
        left, right = (vector, adjoint) if transposed else (adjoint, vector)
        by_matrix = take(left, rows, n_rows * n_columns) * take(right, columns, n_rows * n_columns)
    return [by_matrix, matrix_times(matrix, adjoint, n_rows, n_columns, not transposed)]


# From a node and its adjoint to those of its arguments. The pieces of "take" are assembled all at once.
ADJOINTS: dict[str, Callable[[Node, Node], list[Node]]] = {
    "assemble": lambda node, adjoint: [
        take(adjoint, index, size_of(piece)) for piece, index in zip(node.args, node.label, strict=True)
    ],
    "spread": lambda node, adjoint: [total(adjoint, node.label)],
    "sum": lambda node, adjoint: [adjoint],
    "matrix_times": _matrix_adjoints,
}
