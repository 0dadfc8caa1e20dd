"""The commonest fit, with as little Python as possible around its kernels.

A small, smooth problem whose start leads straight to a convincing minimum takes some 15 microseconds of
arithmetic, and the layers of `solve` would add three times that. Anything else is left to `solve`.
"""

import numpy as np

from thalweg.engine.status import CONVERGED, Status
from thalweg.fitting.linear import MAX_STEPS, is_sensitive
from thalweg.fitting.pattern import PATTERN_LIMIT, beats_a_constant, may_miss_a_bump, pattern_along
from thalweg.fitting.posing import PosedCurve
from thalweg.fitting.problem import WORK_WITHOUT_HOOK
from thalweg.fitting.settle import PATIENCE, Settled
from thalweg.fitting.solve import Solution
from thalweg.fitting.starts.natural import may_have_lost_labels
from thalweg.local import examination, levenberg_marquardt
from thalweg.local.descent import Examination

_CONVERGED = Status.CONVERGED
_TESTS = {False: int(examination.THOROUGH), True: int(examination.UNTESTED)}  # by whether the model is linear


def solve_directly(posed: PosedCurve, search: str) -> Solution | None:
    curve, observations, box, start = posed.curve, posed.observations, posed.box, posed.start
    size, is_linear = len(start), curve.n_linear == len(start)
    if not (size and curve.is_smooth and curve.program.work_per_row * observations.n_rows <= 10 * WORK_WITHOUT_HOOK):
        return None
    evaluator = posed.evaluator()
    workspace, outcome, spread = evaluator.workspace, np.empty((1, 2)), np.empty((size + 1, size))
    if is_linear:
        points = np.zeros((1, size)).clip(*box) if posed.parameters.bounds else np.zeros((1, size))
    else:
        points = np.array([start])  # a missing start is NaN, which ends the descent at once
    levenberg_marquardt.descend_each.run(workspace, points, box, outcome, MAX_STEPS if is_linear else PATIENCE, 0.0, 0)
    (rss, status), point = outcome.tolist()[0], points[0]
    if status != CONVERGED:
        return None
    _, is_minimum, rounding = examination.examine.run(workspace, point, box, spread, _TESTS[is_linear])
    best = Settled(point, rss, _CONVERGED, Examination(True, True, rounding, spread))
    if not is_minimum or (is_sensitive(best) if is_linear else may_have_lost_labels(curve, start, point.tolist())):
        return None
    residuals = evaluator.residuals(point)
    if is_linear or search == "local":
        return Solution(best, residuals, "linear" if is_linear else "local")
    if (
        beats_a_constant(rss, observations.scatter, observations.n_rows, size)
        and pattern_along(observations, residuals, size) < PATTERN_LIMIT
        and not (
            len(terms := curve.amplitudes) > 1
            and may_miss_a_bump(observations, residuals, point[terms], spread[-1, terms], rss)
        )
    ):
        return Solution(best, residuals, "start")
    return None
