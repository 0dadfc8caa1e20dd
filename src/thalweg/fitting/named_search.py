"""A fit by one of the global methods of `minimize`, on the plain sum of squares."""

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import Status
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.named_method import descend_by
from thalweg.fitting.problem import Problem
from thalweg.local.descent import descend, score
from thalweg.local.history import Watcher
from thalweg.local.settings import LevenbergMarquardt
from thalweg.local.terms import Limits, Outcome
from thalweg.search.course import Evidence, conduct
from thalweg.search.crew import Crew
from thalweg.search.driver import Search
from thalweg.search.labour import Labour
from thalweg.search.settings import GlobalMethod
from thalweg.search.space import Space, middle_of
from thalweg.search.terrain import Errand, Terrain

MAX_STEPS = 200
REACH = 100  # on an open side, in widths of the first region


class SquaresTerrain(Terrain):
    """Its descents are Levenberg-Marquardt's. They go unprobed, since the fit checks its answer anyway."""

    def __init__(self, problem: Problem, space: Space) -> None:
        self.problem, self.evaluator = problem, problem.evaluator
        self.work = np.inf if isinstance(problem, BlackBoxProblem) else self.evaluator.work
        # Further out a periodic model has endless aliases, of which rounding makes some a little lower.
        self.box = (space.centre + REACH * space.widths * [[-1], [1]]).clip(*problem.box)
        problem.watch()

    def values(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        self.evaluator.resume()
        values, is_near = np.full(len(points), np.inf), (points == points.clip(*self.box)).all(axis=1)
        values[is_near] = score(self.evaluator, points[is_near], self.box, project=False)
        return values

    def descend(self, errand: Errand) -> Outcome:
        evaluator, state = self.evaluator, self.evaluator.state
        evaluator.resume()
        if errand.method is not None and not isinstance(errand.method, LevenbergMarquardt):
            return descend_by(errand.method, self.problem, errand.start, errand.limits, None)
        # A black box pays for each column of its Jacobian.
        price, before = 1 if self.work < np.inf else 1 + evaluator.size, int(state["evaluations"])
        steps = min(MAX_STEPS, max((errand.limits.max_evals or 0) // price - 1, 0))
        run = descend(evaluator, errand.start.clip(*self.box), self.box, steps, 1e-13)
        status = Status.CONVERGED if run.status is Status.STALLED else run.status
        return Outcome(run.point, run.rss, status, 0, max(price * (int(state["evaluations"]) - before), 1), 0)


def lacks_region(problem: Problem, start: np.ndarray) -> bool:
    """Whether some parameter has neither both bounds nor a start. A black box needs the bounds, since nothing else
    tells its natural minimum from the equal ones far away.
    """
    is_open = ~np.isfinite(problem.box).all(axis=0)
    return bool((is_open & (np.isnan(start) | isinstance(problem, BlackBoxProblem))).any())


def search_by(
    method: GlobalMethod,
    problem: Problem,
    start: np.ndarray,
    max_iter: int | None,
    rng: np.random.Generator,
    watcher: Watcher | None,
) -> tuple[Outcome, Evidence]:
    integers, is_missing = np.zeros(len(start), bool), np.isnan(start)
    space = Space(problem.box, integers, np.where(is_missing, middle_of(problem.box, integers), start))
    labour = Labour(Crew(SquaresTerrain(problem, space)), problem.clock)
    try:
        return conduct(Search(labour, space, Limits(max_iter=max_iter), rng, watcher), method, not is_missing.all())
    finally:
        problem.clock.news = "descending"
        problem.evaluator.resume()
