"""A plain Python objective, with its gradient and Hessian if they were given, behind the evaluator's hook."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.objective import HookedObjective
from thalweg.engine.state import ANNOUNCEMENT, GRADIENT, HESSIAN
from thalweg.engine.status import Status
from thalweg.engine.workspace import FIELDS, Hook
from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.local.curvature import BY_DIFFERENCES, BY_MATRIX
from thalweg.local.objective import DIFFERENCES, JOINT, SEPARATE
from thalweg.local.terms import Objective

VALUE_WORD = FIELDS.index("value")
_GRADIENT, _HESSIAN, _ANNOUNCEMENT = int(GRADIENT), int(HESSIAN), int(ANNOUNCEMENT)


def plain_objective(
    function: Callable[..., Any],
    grad: Any,
    hess: Any,
    args: Sequence[Any],
    shape: Shape,
    store: np.ndarray,
    clock: Clock | None,
    ahead: "Lookahead | None",
) -> Objective:
    """`grad=True` says that the function returns its gradient too. The Hessian is written into `store`.

    `ahead` gives the values in its place, and gets the points of finite differences all at once.
    """
    size = math.prod(shape)
    evaluator = HookedObjective(size)
    workspace, point, gradient = evaluator.workspace, evaluator.point.reshape(shape), evaluator.gradient

    def hook(request: int) -> Status | None:
        if request == _HESSIAN:
            store[:size] = as_array(hess(point.copy(), *args), (size, size), "hess")
        elif request == _GRADIENT and grad is not True:
            gradient[:] = as_array(grad(point.copy(), *args), (size,), "grad")
        else:
            value = function(point.copy(), *args)
            if grad is True:
                value, gradient[:] = value_and_gradient(value, size)
            workspace[VALUE_WORD] = value if isinstance(value, float) else as_number(value)
        return None

    served: Hook = hook if ahead is None else _looking_ahead(hook, ahead, workspace, point)
    evaluator.set_hook(served if clock is None else _timed(served, clock), fills_data=True)
    if ahead is not None:
        evaluator.state["announces"] = 1
    slopes = JOINT if grad is True else SEPARATE if grad else DIFFERENCES
    return Objective(evaluator, slopes, BY_MATRIX if hess else BY_DIFFERENCES)


class Lookahead:
    """Gives the value at a point, and has all those that were announced before it measured at once."""

    def __init__(self, measure: Callable[[np.ndarray], np.ndarray]) -> None:
        self._measure = measure
        self._announced: list[np.ndarray] = []
        self._known: dict[bytes, float] = {}

    def announce(self, point: np.ndarray) -> None:
        self._announced.append(point.flatten())

    def __call__(self, point: np.ndarray) -> float:
        if points := self._announced:
            self._known = dict(zip(map(np.ndarray.tobytes, points), self._measure(np.array(points))[:, 0], strict=True))
            points.clear()
        value = self._known.pop(point.tobytes(), None)
        return self._measure(point.flatten()[None])[0, 0] if value is None else value


def _looking_ahead(hook: Hook, ahead: Lookahead, workspace: np.ndarray, point: np.ndarray) -> Hook:
    def served(request: int) -> Status | None:
        if request == _ANNOUNCEMENT:
            ahead.announce(point)
        elif request == _HESSIAN:
            hook(request)
        else:
            workspace[VALUE_WORD] = ahead(point)
        return None

    return served


def _timed(hook: Hook, clock: Clock) -> Hook:
    """The start is evaluated whatever the time, so that there is a result."""
    checks = iter([lambda: None])
    return lambda request: next(checks, clock.check)() or hook(request)


def as_array(values: Any, shape: Shape, source: str) -> np.ndarray:
    if type(values) is np.ndarray and values.shape == shape and values.dtype.kind == "f":
        return values
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{source} must return real numbers, but it returned {values!r:.80}.")
    if array.size != math.prod(shape) or (len(shape) == 2 and array.shape == shape[::-1] != shape and 1 not in shape):
        raise InputError(f"{source} returned the shape {array.shape}, but {shape} is needed.")
    return array.reshape(shape)


def value_and_gradient(result: Any, size: int) -> tuple[Any, np.ndarray]:
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise InputError("With grad=True the function must return a pair: its value and its gradient.")
    return result[0], as_array(result[1], (size,), "With grad=True, the function's second result")


def as_number(value: Any) -> float:
    if isinstance(value, tuple):
        raise InputError("The function returned a tuple. If that is its value and its gradient, pass grad=True.")
    array = np.asarray(value)
    if array.size != 1:
        raise InputError(
            f"The function returned {array.size:,} values, not one number. For residuals, use tw.least_squares."
        )
    if array.dtype.kind not in "biuf" and not (array.dtype.kind == "O" and hasattr(value, "__float__")):
        raise InputError(f"The function must return a real number, but it returned {value!r:.80}.")
    return float(array.item())
