"""From one start to a minimum that has been checked."""

from dataclasses import dataclass

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.neighbours import find_lower_neighbour, insensitive_parameters
from thalweg.fitting.precision import overflows, rank_lost_to_rounding
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.starts.breakpoints import has_breaks, slide
from thalweg.fitting.starts.reduction import spread_rows
from thalweg.local.descent import Descent, Examination, descend, examine

PATIENCE = 30  # plain steps before variable projection is tried
MAX_RESTARTS = 25
PILOT_ROWS, LEAST_PILOT_ROWS = 2048, 512
WORK_FOR_PILOT = 5e5  # in one pass over the data
_CUT_SHORT = (Status.MAX_TIME, Status.MAX_EVALS)


@dataclass(slots=True)
class Settled:
    point: np.ndarray
    rss: float
    status: Status
    examination: Examination
    factor: np.ndarray | None = None  # of J, kept where the curvature did not show a minimum
    insensitive: tuple[int, ...] = ()  # variables that have no effect on the fit here
    explanation: str = ""  # of a failure, by a method that has its own words
    columns: np.ndarray | None = None  # the residuals and J of a black box, which would cost calls to get again


def settle(problem: Problem, start: np.ndarray, max_iter: int) -> Settled:
    if isinstance(problem, BlackBoxProblem):
        problem.evaluator.forget_noise()
        return _check_by_neighbours(problem, problem.evaluator.descend_by_differences(start, max_iter), max_iter)
    assert isinstance(problem, CompiledProblem)
    evaluator, box = problem.evaluator, problem.box
    if _suits_pilot(problem) and (settled := _from_pilot(problem, start, max_iter)):
        return settled
    run = descend(evaluator, start, box, min(PATIENCE, max_iter))
    if run.status is Status.CONVERGED and problem.curve.is_smooth:
        examination = examine(evaluator, run.point, box, problem.n_linear < len(start))
        if examination.is_minimum:
            return Settled(run.point, run.rss, run.status, examination)
    with np.errstate(all="ignore"):
        if run.status not in _CUT_SHORT and max_iter > PATIENCE:
            again = [descend(evaluator, point, box, max_iter, 1e-12, project=True) for point in (run.point, start)]
            run = min(run, *again, key=lambda run: run.rss)
            run = min(
                descend(evaluator, run.point, box, max_iter),
                run,
                key=lambda other: other.rss > 2 * run.rss + problem.exact_rss,
            )
        return _check_by_neighbours(problem, run, max_iter)


def _pilot_rows(problem: CompiledProblem) -> int:
    return min(max(PILOT_ROWS, 50 * problem.evaluator.size), problem.n_rows // 8)


def _suits_pilot(problem: CompiledProblem) -> bool:
    is_long = problem.n_rows > 8 * PILOT_ROWS or (
        problem.n_rows > 8 * LEAST_PILOT_ROWS and problem.evaluator.work > WORK_FOR_PILOT
    )
    is_sample_ample = _pilot_rows(problem) >= 20 * problem.evaluator.size
    return is_long and is_sample_ample and problem.curve.is_smooth and problem.noise.root is None


def _from_pilot(problem: CompiledProblem, start: np.ndarray, max_iter: int) -> Settled | None:
    """Does the early steps and the curvature's test on a sample, if the whole data then bears it out."""
    sample = problem.data.take(spread_rows(problem.n_rows, _pilot_rows(problem)), axis=1)
    pilot = problem.on(sample, problem.is_ordered)
    first = descend(pilot.evaluator, start, problem.box, min(PATIENCE, max_iter), 1e-8)
    expected = examine(pilot.evaluator, first.point, problem.box, problem.n_linear < len(start))
    if first.status is not Status.CONVERGED or not expected.is_minimum:
        return None
    run = descend(problem.evaluator, first.point, problem.box, min(12, max_iter))
    examination = examine(problem.evaluator, run.point, problem.box, False)
    if run.status is not Status.CONVERGED or not examination.is_minimum:
        return None
    errors = expected.spread[-1]
    shrinkage = examination.spread[-1] / errors * np.sqrt(problem.n_rows / pilot.n_rows)
    is_near = np.abs(run.point - first.point) <= 10 * errors * (np.sqrt(run.rss / problem.n_rows) + expected.rounding)
    return (
        Settled(run.point, run.rss, run.status, examination)
        if (is_near & (shrinkage > 0.7) & (shrinkage < 1.4)).all()
        else None
    )


def _check_by_neighbours(problem: Problem, run: Descent, max_iter: int) -> Settled:
    """For kinks, saddles, flat directions and black boxes: descend again from any neighbour that is lower."""
    evaluator, box = problem.evaluator, problem.box
    is_black_box = isinstance(problem, BlackBoxProblem)
    for restart in range(MAX_RESTARTS):
        if run.status not in (Status.CONVERGED, Status.STALLED):
            return unfinished(problem, run.point, run.status)
        if has_breaks(problem):
            point, _, box = slide(problem, run.point, run.rss, 1e-10)
            run = descend(evaluator, point, box, max_iter)
        is_smooth = isinstance(problem, CompiledProblem) and problem.curve.is_smooth
        examination = examine(evaluator, run.point, box, is_smooth)
        if is_smooth and examination.is_minimum and run.status is Status.CONVERGED:
            return Settled(run.point, run.rss, run.status, examination)
        factor = evaluator.factor[:-1, :-1].copy()
        if overflows(run.point, factor):
            return unfinished(problem, run.point, Status.PRECISION_LOST)
        lower = find_lower_neighbour(problem, run, examination, factor, restart)
        if lower is None and not evaluator.stopped:
            if not examination.full_rank and rank_lost_to_rounding(problem, run.point):
                return unfinished(problem, run.point, Status.PRECISION_LOST)
            is_regular = run.status is Status.CONVERGED and examination.full_rank and is_black_box
            columns = evaluator.data.copy() if is_black_box else None
            insensitive = () if is_regular else insensitive_parameters(problem, run, examination, factor)
            return Settled(run.point, run.rss, Status.CONVERGED, examination, factor, insensitive, columns=columns)
        if lower is None:
            return unfinished(problem, run.point, evaluator.stopped or run.status)
        if isinstance(problem, BlackBoxProblem):
            run = problem.evaluator.descend_by_differences(lower, max_iter)
        else:
            run = descend(evaluator, lower, problem.box, max_iter, 1e-12, project=True)
            run = descend(evaluator, run.point, problem.box, max_iter)
    return unfinished(problem, run.point, Status.STALLED)


def unfinished(problem: Problem, point: np.ndarray, status: Status) -> Settled:
    """The figures at a point that is no checked minimum. They cost one evaluation past any limit."""
    evaluator = problem.evaluator
    with problem.clock.suspended():
        evaluator.resume()
        run = descend(evaluator, point, problem.box, 0)
    if run.rss == np.inf:
        spread = np.full((len(point) + 1, len(point)), np.nan)
        return Settled(
            point,
            np.inf,
            Status.NON_FINITE if status is not Status.MAX_TIME else status,
            Examination(True, False, 0.0, spread),
        )
    examination = examine(evaluator, point, problem.box, False)
    factor = evaluator.factor[:-1, :-1].copy()
    if status is Status.MAX_ITER and (examination.spread[-1] * np.abs(factor).max(axis=0) > 1e5).any():
        status = Status.DIVERGED
    if status not in _CUT_SHORT and overflows(point, factor):
        status = Status.PRECISION_LOST
    return Settled(point, run.rss, status, examination, factor)
