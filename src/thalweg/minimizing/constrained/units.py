"""The units of x, f and g in a descent under constraints, which are measured anew as it moves."""

import math

import numpy as np

from thalweg.engine.status import RunEndedError, Status
from thalweg.local.driver import Run
from thalweg.local.run import GRADIENT, POINT
from thalweg.local.settings import BFGS
from thalweg.local.terms import DEFAULT_TOLERANCE
from thalweg.minimizing.constrained import sqp
from thalweg.minimizing.constrained.ledger import Ledger
from thalweg.minimizing.constrained.rows import LEVEL, MARGIN, MULTIPLIER
from thalweg.minimizing.constrained.sizes import SHARE, Surroundings

MOST_CORRECTIONS = 5


class Units:
    """At `point`, steps of the `sizes` change f's `value` by about `unit`, and the rows of g by their `slopes`."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.g, self.box, self.table = ledger, ledger.g, ledger.box, ledger.gauge.table
        self.multipliers, self.levels = np.zeros((2, self.g.n_rows))
        self.first_value, self.least_sizes = math.nan, np.zeros(len(ledger.sizes))
        self.corrections = np.full(len(ledger.sizes), np.nan)  # the sizes that x had not suggested

    def measured(self, point: np.ndarray, scales: np.ndarray | None) -> Run:
        """A run on f alone, with the slopes at its start. Those of g go to the ledger."""
        ledger = self.ledger
        self.table[MULTIPLIER : MARGIN + 1] = ledger.offset = 0.0
        run = Run(ledger.fresh_objective(), point, self.box, ledger.limits(DEFAULT_TOLERANCE), scales=scales)
        run.begin(BFGS(), with_gradient=False)
        ledger.raise_if_stopped()
        if ledger.evaluator.state["point_value"] == math.inf:
            raise RunEndedError(Status.NON_FINITE)
        sqp.measure_start.run(*self.arguments_for(run))
        ledger.raise_if_stopped()
        return run

    def arguments_for(self, run: Run) -> tuple[np.ndarray | int, ...]:
        slopes = self.ledger.jacobian, self.levels, int(self.g.has_jacobian)
        return run.evaluator.workspace, run.vectors, self.table, *slopes

    def calibrated(self, run: Run) -> Run:
        """The same run, or one whose slopes were measured again over shorter steps."""
        for _ in range(MOST_CORRECTIONS):
            if not self.calibrate(run):
                break
            run = self.measured(self.point, self.sizes)
        return run

    def recalibrates(self, point: np.ndarray, is_ending: bool) -> bool:
        """After a long move, and before the end, since only there may the sizes show as wrong. True if they change."""
        sizes, move = self.sizes, np.max(np.abs(point - self.point) / self.sizes)
        if move > (1e-5 if is_ending else 0.3):
            self.calibrated(self.measured(point, self._expected_sizes(self._sizes_at(point))))
        return bool(move > 0.3 or (self.sizes < 0.1 * sizes).any())

    def calibrate(self, run: Run) -> bool:
        """Sets the units of x, f and g at the run's point, whose slopes have been measured.

        True if the sizes had to be corrected, and are far from those by which they were measured.
        """
        point, value = run.vectors[POINT], float(run.evaluator.state["point_value"])
        if self.multipliers.any():  # at the origin, only f can tell how long a step has to be to matter
            resolved = 1e-3 * abs(value) / np.abs(run.vectors[GRADIENT] * self.g.space.radius).max()
            self.least_sizes = np.maximum(self.least_sizes, min(0.01, resolved) * self.g.space.radius)
        guess, fall = self._sizes_at(point), abs(self.first_value - value) or abs(value)
        if self.pressure_over(guess) > 1e-5 * fall:  # the slope of f then shows what matters, however far it fell
            fall *= 1e-6
        values, slopes = np.append(value, self.levels), np.vstack((run.vectors[GRADIENT], self.ledger.jacobian))
        self.sizes, rise = Surroundings(self._read, point, self.box, values, slopes, fall).corrected(guess)
        self.point, self.value = point, value
        believed, self.corrections = self._expected_sizes(guess), np.where(self.sizes == guess, np.nan, self.sizes)
        self.least_sizes = np.maximum(self.least_sizes, 1e-7 * self.sizes)
        self.ledger.resize(self.sizes, self.sizes < guess)
        # Curvature keeps the change of f over one size from vanishing at a minimum.
        rise = max(math.hypot(*(run.vectors[GRADIENT] * self.sizes)), rise / SHARE)
        slopes = np.maximum(self.g.excess(self.levels), -1e-2 * self.levels)
        slopes = np.maximum(np.hypot.reduce(self.ledger.jacobian * self.sizes, axis=1, initial=0.0), slopes)
        self.slopes, self.unit = np.where(slopes > 0, slopes, 1.0), rise or abs(value) or 1.0
        return bool((self.sizes != guess).any() and (np.abs(np.log10(self.sizes / believed)) > 1.5).any())

    def pressure_over(self, steps: np.ndarray) -> float:
        """The most that f could gain if the constraints gave way by such steps."""
        return float(np.abs(self.multipliers) @ np.abs(self.ledger.jacobian) @ steps)

    def free_sizes(self, point: np.ndarray) -> np.ndarray:
        """Zero for a variable at a bound."""
        return self.sizes * ((self.box[0] < point) & (point < self.box[1]))

    def _sizes_at(self, point: np.ndarray) -> np.ndarray:
        space, sizes, widths = self.g.space, np.abs(point), self.box[1] - self.box[0]
        largest = sizes.max()
        least = np.minimum(0.01 * space.widths, largest) if largest else np.minimum(space.widths, space.radius)
        return np.where(widths > 0, np.minimum(np.maximum(sizes, np.maximum(least, self.least_sizes)), widths), 1.0)

    def _expected_sizes(self, guess: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self.corrections), guess, self.corrections)

    def _read(self, point: np.ndarray) -> np.ndarray:
        wall, value = self.ledger.undefined, self.ledger.value(point)
        self.ledger.undefined = wall  # a look around meets none
        return np.append(value, self.table[LEVEL])
