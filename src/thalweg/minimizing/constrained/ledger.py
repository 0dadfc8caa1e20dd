"""Every evaluation of a descent under constraints: counted, held to the budgets, and searched for the best point."""

import math

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.objective import HookedObjective
from thalweg.engine.state import ANNOUNCEMENT, CONSTRAINT_SLOPES, CONSTRAINTS
from thalweg.engine.status import RunEndedError, Status
from thalweg.local.objective import DIFFERENCES, JOINT
from thalweg.local.terms import Limits, Objective, Outcome
from thalweg.minimizing.callables import VALUE_WORD, Lookahead
from thalweg.minimizing.constrained.constraints import NEARLY_FEASIBLE, Constraints, Gauge
from thalweg.minimizing.constrained.rows import LEVEL, PRESSURE
from thalweg.minimizing.terrains import FunctionTerrain
from thalweg.search.terrain import Errand, check_budgets

_ANNOUNCEMENT, _CONSTRAINTS, _CONSTRAINT_SLOPES = int(ANNOUNCEMENT), int(CONSTRAINTS), int(CONSTRAINT_SLOPES)


class Ledger:
    """Its objective is f plus the penalty that the gauge's table sets. `sizes` are for the differences of g."""

    def __init__(self, terrain: FunctionTerrain, constraints: Constraints, errand: Errand) -> None:
        assert errand.box is not None
        self.terrain, self.g, self.errand, self.box = terrain, constraints, errand, errand.box
        self.clock, self.budget = errand.clock or Clock(None, False), errand.limits.max_evals or 2**62
        self.best = Outcome(errand.start, math.inf, Status.NON_FINITE, 0, 0, 0, violation=math.inf)
        self.nearly_feasible = NEARLY_FEASIBLE
        self.offset = 0.0  # enlarges the objective, so that a descent sees how much rounding the penalty holds
        self.nfev = self.ngev = self.nit = 0
        self.undefined: np.ndarray | None = None  # the last point at which f was NaN
        self.gauge, self.sizes = Gauge(constraints), np.ones(len(errand.start))
        self.most_sizes = np.full(len(errand.start), math.inf)  # where they were found to be less than x suggests
        self.jacobian = np.zeros((constraints.n_rows, len(errand.start)))
        self.evaluator, self.has_gradient = HookedObjective(len(errand.start)), terrain.has_gradient
        self.evaluator.set_hook(self._serve, fills_data=True)
        self._value_at = terrain.caller()
        self._blurred: tuple[np.ndarray, np.ndarray] | None = None  # a point, and the rounding of g there
        if errand.measure is not None and not self.has_gradient:
            self._value_at = self._ahead = Lookahead(errand.measure)
            self.evaluator.state["announces"] = 1

    def fresh_objective(self) -> Objective:
        state = self.evaluator.state
        state["iterations"] = state["reporter"] = state["stop"] = 0
        return Objective(self.evaluator, JOINT if self.has_gradient else DIFFERENCES)

    def limits(self, tolerance: float) -> Limits:
        return Limits(tolerance, max_evals=self.budget - self.nfev)

    def value(self, point: np.ndarray) -> float:
        """Of f alone. The gauge then holds g, and the evaluator any gradient of f."""
        check_budgets(self.nfev, self.budget, self.clock)
        self.nfev += 1
        if self.has_gradient:
            value, self.evaluator.gradient[:] = self.terrain.value_and_gradient(point)
            self.ngev += 1
        else:
            value = self._value_at(point)
        total, best = self.gauge.read(point), self.best
        if not value < math.inf:
            self.undefined = point.copy()
            return math.inf
        if total < best.violation or (total < self.nearly_feasible and (best.violation or value < best.value)):
            self._consider(point, value, total)
        return value

    def resize(self, sizes: np.ndarray, is_narrowed: np.ndarray) -> None:
        """The spreads of g were measured near the start, and what passed for rounding there may no longer."""
        self.sizes = sizes
        self.nearly_feasible = NEARLY_FEASIBLE * max(0.01 * float((sizes / self.g.space.radius).max()), 1.0)
        if is_narrowed.any():
            self.most_sizes, self._blurred = np.where(is_narrowed, sizes, math.inf), None
            if not self.best.violation and not self.is_feasible(self.best.point):
                self.best.violation = self.gauge.read(self.best.point)

    def is_feasible(self, point: np.ndarray) -> bool:
        return not (total := self.gauge.read(point)) or self.is_rounding(point, total)

    def _serve(self, request: int) -> None:
        evaluator = self.evaluator
        if request < _ANNOUNCEMENT:
            evaluator.workspace[VALUE_WORD] = self.value(evaluator.point) + self.gauge.penalty + self.offset
            if self.has_gradient and self.gauge.table[PRESSURE].any():
                evaluator.gradient += self.gauge.table[PRESSURE] @ self.g.jacobian(
                    evaluator.point, self.box, self.sizes
                )
        elif request == _CONSTRAINTS:
            self.gauge.read(evaluator.point)
        elif request == _CONSTRAINT_SLOPES:
            self.jacobian[:] = self.g.jacobian(evaluator.point, self.box, self.sizes)
        else:
            self._ahead.announce(evaluator.point)

    def _consider(self, point: np.ndarray, value: float, total: float) -> None:
        best, violation = self.best, 0.0 if not total or self.is_rounding(point, total) else total
        if (violation, value) < (best.violation, best.value):
            best.point, best.value, best.violation = point.copy(), float(value), violation
        if best.value <= self.errand.limits.target and not best.violation:
            raise RunEndedError(Status.TARGET if best.value > -math.inf else Status.DIVERGED)

    def is_rounding(self, point: np.ndarray, total: float) -> bool:
        """Of the gauge's last reading. To measure the rounding takes calls, which a point nearby can mostly spare."""
        if total >= self.nearly_feasible:
            return False
        levels = self.gauge.table[LEVEL]
        excess = self.g.excess(levels)
        if self._blurred is not None and (excess > self._blurred[1]).any():
            there = self._blurred[0]
            if np.abs(point - there).max() <= 0.01 * np.abs(there).max():
                return False
        blur = self.g.blur(point, levels, self.most_sizes)
        self._blurred = point.copy(), 10 * blur
        return bool((excess <= blur).all())

    def raise_if_stopped(self) -> None:
        self.evaluator.raise_any_error()
        if (status := self.evaluator.stopped) is not None:
            raise RunEndedError(status)

    def report(self) -> None:
        """Shows the best point so far, as the end of the iteration `nit`."""
        watcher, max_iter = self.errand.watcher, self.errand.limits.max_iter
        if watcher is not None and (status := watcher.see(self.best.point, self.best.value, self.nit, self.nfev)):
            raise RunEndedError(status)
        if max_iter is not None and self.nit >= max_iter:
            raise RunEndedError(Status.MAX_ITER)

    def end_iteration(self, _: int = 0) -> None:
        """Also an evaluator's reporter."""
        self.nit += 1
        self.report()
