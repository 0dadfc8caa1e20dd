"""A model that can only be called: its derivatives come from finite differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import Status
from thalweg.fitting.observations import Observations
from thalweg.fitting.problem import Problem
from thalweg.local.differences import Differences, length
from thalweg.local.sampled import SampledSquares

MAX_LEAP = 10.0


@dataclass
class Calls:
    """Calls the model for the rows in use, and counts. Its point is in the model's order."""

    function: Callable[[Sequence[float]], np.ndarray]
    values: list[float]  # holds the fixed parameters
    n_rows: int
    clock: Clock
    count: int = 0
    limit: float = math.inf
    any_returned: bool = False
    first_failure: Exception | None = None

    def __call__(self, numbers: Sequence[int], point: np.ndarray) -> np.ndarray:
        for number, value in zip(numbers, point, strict=True):
            self.values[number] = value
        self.count += 1
        try:
            curve = self.function(self.values)
        except (ArithmeticError, AssertionError, IndexError, ValueError) as failure:
            # This is how `math` and SciPy say overflow and NaN. So is a complex or a shortened result.
            self.first_failure = self.first_failure or failure
            return np.full(self.n_rows, np.nan)
        self.any_returned = True
        return curve

    def check(self) -> Status | None:
        return Status.MAX_EVALS if self.count >= self.limit else self.clock.check()

    def raise_if_all_failed(self) -> None:
        """Then the fault is in the function, and not in the points that were tried."""
        if self.first_failure is not None and not self.any_returned:
            raise self.first_failure


class BlackBoxProblem(Problem):
    evaluator: SampledSquares

    def __init__(
        self,
        calls: Calls,
        observations: Observations,
        numbers: list[int],
        box: np.ndarray,
        n_linear: int = 0,
    ) -> None:
        self.calls, self.observations, self.numbers, self.box = calls, observations, numbers, box
        self.clock, self.n_linear = calls.clock, n_linear
        self.data, self.weighted = observations.data, bool(observations.weighting)
        self.n_predictors, self.is_ordered = observations.n_predictors, observations.is_ordered
        self.response_norm = observations.response_norm
        factors = self.factors if self.weighted else 1.0
        self._y = self.data[0] * factors
        self.curve_at: Callable[[np.ndarray], np.ndarray] = lambda point: calls(numbers, point) * factors
        # The median keeps one point of huge weight from setting the scale.
        deviations = np.abs(self.data[0] - np.median(self.data[0])) * factors
        variation = min(length(deviations), 1e4 * float(np.median(deviations)) or math.inf)
        self.evaluator = SampledSquares(Differences(self.curve_at, box, variation, calls.check), self._y, n_linear)

    def residuals(self, point: np.ndarray) -> np.ndarray:
        return self._y - self.curve_at(point)

    def stay_near(self, points: np.ndarray) -> None:
        """No step may go far beyond the size of these starts: an ODE there can take hours to solve."""
        nonlinear = slice(self.n_linear, None)
        self.evaluator.largest[nonlinear] = MAX_LEAP * np.abs(points[:, nonlinear]).max(axis=0, initial=0.0)

    def with_linear(self, linear: Sequence[int]) -> BlackBoxProblem:
        """The same problem, with these of its variables known to be linear and so placed first."""
        order = [*linear, *(k for k in range(len(self.numbers)) if k not in linear)]
        numbers, box = [self.numbers[k] for k in order], self.box.take(order, axis=1)
        return BlackBoxProblem(self.calls, self.observations, numbers, box, len(linear))


def find_linear(problem: BlackBoxProblem, points: np.ndarray) -> list[int]:
    """Variables in which the model proves jointly linear at all of these points where it responds to them."""
    samples = [(point, curve) for point in points if np.isfinite(curve := problem.curve_at(point)).all()]
    linear: list[int] = []
    for k in range(len(problem.numbers)):
        groups = [[k], [*linear, k]] if linear else [[k]]
        if all(_is_linear(problem, samples, group) for group in groups):
            linear.append(k)
    return linear


def _is_linear(problem: BlackBoxProblem, samples: list[tuple[np.ndarray, np.ndarray]], group: list[int]) -> bool:
    confirmed = 0
    for point, curve in samples:
        if confirmed >= 8 or problem.clock.check():
            break
        far = point.copy()
        far[group] *= np.linspace(2.3, 3.1, len(group))
        far = far.clip(*problem.box)
        at_far, at_middle = problem.curve_at(far), problem.curve_at((point + far) / 2)
        rounding = 1e-12 * (length(curve) + length(at_far))
        if length(curve + at_far - 2 * at_middle) > rounding:
            return False
        confirmed += length(at_far - curve) > 1e8 * rounding
    return confirmed >= 2
