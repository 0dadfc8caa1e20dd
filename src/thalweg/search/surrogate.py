"""Spares CMA-ES most of its evaluations with a quadratic model of the recent ones (Hansen's lq-CMA-ES, 2019).

The model ranks a generation. Its favourites are evaluated, until it ranks the latest true values well enough.
"""

import math
from contextlib import nullcontext

import numpy as np
from scipy.linalg import lapack

from thalweg.engine.blas import one_thread
from thalweg.search.cmaes import MEAN, Evolution
from thalweg.search.driver import Search
from thalweg.search.space import HIGH, LOW

MOST_VARIABLES = 24  # a model's cost grows with the sixth power of their number
MOST_WITHOUT_THREADS = 6  # variables, for whose model BLAS starts none by itself
AGREEMENT = 0.85  # Kendall's tau
EXCESS = 1.1  # points for each term of the model


class Surrogate:
    def __init__(self, search: Search, run: Evolution) -> None:
        self.search, self.run, self.n = search, run, run.space.size
        self.positions, self.values = np.empty((0, self.n)), np.empty(0)
        self.rows, self.columns = np.triu_indices(self.n, 1)
        self.sizes = (self.n + 1, 2 * self.n + 1, 2 * self.n + 1 + len(self.rows))
        self.coefficients: np.ndarray | None = None
        self.frame = np.zeros(self.n), np.eye(self.n)
        self.rest = self.failures = 0
        self._one_thread = one_thread if self.n > MOST_WITHOUT_THREADS else nullcontext
        self.best, self.lowest = run.space.centre, math.inf

    def follow(self) -> None:
        """To the run's end. Its best is then the best that was really evaluated."""
        run = self.run
        run.set(rival=self.search.record)
        while not run["is_done"]:
            self._generation()
        run.trials[-1] = run.space.units(self.best)

    def _generation(self) -> None:
        run, size = self.run, self.run["size"]
        guess = None if self.rest else self._inject()
        positions = run.vectors[MEAN] + run.settings["sigma"] * run.steps
        values, waiting = np.empty(size), np.arange(size)
        while waiting.size:
            count = (
                size
                if self.rest or self.coefficients is None
                else max(2, (size - waiting.size) // 4 * 2, size // 50 * 2)
            )
            if count < waiting.size:
                waiting = waiting[np.argsort(self._predict(positions[waiting]), kind="stable")]
            chosen, waiting = waiting[:count], waiting[count:]
            values[chosen] = self._evaluate(run.ask()[chosen], positions[chosen])
            if self.rest <= 1:
                self._fit()
            if waiting.size and self._agreement(size - waiting.size) >= AGREEMENT:
                break
        if waiting.size:
            predicted = self._predict(positions)
            values = predicted - predicted.min() + np.delete(values, waiting).min()
        self._pace(waiting.size > 0)
        if guess is not None:  # however far it lay, it may pull only as hard as a sample
            shrinkage = min((math.sqrt(self.n) + 2 * self.n / (self.n + 2)) / np.linalg.norm(guess), 1.0)
            run.normals[-1] *= shrinkage
            run.steps[-1] *= shrinkage
        run.tell(values)
        self.search.report(values)

    def _pace(self, has_helped: bool) -> None:
        """A model that keeps failing is fitted ever more rarely."""
        if self.rest:
            self.rest -= 1
        else:
            self.failures = 0 if has_helped else self.failures + 1
            self.rest = min(self.failures // 3, 10)

    def _evaluate(self, points: np.ndarray, positions: np.ndarray) -> np.ndarray:
        values = self.search.evaluate(points)
        if values.min() < self.lowest:
            self.best, self.lowest = points[values.argmin()], values.min()
        order = np.argsort(-values, kind="stable")[np.count_nonzero(values == math.inf) :]  # the best stay longest
        kept = max(2 * self.sizes[-1], self.run["size"])
        self.positions = np.concatenate([self.positions, positions[order]])[-kept:]
        self.values = np.concatenate([self.values, values[order]])[-kept:]
        return values

    def _terms(self, positions: np.ndarray, count: int) -> np.ndarray:
        z = ((positions - self.frame[0]) @ self.frame[1].T).T
        terms = np.empty((max(count, self.sizes[1]), len(positions)))
        terms[0], terms[1 : self.sizes[0]], terms[self.sizes[0] : self.sizes[1]] = 1.0, z, z * z
        if count > self.sizes[1]:
            np.multiply(z.take(self.rows, 0), z.take(self.columns, 0), terms[self.sizes[1] :])
        return terms[:count]

    def _predict(self, positions: np.ndarray) -> np.ndarray:
        if self.coefficients is None:
            return np.zeros(len(positions))
        with self._one_thread():
            return self.coefficients @ self._terms(positions, len(self.coefficients))

    def _fit(self) -> None:
        """Linear, then with squares, then whole, in the distribution's own coordinates. Low points weigh more."""
        self.coefficients, run = None, self.run
        count = max((size for size in self.sizes if len(self.values) >= EXCESS * size + 1), default=0)
        if not count:
            return
        used = np.argsort(self.values, kind="stable")[: max(int(EXCESS * count) + 1, int(0.75 * len(self.values)))]
        weights = np.linspace(20, 1, len(used))
        with self._one_thread():
            self.frame = (
                run.vectors[MEAN].copy(),
                lapack.dtrtri(np.tril(run.factor), lower=1)[0] / run.settings["sigma"],
            )
            terms = self._terms(self.positions[used], count) * weights
            gram = terms @ terms.T
            gram.flat[:: count + 1] *= 1 + 1e-13
            _, solution, failed = lapack.dposv(
                gram.T, terms @ ((self.values[used] - self.values[used[0]]) * weights), overwrite_a=1
            )
        if not failed and np.isfinite(solution).all():
            self.coefficients = solution

    def _agreement(self, n_evaluated: int) -> float:
        count = min(int(max(15, min(1.2 * n_evaluated, 0.75 * self.run["size"]))), len(self.values), 200)
        if self.coefficients is None:
            return 0.0
        true, predicted = self.values[-count:], self._predict(self.positions[-count:])
        return float((np.sign(true - true[:, None]) * np.sign(predicted - predicted[:, None])).sum()) / (
            count * (count - 1)
        )

    def _inject(self) -> np.ndarray | None:
        """Puts the model's minimum in place of the last trial. Returns it as a normal vector."""
        n, run, coefficients = self.n, self.run, self.coefficients
        if coefficients is None or len(coefficients) == self.sizes[0]:
            return None
        hessian = np.diag(2 * coefficients[n + 1 : 2 * n + 1])
        hessian[self.rows, self.columns] = coefficients[2 * n + 1 :] if len(coefficients) > self.sizes[1] else 0
        _, z, failed = lapack.dposv(hessian, -coefficients[1 : n + 1])
        position = self.frame[0] + lapack.dtrtrs(self.frame[1], z, lower=1)[0]
        step = (position - run.vectors[MEAN]) / run.settings["sigma"]
        normal = lapack.dtrtrs(run.factor, step, lower=1)[0]
        is_near = (run.space.table[LOW] - 1 < position).all() and (position < run.space.table[HIGH] + 1).all()
        if failed or not is_near or not 1e-6 < np.linalg.norm(normal) < 1e6:
            return None
        run.replace_last(normal, step)
        return normal
