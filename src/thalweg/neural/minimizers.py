"""Training by the methods of `minimize`, on scikit-learn's loss: (error + alpha * |weights|^2) / (2 * samples)."""

from typing import Any

import numpy as np

from thalweg.local.history import Watcher
from thalweg.local.settings import LBFGS, Method
from thalweg.local.terms import Limits
from thalweg.minimizing.minimize import minimize
from thalweg.minimizing.terrains import PlainTerrain
from thalweg.neural.monitor import Monitor, Plateau
from thalweg.neural.samples import LEAST_TO_SPLIT
from thalweg.neural.surface import Surface
from thalweg.search.settings import GlobalMethod
from thalweg.search.terrain import Errand

WINDOW = 100  # iterations over which progress is judged
FIRST_SHARE, LEAST_SHARE = 0.05, 1e-8  # the range of alpha, for each sample
STAGE = 200  # iterations at each alpha; a longer last run would overfit in a way that validation has not seen
HELD_SHARE = 0.2


class Penalized:
    def __init__(self, surface: Surface, alpha: float, monitor: Monitor, plateau: Plateau | None) -> None:
        self.surface, self.alpha, self.monitor, self.plateau = surface, alpha, monitor, plateau
        self.last: float | None = None

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        error, slope = self.surface.error_and_slope(weights)
        return self._loss(error, weights), (slope + self.alpha * weights) / self.surface.count

    def of_each(self, population: np.ndarray) -> np.ndarray:
        return self._loss(self.surface.errors(population), population)

    def see(self, weights: np.ndarray, loss: float) -> bool:
        """True if it is time to stop."""
        before, self.last = self.last, loss
        if loss == before and self.monitor.validation is not None:
            return False  # an iteration that found nothing new should not use up the patience
        is_level = self.plateau is not None and before is not None and self.plateau.is_reached(before, loss)
        return self.monitor.see(weights, 2 * self.surface.count * loss - self.alpha * (weights @ weights)) or is_level

    def _loss(self, error: Any, weights: np.ndarray) -> Any:
        return (error + self.alpha * np.square(weights).sum(axis=-1)) / (2 * self.surface.count)


def descend_by_lbfgs(
    surface: Surface, weights: np.ndarray, alpha: float, tolerance: float, monitor: Monitor, length: int
) -> None:
    """Without the probe of `minimize`, which a plateau would forestall anyway, and which is slow to compile."""
    loss = Penalized(surface, alpha, monitor, Plateau(tolerance, WINDOW))
    if not monitor.see(weights, surface.error(weights)):
        errand = Errand(
            weights, None, Limits(max_iter=length), None, LBFGS(), np.full(len(weights), 0.1), is_sketch=True
        )
        errand.watcher = Watcher(np.copy, False, lambda step: loss.see(step.x, step.fun))
        PlainTerrain(loss, True, None, (), weights.shape, len(weights), np.geterr()).descend(errand)


def validated_alpha(
    surface: Surface, start: np.ndarray, tolerance: float, monitor: Monitor, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Needs no curvature: it lowers alpha until rows held back fare worse. Gives the weights found there too."""
    if len(surface.samples) < LEAST_TO_SPLIT:
        return LEAST_SHARE * surface.count, start
    training, held = (Surface(surface.network, surface.loss, part) for part in surface.samples.split(HELD_SHARE, rng))
    alpha, weights, best, n_worse = FIRST_SHARE * surface.count, start, (np.inf, 0.0, start), 0
    while alpha > LEAST_SHARE * surface.count and n_worse < 2:
        stage = Monitor(training, None, 0, monitor.max_iter, monitor.clock)
        descend_by_lbfgs(training, weights, alpha, tolerance, stage, STAGE)
        if (error := held.error(stage.weights)) < 0.98 * best[0]:
            best = error, alpha, stage.weights
        n_worse = n_worse + 1 if error > 1.05 * best[0] else 0
        alpha, weights = alpha / 4, stage.weights + 0.1 * start  # which revives units that the penalty has silenced
    monitor.clock.news = monitor
    return best[1:]


def descend_by(
    method: Method, surface: Surface, weights: np.ndarray, alpha: float, tolerance: float, monitor: Monitor
) -> None:
    loss = Penalized(surface, alpha, monitor, Plateau(tolerance / 10, WINDOW))
    if not monitor.see(weights, surface.error(weights)):
        result = minimize(loss, weights, grad=True, method=method, callback=lambda step: loss.see(step.x, step.fun))
        monitor.failure = result.message if result.status in ("diverged", "oscillating") else ""
        monitor.end_at(result.x)


def search_by(
    method: GlobalMethod, surface: Surface, start: np.ndarray, alpha: float, monitor: Monitor, rng: np.random.Generator
) -> None:
    """Over changes from the start, so that every weight is searched as widely. A generation is evaluated at once."""
    loss, generations, monitor.max_iter = (
        Penalized(surface, alpha, monitor, None),
        monitor.max_iter,
        monitor.max_iter + 2,
    )

    monitor.see(start, surface.error(start))
    result = minimize(
        lambda changes: loss.of_each(start + changes),
        np.zeros(len(start)),
        method=method,
        grad=lambda change: loss(start + change)[1],
        vectorized=True,
        tol=1e-3,
        max_iter=generations,
        max_evals=None if method.is_textbook else min(max(100 * len(start), 5000), 100_000),
        callback=lambda step: loss.see(start + step.x, step.fun),
        rng=rng,
        progress=False,
    )
    monitor.end_at(start + result.x)
