"""Python's calls into the compiled descent."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thalweg.engine.evaluator import Evaluator
from thalweg.engine.status import STATUSES, Status
from thalweg.local import examination, levenberg_marquardt
from thalweg.local.levenberg_marquardt import RSS, STATUS


class Descent(NamedTuple):
    point: np.ndarray
    rss: float
    status: Status


@dataclass(slots=True)
class Examination:
    full_rank: bool
    is_minimum: bool
    rounding: float
    spread: np.ndarray  # the factor's inverse, and then a row of unit standard errors


def score(evaluator: Evaluator, points: np.ndarray, box: np.ndarray, project: bool = True) -> np.ndarray:
    """Each point's sum of squares. Projection overwrites the linear parameters with their best values."""
    return _run(evaluator, points, box, -1, 0.0, project)[:, RSS]


def race(
    evaluator: Evaluator, points: np.ndarray, box: np.ndarray, max_iter: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Moves each point downhill, with projection. Returns the sums of squares, and which runs were cut short."""
    outcomes = _run(evaluator, points, box, max_iter, tolerance, True)
    return outcomes[:, RSS], outcomes[:, STATUS] == STATUSES.index(Status.MAX_ITER)


def descend(
    evaluator: Evaluator,
    start: np.ndarray,
    box: np.ndarray,
    max_iter: int,
    tolerance: float = 0.0,
    project: bool = False,
) -> Descent:
    """One run, by default to the last digits."""
    points = start[None].copy()
    rss, status = _run(evaluator, points, box, max_iter, tolerance, project).tolist()[0]
    return Descent(points[0], rss, STATUSES[int(status)])


def examine(evaluator: Evaluator, point: np.ndarray, box: np.ndarray, test_curvature: bool) -> Examination:
    """For the point at which the evaluator's last descent ended."""
    spread = np.empty((len(point) + 1, len(point)))
    test = examination.THOROUGH if test_curvature else examination.UNTESTED
    full_rank, is_minimum, rounding = examination.examine.run(evaluator.workspace, point, box, spread, test)
    evaluator.raise_any_error()
    return Examination(full_rank, is_minimum, rounding, spread)


def _run(
    evaluator: Evaluator, points: np.ndarray, box: np.ndarray, max_iter: int, tolerance: float, project: bool
) -> np.ndarray:
    outcomes = np.empty((len(points), 2))
    levenberg_marquardt.descend_each.run(evaluator.workspace, points, box, outcomes, max_iter, tolerance, int(project))
    evaluator.raise_any_error()
    return outcomes
