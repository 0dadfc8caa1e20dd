"""The variables of a global search. Methods see only the free ones, scaled so that the region is a unit cube."""

from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGER, MATRIX, entry, kernel, unspecialized

N_ROWS = 8
(
    LOW,  # the limits in unit coordinates, which on an open side lie far outside the cube
    HIGH,
    ORIGIN,
    WIDTH,
    LOWER,  # the user's bounds
    UPPER,
    PLACE,  # in the whole point
    GRAIN,  # the step between whole numbers in unit coordinates, or zero
) = map(unspecialized, range(N_ROWS))

FAR = 1e9  # in widths of the cube
REACHES = (1.0, 4.0, 16.0, 64.0)  # of successive restarts, on an open side


class Space:
    """`box` has rows of lower and upper bounds, `integers` is a mask, and `centre` is a start or the box's middle."""

    def __init__(self, box: np.ndarray, integers: np.ndarray, centre: np.ndarray, radius: Any = None) -> None:
        self.box, self.integers, self.centre = box, integers, centre
        self.free = free = np.flatnonzero(box[0] < box[1])
        self.size, self.is_open = len(free), not np.isfinite(box).all()
        self.radius = _radius_around(centre) if radius is None else radius
        lower, upper = box + 0.5 * integers * [[-1], [1]]  # so that the end values are as likely as the others
        is_closed = np.isfinite(box).all(axis=0)
        radius = np.maximum(self.radius, 2 * integers)
        origin = np.where(is_closed, lower, np.maximum(lower, centre - radius))
        self.widths = np.where(is_closed, upper, np.minimum(upper, centre + radius)) - origin
        lower, upper, origin, width = lower[free], upper[free], origin[free], self.widths[free]
        limits = np.clip([(lower - origin) / width, (upper - origin) / width], -FAR, FAR)
        self.table = np.array([*limits, origin, width, *box[:, free], free, integers[free] / width])

    def reaching(self, restart: int, best: np.ndarray) -> "Space":
        """Where bounds are missing, restarts look ever further around the best point, and then close by again."""
        if not (self.is_open and restart):
            return self
        radius = np.maximum(self.radius * REACHES[restart % len(REACHES)], np.abs(best - self.centre) * (restart % 2))
        return Space(self.box, self.integers, best, radius)

    def is_left_behind(self, point: np.ndarray) -> bool:
        return bool((np.abs(self.units(point)) > 0.01 * FAR).any())

    def blank(self, count: int) -> np.ndarray:
        """Points whose fixed variables are in place."""
        return self.centre[None].repeat(count, axis=0)

    def points(self, units: np.ndarray) -> np.ndarray:
        points = self.blank(len(units))
        write_points.run(self.table, np.ascontiguousarray(units), points, len(units))
        return points

    def units(self, points: np.ndarray) -> np.ndarray:
        return (points[..., self.free] - self.table[ORIGIN]) / self.table[WIDTH]

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A Latin hypercube: each variable has one point in each of `count` slices."""
        slices = rng.permuted(np.arange(count)[:, None].repeat(self.size, axis=1), axis=0)
        return (slices + rng.random(slices.shape)) / count


def middle_of(box: np.ndarray, integers: np.ndarray) -> np.ndarray:
    """With one bound, a point as far inside it as it is from zero."""
    lower, upper = box
    with np.errstate(invalid="ignore"):
        inside = np.where(
            lower >= 0, lower + np.maximum(lower, 1), np.where(upper <= 0, upper + np.minimum(upper, -1), 0)
        )
        middle = np.where(np.isfinite(box).all(axis=0), 0.5 * lower + 0.5 * upper, inside)
    return np.where(integers, np.rint(middle), middle).clip(lower, upper)


def _radius_around(centre: np.ndarray) -> np.ndarray:
    """A start says how large its variable is, unless it is zero."""
    sizes = np.abs(centre)
    return 2 * np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1.0)


@kernel
def decode(space: np.ndarray, units: np.ndarray, points: np.ndarray, count: int) -> None:
    for j in range(space.shape[1]):
        origin, width, lower, upper = space[ORIGIN, j], space[WIDTH, j], space[LOWER, j], space[UPPER, j]
        place = np.uint64(space[PLACE, j])
        for i in range(count):
            x = origin + units[i, j] * width
            x = x if x > lower else lower
            points[i, place] = x if x < upper else upper
        for i in range(count if space[GRAIN, j] > 0.0 else 0):
            points[i, place] = np.rint(points[i, place]) + 0.0


@entry(MATRIX, MATRIX, MATRIX, INTEGER)
def write_points(space: np.ndarray, units: np.ndarray, points: np.ndarray, count: int) -> None:
    decode(space, units, points, count)
