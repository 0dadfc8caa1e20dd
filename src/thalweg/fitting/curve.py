"""A model's graph, prepared for fitting: its derivatives, its linear parameters and its program."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thalweg.engine.evaluator import Program
from thalweg.expr.derivatives import derivatives, linear_parameters, parameters_under
from thalweg.expr.graph import POINTS, Graph, Interpreter, Listing, Node, beneath, rewrite
from thalweg.expr.operations import OPERATIONS, Role
from thalweg.expr.tape import lay_out
from thalweg.fitting.noise import Misfit

MAX_DERIVED = 3  # each takes as much memory as x
GOAL = "goal"  # the label of a column that is no row of the data, but is passed to `evaluate`
T = TypeVar("T")


class Curve:
    """Pointwise in its columns, whose labels are rows of the data matrix.

    `free` is in the solver's order, with the linear parameters first. `derived` are costly nodes that depend
    on the data alone; they are computed once, into the last rows.
    """

    recipe: "Recipe"  # of a curve as it was posed; its other forms have none

    def __init__(
        self,
        model: Node,
        free: Sequence[Node],
        n_givens: int,
        n_columns: int,
        weighted: bool,
        derived: Sequence[Node] | None = None,
    ) -> None:
        graph = model.graph
        linear = linear_parameters(model, free)
        self.model, self.n_givens, self.n_columns, self.weighted = model, n_givens, n_columns, weighted
        self.free = [*linear, *(parameter for parameter in free if parameter not in linear)]
        self.numbers: list[int] = [parameter.label for parameter in self.free]
        self.index_of = {parameter: index for index, parameter in enumerate(self.free)}
        self.n_linear = len(linear)
        self.is_smooth = not parameters_under(model, Role.KINK, Role.JUMP)
        self.slopes = derivatives(model, self.free)
        self.amplitudes = [k for k, slope in enumerate(self.slopes[: self.n_linear]) if slope.parameters]
        outputs = [graph.column(0) - model, *self.slopes]
        if weighted:
            outputs = [graph.column(1) * output for output in outputs]
        self.derived = _costly_data_nodes(outputs) if derived is None else derived
        self.program = self.program_of(outputs, self.n_linear, n_givens)
        self._analyses: dict[Any, Any] = {}

    def program_of(self, outputs: list[Node], n_linear: int, n_givens: int) -> Program:
        graph = self.model.graph
        tape = lay_out(
            [outputs[:1], outputs[1 : n_linear + 1], outputs[n_linear + 1 :]],
            [*self.free, *map(graph.given, range(n_givens))],
            [*map(graph.column, range(self.n_columns)), *self.derived],
        )
        return Program(tape, n_linear)

    def program_for(self, misfit: Misfit) -> Program:
        """No parameter is linear in it, and the misfit's knob is one more given."""
        return self.analysis(_misfit_program, misfit)

    def analysis(self, analyse: Callable[..., T], *args: Any) -> T:
        """`analyse(self, *args)`, kept for as long as the curve is."""
        if (analyse, args) not in self._analyses:
            self._analyses[analyse, args] = analyse(self, *args)
        return self._analyses[analyse, args]

    def weighted_form(self) -> "Curve":
        """The same curve for data that has a row of weights after y."""
        return self if self.weighted else self.analysis(_with_weights)

    def evaluate(
        self, node: Node, data: Any, givens: np.ndarray, point: Any, rows: Any = slice(None), goal: Any = None
    ) -> Any:
        """Any node of the graph by NumPy, at these rows. `point[k]` may be an array that broadcasts."""

        def value_of(leaf: Node) -> Any:
            if leaf.operation == "column":
                return goal if leaf.label == GOAL else data[leaf.label][rows]
            return givens[leaf.label] if leaf.operation == "given" else point[self.index_of[leaf]]

        return self.analysis(_interpreter, node)(value_of)

    @np.errstate(all="ignore")
    def fill_derived(self, data: np.ndarray, givens: np.ndarray) -> None:
        for row, node in enumerate(self.derived, self.n_columns):
            data[row] = self.evaluate(node, data, givens, ())


def _interpreter(_: Curve, node: Node) -> Interpreter:
    return Interpreter(node)


def _misfit_program(curve: Curve, misfit: Misfit) -> Program:
    graph = curve.model.graph
    factor = graph.column(1) if curve.weighted else graph.constant(1)
    terms = misfit.terms(graph.column(0), curve.model, factor, graph.given(curve.n_givens))
    return curve.program_of([terms.residual, *(terms.gain * slope for slope in curve.slopes)], 0, curve.n_givens + 1)


def _with_weights(curve: Curve) -> Curve:
    column = curve.model.graph.column
    moved = {column(row): column(row + 1) for row in range(1, curve.n_columns)}
    model, *derived = rewrite([curve.model, *curve.derived], moved)
    return Curve(model, curve.free, curve.n_givens, curve.n_columns + 1, True, derived)


def _costly_data_nodes(outputs: Sequence[Node]) -> list[Node]:
    nodes = beneath(outputs)
    costly: set[Node] = set()
    for node in nodes:
        if node.args and node.shape == POINTS and not node.parameters:
            is_function = OPERATIONS[node.operation].role in (Role.SHAPE, Role.PERIODIC, Role.EDGE)
            is_root = node.operation == "power" and (node.args[1].constant or 0.1) % 1 != 0
            if is_function or is_root or not costly.isdisjoint(node.args):
                costly.add(node)
    used = {arg for node in nodes if node.parameters for arg in node.args}
    return [node for node in nodes if node in costly and node in used][:MAX_DERIVED]


class Recipe(NamedTuple):
    """A model as plain data. `rows` places the listing's columns in the data, which has `n_columns` rows."""

    listing: Listing
    n_parameters: int
    fixed: tuple[int, ...]
    n_givens: int
    rows: tuple[int, ...]
    n_columns: int
    weighted: bool


@lru_cache(maxsize=128)
def curve_for(*recipe: Any) -> Curve:
    """From the fields of a `Recipe`. The fixed parameters become the first givens."""
    listing, n_parameters, fixed, n_givens, rows, n_columns, weighted = recipe
    graph = Graph()

    def leaf(kind: str, number: int) -> Node:
        if kind == "column":
            return graph.column(rows[number])
        if kind == "given":
            return graph.given(len(fixed) + number)
        return graph.given(fixed.index(number)) if number in fixed else graph.parameter(number)

    free = [graph.parameter(number) for number in range(n_parameters) if number not in fixed]
    curve = Curve(graph.build(listing, leaf), free, len(fixed) + n_givens, n_columns, weighted)
    curve.recipe = Recipe(*recipe)
    return curve
