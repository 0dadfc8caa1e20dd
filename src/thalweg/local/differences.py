"""Finite differences whose steps suit each variable's effect and the function's noise."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from thalweg.engine.dense import square_of
from thalweg.engine.evaluator import EXACT
from thalweg.engine.status import Status
from thalweg.local.run import EPSILON

_LEEWAY = 100.0  # a step serves if its effect is within this factor of the ideal
_TRIES = 5
_ENOUGH_COLUMNS = 4000  # to measure noise in
_LINE = np.arange(1.0, 7)[:, None]


def length(vector: np.ndarray) -> float:
    return math.sqrt(square_of.run(vector))


def one_by_one(task: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [task(item) for item in items]  # `map` would swallow a StopIteration from the user's function


def noise_along(line: np.ndarray) -> float:
    """The noise in most columns of seven values at even steps, or zero if they are only smooth.

    Noise gives the same figure from differences of each order, whereas a smooth function's keeps falling.
    """
    fourth = np.diff(line[:, :: 1 + line.shape[1] // _ENOUGH_COLUMNS], 4, axis=0)
    sixth = fourth[0] - 2 * fourth[1] + fourth[2]
    sizes = np.abs(fourth).sum(axis=0) / (3 * math.sqrt(math.comb(8, 4))), np.abs(sixth) / math.sqrt(math.comb(12, 6))
    coarse, fine = (quantile_of(size, 0.75) for size in sizes)
    return fine if fine > 0.1 * coarse and not math.isnan(fourth.sum()) else 0.0


def quantile_of(values: np.ndarray, share: float) -> float:
    """As NumPy's for finite values, in a tenth of the time that it takes for a few."""
    place = share * (len(values) - 1)
    rank = math.floor(place)
    parted = np.partition(values, rank)
    low, high = parted[rank].item(), parted[rank + (place > rank) :].min().item()
    return low + (place - rank) * (high - low) if high > low else low


class Differences:
    """The Jacobian of a vector function, never stepping outside the box.

    A step is judged by how much it changes the function, not by the variable's size, which may be zero or
    far from the origin. `variation` is the length of a change over which the function is no longer linear.
    """

    def __init__(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        box: np.ndarray,
        variation: float,
        check: Callable[[], Status | None],
    ) -> None:
        self.function, self.box, self.variation, self.check = function, box, variation, check
        self.lower, self.upper = box.tolist()
        self.central = False
        self.has_scatter = False  # the residuals are those of measured data
        self.spread: Callable[..., list[Any]] = one_by_one  # or on several workers
        self.follows_a_path = False  # each point is near the last, whose slopes then say what steps to take
        self.noise = 0.0  # the length of the function's error, where that was measured to be more than rounding
        self.error = EXACT  # of the last Jacobian, relative to its columns
        self._slopes = [0.0] * box.shape[1]
        self._blur = 0.0

    def fill(
        self, columns: np.ndarray, point: np.ndarray, value: np.ndarray, misfit: float, n_linear: int = 0
    ) -> Status | None:
        size = max(length(value), 1e-3 * misfit)
        effects = 0.0
        if self.central or self.follows_a_path:
            effects = sum([abs(p) * slope for p, slope in zip(point.tolist(), self._slopes, strict=True)])
        self._blur = max(EPSILON * (size + effects), self.noise)
        variation = max(
            min(self.variation, effects) if self.follows_a_path else self.variation, misfit, 100 * self._blur
        )
        share = (self._blur / (variation or 1.0)) ** (1 / 3 if self.central else 1 / 2) or 1e-8

        def fill_column(k: int) -> Status | None:
            if (status := self.check()) is not None:
                return status
            if self.lower[k] == self.upper[k]:
                columns[k] = 0.0
            elif k < n_linear:
                columns[k] = self._linear_slope(k, point, value, size)
            else:
                columns[k] = self._slope(k, point, value, share * variation, share)
            return None

        if any(statuses := self.spread(fill_column, range(len(columns)))):
            return next(filter(None, statuses))
        self.error = EXACT if len(columns) <= n_linear else min(30 * share**2 if self.central else 0.1 * share, 1e-3)
        if self.central and np.isfinite(columns).all():
            self._sharpen(columns, point, value, share * variation)
        return None

    def _linear_slope(self, k: int, point: np.ndarray, value: np.ndarray, size: float) -> np.ndarray:
        step = abs(point[k]) or 1.0
        for _ in range(3):
            taken, change = self._change(k, point, value, step)
            if not (effect := length(change)) < 1e-7 * size:
                break
            step *= min(size / effect, 1e15) if effect else 1e15
        return change / taken

    def _slope(self, k: int, point: np.ndarray, value: np.ndarray, ideal: float, share: float) -> np.ndarray | float:
        step = share * (abs(point.item(k)) or 1.0)
        if self._slopes[k] and (self.central or self.follows_a_path):
            step = ideal / self._slopes[k] or step
        leeway = min(_LEEWAY, share**-0.5)
        for _ in range(_TRIES if self.central else 3):
            taken, change = self._change(k, point, value, step)
            effect = length(change)
            if not math.isfinite(effect):
                taken, change = self._change(k, point, value, -step)
                effect = length(change)
            if ideal / leeway <= effect <= ideal * leeway or not ideal:
                break
            step *= min(max(ideal / effect, 1e-6), 1e6) if 0 < effect < math.inf else 1e-4 if effect else leeway**3
        is_rounding = effect < ideal / leeway and effect < 4 * EPSILON * length(value)
        if is_rounding or not effect <= (ideal * _LEEWAY**2 or math.inf):
            self._slopes[k] = 0.0
            return 0.0  # no effect, a jump, or no finite neighbour
        self._slopes[k] = effect / abs(taken)
        return self._refined(k, point, value, taken, change) if self.central else change / taken

    def _refined(self, k: int, point: np.ndarray, value: np.ndarray, taken: float, change: np.ndarray) -> np.ndarray:
        """A second-order difference: central, or one-sided beside a bound. A bend shortens the step."""
        for _ in range(3):
            inside = self.lower[k] <= point[k] - taken <= self.upper[k]
            other, other_change = self._change(k, point, value, -taken if inside else taken / 2)
            first, gap = change / taken, other_change / other
            gap -= first
            if other == taken or not math.isfinite(bend := length(gap)):
                return first
            slope = first + taken / (taken - other) * gap
            if bend < 1e-4 * length(slope) or bend * abs(taken) < 100 * self._blur:
                break
            taken, change = self._change(k, point, value, taken / 10)
        return slope

    def _change(self, k: int, point: np.ndarray, value: np.ndarray, step: float) -> tuple[float, np.ndarray]:
        """The step that was really taken, which turns round at a bound, and its effect."""
        here, lower, upper = point.item(k), self.lower[k], self.upper[k]
        there = here + math.copysign(max(abs(step), 4 * math.ulp(here), 1e-300), step)
        if not lower <= there <= upper:
            reach = abs(there - here)
            there = min(here + reach, upper) if upper - here > here - lower else max(here - reach, lower)
        moved = point.copy()
        moved[k] = there
        return there - here, self.function(moved) - value

    def _sharpen(self, columns: np.ndarray, point: np.ndarray, value: np.ndarray, ideal: float) -> None:
        """Where columns nearly cancel, what is left is their error; so measure along those directions too."""
        scales = np.array([length(column) for column in columns])
        alive = np.flatnonzero(scales)
        if len(alive) < 2:
            return
        unit = columns[alive] / scales[alive, None]
        if np.linalg.eigvalsh(unit @ unit.T)[0] > 2e-6:  # much quicker, and enough to see that none is weak
            return
        _, singular, directions = np.linalg.svd(unit.T, full_matrices=False)
        weak, errors = directions[singular < min(1e4 * self.error, 1e-3)], []
        for direction in weak:
            step = np.zeros(len(point))
            step[alive] = direction / scales[alive]
            if (measured := self._along(step, point, value, ideal)) is None:
                return
            taken, change, error = measured
            dual = direction * scales[alive]
            reach = dual @ taken[alive]
            columns[alive] += np.outer(dual / reach, change - taken @ columns)
            errors.append(error / abs(reach))
        if errors:
            self.error = min(self.error, max(3 * max(errors), EXACT))

    def _along(
        self, step: np.ndarray, point: np.ndarray, value: np.ndarray, ideal: float
    ) -> tuple[np.ndarray, np.ndarray, float] | None:
        """The longest of ever longer central differences that is still straight: its step, change and error."""
        best = None
        for distance in ideal * 30.0 ** np.arange(1, 8):
            taken = (point + distance * step) - point
            ends = np.array([point + taken, point - taken])
            if (ends != ends.clip(*self.box)).any() or self.check():
                break
            ahead, behind = self.function(ends[0]) - value, self.function(ends[1]) - value
            bend = length(ahead + behind)
            if not bend < ideal:
                break
            # The third-order term is to the second as that is to the first.
            blur = self._blur + EPSILON * distance
            best = taken, (ahead - behind) / 2, blur + bend * math.sqrt(bend / max(self.variation, ideal))
            if length(ahead) > ideal:
                break
        return best

    def measure_noise(self, point: np.ndarray, value: np.ndarray, scatter: float) -> bool:
        """From a short line of values. True if the noise is much more than was thought.

        An adaptive solver is smooth between the changes of its steps, where its slope may be far from the true one.
        So the line is as long as the `scatter` of the residuals makes it matter.
        """
        per_unit = np.array([1 / slope if slope else math.inf for slope in self._slopes])
        size = np.fmin(np.abs(point), self.variation * per_unit)
        step = np.fmax(np.fmin(0.7 * scatter * per_unit, 1e-2 * size), 1e-5 * size) if scatter else 1e-5 * size
        step *= np.where(self.box[1] - point > point - self.box[0], 1, -1)
        if any(self._slopes):
            step[per_unit == math.inf] = 0.0  # such a variable may act by jumps, which are no noise
        for _ in range(3):  # a function with few digits may not have moved yet
            line = np.array([value, *self.spread(self.function, (point + _LINE * step).clip(*self.box))])
            if 2 * np.count_nonzero(line[1:] != line[:-1]) >= line[1:].size:
                break
            step = np.copysign(np.fmin(20 * np.abs(step), 1e-2 * size), step)
        noise = noise_along(line) * math.sqrt(2 * line.shape[1])
        if not 10 * self._blur < noise < math.inf:
            return False
        self.noise = noise
        return True
