"""What a method's series of runs draws on."""

import math

import numpy as np

from thalweg.search.space import Space
from thalweg.search.strategy import Strategy, check_population


class Restarts:
    """`space` and `number` are those of the next run, and `past` has each earlier one's population and evaluations."""

    def __init__(self, space: Space, rng: np.random.Generator, has_start: bool, remaining: float = math.inf) -> None:
        self.home = self.space = space
        self.rng, self.has_start, self.remaining = rng, has_start, remaining
        self.past: list[tuple[int, int]] = []

    @property
    def number(self) -> int:
        return len(self.past)

    def follow(self, run: Strategy, best: np.ndarray, remaining: float) -> None:
        self.past.append((len(run.values), run["evaluations"]))
        self.space, self.remaining = self.home.reaching(self.number, best), remaining

    def population(self, size: int) -> np.ndarray:
        """Spread over the region. The user's start joins the first run alone, so that the others are independent."""
        check_population(size, self.space)
        units = self.space.spread(size, self.rng)
        if self.has_start and not self.past:
            units[0] = self.space.units(self.space.centre)
        return units

    def fitted(self, first: int, growth: int) -> int:
        """The length of this run, in a growing series. It takes all that is left if no longer one could follow."""
        length = min(first * growth ** min(self.number, 50), 2**50)
        return int(max(self.remaining, 1)) if self.remaining < 2.5 * length else length
