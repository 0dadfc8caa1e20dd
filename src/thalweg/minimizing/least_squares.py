"""`thalweg.least_squares`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.dense import square_of
from thalweg.engine.state import PRODUCT
from thalweg.engine.status import RunEndedError, Status
from thalweg.errors import InputError
from thalweg.local.differences import Differences, length
from thalweg.local.methods import MAX_FACTORED, load_kernels, refuse_above
from thalweg.local.objective import DIFFERENCES, SQUARES
from thalweg.local.sampled import SampledSquares
from thalweg.local.settings import LevenbergMarquardt, Method
from thalweg.local.squares_driver import minimize_squares
from thalweg.local.terms import Limits, Objective, Outcome
from thalweg.minimizing.arguments import as_box, as_limits, as_start, open_box, quiet_errors, watcher_for
from thalweg.minimizing.callables import as_array
from thalweg.minimizing.jit import Bound, Jitted
from thalweg.minimizing.minimize import minimize
from thalweg.minimizing.result import MinimizeResult
from thalweg.search.settings import as_any_method


def least_squares(
    residuals: Callable[..., Any],
    x0: Any,
    jac: Callable[..., Any] | None = None,
    bounds: Any = None,
    *,
    args: Any = (),
    method: str | Method = "lm",
    tol: float | None = None,
    target: float | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    callback: Callable[..., Any] | None = None,
    history: bool = False,
    rng: Any = None,
) -> MinimizeResult:
    """Find a local minimum of the sum of the squares of ``residuals(x, *args)``.

    The result's `fun` is that sum, with no factor of a half. `jac` returns a row of derivatives for each
    residual; without it they are exact for a function wrapped in `jit`, and else finite differences. The
    method is Levenberg-Marquardt, or any of those of `minimize`, whose other options also hold here.
    `bounds` are pairs as for `minimize`, and not SciPy's (lower bounds, upper bounds).

    Examples
    --------
    >>> import thalweg as tw
    >>> tw.least_squares(lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1]).x.round(6)
    array([1., 1.])
    """
    if not callable(residuals) or not (jac is None or callable(jac)):
        raise InputError("residuals must be a function, and so must jac if it is given.")
    (start, shape), chosen = as_start(x0), as_any_method(method)
    args = args if isinstance(args, tuple) else (args,)
    if not isinstance(chosen, LevenbergMarquardt):
        function, grad = _sum_of_squares(residuals, jac)
        result = minimize(
            function, x0, args=args, method=chosen, grad=grad, bounds=bounds, tol=tol, target=target, max_iter=max_iter,
            max_evals=max_evals, max_time=max_time, callback=callback, history=history, rng=rng,
        )  # fmt: skip
        result.add_function(residuals, args, start, None if bounds is None else as_box(bounds, start, shape))
        return result
    refuse_above(MAX_FACTORED, chosen, start.size)
    box = open_box(start.size) if bounds is None else as_box(bounds, start, shape)
    limits, watcher = as_limits(tol, target, max_iter, max_evals, max_time), watcher_for(shape, history, callback)
    if max_time is not None:
        load_kernels(chosen)

    def given_jacobian(point: np.ndarray, columns: np.ndarray) -> None:
        assert jac is not None
        columns[:] = as_array(jac(point.reshape(shape).copy(), *args), columns.shape[::-1], "jac").T

    def solved(function: Callable[[np.ndarray], Any], jacobian: Any, is_compiled: bool) -> Outcome:
        calls = _Calls(function, jacobian, start, limits, Clock(max_time, False))
        if watcher is not None:
            watcher.count_values = lambda: calls.n_values
        with np.errstate(**quiet_errors()):
            return calls.accounted(_solve(calls, start, box, limits, watcher, is_compiled))

    def solved_compiled(bound: Bound) -> Outcome:
        return solved(bound.values_at, lambda x, out: bound.objective.products(x, PRODUCT, out), True)

    if isinstance(residuals, Jitted) and jac is None:
        outcome = residuals.solve(solved_compiled, start, shape, args, "jacobian", box)
    else:
        outcome = solved(lambda point: residuals(point.reshape(shape).copy(), *args), jac and given_jacobian, False)
    result = MinimizeResult(outcome, shape, chosen, limits, max_time, watcher.history if watcher else None)
    result.add_function(residuals, args, start, box)
    return result


def _sum_of_squares(residuals: Callable[..., Any], jac: Callable[..., Any] | None) -> tuple[Callable[..., Any], Any]:
    """The objective and its `grad`, for the methods that know nothing of residuals."""
    if isinstance(residuals, Jitted) and jac is None:
        return Jitted(lambda x, *args: np.sum(np.square(residuals(x, *args)))), None

    def objective(x: np.ndarray, *args: Any) -> Any:
        values = _as_residuals(residuals(x.copy(), *args))
        if jac is None:
            return values @ values
        return values @ values, 2 * values @ as_array(jac(x, *args), (values.size, x.size), "jac")

    return objective, jac is not None


def _as_residuals(values: Any) -> np.ndarray:
    if values is None or not np.size(values):
        raise InputError(f"residuals must return at least one number, but it returned {values!r:.80}.")
    return as_array(values, (np.size(values),), "residuals").astype(np.float64)


def _solve(
    calls: "_Calls", start: np.ndarray, box: np.ndarray, limits: Limits, watcher: Any, is_compiled: bool
) -> Outcome:
    differences = Differences(calls.residuals, box, length(calls.first), lambda: None)
    differences.follows_a_path = True
    squares = SampledSquares(differences, np.zeros(len(calls.first)), jacobian=calls.jacobian and calls.fill_jacobian)
    objective = Objective(squares, SQUARES if calls.jacobian else DIFFERENCES, is_compiled=is_compiled)
    return minimize_squares(objective, start, box, limits, watcher)


class _Calls:
    """Counts the calls, those for differences included, holds them to the budgets, and keeps the best point."""

    def __init__(
        self, function: Callable[[np.ndarray], Any], jacobian: Any, start: np.ndarray, limits: Limits, clock: Clock
    ) -> None:
        self.function, self.jacobian, self.limits, self.clock = function, jacobian, limits, clock
        self._start_key, self.n_values, self.n_jacobians = start.tobytes(), 1, 0
        with np.errstate(**quiet_errors()):
            self.first = _as_residuals(function(start))
            self.best, self.best_value = start, min(math.inf, length(self.first) ** 2)

    def residuals(self, point: np.ndarray) -> np.ndarray:
        if point.tobytes() == self._start_key:
            return self.first
        if self.best_value <= self.limits.target:
            raise RunEndedError(Status.TARGET)
        if status := self.clock.check():
            raise RunEndedError(status)
        if self.n_values >= (self.limits.max_evals or math.inf):
            raise RunEndedError(Status.MAX_EVALS)
        self.n_values += 1
        values = as_array(self.function(point), self.first.shape, "residuals").astype(np.float64)
        if (value := square_of.run(values)) < self.best_value:
            self.best, self.best_value = point.copy(), value
        return values

    def fill_jacobian(self, point: np.ndarray, columns: np.ndarray) -> None:
        self.n_jacobians += 1
        self.jacobian(point, columns)

    def accounted(self, outcome: Outcome) -> Outcome:
        outcome.n_values, outcome.n_gradients = self.n_values, self.n_jacobians
        if not outcome.value <= self.best_value * (1 + 1e-13):
            outcome.point, outcome.value = self.best, self.best_value
        if outcome.value <= self.limits.target:
            outcome.status = Status.TARGET
        return outcome
