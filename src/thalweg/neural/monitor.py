"""Watches a training run: its learning curve, its validation error, and when to stop."""

import math

import numpy as np

from thalweg.engine.clock import Clock, bar
from thalweg.neural.surface import Surface

# Mean errors, of targets with unit variance: one ends the training, and the other makes a warning needless.
EXACT, CLOSE = 1e-12, 1e-4


class Monitor:
    """`weights` are the latest, or with a validation set the best on that."""

    def __init__(
        self, surface: Surface, validation: Surface | None, patience: int, max_iter: int, clock: Clock
    ) -> None:
        self.surface, self.validation, self.patience, self.max_iter, self.clock = (
            surface,
            validation,
            patience,
            max_iter,
            clock,
        )
        self.errors: list[float] = []
        self.validation_errors: list[float] = []
        self.weights, self.best_at = np.empty(0), 0
        self.failure = ""  # in the words of a method that went astray
        clock.news = self

    def __str__(self) -> str:
        number, most = len(self.errors) - 1, self.max_iter
        return f"{bar(number, most)} iteration {number:,} of at most {most:,}; loss {self.errors[-1] / 2:.4g}"

    def see(self, weights: np.ndarray, error: float) -> bool:
        """Takes the start, and then each iteration's end. True if it is time to stop."""
        number = len(self.errors)
        self.errors.append(error / self.surface.count)
        if self.validation is not None:
            self.validation_errors.append(self.validation.error(weights) / self.validation.count)
        record = self.validation_errors or self.errors
        if not number or (record[-1] < (record[self.best_at] if self.validation else math.inf)):
            self.weights, self.best_at = weights, number
        self.clock.check()
        if self.errors[-1] < EXACT or (self.validation is not None and number - self.best_at >= self.patience):
            return True
        return number >= self.max_iter

    def end_at(self, weights: np.ndarray) -> None:
        """A method's answer may follow a polish, or come from before it went astray."""
        if self.validation is None:
            self.weights, self.errors[-1] = weights, self.surface.error(weights) / self.surface.count
        elif len(self.errors) <= min(self.max_iter, self.best_at + self.patience):
            self.see(weights, self.surface.error(weights))

    @property
    def warning(self) -> str:
        if self.failure or len(self.errors) <= self.max_iter or self.errors[-1] < CLOSE:
            return self.failure
        return f"Training was still making progress after {self.max_iter:,} iterations. Raise max_iter."


class Plateau:
    """Tells when the relative gains of the latest steps add up to less than the tolerance."""

    def __init__(self, tolerance: float, length: int) -> None:
        self.tolerance, self.length = tolerance, length
        self.gains: list[float] = []

    def is_reached(self, before: float, after: float) -> bool:
        self.gains = [*self.gains, (before - after) / (before or 1.0)][-self.length :]
        return len(self.gains) == self.length and sum(self.gains) < self.tolerance
