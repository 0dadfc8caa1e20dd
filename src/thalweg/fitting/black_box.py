"""A model that can only be called: its derivatives come from finite differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from thalweg.engine.evaluator import EXACT
from thalweg.fitting.calls import Calls
from thalweg.fitting.noise import PLAIN, Noise
from thalweg.fitting.problem import Problem, with_factors
from thalweg.fitting.starts.weighings import factors_of_counts
from thalweg.local.descent import Descent, descend, race, score
from thalweg.local.differences import Differences, length, quantile_of
from thalweg.local.sampled import SampledSquares

MAX_LEAP = 10.0


class BlackBoxProblem(Problem):
    """`data` holds y, the factors if it is weighted, and the predictors."""

    evaluator: SampledSquares

    def __init__(
        self,
        calls: Calls,
        data: np.ndarray,
        weighted: bool,
        is_ordered: bool,
        numbers: list[int],
        box: np.ndarray,
        noise: Noise = PLAIN,
        n_linear: int = 0,
    ) -> None:
        self.calls, self.data, self.weighted, self.is_ordered = calls, data, weighted, is_ordered
        self.numbers, self.box, self.noise, self.n_linear = numbers, box, noise, n_linear
        self.clock, self.n_predictors = calls.clock, len(data) - 1 - weighted
        y, factors = data[0], self.factors if weighted else 1.0
        # Differences are taken of the model itself, in about the units of the residuals.
        units = factors_of_counts(y) if noise.is_poisson else factors
        whitened = noise.whitened if noise.root is not None else np.asarray
        self._y, deviations = whitened(y * units), np.abs(y - quantile_of(y, 0.5)) * units
        self.curve_at: Callable[[np.ndarray], np.ndarray] = lambda point: whitened(calls(numbers, point) * units)
        self.response_norm = length(self._y) if noise.misfit is None else noise.response_norm(y, factors)
        self._misfit = None if noise.misfit is None else partial(_misfit_and_gains, noise, y, factors, units)
        # The median keeps one point of huge weight from setting the scale.
        self._variation = min(length(deviations), 1e4 * quantile_of(deviations, 0.5) or math.inf)
        self.evaluator = self._new_evaluator()
        self.evaluator.differences.spread = calls.spread

    def _new_evaluator(self) -> SampledSquares:
        differences = Differences(self.curve_at, self.box, self._variation, self.clock.check)
        differences.has_scatter = True
        evaluator = SampledSquares(differences, self._y, self.n_linear, misfit=self._misfit)
        evaluator.response_norm = evaluator.state["response_norm"] = self.response_norm
        return evaluator

    def residuals(self, point: np.ndarray) -> np.ndarray:
        return self._y - self.curve_at(point) if self._misfit is None else self._misfit(self.curve_at(point))[0]

    def columns(self, point: np.ndarray) -> np.ndarray:
        self.polish(point, 0, 0.0)
        return self.evaluator.data.copy()

    def polish(self, point: np.ndarray, max_iter: int, tolerance: float, box: np.ndarray | None = None) -> Descent:
        evaluator = self.evaluator
        if not evaluator.differences.central:  # its first descent measures the model's slopes and its noise
            evaluator.descend_by_differences(point, 0)
        return descend(evaluator, point, self.box if box is None else box, max_iter, tolerance)

    def descend_held(self, point: np.ndarray, max_iter: int, tolerance: float, box: np.ndarray) -> Descent:
        """Forward differences suffice, and a held variable needs none."""
        differences = self.evaluator.differences
        if not differences.follows_a_path:
            self.polish(point, 0, 0.0)
            differences.central, differences.follows_a_path = False, True
        differences.lower, differences.upper = box.tolist()
        return descend(self.evaluator, point, box, max_iter, 10 * tolerance)

    def under(self, noise: Noise, factors: np.ndarray | None = None) -> BlackBoxProblem:
        data = self.data if factors is None else with_factors(self.data, self.weighted, factors)
        weighted = self.weighted or factors is not None
        return BlackBoxProblem(self.calls, data, weighted, self.is_ordered, self.numbers, self.box, noise)

    def with_response(self, y: np.ndarray) -> BlackBoxProblem:
        data = np.vstack((y, self.data[1:]))
        return BlackBoxProblem(self.calls, data, self.weighted, self.is_ordered, self.numbers, self.box, self.noise)

    def score(self, points: np.ndarray) -> np.ndarray:
        affordable = int(min(len(points), max(self.calls.left, 0) / (1 + self.n_linear)))
        scores = np.full(len(points), np.inf)
        scores[:affordable] = self._each(lambda own, point: score(own, point, self.box)[0], points[:affordable])
        return scores

    def race(self, points: np.ndarray, max_iter: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        steps = int(min(max_iter, max(self.calls.left, 0) / max(3 * points.size, 1)))
        runs = self._each(lambda own, point: race(own, point, self.box, steps, tolerance), points)
        return np.array([rss[0] for rss, _ in runs]), np.array([is_cut_short[0] for _, is_cut_short in runs], bool)

    def _each(self, task: Callable[[SampledSquares, np.ndarray], object], points: np.ndarray) -> list:
        """The budget is shared out beforehand and no task sees another's state, so the workers change nothing."""

        def run(row: int) -> object:
            own = self._idle.pop() if self._idle else self._new_evaluator()
            own.largest[:], own.state["needs_qr"], own.state["derivative_error"] = self.evaluator.largest, 0, EXACT
            own.resume()
            outcome = task(own, points[row : row + 1])
            self._idle.append(own)
            return outcome

        return self.calls.spread(run, range(len(points)))

    @cached_property
    def _idle(self) -> list[SampledSquares]:
        return []

    @property
    def is_spent(self) -> bool:
        return self.calls.left <= 0

    def stay_near(self, points: np.ndarray) -> None:
        """No step may go far beyond the size of these starts: an ODE there can take hours to solve."""
        nonlinear = slice(self.n_linear, None)
        self.evaluator.largest[nonlinear] = MAX_LEAP * np.abs(points[:, nonlinear]).max(axis=0, initial=0.0)

    def with_linear(self, linear: Sequence[int]) -> BlackBoxProblem:
        """The same problem, with these of its variables known to be linear and so placed first."""
        order = [*linear, *(k for k in range(len(self.numbers)) if k not in linear)]
        numbers, box = [self.numbers[k] for k in order], self.box.take(order, axis=1)
        return BlackBoxProblem(self.calls, self.data, self.weighted, self.is_ordered, numbers, box, PLAIN, len(linear))


def _misfit_and_gains(noise: Noise, y: np.ndarray, factors: Any, units: Any, curve: np.ndarray) -> tuple[Any, Any]:
    assert noise.misfit is not None
    terms = y, curve / units, factors, noise.knob
    return noise.misfit.compute("residual", *terms), noise.misfit.compute("gain", *terms) / units


def find_linear(problem: BlackBoxProblem, points: np.ndarray) -> list[int]:
    """Variables in which the model proves jointly linear at all of these points where it responds to them."""
    curves = problem.calls.spread(problem.curve_at, points)
    samples = [(point, curve) for point, curve in zip(points, curves, strict=True) if np.isfinite(curve).all()]
    linear: list[int] = []
    for k in range(len(problem.numbers)):
        groups = [[k], [*linear, k]] if linear else [[k]]
        if all(_is_linear(problem, samples, group) for group in groups) and _has_base(problem, samples, groups[-1]):
            linear.append(k)
    return linear


def _has_base(problem: BlackBoxProblem, samples: list[tuple[np.ndarray, np.ndarray]], group: list[int]) -> bool:
    """Linear variables are solved for from zero, which a model may refuse."""
    base = samples[0][0].copy()
    base[group] = 0.0
    return bool(np.isfinite(problem.curve_at(base.clip(*problem.box))).all())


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
