"""Fits under a robust loss, whose scale is found together with the parameters."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.posing import Posed
from thalweg.fitting.problem import Problem
from thalweg.fitting.scales import deviation_of, roughness_of
from thalweg.fitting.settle import settle, unfinished
from thalweg.fitting.solve import Options, Solution, solve
from thalweg.fitting.starts.catalogue import are_same
from thalweg.fitting.starts.explore import Candidate
from thalweg.local.descent import descend
from thalweg.local.differences import quantile_of

LEAST_SCALE = 1e-9  # relative to y, for data that is exact but for its outliers
MAX_ROUNDS = 100
T = TypeVar("T")


def solve_with_noise(posed: Posed, problem: Problem, options: Options) -> tuple[Problem, Solution]:
    """Also gives the problem that was solved, which under a robust loss has the scale that was found."""
    if not posed.noise.is_robust or posed.noise.is_scale_given:
        return problem, solve(posed, problem, options)
    with np.errstate(all="ignore"):
        scale = max(roughness_of(problem), 1e3 * least_scale(problem))
        for _ in range(3):
            problem = problem.under(posed.noise.at(scale))
            solution = solve(posed, problem, options)
            if solution.best.rss == math.inf or solution.best.status is Status.MAX_TIME:
                return problem, solution
            searched_at, (scale, point) = scale, _scale_and_point(problem, solution.best.point)
            # Under another scale, another minimum may be the deepest.
            if 0.5 < scale / searched_at < 2 or solution.route == "local":
                break
        problem = problem.under(posed.noise.at(scale))
        if options.is_lm and not options.history and options.max_iter is None:
            return problem, _carried(problem, solution, point, options)
        return problem, solve(posed, problem, options)


def least_scale(problem: Problem) -> float:
    sizes = np.abs(problem.data[0] * problem.factors)
    return LEAST_SCALE * float(quantile_of(sizes, 0.5) or sizes.mean() or 1.0)


def steady_scale(scale: float, refit: Callable[[float], tuple[float, T]]) -> tuple[float, T]:
    """The scale that the residuals of a fit at that scale give back. `refit` gives their scale, and the fit."""
    previous, previous_change = math.nan, math.nan
    for _ in range(MAX_ROUNDS):
        found, fit = refit(scale)
        change = math.log(found / scale)
        if abs(change) < 1e-7:
            break
        slope = (change - previous_change) / math.log(scale / previous) if scale != previous else math.nan
        step = change / -slope if slope < -0.25 else change  # a secant, which also ends an oscillation
        previous, previous_change, scale = scale, change, scale * math.exp(step if abs(change) < 0.1 else change)
    return scale, fit


def _scale_and_point(problem: Problem, point: np.ndarray) -> tuple[float, np.ndarray]:
    least = least_scale(problem)

    def refit(scale: float) -> tuple[float, np.ndarray]:
        nonlocal point
        point = problem.under(problem.noise.at(scale)).polish(point, 200, 1e-15).point
        found = deviation_of(problem.plain.residuals(point), len(point))
        return scale if problem.clock.check() else max(found, least), point

    return steady_scale(problem.noise.knob, refit)


def _carried(problem: Problem, solution: Solution, point: np.ndarray, options: Options) -> Solution:
    """The same minima at the last scale."""
    status = solution.best.status
    best = (
        settle(problem, point, options.max_steps) if status is Status.CONVERGED else unfinished(problem, point, status)
    )
    known = [Candidate(best.point, best.rss, solution.count)]
    for other in solution.others:
        run = descend(problem.evaluator, other.point, problem.box, 100, 1e-9)
        if run.rss < math.inf and not any(are_same(problem, *found[:2], run.point, run.rss) for found in known):
            known.append(Candidate(run.point, run.rss, other.hits))
    first, *others = known
    others.sort(key=lambda found: found.rss)
    solution.best, solution.residuals, solution.others = best, problem.residuals(first.point), others
    return solution
