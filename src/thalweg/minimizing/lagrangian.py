"""Local descent under constraints, by the augmented Lagrangian (Nocedal and Wright, section 17.4).

Each round minimizes f + sum(stiffness / 2 * max(g + multiplier / stiffness, 0)^2) within the bounds, and then corrects
the multipliers. The last round is probed, and its end is projected onto the constraints that hold it.
"""

import math
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import RunEndedError, Status
from thalweg.local.methods import store_for
from thalweg.local.settings import Method
from thalweg.local.terms import Limits, Outcome
from thalweg.minimizing.callables import plain_objective
from thalweg.minimizing.constraints import Constraints
from thalweg.minimizing.terrains import FunctionTerrain, default_method, run_errand
from thalweg.search.terrain import Errand, Terrain, check_budgets, standing

MAX_ROUNDS = 100
FIRST_STIFFNESS, LAST_STIFFNESS = 30.0, 1e13  # in units of the slopes of f and g
MOST_PROBED_STIFFNESS = 1e4  # the walls of a stiffer valley hide the slope of its floor
FIRST_MARGIN, LAST_MARGIN = 0.1, 1e-4  # kept from constraints beyond which f is NaN, in units of their slopes
_ENDINGS = (Status.WRONG_GRADIENT, Status.NON_FINITE)


class ConstrainedTerrain(Terrain):
    is_constrained = True

    def __init__(self, terrain: FunctionTerrain, constraints: Constraints) -> None:
        self.terrain, self.constraints, self.is_vectorized = terrain, constraints, terrain.is_vectorized

    @property
    def grain(self) -> int:  # type: ignore[override]
        return self.terrain.grain

    def values(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        return self.terrain.values(points, clock)

    def violations(self, points: np.ndarray) -> np.ndarray:
        return np.array([self.constraints.violation(point) for point in points])

    def descend(self, errand: Errand) -> Outcome:
        return _Descent(self.terrain, self.constraints, errand).run()

    def prepare(self, method: Method | None) -> None:
        self.terrain.prepare(method)


class _Sample(NamedTuple):
    value: float
    rows: np.ndarray  # of g
    gradient: np.ndarray  # empty unless it was asked for


class _Descent:
    def __init__(self, terrain: FunctionTerrain, constraints: Constraints, errand: Errand) -> None:
        assert errand.box is not None
        self.terrain, self.g, self.errand, self.box, self.limits = (
            terrain,
            constraints,
            errand,
            errand.box,
            errand.limits,
        )
        self.clock, self.budget = errand.clock or Clock(None, False), errand.limits.max_evals or 2**62
        self.best = Outcome(errand.start, math.inf, Status.NON_FINITE, 0, 0, 0, violation=math.inf)
        self.nfev = self.ngev = self.nit = 0
        self.multipliers, self.weights = np.zeros((2, len(constraints.signs)))
        self.stiffness, self.margin = FIRST_STIFFNESS, 0.0
        self.undefined: np.ndarray | None = None  # the last point at which f was NaN
        self.least_sizes = np.zeros(len(errand.start))

    def run(self) -> Outcome:
        try:
            status = self._iterate()
        except RunEndedError as ended:
            status = ended.status
        return replace(self.best, status=status, iterations=self.nit, n_values=self.nfev, n_gradients=self.ngev)

    def _iterate(self) -> Status:
        point, last_gap, stride, n_softenings = self.errand.start, math.inf, 0.3, 0
        self._guess_multipliers(point, *self._calibrate(point))
        self._report()
        wanted = 1e-5 if self.errand.is_sketch else max(10 * self.limits.tolerance, 1e-10)
        for self.nit in range(1, MAX_ROUNDS + 1):
            is_last = last_gap < 30 * wanted and self.margin <= LAST_MARGIN
            if is_last and self.stiffness > MOST_PROBED_STIFFNESS and n_softenings < 2:
                self.stiffness, n_softenings = MOST_PROBED_STIFFNESS / 30, n_softenings + 1
            inner = self._minimize(point, stride, is_probed=is_last and not self.errand.is_sketch)
            move = float(np.max(np.abs(inner.point - point) / self.sizes))
            if inner.status is Status.DIVERGED or move > 1e12:  # the objective outran the penalty
                self.stiffness *= 100
                if self.stiffness > LAST_STIFFNESS or not self.g.violation(inner.point):
                    return Status.DIVERGED
                continue
            point, stride, gap = inner.point, min(max(move, 1e-3), 0.3), self._correct_multipliers(inner.point)
            is_walled = self._heed_wall(point, gap)
            if np.max(np.abs(point - self.calibrated_at) / self.sizes) > 0.3:
                self._calibrate(point)
                gap = max(gap, 30 * wanted)
                self.stiffness *= 3 if gap > last_gap else 1
            elif gap < 30 * wanted and (is_last or self.errand.is_sketch) and (gap < wanted or gap > 0.5 * last_gap):
                if (status := self._finish(inner)) is not None:
                    return Status.STALLED if is_walled else status
                point, self.stiffness = self.best.point, 10 * self.stiffness
            elif gap > 0.1 * last_gap and gap > wanted:
                self.stiffness *= 10
            last_gap = gap
            self._report()
            if self.stiffness > LAST_STIFFNESS:
                break
        return Status.INFEASIBLE if self.best.violation else Status.STALLED

    def _calibrate(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sets the units of x, f and g at this point. Returns g, and the slopes of g and f for a step of one size."""
        value, rows, _ = self._evaluate(point)
        if not (value < math.inf and np.isfinite(rows).all()):
            raise RunEndedError(Status.NON_FINITE)
        space, largest = self.g.space, np.abs(point).max()
        least = np.minimum(0.01 * space.widths, largest) if largest else np.minimum(space.widths, space.radius)
        sizes = np.maximum(np.abs(point), np.maximum(least, self.least_sizes))
        self.sizes = np.where(self.box[0] < self.box[1], np.minimum(sizes, self.box[1] - self.box[0]), 1.0)
        self.calibrated_at, self.least_sizes = point, np.maximum(self.least_sizes, 1e-7 * self.sizes)
        slope, rise = self._slope_at(point, value)
        jacobian = self.g.jacobian(point, self.box, self.sizes) * self.sizes
        slopes = np.maximum(np.linalg.norm(jacobian, axis=1), np.maximum(self.g.excess(rows), 1e-2 * np.abs(rows)))
        self.slopes, self.unit = np.where(slopes > 0, slopes, 1.0), rise or abs(value) or 1.0
        self.weights = self.unit / self.slopes**2
        return rows, jacobian, slope

    def _guess_multipliers(self, point: np.ndarray, rows: np.ndarray, jacobian: np.ndarray, slope: np.ndarray) -> None:
        """For a start on some constraints, as that of a polish is."""
        is_held, is_free = np.abs(rows) < 1e-4 * self.slopes, self._is_free(point)
        guess = np.linalg.lstsq((jacobian / self.slopes[:, None])[is_held][:, is_free].T, -slope[is_free], 1e-6)[0]
        self.multipliers[is_held] = np.where(self.g.is_equality[is_held], guess, guess.clip(0)) / self.slopes[is_held]

    def _correct_multipliers(self, point: np.ndarray) -> float:
        """Returns how far the point is, in sizes, from meeting the constraints that press on it."""
        earlier, self.multipliers = self.multipliers, self._pressures(self._tightened(self.g(point)))
        gaps = np.abs(self.multipliers - earlier) / (self.stiffness * self.weights * self.slopes)
        return float(np.max(gaps, initial=0))

    def _heed_wall(self, point: np.ndarray, gap: float) -> bool:
        """Whether NaN has stopped the round. Rounds end just outside the constraints, so those are then drawn in."""
        wall, self.undefined = self.undefined, None
        is_walled = wall is not None and bool(np.max(np.abs(wall - point) / self.sizes) < 0.3 * LAST_MARGIN)
        if is_walled and not self.margin and (self.g(point) > -LAST_MARGIN * self.slopes).any():
            self.margin = FIRST_MARGIN
        elif self.margin > LAST_MARGIN and gap < 0.1 * self.margin:
            self.margin = max(0.1 * self.margin, LAST_MARGIN)
        return is_walled

    def _tightened(self, rows: np.ndarray) -> np.ndarray:
        return rows + self.margin * self.slopes * ~self.g.is_equality if self.margin else rows

    def _slope_at(self, point: np.ndarray, value: float) -> tuple[np.ndarray, float]:
        """Per unit of size; and how much f changes over one size, which curvature keeps from vanishing at a minimum."""
        steps = np.where(self.box[1] - point > point - self.box[0], 1, -1) * self.sizes * (self.box[0] < self.box[1])
        if self.terrain.has_gradient:
            slope = self._evaluate(point, True).gradient * self.sizes
        else:
            changes = [
                self._evaluate((point + 1e-6 * step).clip(*self.box)).value - value if step.any() else 0
                for step in np.diag(steps)
            ]
            slope = np.array(changes) * 1e6 * np.sign(steps)
        slope = np.nan_to_num(slope, posinf=0, neginf=0)
        far = abs(self._evaluate((point + 0.1 * steps).clip(*self.box)).value - value)
        return slope, max(float(np.linalg.norm(slope)), 10 * far if far < math.inf else 0.0)

    def _is_free(self, point: np.ndarray) -> np.ndarray:
        return (self.box[0] < point) & (point < self.box[1])

    def _pressures(self, rows: np.ndarray) -> np.ndarray:
        pressures = self.multipliers + self.stiffness * self.weights * rows
        return np.where(self.g.is_equality, pressures, np.maximum(pressures, 0))

    def _lagrangian(self, point: np.ndarray, value: float | None = None) -> Any:
        value, rows, gradient = self._evaluate(point, self.terrain.has_gradient, value)
        rows = self._tightened(rows)
        pressures = self._pressures(rows)
        pushed = np.where(pressures == 0, -self.multipliers / (self.stiffness * self.weights), rows)
        value += 0.5 * float((pressures + self.multipliers) @ pushed)
        if not gradient.size:
            return value
        return value, gradient + (pressures @ self.g.jacobian(point, self.box, self.sizes) if pressures.any() else 0)

    def _lagrangians(self, points: np.ndarray) -> np.ndarray:
        allowed = points[: self.budget - self.nfev]
        values = self._values(allowed).tolist() if len(allowed) else []
        return np.array([self._lagrangian(point, value) for point, value in zip_longest(points, values)])

    def _values(self, points: np.ndarray) -> np.ndarray:
        measure = self.errand.measure
        return self.terrain.values(points, self.clock) if measure is None else measure(points)[:, 0]

    def _minimize(self, point: np.ndarray, stride: float, is_probed: bool) -> Outcome:
        size = len(point)
        method = self.errand.method or default_method(size)
        store = store_for(method, size, False)
        grad, ahead = (True, None) if self.terrain.has_gradient else (None, self._lagrangians)
        objective = plain_objective(self._lagrangian, grad, None, (), (size,), store, None, ahead)
        limits = Limits(self.limits.tolerance if is_probed else 1e-7)
        scales = self.sizes * (0.3 if is_probed else stride)
        errand = Errand(point, self.box, limits, scales=scales, is_sketch=not (is_probed or method.is_textbook))
        inner = run_errand(objective, errand, method, store)
        if inner.status in _ENDINGS:
            self.best.wrong_slope = inner.wrong_slope
            raise RunEndedError(inner.status)
        return inner

    def _finish(self, inner: Outcome) -> Status | None:
        """None if a feasible point that is clearly lower was met on the way."""
        point, is_held = inner.point, self.g.is_equality | (self.multipliers > 0)
        for _ in range(8):
            rows, is_free = self.g(point) + 1e-14 * self.slopes * bool(self.margin), self._is_free(point)
            is_held |= rows > 0
            if not self.g.violation(point) and (np.abs(rows) <= 5e-15 * self.slopes)[is_held].all():
                break
            jacobian = (self.g.jacobian(point, self.box, self.sizes) * self.sizes * is_free / self.slopes[:, None])[
                is_held
            ]
            step = np.linalg.lstsq(jacobian, -(rows / self.slopes)[is_held], 1e-9)[0]
            if not np.abs(step).max() < 1e-2:
                break
            point = (point + step * self.sizes).clip(*self.box)
        value, rows, _ = self._evaluate(point)
        if self.g.violation(point, rows) and self.stiffness < LAST_STIFFNESS / 10 and self.best.violation:
            return None
        if self.best.violation:
            return Status.INFEASIBLE
        if abs(self.best.value - value) > 1e-7 * self.unit + 1e-14 * abs(value):
            return None
        self._report()
        return Status.CONVERGED if inner.status is Status.DEAD_START and is_held.any() else inner.status

    def _evaluate(self, point: np.ndarray, with_gradient: bool = False, value: float | None = None) -> _Sample:
        """`value` is f there, if that has just been computed."""
        if value is None:
            check_budgets(self.nfev, self.budget, self.clock)
        self.nfev, self.ngev = self.nfev + 1, self.ngev + with_gradient
        if with_gradient:
            value, gradient = self.terrain.value_and_gradient(point)
        else:
            value, gradient = self._values(point[None]).item() if value is None else value, point[:0]
        value, rows = value if value < math.inf else math.inf, self.g(point)
        self.undefined = point.copy() if value == math.inf else self.undefined
        if value < self.best.value or self.best.violation:
            outcome = Outcome(point.copy(), value, Status.STALLED, 0, 0, 0, violation=self.g.violation(point, rows))
            self.best = min(self.best, outcome, key=standing)
            if self.best.value <= self.limits.target and not self.best.violation:
                raise RunEndedError(Status.TARGET if self.best.value > -math.inf else Status.DIVERGED)
        return _Sample(value, rows, gradient)

    def _report(self) -> None:
        """Each round is an iteration, and shows the best point so far."""
        watcher = self.errand.watcher
        if watcher is not None and (status := watcher.see(self.best.point, self.best.value, self.nit, self.nfev)):
            raise RunEndedError(status)
        if self.limits.max_iter is not None and self.nit >= self.limits.max_iter:
            raise RunEndedError(Status.MAX_ITER)
