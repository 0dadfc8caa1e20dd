"""Read the runs that a picture shows: results of minimizing or fitting, or their histories."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError


class Run(NamedTuple):
    """One descent. `result` is None if only its history was given."""

    label: str
    iterates: np.ndarray
    values: np.ndarray
    evaluations: np.ndarray
    result: Any

    @property
    def has_diverged(self) -> bool:
        return getattr(self.result, "status", None) == "diverged"

    @property
    def box(self) -> np.ndarray | None:
        return getattr(self.result, "box", None)


def is_fit(subject: Any) -> bool:
    return hasattr(subject, "rss_at")


def read_runs(given: Any) -> list[Run]:
    """Accepts one run, a list of runs, or a dict of them by label."""
    if isinstance(given, Mapping):
        return [_read_run(run, str(label)) for label, run in given.items()]
    runs = list(given) if isinstance(given, list | tuple) and not _is_history(given) else [given]
    return [_read_run(run, label) for run, label in zip(runs, _default_labels(runs), strict=True)]


def _is_history(run: Any) -> bool:
    return all(np.ndim(getattr(run, name, 0)) > 0 for name in ("x", "fun", "nfev"))


def _default_labels(runs: list[Any]) -> list[str]:
    names = [str(getattr(run, "method", "path")) for run in runs]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} {names[: at + 1].count(name)}" for at, name in enumerate(names)]


def _read_run(run: Any, label: str) -> Run:
    result, history = (run, run.history) if hasattr(run, "history") else (None, run)
    if result is not None and history is None:
        raise InputError(f"The run {label!r} has no history to draw: make it with history=True.")
    if not _is_history(history):
        raise InputError(f"A run must be a result or its history, not {type(run).__name__}.")
    if len(history.fun) == 0:
        raise InputError(f"The history of the run {label!r} is empty.")
    return Run(label, np.asarray(history.x, float), np.asarray(history.fun, float), np.asarray(history.nfev), result)
