"""The default global search: cheap descents first, and then a budget that follows whatever makes progress."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thalweg.search import axes, surrogate
from thalweg.search.cmaes import Evolution, usual_size
from thalweg.search.differential_evolution import next_run
from thalweg.search.driver import Search
from thalweg.search.multistart import starts_in
from thalweg.search.restarts import Restarts
from thalweg.search.series import AGREEING, descent_cost, finish
from thalweg.search.settings import DifferentialEvolution, Portfolio
from thalweg.search.space import REACHES, Space

MOST_FOR_COVARIANCE, MOST_FOR_SWEEPS = 200, 1000  # variables
WORK_FOR_SURROGATE = 1e5  # a compiled objective below this is cheaper than its model


@dataclass
class Arm:
    """The one that has spent least, for its share, plays next. `spent` may begin as a handicap."""

    play: Callable[[], None]
    share: float
    spent: int = 0
    plays: int = 0
    boost: float = 1.0  # of the share, after plays that lowered the record


def explore(search: Search, method: Portfolio, has_start: bool) -> None:
    _Portfolio(search).run()


class _Portfolio:
    def __init__(self, search: Search) -> None:
        self.search, self.n = search, search.space.size
        self.evolutions, self.differentials = (Restarts(search.space, search.rng, False) for _ in range(2))
        self.evolution = Arm(self._evolve if self.n <= MOST_FOR_COVARIANCE else self._differ, 1.0)
        self.descents, self.differential = Arm(self._descend, 0.15), Arm(self._differ, 0.15, 100 * self.n)
        self.sweeps = Arm(self._sweep, 0.03, 30 * self.n if self.n <= MOST_FOR_SWEEPS else 2**62)
        self.is_separable = False

    def run(self) -> None:
        search = self.search
        level = search.evaluate(search.space.centre[None])
        search.report(level)
        self.is_separable = axes.is_separable(search) and self.n <= MOST_FOR_SWEEPS
        if self.is_separable and search.remaining > 40 * self.n:
            self.sweeps.share, self.sweeps.spent = 2.0, 0
            self._play(self.sweeps)
        else:
            self._descend_first(search.space.centre if level < math.inf else search.best.point)
        arms = [self.evolution, self.descents, self.sweeps, self.differential]
        while not self._is_over():
            self._play(min(arms, key=lambda arm: arm.spent / (arm.share * arm.boost)))

    def _descend_first(self, start: np.ndarray) -> None:
        """It may draw on what is kept for the polish, which would only have to begin this descent anew."""
        search, n = self.search, self.n
        errand = search.sketch(start, 2 * descent_cost(search))
        spare = search.budget - search.nfev - (n + 1) * (min(n, 12) + 8)
        errand.limits.max_evals = max(errand.limits.max_evals or 1, min(spare, 2 * descent_cost(search)))
        self.descents.spent = search.descend([errand])[0].n_values // 8

    def _is_over(self) -> bool:
        """Descents may all end in one wide basin, so populations must have had their chance."""
        search = self.search
        if search.space.is_open and self.descents.plays < 2 * len(REACHES):
            return False
        needed = 1 if self.is_separable else 2 + min(search.catalogue.n_distinct // 3, 3)
        return self.evolution.plays >= needed and search.is_settled(AGREEING)

    def _play(self, arm: Arm) -> None:
        search = self.search
        nfev, record = search.nfev, search.record
        arm.play()
        arm.spent, arm.plays = arm.spent + search.nfev - nfev, arm.plays + 1
        has_gained = search.record < record - 1e3 * search.catalogue.blur(search.record)
        if arm is not self.evolution:
            arm.boost = min(3 * arm.boost, 6.0) if has_gained else max(0.95 * arm.boost, 1.0)

    def _region(self, arm: Arm) -> Space:
        return self.search.space.reaching(arm.plays + 1, self.search.best.point)

    def _descend(self) -> None:
        """Two rough descents. One that sets a record goes on to the last digits."""
        search, record = self.search, self.search.record
        starts = starts_in(search, self._region(self.descents), 2, 1)[: max(search.remaining, 1)]
        share = max(min(descent_cost(search), search.remaining // 2), 1)
        search.descend([search.sketch(start, share, 1e-5) for start in starts])
        if search.record < record:
            search.refine(descent_cost(search))

    def _sweep(self) -> None:
        """Through the best point. For a separable objective any will do, and a random one makes a run of its own."""
        search, space = self.search, self._region(self.sweeps)
        record, patience = search.record, (60 if self.is_separable else 20) * (1 + min(self.sweeps.plays, 5) / 2)
        base = (
            space.points(space.spread(1, search.rng))[0] if self.is_separable and search.n_runs else search.best.point
        )
        best = axes.sweep(search, space, base, int(patience))
        if self.is_separable or search.record < record - search.catalogue.blur(search.record):
            search.descend([search.sketch(best, descent_cost(search))])

    def _differ(self) -> None:
        self.differentials.remaining = self.search.remaining
        finish(self.search, next_run(DifferentialEvolution(), self.differentials), self.differentials)

    def _evolve(self) -> None:
        """The first run begins at the best point, and each later one anywhere, with twice the population."""
        search, restarts, n = self.search, self.evolutions, self.n
        size = 2 * int(0.75 * usual_size(n) * 2 ** min(restarts.number, 9))
        if restarts.past:
            run = Evolution(restarts, search.rng.uniform(0.25, 0.75, n), 0.2, size)
        else:
            run = Evolution(restarts, restarts.space.units(search.best.point), 0.15, size)
        if n <= surrogate.MOST_VARIABLES and search.terrain.work > WORK_FOR_SURROGATE:
            surrogate.Surrogate(search, run).follow()
        finish(search, run, restarts)
