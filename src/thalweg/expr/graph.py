"""Expressions as a graph in which equal nodes are shared."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg.expr.operations import OPERATIONS, SHORTHANDS

Shape = tuple[int, ...]
SCALAR: Shape = ()
POINTS: Shape = (-1,)  # one value for each row of the data, however many there are

# A model before its names have meanings: steps of (operation, earlier steps...) or (kind of leaf, label).
# It is hashable, so that the work done on one model is found again.
Listing = tuple[tuple[Any, ...], ...]


class Node:
    """A leaf, or an operation on earlier nodes. `parameters` has one bit for each free one beneath it."""

    __slots__ = ("args", "graph", "index", "label", "operation", "parameters", "shape")

    def __init__(
        self, graph: Graph, operation: str, args: tuple[Node, ...], label: Any, shape: Shape, parameters: int
    ) -> None:
        self.graph = graph
        self.index = len(graph.nodes)
        self.operation = operation
        self.args = args
        self.label = label
        self.shape = shape
        self.parameters = parameters

    @property
    def constant(self) -> float | None:
        return self.label if self.operation == "constant" else None

    def apply(self, name: str, *others: Node | float) -> Node:
        return self.graph.apply(name, self, *others)

    def __neg__(self) -> Node:
        return self.apply("negative")

    def __abs__(self) -> Node:
        return self.apply("absolute")

    def __add__(self, other: Node | float) -> Node:
        return self.graph.apply("add", self, other)

    def __radd__(self, other: float) -> Node:
        return self.graph.apply("add", other, self)

    def __sub__(self, other: Node | float) -> Node:
        return self.graph.apply("subtract", self, other)

    def __rsub__(self, other: float) -> Node:
        return self.graph.apply("subtract", other, self)

    def __mul__(self, other: Node | float) -> Node:
        return self.graph.apply("multiply", self, other)

    def __rmul__(self, other: float) -> Node:
        return self.graph.apply("multiply", other, self)

    def __truediv__(self, other: Node | float) -> Node:
        return self.graph.apply("divide", self, other)

    def __rtruediv__(self, other: float) -> Node:
        return self.graph.apply("divide", other, self)

    def __pow__(self, other: Node | float) -> Node:
        return self.graph.apply("power", self, other)

    def __rpow__(self, other: float) -> Node:
        return self.graph.apply("power", other, self)


class Graph:
    """Makes nodes. Each comes after its arguments, so that sorting by `index` gives an order to run them."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[Any, ...], Node] = {}

    def constant(self, value: float) -> Node:
        return self.node("constant", (), float(value), SCALAR)

    def parameter(self, number: int) -> Node:
        return self.node("parameter", (), number, SCALAR, 1 << number)

    def given(self, number: int) -> Node:
        """A number that changes between fits but not within one, such as a fixed parameter."""
        return self.node("given", (), number, SCALAR)

    def column(self, label: Any) -> Node:
        return self.node("column", (), label, POINTS)

    def apply(self, name: str, *operands: Node | float) -> Node:
        args = tuple(arg if isinstance(arg, Node) else self.constant(arg) for arg in operands)
        if name in SHORTHANDS:
            return SHORTHANDS[name](*args)
        if (simpler := self._simplified(name, args)) is not None:
            return simpler
        return self.node(name, args, None, max(arg.shape for arg in args))

    def build(self, listing: Listing, leaf: Callable[[str, Any], Node]) -> Node:
        """The node of a listing's last step. `leaf` gives a meaning to each leaf but the constants."""
        steps: list[Node] = []
        for kind, *rest in listing:
            if kind == "constant":
                steps.append(self.constant(rest[0]))
            elif kind in OPERATIONS or kind in SHORTHANDS:
                steps.append(self.apply(kind, *(steps[step] for step in rest)))
            else:
                steps.append(leaf(kind, rest[0]))
        return steps[-1]

    def node(self, operation: str, args: tuple[Node, ...], label: Any, shape: Shape, parameters: int = 0) -> Node:
        key = (operation, label, args, shape)
        if (node := self.nodes.get(key)) is None:
            for arg in args:
                parameters |= arg.parameters
            node = self.nodes[key] = Node(self, operation, args, label, shape, parameters)
        return node

    def _simplified(self, name: str, args: tuple[Node, ...]) -> Node | None:
        first, last = args[0], args[-1]
        if all(arg.operation == "constant" for arg in args):
            with np.errstate(all="ignore"):
                return self.constant(OPERATIONS[name].function(*(np.float64(arg.label) for arg in args)))
        if name == "negative" and first.operation == "negative":
            return first.args[0]
        if name == "power" and last.constant == 0:
            return self.constant(1)
        neutral = _NEUTRAL.get(name)
        if neutral is not None and last.constant == neutral:
            return first
        if name in ("add", "multiply", "chain") and first.constant == neutral:
            return last
        return None


_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "chain": 1, "divide": 1, "power": 1}


def beneath(outputs: Iterable[Node], stop: Container[Node] = ()) -> list[Node]:
    """The outputs and all that they depend on, in running order, without looking below the nodes in `stop`."""
    found = set(outputs)
    pending = list(found)
    while pending:
        node = pending.pop()
        if node not in stop:
            unseen = [arg for arg in dict.fromkeys(node.args) if arg not in found]
            found.update(unseen)
            pending += unseen
    return sorted(found, key=lambda node: node.index)


def rewrite(
    outputs: Sequence[Node], replacements: Mapping[Node, Node], make: Callable[..., Node] | None = None
) -> list[Node]:
    """The outputs with some nodes replaced, and the other operations made anew by `make`."""
    make = make or outputs[0].graph.apply
    new = dict(replacements)
    for node in beneath(outputs, stop=replacements):
        if node not in new:
            new[node] = make(node.operation, *(new[arg] for arg in node.args)) if node.args else node
    return [new[output] for output in outputs]


def bits(mask: int) -> list[int]:
    """The numbers of the parameters in a mask."""
    return [number for number in range(mask.bit_length()) if mask >> number & 1]


class Interpreter:
    """Computes one node with NumPy, dropping each intermediate array after its last use."""

    def __init__(self, output: Node) -> None:
        nodes = beneath([output])
        self.output = output
        self.leaves = [node for node in nodes if not node.args and node.operation != "constant"]
        self._constants: dict[Node, Any] = {
            node: np.float64(node.label) for node in nodes if node.operation == "constant"
        }
        last_user = {arg: node for node in nodes for arg in node.args}
        self._steps = [
            (node, OPERATIONS[node.operation].function, {arg for arg in node.args if last_user[arg] is node})
            for node in nodes
            if node.args
        ]

    def __call__(self, value_of: Callable[[Node], Any]) -> Any:
        """The caller decides whether NumPy warns of overflows and invalid values."""
        values = self._constants.copy()
        for leaf in self.leaves:
            values[leaf] = value_of(leaf)
        for node, function, spent in self._steps:
            values[node] = function(*map(values.get, node.args))
            for arg in spent:
                del values[arg]
        return values[self.output]
