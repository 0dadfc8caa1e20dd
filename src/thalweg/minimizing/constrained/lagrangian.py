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
from thalweg.local.run import GRADIENT
from thalweg.local.settings import BFGS, Newton
from thalweg.local.terms import Outcome
from thalweg.minimizing.constrained import quadratic, sqp
from thalweg.minimizing.constrained.constraints import LAST_DIGITS
from thalweg.minimizing.constrained.ledger import Ledger
from thalweg.minimizing.constrained.rows import LEVEL, MARGIN, MULTIPLIER, PRESSURE, SHIFT, STIFFNESS
from thalweg.minimizing.constrained.units import MOST_CORRECTIONS, Units
from thalweg.minimizing.terrains import default_method, run_errand
from thalweg.search.terrain import Errand

MAX_ROUNDS, ROUNDS_AFTER_SQP = 100, 10
FIRST_STIFFNESS, LAST_STIFFNESS = 30.0, 1e13  # in units of the slopes of f and g
MOST_PROBED_STIFFNESS = 1e4  # the walls of a stiffer valley hide the slope of its floor
FIRST_MARGIN, LAST_MARGIN = 0.1, 1e-4  # kept from constraints beyond which f is NaN, in units of their slopes
_ENDINGS = (Status.WRONG_GRADIENT, Status.NON_FINITE, Status.MAX_EVALS)


class Lagrangian:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.g, self.box, self.errand = ledger, ledger.g, ledger.box, ledger.errand
        self.method = self.errand.method or default_method(len(self.errand.start))
        self.gauge, self.table = ledger.gauge, ledger.gauge.table
        self.units = Units(ledger)
        self.multipliers = self.units.multipliers
        self.stiffness, self.margin = FIRST_STIFFNESS, 0.0
        self.wanted = 1e-5 if self.errand.is_sketch else max(10 * self.errand.limits.tolerance, 1e-10)

    def descend(self) -> Status:
        run = self.units.measured(self.errand.start, None)
        self.units.first_value = float(run.evaluator.state["point_value"])
        self.ledger.report()
        if self._suits_sqp():
            if (status := self._by_sqp(run)) is not None and status is not Status.STALLED:
                return status
            self.multipliers[:], self.units.least_sizes[:], self.stiffness, self.margin = 0.0, 0.0, FIRST_STIFFNESS, 0.0
            run, self.ledger.undefined = self.units.measured(self.errand.start, None), None
        self._guess_multipliers(self.units.calibrated(run).vectors[GRADIENT])
        status = self._rounds(math.inf, MAX_ROUNDS)
        return status or (Status.INFEASIBLE if self.ledger.best.violation else Status.STALLED)

    def _by_sqp(self, run: Run) -> Status | None:
        """Again, whenever the sizes prove far from what it took them for. None if it is no help."""
        for _ in range(MOST_CORRECTIONS):
            is_near = self._comes_near(run)
            if not self.units.calibrate(run):
                break
            run = self.units.measured(self.units.point, self.units.sizes)
        # Where no constraint presses, the probe may find a saddle, and the way on must not lead along stiff walls.
        self.stiffness = MOST_PROBED_STIFFNESS / 30 if self.multipliers.any() else 1.0
        return self._rounds(0.0, ROUNDS_AFTER_SQP) if is_near else None

    def _suits_sqp(self) -> bool:
        """It is what the default and the methods that keep a matrix become under constraints."""
        size = len(self.errand.start)
        is_chosen = isinstance(self.method, (BFGS, Newton)) or self.method is default_method(size)
        return is_chosen and not self.method.is_textbook and size <= sqp.MOST_VARIABLES

    def _comes_near(self, run: Run) -> bool:
        memory = np.zeros(quadratic.words_for(len(self.errand.start), self.g.n_rows) + self.g.n_rows)
        run.evaluator.set_reporter(self.ledger.end_iteration)
        status = sqp.sqp.run(*self.units.arguments_for(run), memory, min(100 * self.wanted, 1e-4))
        self.ledger.raise_if_stopped()
        self.multipliers[:] = self.table[MULTIPLIER]
        return status == CONVERGED

    def _rounds(self, last_gap: float, most: int) -> Status | None:
        """From the calibrated point, which with no gap is thought to be the minimum. None if they lead nowhere."""
        point = self.units.point
        stride, n_softenings, wanted, is_sketch = 0.3, 0, self.wanted, self.errand.is_sketch
        for count in range(most):
            is_last = last_gap < 30 * wanted and self.margin <= LAST_MARGIN
            if is_last and self.stiffness > MOST_PROBED_STIFFNESS and n_softenings < 2:
                self.stiffness, n_softenings = MOST_PROBED_STIFFNESS / 30, n_softenings + 1
            inner = self._minimize(point, stride, is_last and not is_sketch, is_near=is_last and not count)
            move = float(np.max(np.abs(inner.point - point) / self.units.sizes))
            if inner.status is Status.DIVERGED or move > 1e12:  # the objective outran the penalty
                self.stiffness *= 100
                if self.stiffness > LAST_STIFFNESS or self.ledger.is_feasible(inner.point):
                    return Status.DIVERGED
                continue
            point, stride, gap = inner.point, min(max(move, 1e-3), 0.3), self._correct_multipliers(inner.point)
            is_walled = self._heed_wall(point, gap)
            if self.units.recalibrates(point, is_ending=gap < 30 * wanted and not is_sketch):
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
        return None

    def _guess_multipliers(self, gradient: np.ndarray) -> None:
        """For a start on some constraints, as that of a polish is."""
        is_held, sizes = np.abs(self.units.levels) < 1e-4 * self.units.slopes, self.units.free_sizes(self.units.point)
        normals = (self.ledger.jacobian * sizes / self.units.slopes[:, None])[is_held]
        guess = np.linalg.lstsq(normals.T, -gradient * sizes, 1e-6)[0]
        guess = np.where(self.g.is_equality[is_held], guess, guess.clip(0))
        self.multipliers[is_held] = guess / self.units.slopes[is_held]

    def _correct_multipliers(self, point: np.ndarray) -> float:
        """Returns how far the point is, in sizes, from meeting the constraints that press on it."""
        self.gauge.read(point)
        self.multipliers[:] = self.table[PRESSURE]
        return float((np.abs(self.table[SHIFT]) / self.units.slopes).max(initial=0))

    def _heed_wall(self, point: np.ndarray, gap: float) -> bool:
        """Whether NaN has stopped the round. Rounds end just outside the constraints, so those are then drawn in."""
        wall, self.ledger.undefined = self.ledger.undefined, None
        is_walled = wall is not None and bool(np.max(np.abs(wall - point) / self.units.sizes) < 0.3 * LAST_MARGIN)
        if is_walled and not self.margin and (self.table[LEVEL] > -LAST_MARGIN * self.units.slopes).any():
            self.margin = FIRST_MARGIN
        elif self.margin > LAST_MARGIN and gap < 0.1 * self.margin:
            self.margin = max(0.1 * self.margin, LAST_MARGIN)
        return is_walled

    def _minimize(self, point: np.ndarray, stride: float, is_probed: bool, is_near: bool) -> Outcome:
        """A point that `is_near` is only probed, unless the probe moves on."""
        ledger, units, inner = self.ledger, self.units, Outcome(point, math.nan, Status.CONVERGED, 0, 0, 0)
        self.table[MULTIPLIER], self.table[STIFFNESS] = self.multipliers, self.stiffness * units.unit / units.slopes**2
        self.table[MARGIN] = self.margin * units.slopes * ~self.g.is_equality if self.margin else 0.0
        ledger.offset = math.copysign(units.pressure_over(np.abs(point)), units.value)
        tolerance = self.errand.limits.tolerance if is_probed else 1e-7
        scales = (0.3 if is_probed else stride) * units.sizes
        if is_near and is_probed:
            run = Run(ledger.fresh_objective(), point, self.box, ledger.limits(tolerance), scales=scales)
            inner = run.check(units.sizes, units.value + units.unit + ledger.offset)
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
        rounding = self.units.pressure_over(3 * LAST_DIGITS * np.abs(point))
        if abs(best.value - value) > 1e-7 * self.units.unit + 1e-14 * abs(value) + rounding:
            return None
        # A point that is lower only because it is a last digit outside would cost x half of its digits.
        if (
            0 < value - best.value < 1e-11 * self.units.unit + rounding
            and self.gauge.read(best.point)
            and self.ledger.is_feasible(point)
        ):
            best.point, best.value = point, float(value)
        self.ledger.end_iteration()
        return Status.CONVERGED if inner.status is Status.DEAD_START and is_held.any() else inner.status

    def _projected(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Onto the constraints that hold the point, and which those are."""
        is_held, jacobian = self.g.is_equality | (self.multipliers > 0), self.ledger.jacobian
        for count in range(8):
            total = self.gauge.read(point)
            gaps = self.table[LEVEL] / self.units.slopes + 1e-14 * bool(self.margin)
            is_held |= gaps > 0
            if (np.abs(gaps[is_held]) <= 5e-15).all() and (not total or self.ledger.is_rounding(point, total)):
                break
            if count > 1 or np.abs((point - self.units.point) / self.units.sizes).max() > 1e-4:
                jacobian = self.g.jacobian(point, self.box, self.units.sizes)
            normals = (jacobian * self.units.free_sizes(point) / self.units.slopes[:, None])[is_held]
            step = np.linalg.lstsq(normals, -gaps[is_held], 1e-9)[0]
            if not np.abs(step).max() < 1e-2:
                break
            point = (point + step * self.units.sizes).clip(self.box[0], self.box[1])
        return point, is_held
