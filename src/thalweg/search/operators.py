"""The genetic algorithm with a user's own fitness or operators in place of some of its steps."""

import math
from numbers import Real
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.search.genetic import BREED, FITNESS, IS_MUTANT, SELECT, SURVIVE, Genetic, shape_of_run
from thalweg.search.restarts import Restarts
from thalweg.search.settings import GeneticAlgorithm
from thalweg.search.space import HIGH, LOW
from thalweg.search.strategy import NO_ENGINE, Strategy


class CustomGenetic(Genetic):
    is_compiled = False

    def __init__(self, method: GeneticAlgorithm, restarts: Restarts, size: int, budget: int) -> None:
        super().__init__(method, restarts, size, budget)
        self.method, self.rng = method, restarts.rng

    def tell(self, values: np.ndarray, engine: np.ndarray = NO_ENGINE) -> None:
        self._take(SURVIVE, values)
        if self.method.fitness is not None:
            self.ledger[FITNESS] = [self._fitness_of(value) for value in self.scores.tolist()]
        if self["is_done"]:
            return
        self._take(SELECT, values[:0])
        if self.method.selection is not None:
            self._select()
        self._take(BREED, values[:0])
        if self.method.crossover or self.method.mutation:
            self._breed()

    def census(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self.scores, self.ledger[FITNESS] if self.method.fitness else None

    def _take(self, step: int, values: np.ndarray) -> None:
        self.settings["steps"] = step
        super().tell(values)

    def _fitness_of(self, value: float) -> float:
        assert self.method.fitness is not None
        fitness = self.method.fitness(value) if value < math.inf else 0.0
        if not (isinstance(fitness, Real) and 0 <= fitness < math.inf):
            raise InputError(
                f"The fitness of the value {value:g} is {fitness!r}, but it must be finite and not negative, "
                "as 1 / (1 + value) is for a sum of squares."
            )
        return float(fitness)

    def _select(self) -> None:
        assert self.method.selection is not None
        count = self["count"] + self["count"] % 2
        chosen = np.asarray(self.method.selection(self.scores.copy(), count, self.rng))
        if chosen.shape != (count,) or chosen.dtype.kind not in "iu" or not np.isin(chosen, range(self["size"])).all():
            raise InputError(f"selection must return {count} indices below {self['size']}, not {chosen!r:.80}.")
        self.parents[:count] = chosen

    def _breed(self) -> None:
        """Replaces the offspring that the built-in operators have made."""
        count, crossover, mutation = self["count"], self.method.crossover, self.method.mutation
        parents = self.space.points(self.members[self.parents[: count + 1]])
        for i in range(count):
            if self.ledger[IS_MUTANT, i] and mutation:
                self._adopt(i, mutation(parents[i], self.rng), 1, "mutation must return one point")
            elif not self.ledger[IS_MUTANT, i] and crossover and i % 2 == 0:
                self._adopt(i, crossover(parents[i], parents[i + 1], self.rng), 2, "crossover must return two points")
        self.ask()[:] = self.space.points(self.trials[:count])

    def _adopt(self, first: int, offspring: Any, count: int, rule: str) -> None:
        points, size = np.asarray(offspring, float), len(self.space.centre)
        if points.size != count * size or not np.isfinite(points).all():
            raise InputError(f"{rule} of {size} finite numbers, not {offspring!r:.80}.")
        units = self.space.units(points.reshape(count, size))[: self["count"] - first]
        self.trials[first : first + len(units)] = units.clip(self.space.table[LOW], self.space.table[HIGH])


def next_run(method: GeneticAlgorithm, restarts: Restarts) -> Strategy:
    is_custom = method.fitness or method.selection or method.crossover or method.mutation
    return (CustomGenetic if is_custom else Genetic)(method, restarts, *shape_of_run(method, restarts))
