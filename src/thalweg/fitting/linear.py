"""Models that are linear in their parameters, whose one minimum needs no start and no search."""

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.noise import PLAIN
from thalweg.fitting.precision import rank_lost_to_rounding
from thalweg.fitting.problem import CompiledProblem
from thalweg.fitting.settle import Settled, unfinished
from thalweg.local.descent import descend, examine

WORTH_REFINING = 3e-13  # the relative error of a parameter
MAX_STEPS = 30
MAX_REFINED_CELLS = 200_000


def solve_linear(problem: CompiledProblem, start: list[float]) -> Settled:
    """Without damping the first step is the solution, and any further ones refine it.

    The start matters only for what the data leaves open.
    """
    evaluator, box = problem.evaluator, problem.box
    run = descend(evaluator, np.zeros(box.shape[1]).clip(box[0], box[1]), box, MAX_STEPS)
    if run.status not in (Status.CONVERGED, Status.STALLED):
        return unfinished(problem, run.point, run.status)
    examination = examine(evaluator, run.point, box, False)
    settled = Settled(run.point, run.rss, Status.CONVERGED, examination)
    if not examination.full_rank:
        again = descend(evaluator, np.nan_to_num(start).clip(box[0], box[1]), box, MAX_STEPS)
        if again.rss <= run.rss * (1 + 1e-12) + problem.exact_rss:
            settled.point, settled.rss = again.point, again.rss
        settled.factor = evaluator.factor[:-1, :-1].copy()
        if rank_lost_to_rounding(problem, run.point):
            settled.status = Status.PRECISION_LOST
    elif problem.noise is PLAIN and problem.n_rows * len(run.point) <= MAX_REFINED_CELLS and is_sensitive(settled):
        _refine(problem, settled)
    return settled


def is_sensitive(settled: Settled) -> bool:
    rounding, errors = settled.examination.rounding, settled.examination.spread[-1].tolist()
    for index, value in enumerate(settled.point.tolist()):
        if rounding * errors[index] > WORTH_REFINING * abs(value):
            return True
    return False


def _refine(problem: CompiledProblem, settled: Settled) -> None:
    """Iterative refinement with the columns and residuals in extended precision, where the machine has it."""
    curve, inverse = problem.curve, settled.examination.spread[:-1]
    data, point = problem.data.astype(np.longdouble), settled.point.astype(np.longdouble)
    columns = np.empty((len(point), problem.n_rows), np.longdouble)
    with np.errstate(all="ignore"):
        for column, slope in zip(columns, curve.slopes, strict=True):
            column[:] = curve.evaluate(slope, data, problem.givens, point)
        residuals = data[0] - curve.evaluate(curve.model, data, problem.givens, point)
        if problem.weighted:
            columns, residuals = columns * data[1], residuals * data[1]
        # The columns times the inverse should be orthonormal; what they lack of that corrects the inverse.
        orthonormal = inverse.T @ columns
        gram = (orthonormal @ orthonormal.T).astype(np.float64)
        inverse = np.linalg.solve(np.linalg.cholesky(gram), inverse.T).T
        for _ in range(2):
            step = inverse @ (columns @ residuals @ inverse)
            point, residuals = point + step, residuals - step @ columns
    refined = point.astype(np.float64)
    if (refined == refined.clip(problem.box[0], problem.box[1])).all():
        settled.point, settled.rss = refined, float(residuals @ residuals)
        settled.examination.spread[:] = [*inverse, np.hypot.reduce(inverse, axis=1)]
