"""Moves the position of a kink or a jump from gap to gap between the points.

Within one gap the model is smooth, so the gap serves as that parameter's bounds.
"""

import numpy as np

from thalweg.expr.derivatives import parameters_under
from thalweg.expr.operations import Role
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.starts.rules import Rule
from thalweg.fitting.starts.structure import Structure
from thalweg.local.descent import descend, score

MAX_MOVES = 40
_HOPS = np.unique(np.rint(1.4 ** np.arange(64))).astype(np.int64)
_HOPS = np.concatenate((-_HOPS[::-1], _HOPS))


def has_breaks(problem: Problem) -> bool:
    return (
        isinstance(problem, CompiledProblem)
        and not problem.curve.is_smooth
        and bool(problem.curve.analysis(Structure).breaks)
    )


def jump_parameters(problem: Problem) -> set[int]:
    """Those that move a step, and may have no derivative to show for it."""
    if not isinstance(problem, CompiledProblem):
        return set()
    under_jump = parameters_under(problem.curve.model, Role.JUMP)
    return {k for k, parameter in enumerate(problem.curve.free) if parameter.parameters & under_jump}


def slide(problem: Problem, point: np.ndarray, rss: float, tolerance: float) -> tuple[np.ndarray, float, np.ndarray]:
    """The best point found, its sum of squares, and the box that keeps each position in its gap."""
    assert isinstance(problem, CompiledProblem)
    breaks = problem.curve.analysis(Structure).breaks
    for _ in range(MAX_MOVES):
        edges = {index: gap_edges(problem, index, rule, point) for index, rule in breaks.items()}
        before = rss
        for index in breaks:
            for start in _promising_gaps(problem, point, index, edges[index]):
                run = descend(problem.evaluator, start, _confined(problem, start, edges), 30, tolerance, project=True)
                if run.rss < rss * (1 - 1e-12):
                    point, rss = run.point, run.rss
        if not rss < before * (1 - tolerance):
            break
    return point, rss, _confined(problem, point, edges)


def gap_edges(problem: CompiledProblem, index: int, rule: Rule, point: np.ndarray) -> np.ndarray:
    """The parameter's values at which a point changes sides, between its two bounds."""
    crossings = problem.evaluate(rule.solution, point, slice(None), problem.evaluate(rule.reference, point))
    lower, upper = problem.box[:, index]
    return np.concatenate(([lower], np.unique(crossings[(crossings > lower) & (crossings < upper)]), [upper]))


def gap_of(edges: np.ndarray, value: float) -> int:
    return min(max(int(edges.searchsorted(value)) - 1, 0), len(edges) - 2)


def _promising_gaps(problem: CompiledProblem, point: np.ndarray, index: int, edges: np.ndarray) -> np.ndarray:
    """Starts in this gap, in the next on each side, and in the two that score best of those further off."""
    gaps = gap_of(edges, point[index]) + np.concatenate(([0], _HOPS))
    gaps = gaps[(gaps >= 0) & (gaps < len(edges) - 1)]
    middles = (edges[gaps] + edges[gaps + 1]) / 2
    points = np.tile(point, (len(gaps), 1))
    points[:, index] = np.where(np.isfinite(middles), middles, point[index])
    scores = score(problem.evaluator, points, problem.box)
    scores[abs(gaps - gaps[0]) <= 1] = -1.0
    return points[np.argsort(scores, kind="stable")[:5]]


def _confined(problem: CompiledProblem, point: np.ndarray, edges: dict[int, np.ndarray]) -> np.ndarray:
    box = problem.box.copy()
    for index, own in edges.items():
        gap = gap_of(own, point[index])
        lower, upper = own[gap : gap + 2]
        # Stay off the edge itself, where the derivative may belong to the other side.
        margin = min(1e-9 * (upper - lower), 1e-9 * np.ptp(own[1:-1])) if len(own) > 3 else 0.0
        if gap > 0:
            box[0, index] = min(max(lower + margin, np.nextafter(lower, upper)), point[index])
        if gap < len(own) - 2:
            box[1, index] = max(min(upper - margin, np.nextafter(upper, lower)), point[index])
    return box
