"""The default global search: cheap descents first, and then a budget that follows whatever makes progress."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thalweg.engine.status import Status
from thalweg.search import axes, surrogate
from thalweg.search.cmaes import Evolution, usual_size
from thalweg.search.differential_evolution import next_run
from thalweg.search.driver import Search
from thalweg.search.multistart import starts_in
from thalweg.search.restarts import Restarts
from thalweg.search.series import close, descent_cost
from thalweg.search.settings import DifferentialEvolution, Portfolio
from thalweg.search.space import Space

MOST_FOR_COVARIANCE = 200  # variables
WORK_FOR_SURROGATE = 1e5  # a compiled objective below this is cheaper than its model


@dataclass
class Arm:
    """The one that has spent least, for its share, plays next. A play that lowers the record raises the share."""

    play: Callable[[], None]
    share: float
    spent: int = 0
    plays: int = 0
    boost: float = 1.0


def explore(search: Search, method: Portfolio, has_start: bool) -> None:
    _Portfolio(search).run()


class _Portfolio:
    def __init__(self, search: Search) -> None:
        self.search, self.n = search, search.space.size
        self.evolutions, self.differentials = (Restarts(search.space, search.rng, False) for _ in range(2))
        self.evolution = Arm(self._evolve if self.n <= MOST_FOR_COVARIANCE else self._differ, 1.0)
        self.descents, self.sweeps = Arm(self._descend, 0.15), Arm(self._sweep, 0.03, 30 * self.n)
        self.differential = Arm(self._differ, 0.05, 150 * self.n)
        self.is_separable = False

    def run(self) -> None:
        search, space = self.search, self.search.space
        level = search.evaluate(space.centre[None])
        search.report(level)
        self.is_separable = axes.is_separable(search)
        if self.is_separable:
            self._play(self.sweeps)
        else:
            start = space.centre if level < math.inf else search.best.point
            first = search.descend([search.sketch(start, 2 * descent_cost(search))])[0]
            self.descents.spent = first.n_values // 8
        arms = [self.evolution, self.descents, self.sweeps, self.differential]
        while not self._is_over():
            self._play(min(arms, key=lambda arm: arm.spent / (arm.share * arm.boost)))

    def _is_over(self) -> bool:
        """Descents may all end in one wide basin, so populations must have had their chance."""
        search = self.search
        return self.evolution.plays >= 2 + min(search.catalogue.n_distinct // 3, 3) and search.is_settled(4)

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
        search = self.search
        starts = starts_in(search, self._region(self.descents), 2, 1)
        share = max(min(descent_cost(search), search.remaining // 2), 1)
        for outcome in search.descend([search.sketch(start, share, 1e-3) for start in starts[: search.remaining or 1]]):
            if outcome.value <= search.record and outcome.status is not Status.NON_FINITE:
                search.descend([search.sketch(outcome.point, descent_cost(search))])

    def _sweep(self) -> None:
        search = self.search
        record, patience = search.record, (60 if self.is_separable else 20) * (1 + min(self.sweeps.plays, 5))
        best = axes.sweep(search, self._region(self.sweeps), search.best.point, patience)
        if search.record < record or not self.sweeps.plays:
            search.descend([search.sketch(best, descent_cost(search))])

    def _differ(self) -> None:
        search, restarts = self.search, self.differentials
        restarts.remaining = search.remaining
        run = next_run(DifferentialEvolution(), restarts)
        run.set(rival=search.record)
        while not run["is_done"]:
            search.generation(run)
        close(search, run)
        restarts.follow(run, search.best.point, search.remaining)

    def _evolve(self) -> None:
        search, restarts, n = self.search, self.evolutions, self.n
        number, space = restarts.number, restarts.space
        if number == 0:
            run = Evolution(restarts, space.units(search.best.point), 0.15, usual_size(n))
        else:
            run = Evolution(restarts, search.rng.uniform(0.25, 0.75, n), 0.2, usual_size(n) * 2 ** min(number, 9))
        run.set(rival=search.record)
        if n <= surrogate.MOST_VARIABLES and search.terrain.work > WORK_FOR_SURROGATE:
            model = surrogate.Surrogate(search, run)
            while not run["is_done"]:
                model.generation()
            run.trials[-1] = space.units(model.best)
        while not run["is_done"]:
            search.generation(run)
        close(search, run)
        restarts.follow(run, search.best.point, math.inf)
