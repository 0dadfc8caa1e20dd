"""How long a step in each variable must be to matter. Its value says so only if it has a natural origin."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

SHARE = 0.1  # of the sizes, at which f and g are tried
# Bends, relative to the changes that the slopes give over whole sizes: one that starts a search, and one that ends it
ALARMING, ACCEPTABLE = 5.0, 1.0
FAINT = 1e-5  # an effect, relative to the other variables'
SHRINKAGE, GROWTH, MOST_PASSES, MOST_SWEEPS = 20.0, 1000.0, 16, 6
LEAST_SHARE = 1e-7  # of a variable's value, below which its last digits would show


@dataclass
class Surroundings:
    """`read` gives f and then the rows of g, whose `values` and `slopes` at the point are known."""

    read: Callable[[np.ndarray], np.ndarray]
    point: np.ndarray
    box: np.ndarray
    values: np.ndarray
    slopes: np.ndarray
    fall: float  # a change of f that counts as moderate

    def corrected(self, guess: np.ndarray) -> tuple[np.ndarray, float]:
        """Larger sizes for variables near zero that have no effect, and smaller ones where f or g bends much sooner.

        Also returns how much f changes over a share of them.
        """
        sizes = self._widened(guess)
        changes = self._changes(sizes)
        if self._bends(sizes, changes, sizes, ALARMING, self.fall) is not False:
            for _ in range(MOST_SWEEPS):  # a size that is too large hides the bends along other variables
                before, sizes = sizes, self._narrowed(sizes)
                if (sizes == before).all():
                    break
            changes = self._changes(sizes)
        return sizes, abs(changes[0]) if abs(changes[0]) < np.inf else 0.0

    def _widened(self, guess: np.ndarray) -> np.ndarray:
        effects, sizes, widths = np.abs(self.slopes * guess), guess.copy(), self.box[1] - self.box[0]
        faint = FAINT * effects.max(axis=1)
        for j in np.flatnonzero((guess > np.abs(self.point)) & (effects <= faint[:, None]).all(axis=0)).tolist():
            step = _along(j, guess)
            for _ in range(MOST_PASSES // 3):
                if not (np.abs(self._changes(step)) <= 100 * faint).all():
                    sizes[j] = step[j]
                    break
                if not GROWTH * step[j] < min(widths[j], GROWTH):
                    break
                step *= GROWTH
        return sizes

    def _narrowed(self, sizes: np.ndarray) -> np.ndarray:
        least, fall = LEAST_SHARE * np.abs(self.point), min(self.fall, abs(self.values[0]))
        trials, found, suspects = sizes.copy(), sizes.copy(), list(range(len(sizes)))
        for _ in range(MOST_PASSES):
            suspects = [j for j in suspects if trials[j] > least[j]]
            verdicts = {}
            for j in suspects:
                step = _along(j, trials)
                verdicts[j] = self._bends(step, self._changes(step), trials, ACCEPTABLE, fall)
            suspects = [j for j in suspects if verdicts[j] is not False]
            trials[suspects] = np.maximum(trials / SHRINKAGE, least)[suspects]
            bent = [j for j in suspects if verdicts[j]]  # NaN alone may be an edge, whose distance is no size
            found[bent] = trials[bent]
        return found

    def _bends(
        self, steps: np.ndarray, changes: np.ndarray, sizes: np.ndarray, limit: float, fall: float
    ) -> bool | None:
        """Over steps that gave these changes. None if something is not finite there."""
        whole = np.hypot.reduce(self.slopes * sizes, axis=1)
        allowed, expected = limit * whole, np.abs(self.slopes @ (self._inward * steps))
        allowed[1:] += limit * np.abs(self.values[1:])
        levels_off = (np.abs(changes) < 0.03 * expected) & (expected > 1e-3 * whole)
        if (np.abs(changes) <= allowed).all() and not levels_off.any():
            return False
        halves = self._changes(steps / 2)
        is_parabola = abs(changes[0]) < 6 * abs(halves[0])  # which has no size of its own
        allowed[0] += limit * fall * (1.0 if is_parabola else 1e-12)
        bends = np.abs(changes - 2 * halves)
        is_bent = (bends > np.maximum(allowed, 1e-3 * np.abs(changes))) & (allowed > 0) & (bends < np.inf)
        is_bent |= levels_off & (np.abs(halves) < 0.03 * expected) & (changes != 0)
        return True if is_bent.any() else False if np.isfinite(bends).all() else None

    @cached_property
    def _inward(self) -> np.ndarray:
        shares = SHARE * (1 + 0.3 * np.cos(2.4 * np.arange(len(self.point))))  # equal ones might follow a valley
        return np.where(self.box[1] - self.point >= self.point - self.box[0], shares, -shares)

    def _changes(self, steps: np.ndarray) -> np.ndarray:
        return self.read((self.point + self._inward * steps).clip(self.box[0], self.box[1])) - self.values


def _along(axis: int, sizes: np.ndarray) -> np.ndarray:
    return sizes * (np.arange(len(sizes)) == axis)
