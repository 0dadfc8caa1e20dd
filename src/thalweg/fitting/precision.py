"""Fits that end where float64 gives out, rather than at a minimum."""

import numpy as np

from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.local.descent import descend, examine

LARGEST = 1e280
FAR = 1e3  # an origin this many ranges of x away


def overflows(point: np.ndarray, factor: np.ndarray) -> bool:
    """As the amplitude of an exponential does when x is far from zero."""
    return not (np.abs(point).max(initial=0.0) < LARGEST and np.abs(factor).max(initial=0.0) < LARGEST)


def rank_lost_to_rounding(problem: Problem, point: np.ndarray) -> bool:
    """Whether dependent columns become independent with equal weights and, in a linear model, a near origin."""
    if not isinstance(problem, CompiledProblem):
        return False
    data, is_changed = problem.data.copy(), False
    if problem.weighted and data[1].max() > 1e6 * np.median(data[1]):
        data[1], is_changed = 1.0, True
    for x in data[1 + problem.weighted :][: problem.n_predictors] if problem.n_linear == len(point) else ():
        if np.abs(x).min() > FAR * np.ptp(x) > 0:
            x -= x.min() - 0.1 * np.ptp(x)
            is_changed = True
    if not is_changed:
        return False
    problem.curve.fill_derived(data, problem.givens)
    tamer = problem.on(data, problem.is_ordered)
    run = descend(tamer.evaluator, point, problem.box, 0)
    return run.rss < np.inf and examine(tamer.evaluator, point, problem.box, False).full_rank
