"""One run under MATLAB's options: its stopping rules, output functions, display and exit flag."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg.engine.status import Status
from thalweg.errors import InputError
from thalweg.local.history import Iterate
from thalweg.matlab.options import Options
from thalweg.matlab.structs import Struct, is_empty
from thalweg.minimizing.result import MinimizeResult

_LIMITS = {
    "MaxIterations": "max_iter", "MaxGenerations": "max_iter", "MaxFunctionEvaluations": "max_evals",
    "MaxTime": "max_time", "ObjectiveLimit": "target", "FitnessLimit": "target",
}  # fmt: skip
_TOLERANCES = ("StepTolerance", "FunctionTolerance", "OptimalityTolerance", "MaxStallGenerations", "MaxStallIterations")
_FLAGS = {Status.CONVERGED: 1, Status.MAX_ITER: 0, Status.MAX_EVALS: 0, Status.STOPPED: -1}
_STOPPED = (-1, "Stopped by the output function.")
_LEVEL = "The progress is below the tolerance."
_ENDLESS = 10**9


class Run:
    """`optimality` gives the largest slope at a point, for the one tolerance that needs it."""

    def __init__(self, options: Options, start: Any, optimality: Callable[[Any], float] | None = None) -> None:
        self.options, self.optimality, self.last = options, optimality, Iterate(start, math.nan, 0, 0)
        self.reason: tuple[int, str] | None = None  # why a rule of the user's ended the run
        self.is_global = options.solver in ("ga", "simulannealbnd")
        self.on_generation: Callable[[], None] | None = None
        # The iterations over which a gain is judged. A simplex or a population may long stand still.
        self.stall = options.get("MaxStallGenerations") or options.get("MaxStallIterations")
        usual = {"ga": 50, "simulannealbnd": 500 * np.size(start), "fminsearch": 10 * np.size(start)}
        self.window = int(min(self.stall or usual.get(options.solver, 1), _ENDLESS))
        self.values: deque[float] = deque(maxlen=self.window + 1)

    def arguments(self) -> dict[str, Any]:
        """For `minimize` or `least_squares`."""
        options = self.options
        given = {_LIMITS[name]: value for name, value in options.items() if name in _LIMITS and value is not None}
        arguments = {name: value for name, value in given.items() if math.isfinite(value)}
        if given.get("max_iter") == math.inf and not self.is_global:  # a descent has a limit of its own
            arguments["max_iter"] = _ENDLESS
        is_watched = any(options.get(name) is not None for name in (*_TOLERANCES, "OutputFcn")) or self.on_generation
        if is_watched or str(options.Display).startswith("iter"):
            arguments["callback"] = self._see
            if self._is_stopped_by_user(self.last, "init"):
                self.reason, arguments["max_evals"] = _STOPPED, 1
        return arguments

    def _see(self, step: Iterate) -> bool:
        if self.on_generation is not None:
            self.on_generation()
        if str(self.options.Display).startswith("iter"):
            print(f"{'Iteration':>10}{'Func-count':>12}{'f(x)':>16}\n" * (not self.last.nit), end="")
            print(f"{step.nit:>10}{step.nfev:>12}{step.fun:>16.8g}")
        self.values.append(step.fun)
        self.reason = _STOPPED if self._is_stopped_by_user(step, "iter") else self._rule(step)
        self.last = step
        return self.reason is not None

    def _rule(self, step: Iterate) -> tuple[int, str] | None:
        options, least_slope = self.options, self.options.get("OptimalityTolerance")
        if least_slope and self.optimality and self.optimality(step.x) < least_slope:
            return 1, "The gradient is below OptimalityTolerance."
        if options.solver == "fminsearch":  # it needs both of its tolerances, where both are given
            tests = {self._is_short: options.StepTolerance, self._is_level: options.FunctionTolerance}
            holds = [test(step) for test, tolerance in tests.items() if tolerance]
            return (1, _LEVEL) if holds and all(holds) else None
        if self._is_short(step):
            return 2, "The step is below StepTolerance."
        return (1 if self.is_global else 3, _LEVEL) if self._is_level(step) else None

    def _is_short(self, step: Iterate) -> bool:
        moved, tolerance = np.abs(np.subtract(step.x, self.last.x)), self.options.get("StepTolerance") or 0
        return bool(moved.any() and (moved < tolerance * (1 + np.abs(step.x))).all())

    def _is_level(self, step: Iterate) -> bool:
        tolerance = self.options.FunctionTolerance
        if len(self.values) <= self.window or not (tolerance or self.stall):
            return False
        gain = (self.values[0] - step.fun) / self.window
        return gain <= (1e-6 if tolerance is None else tolerance) * (1 + abs(step.fun))

    def _is_stopped_by_user(self, step: Iterate, state: str) -> bool:
        functions = self.options.OutputFcn or []
        values = Struct(iteration=step.nit, funccount=step.nfev, fval=step.fun, resnorm=step.fun)
        answers = [call(step.x, values, state) for call in (functions if np.iterable(functions) else [functions])]
        return any(answers)

    def conclude(self, result: MinimizeResult, **fields: Any) -> tuple[int, Struct]:
        """The exit flag and the output structure."""
        options, status = self.options, result.status
        if status is Status.NON_FINITE:
            raise InputError(result.message)
        flag, message = self.reason or (self._flag(result), _in_matlab_words(result.message, options))
        self._is_stopped_by_user(Iterate(result.x, result.fun, result.nit, result.nfev), "done")
        display = str(options.Display)
        if display.startswith(("final", "iter")) or (display.startswith("notify") and flag <= 0):
            print(message)
        return flag, Struct(
            iterations=result.nit, funcCount=result.nfev, algorithm=result.method, message=message, **fields
        )

    def _flag(self, result: MinimizeResult) -> int:
        options, status = self.options, result.status
        if (tolerance := options.get("ConstraintTolerance")) is not None and result.violation > tolerance:
            return -2
        if status is Status.INFEASIBLE:
            return -2 if tolerance is None else 1
        if status in (Status.TARGET, Status.DIVERGED):
            return 5 if status is Status.TARGET and self.is_global else -3
        most = options.get("MaxGenerations") or options.get("MaxIterations") or math.inf
        if self.is_global and result.nit >= most:
            return 0
        return -5 if status is Status.MAX_TIME else _FLAGS.get(status, 0)


def _in_matlab_words(message: str, options: Options) -> str:
    for theirs, ours in _LIMITS.items():
        if theirs in options and "_" in ours:
            message = message.replace(ours, theirs)
    return message


def as_box(lb: Any, ub: Any, size: int) -> np.ndarray:
    """Rows of lower and upper bounds. As in MATLAB, a short one leaves the last variables open."""
    box = np.repeat([[-np.inf], [np.inf]], size, axis=1)
    for row, name, given in zip(box, ("lb", "ub"), (lb, ub), strict=True):
        values = np.ravel([] if is_empty(given) else given)
        if values.size > size or values.dtype.kind not in "iuf":
            raise InputError(f"{name} must hold a number for each of the {size} variables, not {given!r:.80}.")
        row[: values.size] = values
    return box
