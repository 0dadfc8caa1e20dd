"""Nonlinear fitting that finds the deepest minimum without starting values."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from thalweg.errors import FitWarning, FormulaError, InputError, TraceError

if TYPE_CHECKING:
    from thalweg.engine.status import Status
    from thalweg.fitting.fit import fit
    from thalweg.fitting.result import FitResult
    from thalweg.local.settings import LevenbergMarquardt

__all__ = ["FitResult", "FitWarning", "FormulaError", "InputError", "LevenbergMarquardt", "Status", "TraceError", "fit"]

# Loaded on first use, so that importing the package costs neither Numba nor pandas.
_HOMES = {
    "FitResult": "thalweg.fitting.result",
    "LevenbergMarquardt": "thalweg.local.settings",
    "Status": "thalweg.engine.status",
    "fit": "thalweg.fitting.fit",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'thalweg' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
