"""A user's function as a terrain: called as it is, or compiled."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from thalweg.engine import batch
from thalweg.engine.clock import Clock
from thalweg.engine.objective import CompiledObjective
from thalweg.engine.state import GRADIENT
from thalweg.engine.workspace import WORK_BETWEEN_HOOKS
from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.local import iteration, scouting
from thalweg.local.curvature import BY_DIFFERENCES, BY_PRODUCTS
from thalweg.local.driver import Run
from thalweg.local.methods import default_max_iter, load_kernels, store_for
from thalweg.local.objective import JOINT
from thalweg.local.settings import BFGS, LBFGS, Method, Newton
from thalweg.local.terms import Objective, Outcome
from thalweg.minimizing.callables import Lookahead, as_array, as_number, plain_objective, value_and_gradient
from thalweg.minimizing.jit import Bound, Jitted
from thalweg.search.terrain import Errand, Terrain

MANY_VARIABLES = 100
_WORK_WITHOUT_HOOK = 1e9  # a run that cannot take longer than this need not look out for Ctrl-C
_BFGS, _LBFGS, _NEWTON = BFGS(), LBFGS(), Newton()


def default_method(size: int, has_hessian: bool = False) -> Method:
    return _NEWTON if has_hessian and size <= 10 * MANY_VARIABLES else _BFGS if size <= MANY_VARIABLES else _LBFGS


def run_errand(objective: Objective, errand: Errand, method: Method, store: np.ndarray) -> Outcome:
    run = Run(objective, errand.start, errand.box, errand.limits, errand.watcher, errand.scales)
    return run.sketch(method, store) if errand.is_sketch else run.minimize(method, store)


class FunctionTerrain(Terrain):
    size: int
    has_gradient: bool

    def value_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        raise NotImplementedError

    def caller(self) -> Callable[[np.ndarray], float]:
        """Of one flat point, for use while NumPy's errors are ignored."""
        return lambda point: self.value_and_gradient(point)[0]

    def prepare(self, method: Method | None) -> None:
        load_kernels(method or default_method(self.size))
        for entry in (batch.write_values,) * (self.work < np.inf) + (scouting.scout, iteration.report_point):
            _ = entry.run


@dataclass(eq=False)
class PlainTerrain(FunctionTerrain):
    """`errors` are NumPy's settings for the user's functions."""

    function: Callable[..., Any]
    grad: Any
    hess: Any
    args: Sequence[Any]
    shape: Shape
    size: int
    errors: Mapping[str, Any]
    is_vectorized: bool = False

    @property
    def has_gradient(self) -> bool:  # type: ignore[override]
        return bool(self.grad)

    def values(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        function, args, stack, values = self.function, self.args, points.reshape(-1, *self.shape).copy(), []
        with np.errstate(**self.errors):
            if self.is_vectorized:
                return self._values_of(stack)
            for point in stack:
                value = function(point, *args)
                value = value_and_gradient(value, self.size)[0] if self.grad is True else value
                values.append(value if isinstance(value, float) else as_number(value))
                if clock.check():
                    break
        return np.array(values)

    def _values_of(self, stack: np.ndarray) -> np.ndarray:
        values = self.function(stack, *self.args)
        if values is not None and np.size(values) != len(stack):
            raise InputError(
                f"With vectorized=True the function gets a row for each point, here in the shape {stack.shape}, and "
                f"must return a value for each: {len(stack):,}, not the shape {np.shape(values)}. Reduce over axis=-1."
            )
        return as_array(values, (len(stack),), "The function").astype(float)

    def value_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        point = point.reshape(self.shape)
        with np.errstate(**self.errors):
            result = self._call(point.copy(), *self.args)
            pair = result if self.grad is True else (result, self.grad(point.copy(), *self.args))
        value, gradient = value_and_gradient(pair, self.size)
        return as_number(value), gradient

    def caller(self) -> Callable[[np.ndarray], float]:
        call, args, shape = self._call, self.args, self.shape
        if set(self.errors.values()) != {"ignore"}:
            call = np.errstate(**self.errors)(call)

        def value_at(point: np.ndarray) -> float:
            value = call((point if len(shape) == 1 else point.reshape(shape)).copy(), *args)
            return value if isinstance(value, float) else as_number(value)

        return value_at

    @property
    def _call(self) -> Callable[..., Any]:
        return (lambda x, *_: self._values_of(x[None])[0]) if self.is_vectorized else self.function

    def descend(self, errand: Errand) -> Outcome:
        method = errand.method or default_method(self.size, self.hess is not None and not errand.is_sketch)
        hess = self.hess if isinstance(method, Newton) else None
        store = store_for(method, self.size, hess is not None)
        ahead = None if errand.measure is None or self.grad else Lookahead(errand.measure)
        objective = plain_objective(self._call, self.grad, hess, self.args, self.shape, store, errand.clock, ahead)
        with np.errstate(**self.errors):
            return run_errand(objective, errand, method, store)


class CompiledTerrain(FunctionTerrain):
    has_gradient = True

    def __init__(self, function: Jitted, bound: Bound, start: np.ndarray, box: np.ndarray | None) -> None:
        self.function, self.bound, self.start, self.box = function, bound, start, box
        self.size, self.work = len(start), bound.objective.work
        self._unused = {"evaluator": bound.objective}

    @cached_property
    def _own(self) -> threading.local:
        """An evaluator belongs to one thread."""
        return threading.local()

    def __reduce__(self) -> Any:
        """Another process traces the function for itself."""
        return _retraced, (self.function, self.start, self.bound.shape, self.bound.args, self.bound.need, self.box)

    @property
    def engine(self) -> CompiledObjective:
        if not hasattr(self._own, "batches"):
            self._own.batches = self.bound.new_objective("batches")
        return self._own.batches

    @property
    def grain(self) -> int:  # type: ignore[override]
        return self.engine.size // self.size

    def values(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        values, count = np.empty(len(points)), self.grain * (1 + int(WORK_BETWEEN_HOOKS / self.work / self.grain))
        for first in range(0, len(points), count):
            if first and clock.check():
                return values[:first]
            batch.write_values.run(self.engine.workspace, points[first : first + count], values[first : first + count])
        return values

    def value_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if not hasattr(self._own, "slopes"):
            self._own.slopes = self.bound.new_objective("gradient")
        gradient = self._own.slopes.output(point, GRADIENT, self.size)
        return float(self._own.slopes.state["value"]), gradient

    def descend(self, errand: Errand) -> Outcome:
        method, clock = errand.method or default_method(self.size), errand.clock
        evaluator = self._unused.pop("evaluator", None) or self.bound.new_objective(self.bound.need)
        store, is_newton = store_for(method, self.size, False, self.work), isinstance(method, Newton)
        own_work = 20 * self.size + 4 * store.size
        steps = min(
            10 * (errand.limits.max_iter or default_max_iter(method, self.size)), errand.limits.max_evals or np.inf
        )
        if (clock is not None and clock.max_time) or is_newton or steps * (self.work + own_work) > _WORK_WITHOUT_HOOK:
            evaluator.set_hook((clock or Clock(None, False)).check, other_work=own_work)
        objective = Objective(evaluator, JOINT, BY_PRODUCTS if is_newton else BY_DIFFERENCES, is_compiled=True)
        return run_errand(objective, errand, method, store)


def _retraced(function: Jitted, start: np.ndarray, shape: Shape, args: Any, need: str, box: Any) -> CompiledTerrain:
    return CompiledTerrain(function, function.bound(start, shape, args, need, box=box), start, box)
