"""The distinct minima that a global search has met, and how often."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thalweg.search.space import Space

MOST_MINIMA = 500
NEAR, SAME = 0.02, 1e-7  # distances, in widths of the region
GOLDEN = 0.381966  # a point this far between two minima of a periodic objective is no third one


@dataclass(eq=False)
class Found:
    point: np.ndarray
    value: float
    hits: int
    is_checked: bool


class Catalogue:
    """The lowest first. `height_at` evaluates a point, or gives NaN if it cannot."""

    def __init__(self, space: Space, height_at: Callable[[np.ndarray], float]) -> None:
        self.minima: list[Found] = []
        self.space, self.height_at = space, height_at
        self.n_distinct = 0
        self.typical = np.inf  # a low value of the first sample, which gives the objective's scale
        self._points = np.empty((0, len(space.centre)))

    def add(self, point: np.ndarray, value: float, is_checked: bool, hits: int = 1) -> Found:
        found = Found(point, value, hits, is_checked)
        if (known := self._twin_of(found)) is not None:
            self.remove(known)
            found = min(known, found, key=lambda one: (one.value, not one.is_checked))
            found.hits, found.is_checked = known.hits + hits, known.is_checked or is_checked
        place = bisect.bisect(self.minima, found.value, key=lambda other: other.value)
        self.minima.insert(place, found)
        self.n_distinct += 1
        self._points = np.concatenate([self._points[:place], found.point[None], self._points[place : MOST_MINIMA - 1]])
        del self.minima[len(self._points) :]
        return found

    def remove(self, found: Found) -> None:
        place = self.minima.index(found)
        self._points = np.delete(self._points, place, axis=0)
        self.n_distinct -= 1
        del self.minima[place]

    def leader_at(self, level: float) -> Found | None:
        """The lowest, if it is as low as this but for rounding."""
        return self.minima[0] if self.minima and self.minima[0].value <= level + 1e-15 * abs(level) else None

    def blur(self, value: float) -> float:
        """How much two descents to one level may differ."""
        return 1e-14 * abs(value) + (1e-11 * (self.typical - value) if value < self.typical < np.inf else 0.0)

    def hits_at(self, level: float) -> int:
        """Equal minima count together."""
        ties = bisect.bisect(self.minima, level + self.blur(level), key=lambda found: found.value)
        return sum(found.hits for found in self.minima[:ties])

    def _twin_of(self, found: Found) -> Found | None:
        """The nearest, if no hill lies between the two."""
        if not self.minima:
            return None
        space, offsets = self.space, np.abs(self._points - found.point)
        distances = np.where(space.integers, offsets, offsets / np.where(space.widths > 0, space.widths, 1)).max(axis=1)
        nearest = self.minima[k := int(distances.argmin())]
        if distances[k] > NEAR:
            return None
        if distances[k] < SAME and (offsets[k] <= 1e-4 * np.abs(found.point).max()).all():
            return nearest
        height = self.height_at((found.point + GOLDEN * (nearest.point - found.point)).clip(*space.box))
        rim = max(found.value, nearest.value)
        return nearest if height <= rim + self.blur(rim) or (np.isnan(height) and distances[k] < 1e-3) else None
