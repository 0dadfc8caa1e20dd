"""Local descent under constraints, by the augmented Lagrangian (Nocedal and Wright, section 17.4).

Each round minimizes f + sum(stiffness / 2 * max(g + multiplier / stiffness, 0)^2) within the bounds, and then corrects
the multipliers. The last round is probed, and its end is projected onto the constraints that hold it. Where SQP
succeeds, the last round is the only one.
"""

import math

import numpy as np

from thalweg.engine.status import CONVERGED, RunEndedError, Status
from thalweg.local.driver import Run
from thalweg.local.methods import store_for
from thalweg.local.run import GRADIENT, POINT
from thalweg.local.settings import BFGS, Newton
from thalweg.local.terms import Outcome
from thalweg.minimizing.constrained import quadratic, sqp
from thalweg.minimizing.constrained.ledger import Ledger
from thalweg.minimizing.constrained.rows import LEVEL, MARGIN, MULTIPLIER, PRESSURE, SHIFT, STIFFNESS
from thalweg.minimizing.terrains import default_method, run_errand
from thalweg.search.terrain import Errand

MAX_ROUNDS = 100
FIRST_STIFFNESS, LAST_STIFFNESS = 30.0, 1e13  # in units of the slopes of f and g
MOST_PROBED_STIFFNESS = 1e4  # the walls of a stiffer valley hide the slope of its floor
FIRST_MARGIN, LAST_MARGIN = 0.1, 1e-4  # kept from constraints beyond which f is NaN, in units of their slopes
_ENDINGS = (Status.WRONG_GRADIENT, Status.NON_FINITE, Status.MAX_EVALS)


class Lagrangian:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.g, self.box, self.errand = ledger, ledger.g, ledger.box, ledger.errand
        self.method = self.errand.method or default_method(len(self.errand.start))
        self.gauge, self.table = ledger.gauge, ledger.gauge.table
        self.multipliers, self.levels = np.zeros((2, self.g.n_rows))
        self.stiffness, self.margin = FIRST_STIFFNESS, 0.0
        self.least_sizes = np.zeros(len(self.errand.start))
        self.wanted = 1e-5 if self.errand.is_sketch else max(10 * self.errand.limits.tolerance, 1e-10)

    def descend(self) -> Status:
        run = self._measured(self.errand.start, None)
        self.ledger.report()
        if self._suits_sqp():
            if self._comes_near(run):
                self._calibrate(run)
                self.stiffness = MOST_PROBED_STIFFNESS / 30
                return self._rounds(self.calibrated_at, 0.0)
            run, self.ledger.undefined = self._measured(self.errand.start, None), None
        self._calibrate(run)
        self._guess_multipliers(run.vectors[GRADIENT])
        return self._rounds(self.calibrated_at, math.inf)

    def _suits_sqp(self) -> bool:
        """It is what the default and the methods that keep a matrix become under constraints."""
        size = len(self.least_sizes)
        is_chosen = isinstance(self.method, (BFGS, Newton)) or self.method is default_method(size)
        return is_chosen and not self.method.is_textbook and size <= sqp.MOST_VARIABLES

    def _measured(self, point: np.ndarray, scales: np.ndarray | None) -> Run:
        """A run on f alone, with the slopes at its start. Those of g go to the ledger."""
        ledger, self.table[MULTIPLIER : MARGIN + 1] = self.ledger, 0.0
        run = Run(ledger.fresh_objective(), point, self.box, ledger.limits(self.wanted), scales=scales)
        run.begin(self.method, with_gradient=False)
        sqp.measure_start.run(*self._arguments_for(run))
        self._raise_if_stopped()
        if ledger.evaluator.state["point_value"] == math.inf:
            raise RunEndedError(Status.NON_FINITE)
        return run

    def _comes_near(self, run: Run) -> bool:
        memory = np.zeros(quadratic.words_for(len(self.least_sizes), self.g.n_rows) + self.g.n_rows)
        run.evaluator.set_reporter(self.ledger.end_iteration)
        status = sqp.sqp.run(*self._arguments_for(run), memory, min(100 * self.wanted, 1e-4))
        self._raise_if_stopped()
        self.multipliers = self.table[MULTIPLIER].copy()
        return status == CONVERGED

    def _arguments_for(self, run: Run) -> tuple[np.ndarray | int, ...]:
        slopes = self.ledger.jacobian, self.levels, int(self.g.has_jacobian)
        return run.evaluator.workspace, run.vectors, self.table, *slopes

    def _raise_if_stopped(self) -> None:
        self.ledger.evaluator.raise_any_error()
        if (status := self.ledger.evaluator.stopped) is not None:
            raise RunEndedError(status)

    def _rounds(self, point: np.ndarray, last_gap: float) -> Status:
        """With no gap, the point is thought to be the minimum."""
        stride, n_softenings, wanted, is_sketch = 0.3, 0, self.wanted, self.errand.is_sketch
        for count in range(MAX_ROUNDS):
            is_last = last_gap < 30 * wanted and self.margin <= LAST_MARGIN
            if is_last and self.stiffness > MOST_PROBED_STIFFNESS and n_softenings < 2:
                self.stiffness, n_softenings = MOST_PROBED_STIFFNESS / 30, n_softenings + 1
            inner = self._minimize(point, stride, is_last and not is_sketch, is_near=is_last and not count)
            move = float(np.max(np.abs(inner.point - point) / self.sizes))
            if inner.status is Status.DIVERGED or move > 1e12:  # the objective outran the penalty
                self.stiffness *= 100
                if self.stiffness > LAST_STIFFNESS or not self.g.violations(inner.point[None])[0]:
                    return Status.DIVERGED
                continue
            point, stride, gap = inner.point, min(max(move, 1e-3), 0.3), self._correct_multipliers(inner.point)
            is_walled = self._heed_wall(point, gap)
            if np.max(np.abs(point - self.calibrated_at) / self.sizes) > 0.3:
                self._calibrate(self._measured(point, self._sizes_at(point)))
                gap = max(gap, 30 * wanted)
                self.stiffness *= 3 if gap > last_gap else 1
            elif gap < 30 * wanted and (is_last or is_sketch) and (gap < wanted or gap > 0.5 * last_gap):
                if (status := self._finish(inner)) is not None:
                    return Status.STALLED if is_walled else status
                point, self.stiffness = self.ledger.best.point, 10 * self.stiffness
            elif gap > 0.1 * last_gap and gap > wanted:
                self.stiffness *= 10
            last_gap = gap
            self.ledger.end_iteration()
            if self.stiffness > LAST_STIFFNESS:
                break
        return Status.INFEASIBLE if self.ledger.best.violation else Status.STALLED

    def _sizes_at(self, point: np.ndarray) -> np.ndarray:
        space, sizes, widths = self.g.space, np.abs(point), self.box[1] - self.box[0]
        largest = sizes.max()
        least = np.minimum(0.01 * space.widths, largest) if largest else np.minimum(space.widths, space.radius)
        return np.where(widths > 0, np.minimum(np.maximum(sizes, np.maximum(least, self.least_sizes)), widths), 1.0)

    def _calibrate(self, run: Run) -> None:
        """Sets the units of x, f and g at the run's point, whose slopes have been measured."""
        point, value, (lower, upper) = run.vectors[POINT], float(run.evaluator.state["point_value"]), self.box
        if self.multipliers.any():  # at the origin, only f can tell how long a step has to be to matter
            resolved = 1e-3 * abs(value) / np.abs(run.vectors[GRADIENT] * self.g.space.radius).max()
            self.least_sizes = np.maximum(self.least_sizes, min(0.01, resolved) * self.g.space.radius)
        self.calibrated_at, self.sizes = point, self._sizes_at(point)
        self.least_sizes, self.ledger.sizes = np.maximum(self.least_sizes, 1e-7 * self.sizes), self.sizes
        # Curvature keeps the change of f over one size from vanishing at a minimum.
        beside = (point + np.where(upper - point > point - lower, 0.1, -0.1) * self.sizes).clip(lower, upper)
        rise = 10 * abs(self.ledger.value(beside) - value)
        rise = max(math.hypot(*(run.vectors[GRADIENT] * self.sizes)), rise if rise < math.inf else 0.0)
        slopes = np.maximum(self.g.excess(self.levels), -1e-2 * self.levels)
        slopes = np.maximum(np.hypot.reduce(self.ledger.jacobian * self.sizes, axis=1, initial=0.0), slopes)
        self.slopes, self.unit = np.where(slopes > 0, slopes, 1.0), rise or abs(value) or 1.0
        self.height = value + self.unit

    def _guess_multipliers(self, gradient: np.ndarray) -> None:
        """For a start on some constraints, as that of a polish is."""
        is_held, sizes = np.abs(self.levels) < 1e-4 * self.slopes, self._free_sizes(self.calibrated_at)
        normals = (self.ledger.jacobian * sizes / self.slopes[:, None])[is_held]
        guess = np.linalg.lstsq(normals.T, -gradient * sizes, 1e-6)[0]
        self.multipliers[is_held] = np.where(self.g.is_equality[is_held], guess, guess.clip(0)) / self.slopes[is_held]

    def _free_sizes(self, point: np.ndarray) -> np.ndarray:
        """Zero for a variable at a bound."""
        return self.sizes * ((self.box[0] < point) & (point < self.box[1]))

    def _correct_multipliers(self, point: np.ndarray) -> float:
        """Returns how far the point is, in sizes, from meeting the constraints that press on it."""
        self.gauge.read(point)
        self.multipliers = self.table[PRESSURE].copy()
        return float((np.abs(self.table[SHIFT]) / self.slopes).max(initial=0))

    def _heed_wall(self, point: np.ndarray, gap: float) -> bool:
        """Whether NaN has stopped the round. Rounds end just outside the constraints, so those are then drawn in."""
        wall, self.ledger.undefined = self.ledger.undefined, None
        is_walled = wall is not None and bool(np.max(np.abs(wall - point) / self.sizes) < 0.3 * LAST_MARGIN)
        if is_walled and not self.margin and (self.table[LEVEL] > -LAST_MARGIN * self.slopes).any():
            self.margin = FIRST_MARGIN
        elif self.margin > LAST_MARGIN and gap < 0.1 * self.margin:
            self.margin = max(0.1 * self.margin, LAST_MARGIN)
        return is_walled

    def _minimize(self, point: np.ndarray, stride: float, is_probed: bool, is_near: bool) -> Outcome:
        """A point that `is_near` is only probed, unless the probe moves on."""
        ledger, inner = self.ledger, Outcome(point, math.nan, Status.CONVERGED, 0, 0, 0)
        self.table[MULTIPLIER], self.table[STIFFNESS] = self.multipliers, self.stiffness * self.unit / self.slopes**2
        self.table[MARGIN] = self.margin * self.slopes * ~self.g.is_equality if self.margin else 0.0
        tolerance, scales = (
            (self.errand.limits.tolerance, 0.3 * self.sizes) if is_probed else (1e-7, stride * self.sizes)
        )
        if is_near and is_probed:
            run = Run(ledger.fresh_objective(), point, self.box, ledger.limits(tolerance), scales=scales)
            inner = run.check(self.sizes, self.height)
        if not is_near or inner.status is Status.STALLED:
            errand = Errand(inner.point, self.box, ledger.limits(tolerance), scales=scales)
            errand.is_sketch = not (is_probed or self.method.is_textbook)
            inner = run_errand(ledger.fresh_objective(), errand, self.method, store_for(self.method, len(point), False))
        if inner.status in _ENDINGS:
            ledger.best.wrong_slope = inner.wrong_slope
            raise RunEndedError(inner.status)
        return inner

    def _finish(self, inner: Outcome) -> Status | None:
        """None if a feasible point that is clearly lower was met on the way."""
        point, is_held = self._projected(inner.point)
        value, best = self.ledger.value(point), self.ledger.best
        if best.violation:
            return None if self.stiffness < LAST_STIFFNESS / 10 else Status.INFEASIBLE
        if abs(best.value - value) > 1e-7 * self.unit + 1e-14 * abs(value):
            return None
        # A point that is lower only because it is a last digit outside would cost x half of its digits.
        if (
            0 < value - best.value < 1e-11 * self.unit
            and self.gauge.read(best.point)
            and not self.g.violations(point[None])[0]
        ):
            best.point, best.value = point, value
        self.ledger.end_iteration()
        return Status.CONVERGED if inner.status is Status.DEAD_START and is_held.any() else inner.status

    def _projected(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Onto the constraints that hold the point, and which those are."""
        is_held, jacobian = self.g.is_equality | (self.multipliers > 0), self.ledger.jacobian
        for count in range(8):
            total = self.gauge.read(point)
            gaps = self.table[LEVEL] / self.slopes + 1e-14 * bool(self.margin)
            is_held |= gaps > 0
            if (np.abs(gaps[is_held]) <= 5e-15).all() and (not total or self.ledger.is_rounding(point, total)):
                break
            if count > 1 or np.abs((point - self.calibrated_at) / self.sizes).max() > 1e-4:
                jacobian = self.g.jacobian(point, self.box, self.sizes)
            normals = (jacobian * self._free_sizes(point) / self.slopes[:, None])[is_held]
            step = np.linalg.lstsq(normals, -gaps[is_held], 1e-9)[0]
            if not np.abs(step).max() < 1e-2:
                break
            point = (point + step * self.sizes).clip(self.box[0], self.box[1])
        return point, is_held
