"""Tells a valley whose lowest point is at infinity from one that is level."""

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.problem import Problem
from thalweg.fitting.settle import Settled
from thalweg.fitting.uncertainty import uncertainty_of
from thalweg.local.descent import Descent, descend, examine

CANCELLING = 1e4  # terms this much larger than y, which the data cannot separate, have run away
FAR = 30  # ranges of x from the origin, at which an exponential's amplitude may be beyond float64


def mark_runaway(problem: Problem, settled: Settled) -> None:
    """A descent ends in both, as its gains fall below rounding, but only the level one has a minimum."""
    if settled.status is not Status.CONVERGED or settled.factor is None or settled.rss <= problem.exact_rss:
        return
    entangled = uncertainty_of(problem, settled).entangled
    if entangled and (_terms_cancel(problem, settled, entangled) or _is_a_limit(problem, settled, entangled)):
        is_far = any(np.abs(x).min() > FAR * np.ptp(x) for x in problem.predictors)
        settled.status = Status.PRECISION_LOST if is_far else Status.DIVERGED


def _terms_cancel(problem: Problem, settled: Settled, entangled: list[int]) -> bool:
    assert settled.factor is not None
    effects = np.abs(np.triu(settled.factor) * settled.point).max(axis=0)
    limit = CANCELLING / 10 if isinstance(problem, BlackBoxProblem) else CANCELLING  # differences give out sooner
    return bool(effects[entangled].max() > limit * problem.response_norm)


def _is_a_limit(problem: Problem, settled: Settled, entangled: list[int]) -> bool:
    """Scaling the parameters changes nothing, yet far off they separate. Redundant ones never would."""

    def scaled(factor: float) -> Descent:
        point = settled.point.copy()
        point[entangled] *= factor
        return descend(problem.evaluator, point.clip(*problem.box), problem.box, 0, project=True)

    def separates(run: Descent) -> bool:
        return run.rss < np.inf and examine(problem.evaluator, run.point, problem.box, False).full_rank

    is_level = all(scaled(factor).rss < settled.rss * (1 + 1e-5) for factor in (0.5, 2.0))
    far = (scaled(10.0**exponent) for exponent in range(-24, 25, 4) if exponent)
    return is_level and any(run.rss > settled.rss * (1 + 1e-5) and separates(run) for run in far)
