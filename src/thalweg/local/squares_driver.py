"""Runs Levenberg-Marquardt on residuals that come from Python, to a minimum that has been checked."""

import math

import numpy as np

from thalweg.engine.status import RunEndedError, Status
from thalweg.local.descent import Descent, descend, examine, score
from thalweg.local.driver import Run
from thalweg.local.history import Watcher
from thalweg.local.objective import DIFFERENCES
from thalweg.local.sampled import SampledSquares
from thalweg.local.terms import Limits, Objective, Outcome

MAX_ROUNDS = 20
PROBES = 3
VANISHED = 1e-36  # of the first sum; towards a singular zero the probe would find lower points for ever
FIRST_RADIUS = 100.0  # equations often yield to whole Gauss-Newton steps, with which a fit would leap to aliases


def minimize_squares(
    objective: Objective, start: np.ndarray, box: np.ndarray, limits: Limits, watcher: Watcher | None
) -> Outcome:
    squares = objective.evaluator
    assert isinstance(squares, SampledSquares)
    progress = _Progress(squares, start, limits, watcher)
    outcome = Outcome(start, float(score(squares, start[None].copy(), box, project=False)[0]), Status.STALLED, 0, 0, 0)
    first_value = outcome.value
    if watcher is not None:
        watcher.see(start, outcome.value, 0, 1)
    squares.state["first_radius"] = FIRST_RADIUS
    squares.set_reporter(progress.report)
    for attempt in range(MAX_ROUNDS if limits.max_iter != 0 else 0):
        run = _descend(squares, outcome.point, box, limits.tolerance, attempt > 0 and objective.slopes == DIFFERENCES)
        outcome.point, outcome.value, outcome.status = run.point, run.rss, run.status
        if run.status not in (Status.CONVERGED, Status.STALLED):
            break
        squares.resume()
        has_vanished = run.rss <= (VANISHED * first_value if attempt >= 3 else 0.0)
        if has_vanished or (run.status is Status.CONVERGED and _is_firm(squares, run, box)):
            outcome.status = Status.CONVERGED
            break
        outcome = Run(objective, run.point, box, Limits(limits.tolerance, limits.target)).check(
            progress.travel, first_value
        )
        if outcome.status is not Status.STALLED:
            break
    outcome.iterations = int(squares.state["iterations"])
    if limits.max_iter == 0:
        outcome.status = Status.MAX_ITER
    if watcher is not None and outcome.status is Status.CONVERGED:
        watcher.end_at(outcome.point, outcome.value, 0)
    return outcome


def _descend(
    squares: SampledSquares, start: np.ndarray, box: np.ndarray, tolerance: float, is_careful: bool
) -> Descent:
    gain = min(1e5 * tolerance**2, 1e-3)
    try:
        if is_careful:
            return squares.descend_by_differences(start, 2**40, gain)
        return descend(squares, start, box, 2**40, gain)
    except RunEndedError as spent:
        return Descent(start, math.inf, spent.status)


def _is_firm(squares: SampledSquares, run: Descent, box: np.ndarray) -> bool:
    """Whether J has full rank, and the sum rises in a few directions, in which its columns most nearly cancel.

    A start that did not move may be a saddle, so there all directions are tried.
    """
    examination = examine(squares, run.point, box, test_curvature=False)
    if not examination.full_rank or math.sqrt(run.rss) < 1e3 * examination.rounding:
        return examination.full_rank
    steps = 1e-3 * math.sqrt(run.rss) * examination.spread[:-1].T
    points = (run.point + steps[-PROBES if squares.state["iterations"] else 0 :]).clip(box[0], box[1], order="C")
    return bool((score(squares, points, box, project=False) >= run.rss).all()) and not squares.stopped


class _Progress:
    """Ends a descent whose steps have become negligible, which one towards a singular zero never would by itself."""

    def __init__(self, squares: SampledSquares, start: np.ndarray, limits: Limits, watcher: Watcher | None) -> None:
        self.point, self.state, self.start, self.watcher = squares.point, squares.state, start, watcher
        self.tolerance = limits.tolerance
        self.max_iter = 2000 + 500 * len(start) if limits.max_iter is None else limits.max_iter
        self.last, self.travel = start, np.zeros(len(start))

    def report(self, iteration: int) -> Status | None:
        point = self.point.copy()
        if self.watcher is not None and (status := self.watcher.see(point, float(self.state["value"]), iteration, 0)):
            return status
        step, self.last = np.abs(point - self.last), point
        np.maximum(self.travel, np.abs(point - self.start), out=self.travel)
        if (step <= 0.01 * self.tolerance * self.travel).all():
            return Status.STALLED
        return Status.MAX_ITER if iteration >= self.max_iter else None
