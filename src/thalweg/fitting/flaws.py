"""Minima that owe their depth to a needle through one or two points, or to a pole between two."""

from typing import NamedTuple

import numpy as np

from thalweg.expr.graph import POINTS, Node, beneath, bits
from thalweg.fitting.curve import Curve
from thalweg.fitting.problem import CompiledProblem, Problem

# What a needle or a pole can gain from noise alone, in units of the noise's variance.
FREE_GAIN = 25.0


class Flaw(NamedTuple):
    kind: str
    x: float
    numbers: list[int]  # of the parameters involved


def handicap(problem: Problem, point: np.ndarray) -> float:
    """The factor by which a flawed minimum must be deeper than a sound one to win."""
    return 1.0 + FREE_GAIN / max(problem.n_rows - len(point), FREE_GAIN) if find_flaw(problem, point) else 1.0


def find_flaw(problem: Problem, point: np.ndarray) -> Flaw | None:
    if not isinstance(problem, CompiledProblem) or problem.n_predictors != 1:
        return None
    terms, denominators = problem.curve.analysis(_suspects)
    with np.errstate(all="ignore"):
        flaws = (
            *(_needle(problem, point, term) for term in terms),
            *(_pole(problem, point, denominator) for denominator in denominators),
        )
    return next(filter(None, flaws), None)


def _suspects(curve: Curve) -> tuple[list[Node], list[Node]]:
    def moves(node: Node) -> bool:
        return node.shape == POINTS and node.parameters != 0

    denominators = [
        node.args[1 if node.operation == "divide" else 0]
        for node in beneath([curve.model])
        if node.operation == "divide" or (node.operation == "power" and (node.args[1].constant or 0) < 0)
    ]
    return list(filter(moves, curve.slopes[: curve.n_linear])), list(filter(moves, dict.fromkeys(denominators)))


def _needle(problem: CompiledProblem, point: np.ndarray, term: Node) -> Flaw | None:
    size = np.abs(problem.evaluate(term, point))
    rows = np.flatnonzero(size > 0.01 * size.max())
    x = problem.predictors[0]
    if not 0 < len(rows) <= min(problem.n_rows // 4, 64) or len(set(x[rows].tolist())) > 2:
        return None
    if (size * problem.factors > 0.01 * (size * problem.factors).max()).sum() > len(rows) + 1:
        return None  # steep, but the weights let many points see it
    return Flaw("needle", float(x[size.argmax()]), bits(term.parameters))


def _pole(problem: CompiledProblem, point: np.ndarray, denominator: Node) -> Flaw | None:
    values = problem.evaluate(denominator, point)
    if not values.min() < 0 < values.max():
        return None
    order = problem.order
    crossings = np.flatnonzero(values[order[:-1]] * values[order[1:]] < 0)[:8]
    for left, right in zip(order[crossings], order[crossings + 1], strict=True):
        # A zero of the denominator is no pole if the numerator cancels it, or a function bounds it.
        low, high = problem.data[:, left], problem.data[:, right]
        for _ in range(3):
            between = np.linspace(low, high, 1025).T
            signs = np.sign(problem.curve.evaluate(denominator, between, problem.givens, point))
            step = max(int((signs != signs[0]).argmax()), 1)
            low, high = between[:, step - 1], between[:, step]
        near = problem.curve.evaluate(problem.curve.model, np.array([low, high]).T, problem.givens, point)
        if np.abs(near).max() > 100 * np.abs(problem.data[0]).max():
            return Flaw("pole", float(low[1 + problem.weighted]), bits(denominator.parameters))
    return None
