"""Finite differences whose steps suit each variable's effect and the function's noise."""

import math
from collections.abc import Callable

import numpy as np

from thalweg.engine.status import Status

EPSILON = 2.0**-52
_LEEWAY = 100.0  # a step serves if its effect is within this factor of the ideal
_TRIES = 5


def length(vector: np.ndarray) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector))  # einsum wakes no BLAS threads


class Differences:
    """The Jacobian of a vector function, never stepping outside the box.

    A step is judged by how much it changes the function, not by the variable's size, which may be zero or
    far from the origin. The step that served is remembered.
    """

    def __init__(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        box: np.ndarray,
        check: Callable[[], Status | None],
    ) -> None:
        self.function, self.check = function, check
        self.lower, self.upper = box.tolist()
        self.central = False
        self.noise = EPSILON  # relative to the function's length
        self._slopes = [0.0] * box.shape[1]

    @property
    def relative_error(self) -> float:
        return 100 * self.noise ** (2 / 3) if self.central else 0.1 * math.sqrt(self.noise)

    def fill(
        self, columns: np.ndarray, point: np.ndarray, value: np.ndarray, misfit: float, n_linear: int = 0
    ) -> Status | None:
        size = max(length(value), 1e-3 * misfit)
        # Truncation scales with the function's variation, and rounding with its whole size.
        variation = (
            max(length(value - value.mean()), misfit, 1e-8 * size) if len(columns) > n_linear else size
        )
        share = (self.noise * size / (variation or 1.0)) ** (1 / 3 if self.central else 1 / 2)
        for k in range(len(columns)):
            if (status := self.check()) is not None:
                return status
            if k < n_linear:
                columns[k] = self._linear_slope(k, point, value, size)
            else:
                columns[k] = self._slope(k, point, value, share * variation, share)
        return None

    def _linear_slope(self, k: int, point: np.ndarray, value: np.ndarray, size: float) -> np.ndarray:
        step = abs(point[k]) or 1.0
        for _ in range(3):
            taken, change = self._change(k, point, value, step)
            if not (effect := length(change)) < 1e-7 * size:
                break
            step *= min(size / effect, 1e15) if effect else 1e15
        return change / taken

    def _slope(
        self, k: int, point: np.ndarray, value: np.ndarray, ideal: float, share: float
    ) -> np.ndarray | float:
        step = share * (abs(point[k]) or 1.0)
        if self._slopes[k] and self.central:
            step = ideal / self._slopes[k] or step
        for _ in range(_TRIES if self.central else 3):
            taken, change = self._change(k, point, value, step)
            effect = length(change)
            if not math.isfinite(effect):
                taken, change = self._change(k, point, value, -step)
                effect = length(change)
            if ideal / _LEEWAY <= effect <= ideal * _LEEWAY or not ideal:
                break
            step *= min(max(ideal / effect, 1e-6), 1e6) if 0 < effect < math.inf else 1e-4 if effect else 1e6
        if not effect <= max(ideal * _LEEWAY**2, 0.0 if ideal else math.inf):
            return 0.0  # a jump, or no finite neighbour
        self._slopes[k] = effect / abs(taken)
        return self._refined(k, point, value, taken, change, ideal) if self.central else change / taken

    def _refined(
        self, k: int, point: np.ndarray, value: np.ndarray, taken: float, change: np.ndarray, ideal: float
    ) -> np.ndarray:
        """A second-order difference: central, or one-sided beside a bound. A bend shortens the step."""
        for _ in range(3):
            inside = self.lower[k] <= point[k] - taken <= self.upper[k]
            other, other_change = self._change(k, point, value, -taken if inside else taken / 2)
            first, second = change / taken, other_change / other
            bend = length(first - second)
            if other == taken or not math.isfinite(bend):
                return first
            slope = (taken * second - other * first) / (taken - other)
            if bend < 1e-4 * length(slope) or bend * abs(taken) < 100 * self.noise * length(value):
                break
            taken, change = self._change(k, point, value, taken / 30)
        return slope

    def _change(self, k: int, point: np.ndarray, value: np.ndarray, step: float) -> tuple[float, np.ndarray]:
        """The step that was really taken, which turns round at a bound, and its effect."""
        here, lower, upper = float(point[k]), self.lower[k], self.upper[k]
        step = math.copysign(max(abs(step), 4 * math.ulp(here), 1e-300), step)
        if not lower <= here + step <= upper:
            step = abs(step) if upper - here > here - lower else -abs(step)
        moved = point.copy()
        moved[k] = there = min(max(here + step, lower), upper)
        return there - here, self.function(moved) - value

    def measure_noise(self, point: np.ndarray) -> bool:
        """Estimates the noise from high differences along a short line. True if it is more than was thought."""
        direction = np.where(point + 1e-3 * abs(point) <= self.upper, 1e-5, -1e-5) * abs(point)
        line = np.array(
            [self.function((point + k * direction).clip(self.lower, self.upper)) for k in range(7)]
        )
        fourth, sixth = (
            length(np.diff(line, 4, axis=0)[0]) / math.sqrt(70),
            length(np.diff(line, 6, axis=0)[0]) / math.sqrt(924),
        )
        # Noise gives the same figure at each order, whereas a smooth function's keeps falling.
        noise = sixth / (length(line[0]) or 1.0) if sixth > 0.1 * fourth else 0.0
        if not 100 * self.noise < noise < 1.0:
            return False
        self.noise = noise
        return True
