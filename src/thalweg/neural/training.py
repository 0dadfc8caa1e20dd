"""One training run, from a start to trained weights: the choice of trainer, and of the penalty."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from thalweg.engine.blas import one_thread
from thalweg.engine.clock import Clock
from thalweg.errors import InputError
from thalweg.local.settings import LBFGS, LevenbergMarquardt, Method
from thalweg.neural import marquardt
from thalweg.neural.evidence import FIRST_ALPHA
from thalweg.neural.monitor import Monitor
from thalweg.neural.surface import Surface
from thalweg.search.settings import GlobalMethod

MOST_PAYING = 2500  # weights times outputs, above which L-BFGS is done sooner
MOST_FOR_LM = 10_000  # weights; their curvature takes 800 MB
UNEXPLAINED = 0.6  # of a constant's error
SLIGHT_ALPHA = 1e-3
WORK_FOR_THREADS = 3e8  # in one iteration


@dataclass(frozen=True)
class Recipe:
    """With no method the size decides. With no alpha it is estimated, or left at zero if there is a validation set."""

    method: Method | None
    alpha: float | None
    max_iter: int | None
    tolerance: float
    patience: int | None
    progress: bool | None

    def method_for(self, surface: Surface) -> Method:
        network = surface.network
        if isinstance(self.method, LevenbergMarquardt) and network.size > MOST_FOR_LM:
            raise InputError(f'solver="lm" takes at most {MOST_FOR_LM:,} weights, not {network.size:,}. Use "lbfgs".')
        return self.method or (LevenbergMarquardt() if network.size * network.sizes[-1] <= MOST_PAYING else LBFGS())


@dataclass
class Trained:
    weights: np.ndarray
    alpha: float
    error: float  # for each sample, on the validation set if there is one
    errors: list[float]
    validation_errors: list[float]
    kept_at: int
    warning: str


def train(
    recipe: Recipe,
    surface: Surface,
    validation: Surface | None,
    seed: int,
    start: np.ndarray | None = None,
    first_alpha: float = FIRST_ALPHA,
) -> Trained:
    method, rng, clock = recipe.method_for(surface), np.random.default_rng(seed), Clock(None, recipe.progress)
    weights = surface.network.draw_weights(rng) if start is None else start
    is_lm = isinstance(method, LevenbergMarquardt)
    max_iter, patience = recipe.max_iter or (1000 if is_lm else 2000), recipe.patience or (10 if is_lm else 200)
    monitor = Monitor(surface, validation, patience, max_iter, clock)
    learns = recipe.alpha is None and validation is None
    alpha = first_alpha if learns else recipe.alpha or 0.0
    work = len(surface.samples) * len(weights) * (len(weights) if is_lm else 1)
    with one_thread() if work < WORK_FOR_THREADS else nullcontext(), np.errstate(all="ignore"):
        try:
            if is_lm:
                alpha = marquardt.descend(surface, weights, alpha, learns, recipe.tolerance, monitor)
                if learns and start is None and not monitor.warning:
                    monitor, alpha = _with_second_chance(monitor, weights, alpha, recipe.tolerance)
            else:
                alpha = _train_by(method, recipe, monitor, weights, alpha, learns, rng)
        finally:
            clock.clear()
        judge = validation or surface
        error = judge.error(monitor.weights) / judge.count
    return Trained(
        monitor.weights, alpha, error, monitor.errors, monitor.validation_errors, monitor.best_at, monitor.warning
    )


def _with_second_chance(first: Monitor, start: np.ndarray, alpha: float, tolerance: float) -> tuple[Monitor, float]:
    """Where no simple fit leads to the right one, as in parity, the penalty leaves little more than a constant.

    If the samples are plainly no noise, a steeper start with hardly any penalty gets a turn.
    """
    surface, error = first.surface, first.surface.error(first.weights)
    if not (error > UNEXPLAINED * surface.constant_error() > 0 and surface.samples.have_structure()):
        return first, alpha
    second = Monitor(surface, None, 0, first.max_iter, first.clock)
    marquardt.descend(surface, 3 * start, SLIGHT_ALPHA, False, tolerance / 10, second)
    return (second, SLIGHT_ALPHA) if surface.error(second.weights) < UNEXPLAINED * error else (first, alpha)


def _train_by(
    method: Method,
    recipe: Recipe,
    monitor: Monitor,
    weights: np.ndarray,
    alpha: float,
    learns: bool,
    rng: np.random.Generator,
) -> float:
    """A method that needs a fixed objective takes its alpha from a pilot run by the default trainer."""
    from thalweg.neural import minimizers  # loads the compiled engine

    surface = monitor.surface
    if method == LBFGS():
        if learns:
            alpha, weights = minimizers.validated_alpha(surface, weights, recipe.tolerance, monitor, rng)
        length = minimizers.STAGE if learns else monitor.max_iter
        minimizers.descend_by_lbfgs(surface, weights, alpha, recipe.tolerance, monitor, length)
        return alpha
    if learns:
        alpha = train(
            replace(recipe, method=None, max_iter=200, progress=False), surface, None, int(rng.integers(2**31))
        ).alpha
    if isinstance(method, GlobalMethod):
        minimizers.search_by(method, surface, weights, alpha, monitor, rng)
    else:
        minimizers.descend_by(method, surface, weights, alpha, recipe.tolerance, monitor)
    return alpha
