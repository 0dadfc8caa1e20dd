"""Reads from the graph what each nonlinear parameter does, and so how to draw a plausible value for it.

A parameter matters where its path to the output meets something that bends: a sum with the data, a
function's argument, an exponent. A rule names a goal for that place and solves the path for the parameter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from math import tau

from thalweg.expr.graph import POINTS, SCALAR, Node
from thalweg.expr.operations import OPERATIONS, Role
from thalweg.fitting.curve import GOAL

MAX_PATHS = 6

_SUMS = ("add", "subtract")
_PRODUCTS = ("multiply", "divide")
_THRESHOLDS = ("less", "less_equal", "maximum", "minimum")

Path = list[tuple[Node, int]]  # upward from a parameter: each node, and which argument leads down


class Kind(Enum):
    POSITION = auto()  # cancels a term of the data somewhere in its range
    EDGE = auto()  # the same, but where it cancels the model has a pole or ends
    FREQUENCY = auto()  # sets how many turns a periodic function makes over the data
    ARGUMENT = auto()  # makes a function's argument change by about one
    UNIT = auto()  # makes the base of a power, or the argument of a logarithm, one somewhere
    BALANCE = auto()  # makes a term comparable to the one that it is added to
    EXPONENT = auto()  # is of order one
    RESPONSE = auto()  # makes the model as large as y


@dataclass(frozen=True)
class Rule:
    kind: Kind
    solution: Node  # the parameter, given the goal
    term: Node  # what should equal the goal
    reference: Node  # the value that cancels the other term, or the term with its scalar part set to one
    is_scale: bool  # the parameter only multiplies or divides
    breaks: bool = False  # the model has a kink or a jump at this position

    @property
    def needs(self) -> int:
        return self.solution.parameters | self.reference.parameters


def paths_to(output: Node, parameter: Node) -> Iterator[Path]:
    """The first few paths from the parameter up to the output."""
    pending: list[tuple[Node, tuple]] = [(output, ())]
    for _ in range(MAX_PATHS):
        while pending and pending[-1][0] is not parameter:
            node, above = pending.pop()
            below = [
                (arg, (node, k, above)) for k, arg in enumerate(node.args) if arg.parameters & parameter.parameters
            ]
            pending += reversed(below)
        if not pending:
            return
        path, link = [], pending.pop()[1]
        while link:
            path.append(link[:2])
            link = link[2]
        yield path


def _known_part(node: Node, known: int, depth: int = 12) -> Node | None:
    """The node without the terms that hold parameters not yet drawn, or None if nothing is left."""
    if not node.parameters & ~known:
        return node
    if not depth or not node.args or OPERATIONS[node.operation].role is not Role.ARITHMETIC:
        return None
    parts = [_known_part(arg, known, depth - 1) for arg in node.args]
    left = [part for part in parts if part is not None]
    if len(left) == len(parts):
        return node.graph.apply(node.operation, *left)
    if node.operation in _SUMS and left:
        return -left[0] if node.operation == "subtract" and parts[0] is None else left[0]
    return None


class _Climb:
    """The invertible steps taken so far, up from a parameter."""

    def __init__(self, parameter: Node) -> None:
        self.graph = parameter.graph
        self.term = parameter
        self.unit_term = self.graph.constant(1)
        self.steps: list[tuple[str, int, Node | None]] = []
        self.is_scale = True

    @property
    def varies(self) -> bool:
        return self.term.shape == POINTS

    def step(self, name: str, side: int = 0, other: Node | None = None) -> None:
        def applied(node: Node) -> Node:
            return (
                node.apply(name)
                if other is None
                else self.graph.apply(name, *((other, node) if side else (node, other)))
            )

        self.steps.append((name, side, other))
        self.term = applied(self.term)
        if self.varies:
            self.unit_term = applied(self.unit_term)
        self.is_scale &= name in (*_PRODUCTS, "negative", "sqrt", "absolute") or (name == "power" and not side)

    def rule(self, kind: Kind, reference: Node | None = None, breaks: bool = False) -> Rule:
        goal = self.graph.column(GOAL)
        for name, side, other in reversed(self.steps):
            goal = _undone(name, side, other, goal)
        return Rule(kind, goal, self.term, reference or self.unit_term, self.is_scale, breaks)


def _undone(name: str, side: int, other: Node | None, result: Node) -> Node:
    if other is None:
        inverse = OPERATIONS[name].inverse
        assert inverse is not None
        return inverse(result)
    if name == "add":
        return result - other
    if name == "subtract":
        return other - result if side else result + other
    if name == "multiply":
        return result / other
    if name == "divide":
        return other / result if side else result * other
    return abs(result).apply("log") / other.apply("log") if side else abs(result) ** (1 / other)


def site_rules(path: Path, parameter: Node, known: int, placed: int) -> list[Rule]:
    """The rules along one path that need only the `known` parameters. `placed` are the known positions."""
    climb = _Climb(parameter)
    rules: list[Rule] = []
    for height, (node, side) in enumerate(path):
        name = node.operation
        other = _known_part(node.args[1 - side], known) if len(node.args) == 2 else None
        if name in _SUMS or name in _THRESHOLDS:
            if other is not None and other.constant != 0:
                cancelling = -other if name == "add" else other
                if not climb.varies and other.shape == POINTS and not other.parameters & placed:
                    return [*rules, _position(climb, cancelling, path[height:])]
                breaks = name in _THRESHOLDS and not climb.varies and other.shape == POINTS
                rules.append(climb.rule(Kind.BALANCE, cancelling, breaks))
                if node.shape == SCALAR and name in _SUMS:
                    climb.step(name, side, other)
                    continue
            if name == "subtract" and side:
                climb.step("negative")
        elif name == "where":
            if side == 0:
                break
        elif name == "power" and (side or node.args[1].parameters) and node.shape == POINTS:
            return _beside(rules, _power_rules(climb, side, other))
        elif name in (*_PRODUCTS, "power"):
            if other is None or (rules and climb.varies and (name == "power" or (name == "divide" and side))):
                break
            climb.step(name, side, other)
        elif OPERATIONS[name].inverse and (node.shape == SCALAR or name in ("negative", "sqrt", "absolute")):
            climb.step(name)
        else:
            return _beside(rules, _function_rules(climb, node, side, known))
    return rules


def _beside(balances: list[Rule], outer: list[Rule]) -> list[Rule]:
    """A constant added to a function's argument says little of the scale; the function says more."""
    if any(rule.kind in (Kind.ARGUMENT, Kind.FREQUENCY) for rule in outer):
        return [*outer, *(rule for rule in balances if rule.reference.shape == POINTS)]
    return balances or outer


def _position(climb: _Climb, cancelling: Node, above: Path) -> Rule:
    """What the first function above the sum does there decides whether the position lies within the data."""
    for node, side in above:
        name, role = node.operation, OPERATIONS[node.operation].role
        if name == "power":
            is_whole = not side and node.args[1].constant in range(17)
            if is_whole and node.args[1].constant % 2:  # type: ignore[operator]
                continue
            return climb.rule(Kind.POSITION if is_whole or side else Kind.EDGE, cancelling)
        if role is Role.EDGE or (name == "divide" and side):
            return climb.rule(Kind.EDGE, cancelling)
        if role is not Role.ARITHMETIC:
            is_direct = all(n.operation not in _SUMS or n is above[0][0] for n, _ in above[: above.index((node, side))])
            return climb.rule(Kind.POSITION, cancelling, is_direct and role in (Role.KINK, Role.JUMP))
    return climb.rule(Kind.POSITION, cancelling)


def _power_rules(climb: _Climb, side: int, other: Node | None) -> list[Rule]:
    """A power is the exponential of its exponent times the logarithm of its base."""
    if not side and climb.varies:
        return [climb.rule(Kind.UNIT)]
    rules = [] if climb.varies else [climb.rule(Kind.EXPONENT)]
    if other is not None and other.shape == POINTS:
        if not side:
            climb.step("log")
        climb.step("multiply", 0, other.apply("log") if side else other)
    return [*rules, climb.rule(Kind.ARGUMENT)] if climb.varies else rules


def _function_rules(climb: _Climb, node: Node, side: int, known: int) -> list[Rule]:
    role, first = OPERATIONS[node.operation].role, _known_part(node.args[0], known)
    if node.operation == "remainder" and side and first is not None:
        climb.step("divide", 1, tau * first)
        role = Role.PERIODIC
    if climb.varies:
        return [climb.rule({Role.PERIODIC: Kind.FREQUENCY, Role.EDGE: Kind.UNIT}.get(role, Kind.ARGUMENT))]
    if node.args[side].shape == POINTS:
        return []  # the rest of this argument has to be drawn first
    if side and first is not None and first.shape == POINTS:
        return [climb.rule(Kind.BALANCE, first)]  # a width beside a distance, as in a Voigt profile
    return [climb.rule(Kind.EXPONENT)]


def response_rules(path: Path, parameter: Node, known: int) -> list[Rule]:
    """The rule that solves the whole path for y, if every step on it can be undone."""
    climb = _Climb(parameter)
    for node, side in path:
        name = node.operation
        other = _known_part(node.args[1 - side], known) if len(node.args) == 2 else None
        if name in ("maximum", "minimum") or (name == "where" and side):
            continue
        if name in _SUMS and other is None:
            if name == "subtract" and side:
                climb.step("negative")
        elif (other is not None and name in (*_SUMS, *_PRODUCTS, "power")) or OPERATIONS[name].inverse:
            climb.step(name, side, other)
        else:
            return []
    return [climb.rule(Kind.RESPONSE, parameter.graph.column(0))]
