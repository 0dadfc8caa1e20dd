"""Local descent where some variables are whole numbers: those move by steps, and the others by a local method."""

import itertools
import math
from dataclasses import replace

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import RunEndedError, Status
from thalweg.local.terms import Outcome
from thalweg.search.terrain import Errand, Terrain, check_budgets, leader_of, standing

MOST_PAIRED = 30  # whole variables, up to which moves of two at once are tried too
RUNAWAY = 2.0**53


def descend(terrain: Terrain, errand: Errand) -> Outcome:
    return terrain.descend(errand) if errand.integers is None else _Walk(terrain, errand).run()


class _Walk:
    def __init__(self, terrain: Terrain, errand: Errand) -> None:
        assert errand.integers is not None and errand.box is not None
        self.terrain, self.errand, self.box, self.limits = terrain, errand, errand.box, errand.limits
        is_free = self.box[0] < self.box[1]
        self.axes, self.is_mixed = np.flatnonzero(errand.integers & is_free), (is_free & ~errand.integers).any()
        self.clock = errand.clock or Clock(None, False)
        self.here = Outcome(errand.start, math.inf, Status.CONVERGED, 0, 0, 0)
        self.nfev = self.ngev = self.nit = 0
        self.responds = self.is_checked = False

    def run(self) -> Outcome:
        try:
            self._try(self.errand.start[None])
            self._relax(self.here.point)
            while self._step() or self._step_and_relax():
                self.is_checked = False
                self._relax(self.here.point)
            status = self.here.status if self.responds or self.is_mixed else Status.DEAD_START
        except RunEndedError as ended:
            status = self.here.status if self.is_checked and ended.status is Status.MAX_EVALS else ended.status
        if self.here.value == math.inf or (self.here.violation and status is Status.CONVERGED):
            status = Status.NON_FINITE if self.here.value == math.inf else Status.INFEASIBLE
        return replace(self.here, status=status, iterations=self.nit, n_values=self.nfev, n_gradients=self.ngev)

    def _step(self) -> bool:
        """Goes to better neighbours while there are any, doubling each move that helps."""
        has_moved = False
        while (move := self._best_of(self._moves(1))) is not None or (
            move := self._best_of(self._moves(2))
        ) is not None:
            has_moved = True
            while (move := self._best_of(2 * move[None])) is not None:
                pass
        return has_moved

    def _step_and_relax(self) -> bool:
        """A neighbour may be better only once the continuous variables have followed it."""
        self.is_checked = True
        if not self.is_mixed or self.errand.is_sketch:
            return False
        return any(self._relax(point, True) for point in self._within(self._moves(1)))

    def _moves(self, count: int) -> np.ndarray:
        """Of so many variables, by one each."""
        groups = list(itertools.combinations(self.axes, count)) if count == 1 or len(self.axes) <= MOST_PAIRED else []
        moves = np.zeros((len(groups), 2**count, self.box.shape[1]))
        for block, group in zip(moves, groups, strict=True):
            block[:, group] = list(itertools.product((1, -1), repeat=count))
        return moves.reshape(-1, self.box.shape[1])

    def _within(self, moves: np.ndarray) -> np.ndarray:
        points = self.here.point + moves
        return points[((self.box[0] <= points) & (points <= self.box[1])).all(axis=1)]

    def _best_of(self, moves: np.ndarray) -> np.ndarray | None:
        before = self.here.point
        return self.here.point - before if self._try(self._within(moves)) else None

    def _try(self, points: np.ndarray) -> bool:
        if not len(points):
            return False
        allowed = points[: self._remaining()]
        measure = self.errand.measure or (lambda rows: self.terrain.measure(rows, self.clock))
        measured = measure(allowed)
        self.responds |= self.nfev > 0 and bool((measured != (self.here.value, self.here.violation)).any())
        self.nfev += len(measured)
        k = leader_of(measured)
        value, violation = measured[k].tolist()
        is_better = self._adopt(Outcome(points[k], value, Status.CONVERGED, 0, 0, 0, violation=violation))
        if len(measured) < len(points):
            raise RunEndedError(self.clock.check() or Status.MAX_EVALS)
        return is_better

    def _relax(self, point: np.ndarray, is_sketch: bool = False) -> bool:
        if not self.is_mixed:
            return False
        errand = replace(
            self.errand,
            start=point,
            box=np.where(self.errand.integers, point, self.box),  # type: ignore[arg-type]
            limits=replace(self.limits, max_iter=None, max_evals=self._remaining()),
            is_sketch=is_sketch or self.errand.is_sketch,
            integers=None,
            watcher=None,
        )
        outcome = self.terrain.descend(errand)
        self.nfev, self.ngev = self.nfev + outcome.n_values, self.ngev + outcome.n_gradients
        is_better = self._adopt(outcome)
        if is_better or not is_sketch:
            self.here.status = Status.CONVERGED if outcome.status is Status.DEAD_START else outcome.status
        if outcome.status in (Status.MAX_EVALS, Status.MAX_TIME):
            raise RunEndedError(outcome.status)
        return is_better

    def _remaining(self) -> int:
        budget = self.limits.max_evals or 2**62
        check_budgets(self.nfev, budget, self.clock)
        return budget - self.nfev

    def _adopt(self, outcome: Outcome) -> bool:
        if not standing(outcome) < standing(self.here):
            return False
        self.nit += self.here.value < math.inf
        self.here, self.is_checked, watcher = outcome, False, self.errand.watcher
        if watcher is not None and (status := watcher.see(outcome.point, outcome.value, self.nit, self.nfev)):
            raise RunEndedError(status)
        if outcome.value == -math.inf or np.abs(outcome.point[self.axes]).max(initial=0) > RUNAWAY:
            raise RunEndedError(Status.DIVERGED)
        if outcome.value <= self.limits.target and not outcome.violation:
            raise RunEndedError(Status.TARGET)
        if self.limits.max_iter is not None and self.nit >= self.limits.max_iter:
            raise RunEndedError(Status.MAX_ITER)
        return True
