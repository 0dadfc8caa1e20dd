"""MATLAB's training functions, as settings of ours. Its figures are mean squares in the targets' own units."""

import math
from numbers import Real
from typing import Any

import numpy as np

from thalweg.engine.blas import one_thread
from thalweg.engine.clock import Clock
from thalweg.errors import InputError
from thalweg.local.settings import BFGS, ConjugateGradient, GradientDescent, Method
from thalweg.matlab.structs import Struct
from thalweg.neural import marquardt
from thalweg.neural.evidence import FIRST_ALPHA
from thalweg.neural.losses import LOSSES
from thalweg.neural.monitor import EXACT, Monitor
from thalweg.neural.network import Network
from thalweg.neural.samples import Samples
from thalweg.neural.surface import Surface
from thalweg.neural.training import MOST_FOR_LM

_COMMON = {"epochs": 1000, "goal": 0.0, "time": math.inf, "max_fail": 6, "showWindow": False, "showCommandLine": False}
_MARQUARDT = {**_COMMON, "min_grad": 1e-7, "mu": 0.001, "mu_dec": 0.1, "mu_inc": 10.0, "mu_max": 1e10}
TRAINERS: dict[str, dict[str, Any]] = {
    "trainlm": _MARQUARDT,
    "trainbr": {**_MARQUARDT, "mu": 0.005, "max_fail": math.inf},
    "traingd": {**_COMMON, "min_grad": 1e-5, "lr": 0.01},
    "traingdm": {**_COMMON, "min_grad": 1e-5, "lr": 0.01, "mc": 0.9},
    "traincgp": {**_COMMON, "min_grad": 1e-10},
    "trainbfg": {**_COMMON, "min_grad": 1e-6},
}


class _Overseer(Monitor):
    """`unit` turns an error for each sample into MATLAB's performance."""

    def __init__(self, surfaces: list[Any], settings: Struct, unit: float) -> None:
        clock = Clock(None if settings.time == math.inf else settings.time, bool(settings.showCommandLine) or None)
        super().__init__(surfaces[0], surfaces[1], settings.max_fail, settings.epochs, clock)
        self.test, self.settings, self.unit, self.stop = surfaces[2], settings, unit, ""
        self.test_errors: list[float] = []
        self.gradients: list[float] = []

    def see(self, weights: np.ndarray, error: float) -> bool:
        slope = self.surface.error_and_slope(weights)[1]
        self.gradients.append(2 * self.unit * float(np.linalg.norm(slope)) / self.surface.count)
        self.test_errors.append(self.test.error(weights) / self.test.count if self.test else math.nan)
        is_over, settings = super().see(weights, error), self.settings
        reasons = {
            "Performance goal met.": self.errors[-1] * self.unit <= settings.goal or self.errors[-1] < EXACT,
            "Minimum gradient reached.": self.gradients[-1] <= settings.min_grad,
            "Maximum epoch reached.": len(self.errors) > settings.epochs,
            "Maximum time elapsed.": self.clock.check(),
            "Validation stop.": is_over,
        }
        self.stop = next((reason for reason, holds in reasons.items() if holds), "")
        return bool(self.stop)

    def end_at(self, weights: np.ndarray) -> None:
        """The record ends with the last epoch."""

    def record(self) -> dict[str, Any]:
        count = len(self.errors)
        curves = self.unit * np.array([self.errors, self.validation_errors or [math.nan] * count, self.test_errors])
        named = dict(zip(("perf", "vperf", "tperf"), curves, strict=True))
        best = {f"best_{key}": float(curve[self.best_at]) for key, curve in named.items()}
        epochs = {"epoch": np.arange(count), "num_epochs": count - 1, "best_epoch": self.best_at}
        return {**named, **best, **epochs, "gradient": np.array(self.gradients)}


def run_trainer(
    name: str, settings: Struct, network: Network, weights: np.ndarray, parts: list[Samples], spread: float
) -> tuple[np.ndarray, dict[str, Any]]:
    """The weights that are kept, and the training record."""
    _check(name, settings, network)
    surfaces = [Surface(network, LOSSES["identity"], part) if len(part) else None for part in parts]
    overseer = _Overseer(surfaces, settings, spread**2 / network.sizes[-1])
    with one_thread(), np.errstate(all="ignore"):
        try:
            if "mu" in settings:
                damping = marquardt.Ladder(
                    settings.mu / spread**2, settings.mu_max / spread**2, settings.mu_dec, settings.mu_inc
                )
                learns = name == "trainbr"
                marquardt.descend(overseer.surface, weights, FIRST_ALPHA * learns, learns, 0.0, overseer, damping)
            else:
                from thalweg.neural.minimizers import descend_by

                descend_by(_method(name, settings, overseer.unit), overseer.surface, weights, 0.0, 0.0, overseer)
        finally:
            overseer.clock.clear()
    idle = "Maximum MU reached." if "mu" in settings else "No step lowers the error."
    return overseer.weights, overseer.record() | {"stop": overseer.stop or overseer.failure or idle}


def _method(name: str, settings: Struct, unit: float) -> Method:
    if "lr" not in settings:
        return ConjugateGradient() if name == "traincgp" else BFGS()
    momentum = settings.get("mc", 0.0)
    return GradientDescent(settings.lr * (1 - momentum) * 2 * unit, momentum)  # our loss is half the scaled error


def _check(name: str, settings: Struct, network: Network) -> None:
    for key, value in settings.items():
        if not (isinstance(value, Real) and float(value) >= 0):
            raise InputError(f"trainParam.{key} must be a number from 0, not {value!r}.")
    if settings.showWindow:
        raise InputError("There is no training window. Set showCommandLine for progress, or plot tr.perf.")
    if "mu" in settings and not (
        settings.mu > 0 and 0 < settings.mu_dec <= 1 < settings.mu_inc and settings.mu_max < math.inf
    ):
        raise InputError("mu must be positive, mu_dec between 0 and 1, mu_inc above 1, and mu_max finite.")
    if network.size > MOST_FOR_LM and ("mu" in settings or name == "trainbfg"):
        raise InputError(f"{name} takes at most {MOST_FOR_LM:,} weights, not {network.size:,}. Use traincgp.")
