"""A sum of squares whose terms come from calls of a Python function."""

import math
from collections.abc import Callable
from operator import gt

import numpy as np

from thalweg.engine.evaluator import Evaluator, reader
from thalweg.engine.state import LINEAR, VALUE
from thalweg.engine.status import RunEndedError, Status
from thalweg.local.descent import Descent, descend
from thalweg.local.differences import EPSILON, Differences, length, quantile_of

Misfit = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class SampledSquares(Evaluator):
    """The residuals are `y - differences.function(point)`. `jacobian(point, columns)` may replace the differences.

    `misfit` takes the function's values to other residuals, and to how fast each falls as its value rises.
    """

    def __init__(
        self,
        differences: Differences,
        y: np.ndarray,
        n_linear: int = 0,
        jacobian: Callable[[np.ndarray, np.ndarray], None] | None = None,
        misfit: Misfit | None = None,
    ) -> None:
        self.misfit = misfit
        size = differences.box.shape[1]
        self.differences, self.response_norm = differences, length(y)
        super().__init__(reader(size, n_linear), np.zeros((size + 1, len(y))), response_norm=self.response_norm)
        self.largest = np.full(size, math.inf)  # a trial beyond these sizes fails without a call
        self.filler = _Filler(self, y, jacobian)
        self.set_hook(self.filler, fills_data=True)

    def forget_noise(self) -> None:
        """What was measured at one minimum need not hold at another."""
        self.differences.noise, self.state["response_norm"] = 0.0, self.response_norm

    def descend_by_differences(self, start: np.ndarray, max_iter: int, tolerance: float = 1e-14) -> Descent:
        """Forward differences come close, and central ones give the last digits and the errors."""
        differences = self.differences
        differences.central = False
        run = descend(self, start, differences.box, max_iter, max(tolerance, 1e-8))
        if run.status not in (Status.CONVERGED, Status.STALLED) and (max_iter or run.rss == math.inf):
            return run
        scatter = 1.5 * quantile_of(np.abs(self.data[0]), 0.5) if differences.has_scatter else 0.0
        if not differences.noise and differences.measure_noise(run.point, self.filler.curve_at(run.point), scatter):
            # Only the part of the noise that lies along the residuals blurs their sum of squares.
            along = 1.5 / math.sqrt(self.data.shape[1]) + (differences.noise / math.sqrt(run.rss) if run.rss else 1.0)
            self.state["response_norm"] = self.response_norm + min(along, 1.0) * differences.noise / EPSILON
            return self.descend_by_differences(run.point, max_iter, tolerance)
        differences.central = True
        final = descend(
            self, run.point, differences.box, max_iter, 0.0 if differences.noise and max_iter else tolerance
        )
        return final if final.rss < math.inf else run._replace(status=final.status)


class _Filler:
    """The hook. It holds only the evaluator's arrays, so that the two form no cycle."""

    def __init__(
        self, squares: SampledSquares, y: np.ndarray, jacobian: Callable[[np.ndarray, np.ndarray], None] | None
    ) -> None:
        self.y, self.jacobian, self.differences = y, jacobian, squares.differences
        self.columns, self.point, self.state = squares.data, squares.point, squares.state
        self.largest, self.n_linear = squares.largest, squares.program.n_linear
        self.misfit = squares.misfit
        self.last: tuple[bytes, np.ndarray] = (b"-", y)

    def __call__(self, request: int) -> Status | None:
        try:
            return self.differences.check() or self._fill(self.point.copy(), request)
        except RunEndedError as spent:
            return spent.status

    def curve_at(self, point: np.ndarray) -> np.ndarray:
        if self.last[0] != (key := point.tobytes()):  # a gradient is asked for after its value
            self.last = key, self.differences.function(point)
        return self.last[1]

    def _fill(self, point: np.ndarray, request: int) -> Status | None:
        if any(map(gt, map(abs, point.tolist()), self.largest.tolist())):
            self.columns[0] = np.inf
            return None
        curve = self.curve_at(point)
        self.columns[0], gains = (self.y - curve, None) if self.misfit is None else self.misfit(curve)
        misfit = length(self.columns[0])
        if request == VALUE or not misfit * misfit < self.state["ceiling"] * (1 + 1e-12):
            return None
        if self.jacobian is not None:
            self.jacobian(point, self.columns[1:])
            return None
        count = self.n_linear if request == LINEAR else len(point)
        status = self.differences.fill(self.columns[1 : count + 1], point, curve, misfit, self.n_linear)
        if gains is not None:
            self.columns[1:] *= gains
        self.state["derivative_error"] = self.differences.error
        return status
