"""Decides how far to look for the minimum: nowhere, near the start, or everywhere."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.flaws import handicap
from thalweg.fitting.linear import solve_linear
from thalweg.fitting.pattern import PATTERN_LIMIT, pattern_in
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.settle import Settled, settle, unfinished
from thalweg.fitting.starts.breakpoints import has_breaks
from thalweg.fitting.starts.catalogue import are_same
from thalweg.fitting.starts.explore import Candidate, Exploration, explore
from thalweg.fitting.starts.natural import most_natural
from thalweg.fitting.starts.structure import Structure
from thalweg.local.descent import descend

SEED = 0
SEARCH_SHARE = 0.8  # of max_time; the rest is for the last descent


class Options(NamedTuple):
    search: str
    max_iter: int
    rng: Any


@dataclass(slots=True)
class Solution:
    best: Settled
    residuals: np.ndarray
    route: str  # "linear", "local", "start" (which convinced) or "search"
    count: int = 1  # how many descents ended at the best minimum
    others: list[Candidate] = field(default_factory=list)
    exploration: Exploration | None = None
    start_rss: float | None = None  # where the user's start led, if the search did better


def solve(problem: Problem, start: list[float], scatter: float, options: Options) -> Solution:
    """`start` has NaN for each value not given. `scatter` is the sum of squares of the best constant."""
    if isinstance(problem, CompiledProblem) and problem.n_linear == len(start):
        best = solve_linear(problem)
        return Solution(best, problem.residuals(best.point), "linear")
    hint, local = np.array(start), None
    if options.search == "local" or all(value == value for value in start):
        local = _from_start(problem, hint, start, options.max_iter)
        solution = Solution(local, problem.residuals(local.point), "local")
        if options.search == "local" or local.status is Status.MAX_TIME:
            return solution
        if options.search == "auto" and _is_convincing(problem, solution, scatter):
            solution.route = "start"
            return solution
    with np.errstate(all="ignore"):
        return _widen(problem, hint, local, scatter, options)


def _from_start(problem: Problem, hint: np.ndarray, start: list[float], max_iter: int) -> Settled:
    if any(value != value for value in start):  # only linear parameters are missing
        hint = descend(problem.evaluator, np.nan_to_num(hint), problem.box, 0, project=True).point
    local = settle(problem, hint, max_iter)
    if local.status is not Status.CONVERGED:
        return local
    crossed = [
        k for k, value in enumerate(local.point.tolist()) if value < 0 < start[k] and k >= problem.n_linear
    ]
    if (
        crossed
        and isinstance(problem, CompiledProblem)
        and set(crossed) & set(problem.curve.analysis(Structure).scales)
    ):
        with np.errstate(all="ignore"):  # a width that started positive should stay so
            local = settle(problem, most_natural(problem, local.point, relabel=False), max_iter)
    if set(local.insensitive) - _jumps(problem) and local.rss > problem.exact_rss:
        local.status = Status.DEAD_START
    return local


def _jumps(problem: Problem) -> set[int]:
    """The positions of steps, which have no derivative and were checked from gap to gap instead."""
    if isinstance(problem, CompiledProblem) and has_breaks(problem):
        return set(problem.curve.analysis(Structure).breaks)
    return set()


def _is_convincing(problem: Problem, solution: Solution, scatter: float) -> bool:
    """Converged, clearly better than a constant, and with no strong pattern left."""
    best, size = solution.best, len(solution.best.point)
    if best.status is not Status.CONVERGED:
        return False
    if best.rss <= problem.exact_rss:
        return True
    if not best.examination.full_rank and not (best.insensitive and _jumps(problem)):
        return False
    is_clear = (scatter - best.rss) * (problem.n_rows - size) > (30 + 4 * size) * best.rss
    return is_clear and pattern_in(problem, solution.residuals) < PATTERN_LIMIT


def _widen(
    problem: Problem, hint: np.ndarray, local: Settled | None, scatter: float, options: Options
) -> Solution:
    rng = np.random.default_rng(SEED if options.rng is None else options.rng)
    seeds = [local.point] if local is not None and local.rss < np.inf else []
    explorations = explore(problem, hint, seeds, rng)
    solution = None
    while solution is None or not (
        _is_convincing(problem, solution, scatter) or solution.best.status is Status.MAX_TIME
    ):
        with problem.clock.shortened(SEARCH_SHARE) as ran_out:
            exploration = next(explorations, None)
        if exploration is None:
            break
        problem.evaluator.resume()
        solution = _conclude(problem, exploration, hint, local, options.max_iter)
        if ran_out():
            solution.best.status = Status.MAX_TIME
    assert solution is not None
    return solution


def _conclude(
    problem: Problem, exploration: Exploration, hint: np.ndarray, local: Settled | None, max_iter: int
) -> Solution:
    """Polishes the search's best, and lets it beat the start's own minimum only if it is clearly lower."""
    candidates = _ranked(problem, exploration.candidates)
    if isinstance(problem, CompiledProblem):
        candidates = [found._replace(point=most_natural(problem, found.point)) for found in candidates]
    if candidates:
        best, count = _polished(problem, candidates[0].point, max_iter), candidates[0].count
    else:
        best, count = (
            local or unfinished(problem, np.nan_to_num(hint, nan=1.0).clip(*problem.box), Status.MAX_TIME),
            0,
        )
        if best.rss == np.inf and not problem.clock.check():
            best.status = Status.NON_FINITE
    start_rss = None
    if local is not None and local is not best and local.rss < np.inf:
        is_tie = (
            local.rss * handicap(problem, local.point)
            <= best.rss * handicap(problem, best.point) * (1 + 1e-7) + problem.exact_rss
        )
        if is_tie and (local.status is Status.CONVERGED or best.status is not Status.CONVERGED):
            best = local
        else:
            start_rss = local.rss
            candidates.insert(0, Candidate(local.point, local.rss, 1))
    others: list[Candidate] = []
    for found in candidates:
        known = [(best.point, best.rss), *((other.point, other.rss) for other in others)]
        if found.rss < np.inf and not any(
            are_same(problem, *minimum, found.point, found.rss) for minimum in known
        ):
            others.append(found)
    others.sort(key=lambda found: found.rss)
    return Solution(best, problem.residuals(best.point), "search", count, others, exploration, start_rss)


def _ranked(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """The winner on the whole data first. The search's own choice stands unless another is lower there."""
    best = candidates[0] if candidates else None
    for found in candidates[1:]:
        assert best is not None
        if found.rss < best.rss and found.rss * handicap(problem, found.point) < best.rss * handicap(
            problem, best.point
        ):
            best = found
    return sorted(candidates, key=lambda found: found is not best)


def _polished(problem: Problem, point: np.ndarray, max_iter: int) -> Settled:
    settled = settle(problem, point, max_iter)
    if isinstance(problem, CompiledProblem) and settled.status is Status.CONVERGED:
        # Far from the origin, the last digits of a frequency turn its phase round.
        natural = most_natural(problem, settled.point)
        if (natural != settled.point).any():
            return settle(problem, natural, max_iter)
    return settled
