"""What `minimize` and `least_squares` return."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.status import Status
from thalweg.expr.graph import Shape
from thalweg.local.explanations import explain
from thalweg.local.history import History
from thalweg.local.settings import Method
from thalweg.local.terms import Limits, Outcome
from thalweg.minimizing.arguments import element


class Minimum(NamedTuple):
    x: Any
    fun: float
    hits: int


class MinimizeResult:
    """The end of a minimization.

    Attributes
    ----------
    x, fun
        The best point that was evaluated, in the shape of `x0`, and its value.
    success, status, message
        `success` is true only at a minimum that was checked, or at the `target`.
    nit, nfev, ngev
        The iterations, the evaluations of the function (differences included), and those of its gradient.
    minima
        The distinct minima that were found: for a local method, this one or none.
    history
        Each iterate and its value, if that was asked for.
    """

    def __init__(
        self,
        outcome: Outcome,
        shape: Shape,
        method: Method,
        limits: Limits,
        max_time: float | None,
        history: History | None,
    ) -> None:
        self.x, self.fun = outcome.point.reshape(shape)[()], outcome.value
        self.status, self.success = outcome.status, outcome.status in ("converged", "target")
        self.nit, self.nfev, self.ngev = outcome.iterations, outcome.n_values, outcome.n_gradients
        self.method, self.history = method.name, history
        self._run = outcome, method, limits, max_time

    @property
    def minima(self) -> list[Minimum]:
        return [Minimum(self.x, self.fun, 1)] if self.status is Status.CONVERGED else []

    @cached_property
    def message(self) -> str:
        return explain(*self._run, lambda index: element(index, np.shape(self.x)))

    def __repr__(self) -> str:
        outcome = self.message if self.success else f"FAILED ({self.status}). {self.message}"
        x = np.array2string(np.asarray(self.x), prefix="  x: ", threshold=20)
        counts = f"{self.nit:,} iterations, {self.nfev:,} evaluations, {self.ngev:,} gradients"
        return f"{outcome}\n  x: {x}\n  fun: {self.fun:.10g}\n  {self.method}: {counts}"
