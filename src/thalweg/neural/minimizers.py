"""Training by the methods of `minimize`, on scikit-learn's loss: (error + alpha * |weights|^2) / (2 * samples)."""

from typing import Any

import numpy as np

from thalweg.local.history import Iterate, Watcher
from thalweg.local.settings import LBFGS, Method
from thalweg.local.terms import Limits
from thalweg.minimizing.minimize import minimize
from thalweg.minimizing.terrains import PlainTerrain
from thalweg.neural.evidence import better_alpha, count_roughly
from thalweg.neural.monitor import Monitor, Plateau
from thalweg.neural.surface import Surface
from thalweg.search.settings import GlobalMethod
from thalweg.search.terrain import Errand

WINDOW = 100  # iterations over which progress is judged
FIRST_STAGE, LONGEST_STAGE = 20, 200  # iterations between two estimates of alpha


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
        is_level = self.plateau is not None and before is not None and self.plateau.is_reached(before, loss)
        return self.monitor.see(weights, 2 * self.surface.count * loss - self.alpha * (weights @ weights)) or is_level

    def _loss(self, error: Any, weights: np.ndarray) -> Any:
        return (error + self.alpha * np.square(weights).sum(axis=-1)) / (2 * self.surface.count)


def descend_in_stages(
    surface: Surface, weights: np.ndarray, alpha: float, learns: bool, tolerance: float, monitor: Monitor
) -> float:
    """L-BFGS, with a new estimate of alpha after each stage if it `learns`. Returns alpha."""
    plateau, length = Plateau(tolerance, WINDOW), FIRST_STAGE if learns else monitor.max_iter
    is_over = monitor.see(weights, surface.error(weights))
    while not is_over:
        loss = Penalized(surface, alpha, monitor, plateau)
        watcher = Watcher(np.copy, False, lambda step, loss=loss: loss.see(step.x, step.fun))
        terrain = PlainTerrain(loss, True, None, (), weights.shape, len(weights), np.geterr())
        errand = Errand(weights, None, Limits(max_iter=length), None, LBFGS(), np.full(len(weights), 0.1), True)
        errand.watcher = watcher
        outcome = terrain.descend(errand)
        weights, length = outcome.point, min(int(1.5 * length), LONGEST_STAGE)
        is_over = outcome.status == "stopped" or not (learns and outcome.iterations)
        if not is_over:
            alpha = better_alpha(
                surface, weights, surface.error(weights), count_roughly(surface, weights, alpha), alpha
            )
    return alpha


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

    def see(step: Iterate) -> bool:
        is_stale = monitor.validation is not None and step.fun == loss.last  # it should not use up the patience
        return not is_stale and loss.see(start + step.x, step.fun)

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
        callback=see,
        rng=rng,
        progress=False,
    )
    monitor.end_at(start + result.x)
