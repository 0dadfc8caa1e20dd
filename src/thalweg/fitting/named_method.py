"""A fit by one of the general minimizers, on the plain sum of squares."""

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.posing import Posed
from thalweg.fitting.problem import Problem
from thalweg.fitting.settle import Settled, unfinished
from thalweg.local.driver import Run
from thalweg.local.explanations import explain
from thalweg.local.history import Watcher
from thalweg.local.methods import store_for
from thalweg.local.objective import DIFFERENCES, SQUARES
from thalweg.local.settings import Method
from thalweg.local.terms import Limits, Objective, Outcome


def watcher_of(posed: Posed) -> Watcher:
    """Keeps iterates in the model's order, fixed parameters included."""
    return Watcher(lambda point: np.array(posed.values_at(point)), True, None)


def descend_by(method: Method, problem: Problem, start: np.ndarray, limits: Limits, watcher: Watcher | None) -> Outcome:
    is_black_box = isinstance(problem, BlackBoxProblem)
    objective = Objective(problem.evaluator, DIFFERENCES if is_black_box else SQUARES, is_compiled=not is_black_box)
    problem.watch()
    problem.evaluator.state["iterations"] = 0
    box = problem.box if np.isfinite(problem.box).any() else None
    return Run(objective, start, box, limits, watcher).minimize(method, store_for(method, len(start), False))


def settle_by(
    method: Method, posed: Posed, problem: Problem, start: np.ndarray, max_iter: int | None, watcher: Watcher | None
) -> Settled:
    limits = Limits(max_iter=max_iter)
    outcome = descend_by(method, problem, start, limits, watcher)
    if isinstance(problem, BlackBoxProblem):
        problem.evaluator.differences.central = True
    settled = unfinished(problem, outcome.point, outcome.status)
    if outcome.status is not Status.CONVERGED and outcome.value < np.inf:
        settled.status = outcome.status
        settled.explanation = explain(outcome, method, limits, problem.clock.max_time, lambda k: posed.names_of([k])[0])
    return settled
