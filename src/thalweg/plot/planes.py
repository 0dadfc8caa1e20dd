"""An objective as a function of two coordinates: a function of two variables, or a slice through a fit."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.plot.runs import Run, is_fit

_RESOLUTION = 200
_LOWEST_RESOLUTION = 30
_OPEN = np.array([[-np.inf] * 2, [np.inf] * 2])
_MOST_POINT_EVALUATIONS = 2e8  # about a second for a compiled model


class FunctionPlane:
    """A function of two variables, which gets them in the shape that the runs used."""

    height_name = "objective"
    names = ("x[0]", "x[1]")
    resolution = _RESOLUTION

    def __init__(self, function: Callable[[np.ndarray], Any], runs: list[Run]) -> None:
        self._function = function
        self._shape = runs[0].iterates.shape[1:] if runs else (2,)
        # The function may be undefined beyond the bounds of its runs.
        boxes = np.array([run.box if run.box is not None and run.box.size == 4 else _OPEN for run in runs] or [_OPEN])
        self.limits = _with_room(np.column_stack([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)]))

    def heights(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        points = np.stack(np.broadcast_arrays(first, second), axis=-1)
        with np.errstate(all="ignore"):
            values = [self._height(point) for point in points.reshape(-1, *self._shape)]
        return np.reshape(values, points.shape[:-1])

    def _height(self, point: np.ndarray) -> float:
        try:
            value = np.asarray(self._function(point.copy()))
        except Exception as error:
            error.add_note(f"Raised at {point.tolist()} while drawing a function of two variables.")
            raise
        if value.size != 1 or value.dtype.kind not in "biuf":
            raise InputError(
                f"The function must return one real number, not {value.dtype} of shape {value.shape}. "
                "For residuals, draw their sum of squares."
            )
        return float(value.item())

    def project(self, points: np.ndarray, result: Any = None) -> np.ndarray:
        """Rows of two coordinates, for points that hold all the variables."""
        if (size := math.prod(points.shape[1:])) != 2:
            raise InputError(f"A function is drawn over two variables, but a path or minimum has {size}.")
        return points.reshape(-1, 2)


class FitPlane:
    """The sum of squares over two parameters, with the others at their fitted values."""

    height_name = "sum of squares"

    def __init__(self, fit: Any, names: Any) -> None:
        self.fit, self.names = fit, _two_parameters(fit, names)
        self.limits = _with_room(np.array([fit.bounds.get(name, _OPEN[:, 0]) for name in self.names]))
        affordable = math.sqrt(_MOST_POINT_EVALUATIONS / fit.n_points)
        self.resolution = int(np.clip(affordable, _LOWEST_RESOLUTION, _RESOLUTION))

    def heights(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray(self.fit.rss_at(dict(zip(self.names, (first, second), strict=True))), float)

    def project(self, points: np.ndarray, result: Any = None) -> np.ndarray:
        """Rows of two coordinates, for points that hold all the parameters in the order of their own fit."""
        columns = list((result if is_fit(result) else self.fit).params)
        if math.prod(points.shape[1:]) != len(columns) or not set(self.names) <= set(columns):
            raise InputError(f"A path or minimum must hold this fit's parameters: {', '.join(self.fit.params)}.")
        return points.reshape(-1, len(columns))[:, [columns.index(name) for name in self.names]]


Plane = FunctionPlane | FitPlane


def plane_of(subject: Any, params: Any, ranges: Any, runs: list[Run]) -> Plane:
    if is_fit(subject):
        names_both = params is None and isinstance(ranges, Mapping) and len(ranges) == 2
        return FitPlane(subject, list(ranges) if names_both else params)
    if not callable(subject):
        raise InputError(
            f"Give a function of two variables or the result of tw.fit, not {type(subject).__name__}. "
            "The result of tw.minimize goes in paths=."
        )
    if params is not None:
        raise InputError("params chooses among the parameters of a fit; a function must have two variables.")
    return FunctionPlane(subject, runs)


def _with_room(limits: np.ndarray) -> np.ndarray:
    """Rows of (low, high). Equal bounds would leave nothing to draw."""
    return np.where(limits[:, :1] == limits[:, 1:], _OPEN.T, limits)


def _two_parameters(fit: Any, names: Any) -> tuple[str, str]:
    known = list(fit.params)
    if len(known) < 2:
        raise InputError(f"A surface needs two parameters, but this fit has only {known[0]!r}.")
    if names is None:
        free = [name for name in known if fit.stderr[name] != 0]
        names = (free if len(free) >= 2 else known)[:2]
    if not isinstance(names, list | tuple) or len(names) != 2 or names[0] == names[1]:
        raise InputError(f"params must name two different parameters, such as {tuple(known[:2])}, not {names!r}.")
    for name in names:
        if name not in known:
            raise InputError(f"The fit has no parameter {name!r}. Its parameters are {', '.join(known)}.")
    return names[0], names[1]
