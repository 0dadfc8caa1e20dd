"""Levenberg-Marquardt's steps for a network's weights: by the normal equations, with Bayesian regularization.

A fit keeps a triangular factor, for the last digits of a few parameters within bounds. A network has hundreds and
needs no such digits, so each of its steps takes a single factorization by LAPACK.
"""

import sys
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from thalweg.engine.status import CONVERGED, RUNNING, STALLED
from thalweg.local.marquardt_loop import marquardt_loop
from thalweg.neural.evidence import better_alpha, count_determined, shifted_factor
from thalweg.neural.monitor import Monitor, Plateau
from thalweg.neural.surface import Surface

FIRST_DAMPING, MOST_DAMPING = 1e-2, 1e10  # for each sample
SINGLE_SHIFT = 1e-6  # for each sample; a larger one hides the rounding of single precision, which is faster
WARM_UP, UPDATE_INTERVAL, WINDOW = 10, 3, 10  # steps


@dataclass
class Damping:
    """By Nielsen's rule."""

    value: float
    most: float
    growth: float = field(default=2.0, init=False)

    def after_success(self, gain_ratio: float) -> None:
        self.value, self.growth = max(self.value * max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3), 1e-20), 2.0

    def after_failure(self) -> None:
        self.value, self.growth = self.value * self.growth, 2 * self.growth


@dataclass
class Ladder(Damping):
    """By Marquardt's own rule, with fixed factors."""

    down: float
    up: float

    def after_success(self, gain_ratio: float) -> None:
        self.value = max(self.value * self.down, 1e-20)

    def after_failure(self) -> None:
        self.value *= self.up


def descend(
    surface: Surface,
    weights: np.ndarray,
    alpha: float,
    learns: bool,
    tolerance: float,
    monitor: Monitor,
    damping: Damping | None = None,
) -> float:
    """Minimizes error + alpha * |weights|^2. Returns alpha, which it adjusts if it `learns`."""
    damping = damping or Damping(FIRST_DAMPING * surface.count, MOST_DAMPING * surface.count)
    descent = _Descent(
        surface, weights, surface.error(weights), alpha, learns, damping, monitor, Plateau(tolerance, WINDOW)
    )
    status, value = descent.arrive(False)
    if status == RUNNING:
        _iterate(descent, value, sys.maxsize)  # the monitor counts the steps
    return descent.alpha


@dataclass
class _Descent:
    surface: Surface
    weights: np.ndarray
    error: float
    alpha: float
    learns: bool
    damping: Damping
    monitor: Monitor
    plateau: Plateau
    n_steps: int = 0

    def arrive(self, is_settled: bool) -> tuple[int, float]:
        """Shows the weights to the monitor, and measures the surface and the penalty there."""
        surface, weights = self.surface, self.weights
        if self.monitor.see(weights, self.error) or is_settled:
            return CONVERGED, self.error
        is_coarse = self.alpha + self.damping.value > SINGLE_SHIFT * surface.count
        self.curvature = surface.curvature(weights, np.float32 if is_coarse else np.float64)
        is_due = self.learns and self.n_steps >= WARM_UP and self.n_steps % UPDATE_INTERVAL == 0
        if is_due and (determined := count_determined(self.curvature, self.alpha)) is not None:
            self.alpha = better_alpha(surface, weights, self.error, determined, self.alpha)
        self.slope = surface.error_and_slope(weights)[1] + self.alpha * weights
        self.value = self.error + self.alpha * (weights @ weights)
        return RUNNING, self.value

    def propose(self, _: float) -> tuple[int, float]:
        damping = self.damping
        while damping.value < damping.most:
            if (factor := shifted_factor(self.curvature, self.alpha + damping.value)) is not None:
                step = lapack.dpotrs(factor, -self.slope, lower=1)[0]
                self.trial = self.weights + step
                return RUNNING, step @ (damping.value * step - self.slope)
            damping.after_failure()
        return STALLED, 0.0

    def attempt(self, _: float) -> tuple[int, float]:
        self.trial_error = self.surface.error(self.trial)
        return RUNNING, self.trial_error + self.alpha * (self.trial @ self.trial)

    def adapt(self, gain_ratio: float) -> None:
        if gain_ratio > 0:
            self.damping.after_success(min(gain_ratio, 1.0))
        else:
            self.damping.after_failure()

    def accept(self, value: float) -> tuple[int, float]:
        self.weights, self.error, self.n_steps = self.trial, self.trial_error, self.n_steps + 1
        return self.arrive(self.plateau.is_reached(self.value, value) and self.n_steps > 2 * WARM_UP)


_iterate = marquardt_loop(_Descent.propose, _Descent.attempt, _Descent.adapt, _Descent.accept)
