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
from thalweg.minimizing.constrained.constraints import Constraints
from thalweg.minimizing.slopes import Slopes
from thalweg.search.course import Evidence
from thalweg.search.explanations import explain_search

_FIELDS = ("x", "fun", "success", "status", "message", "nit", "nfev", "njev", "maxcv", "cost", "minima", "history")


class Minimum(NamedTuple):
    x: Any
    fun: float
    hits: int


class MinimizeResult:
    """The end of a minimization.

    Attributes
    ----------
    x, fun
        The best feasible point that was evaluated, in the shape of `x0`, and its value.
    success, status, message
        `success` is true only at a minimum that was checked, or at the `target`.
    nit, nfev, ngev
        The iterations, the evaluations of the function (differences included), and those of its gradient.
    minima
        The distinct minima that were checked, the lowest first, each with its `x`, `fun` and `hits`: the runs
        that ended there. For a local method, this one or none.
    violation
        By how much `x` misses its worst constraint, in that constraint's units.
    seed
        As `rng`, it repeats a global search.
    history
        Each iterate or generation and its value, if that was asked for.
    jac, hess_inv, njev, maxcv, cost
        As SciPy names them. The first two are found by finite differences when they are read. ``result["x"]``
        reads any field.
    """

    seed: int | None = None
    violation = 0.0
    _is_constrained = False
    _evidence: Evidence | None = None
    _slopes: tuple[Any, ...] | None = None  # the fields of its Slopes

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

    def add_search(self, seed: int | None, evidence: Evidence | None, constraints: Constraints | None) -> None:
        self.seed, self._evidence, self._is_constrained = seed, evidence, constraints is not None
        if constraints is not None:
            with np.errstate(all="ignore"):
                self.violation = float(constraints.excess(constraints(np.ravel(self.x))).max(initial=0))

    def add_function(self, *fields: Any) -> None:
        self._slopes = fields

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_slopes"}  # it may be a lambda

    def __getitem__(self, name: str) -> Any:
        if name not in self.keys():
            raise KeyError(name)
        return getattr(self, name)

    def keys(self) -> list[str]:
        return [*_FIELDS, *("jac", "hess_inv") * (self._slopes is not None)]

    def __contains__(self, name: str) -> bool:
        return name in self.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name) if name in self else default

    @property
    def box(self) -> np.ndarray | None:
        """Rows of lower and upper bounds, if there are any and the result still has its function."""
        return None if self._slopes is None else self._function.box

    @property
    def njev(self) -> int:
        return self.ngev

    @property
    def maxcv(self) -> float:
        return self.violation

    @property
    def cost(self) -> float:
        """Half of `fun`, which for `least_squares` is what SciPy's reports."""
        return self.fun / 2

    @cached_property
    def jac(self) -> np.ndarray:
        return self._function.jacobian(self.x)

    @cached_property
    def hess_inv(self) -> np.ndarray:
        return np.linalg.pinv(self._function.hessian(self.x), hermitian=True)

    @property
    def _function(self) -> Slopes:
        if self._slopes is None:
            raise AttributeError("A result that was pickled no longer has its function. Read jac and hess_inv before.")
        return Slopes(*self._slopes)

    @property
    def minima(self) -> list[Minimum]:
        if self._evidence is None:
            return [Minimum(self.x, self.fun, 1)] if self.status is Status.CONVERGED else []
        return [Minimum(one.point.reshape(np.shape(self.x))[()], one.value, one.hits) for one in self._evidence.minima]

    @cached_property
    def message(self) -> str:
        outcome, method = self._run[:2]
        if self.status is Status.INFEASIBLE:
            return (
                f"None of the {self.nfev:,} points evaluated meets the constraints. The least infeasible one misses by "
                f"{self.violation:.3g}. Check that they can hold together within the bounds, or "
                + ("raise max_evals." if self._evidence else 'use method="global".')
            )
        if self.status is Status.NON_FINITE and self.violation == np.inf:
            return "A constraint is NaN or infinite wherever it was evaluated. Start where it is finite."
        if self.status is Status.WRONG_GRADIENT and outcome.wrong_slope and self._is_constrained:
            name = element(outcome.wrong_slope[0], np.shape(self.x))
            return (
                f"The gradient or a constraint's jac seems to be wrong for {name}: differences of the functions "
                "contradict them. Correct the derivatives, or leave them out."
            )
        words = self._evidence and explain_search(outcome, self._evidence, method)
        return words or explain(*self._run, lambda index: element(index, np.shape(self.x)))

    def plot(self, ax: Any = None) -> Any:
        """The best and mean value by generation, or a local run's convergence. It needs ``history=True``."""
        from thalweg import plot

        return (plot.generations if self._evidence else plot.convergence)(self, ax=ax)

    def __repr__(self) -> str:
        outcome = self.message if self.success else f"FAILED ({self.status}). {self.message}"
        x = np.array2string(np.asarray(self.x), prefix="  x: ", threshold=20)
        counts = f"{self.nit:,} iterations, {self.nfev:,} evaluations, {self.ngev:,} gradients"
        return f"{outcome}\n  x: {x}\n  fun: {self.fun:.10g}\n  {self.method}: {counts}"
