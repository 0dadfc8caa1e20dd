"""Constraints in SciPy's forms, as one function g whose rows must be at most zero, or exactly zero."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.minimizing.callables import as_array
from thalweg.search.space import Space

FORMS = 'a dict such as {"type": "ineq", "fun": g}, or SciPy\'s LinearConstraint or NonlinearConstraint'
FAR_INSIDE = 1e100  # stands for infinity, in a row that is met
LAST_DIGITS = 1e-13  # a point is feasible if a relative change of this size could make it so


class _Given(NamedTuple):
    function: Callable[..., Any]
    jacobian: Callable[..., Any] | None
    args: tuple[Any, ...]
    lower: Any
    upper: Any


def as_list(constraints: Any) -> list[Any]:
    if constraints is None:
        return []
    return list(constraints) if isinstance(constraints, (list, tuple)) else [constraints]


def _read(constraint: Any, name: str, size: int) -> _Given:
    if isinstance(constraint, Mapping):
        kind, function, args = str(constraint.get("type")).lower(), constraint.get("fun"), constraint.get("args", ())
        if kind not in ("eq", "ineq") or not callable(function) or set(constraint) - {"type", "fun", "jac", "args"}:
            raise InputError(
                f'{name} needs a "type" of "eq" or "ineq" and a function "fun", and may have "jac" and "args".'
            )
        jacobian, args = constraint.get("jac"), tuple(args) if isinstance(args, (list, tuple)) else (args,)
        return _Given(function, jacobian if callable(jacobian) else None, args, 0.0, 0.0 if kind == "eq" else np.inf)
    if not (hasattr(constraint, "lb") and hasattr(constraint, "ub")):
        raise InputError(f"{name} must be {FORMS}, not {constraint!r:.80}.")
    if np.any(getattr(constraint, "keep_feasible", False)):
        raise InputError(f"{name} has keep_feasible, but only bounds are always kept. Return NaN where f is undefined.")
    if hasattr(constraint, "fun"):
        return _Given(
            constraint.fun, constraint.jac if callable(constraint.jac) else None, (), constraint.lb, constraint.ub
        )
    matrix = getattr(constraint, "A", np.eye(size))
    matrix = np.atleast_2d(matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix, float))
    if matrix.shape[1] != size:
        raise InputError(f"The matrix of {name} has {matrix.shape[1]:,} columns, but there are {size:,} variables.")
    return _Given(lambda x: matrix @ x.ravel(), lambda x: matrix, (), constraint.lb, constraint.ub)


class Constraints:
    """`spreads` say how much each row of g varies over the region, or near the start if the search `is_local`."""

    def __init__(self, constraints: list[Any], shape: Shape, space: Space, is_local: bool) -> None:
        self.shape, self.space = shape, space
        self.given = [_read(one, f"constraints[{k}]", len(space.centre)) for k, one in enumerate(constraints)]
        self.counts = [np.size(one.function(self._shaped(space.centre), *one.args)) for one in self.given]
        lower, upper = np.hstack([self._limits(k) for k in range(len(self.given))])
        is_equal = lower == upper
        above, below = np.flatnonzero(np.isfinite(upper)), np.flatnonzero(np.isfinite(lower) & ~is_equal)
        self.sources, self.limits = np.append(above, below), np.append(upper[above], lower[below])
        self.signs, self.is_equality = np.repeat([1.0, -1.0], [len(above), len(below)]), is_equal[self.sources]
        self.spreads = self._spreads(0.01 if is_local and not space.integers.any() else 1.0)

    def _shaped(self, point: np.ndarray) -> np.ndarray:
        return point.reshape(self.shape).copy()

    def _limits(self, k: int) -> np.ndarray:
        one, count = self.given[k], self.counts[k]
        try:
            limits = np.array([np.broadcast_to(limit, count) for limit in (one.lower, one.upper)], float)
        except (TypeError, ValueError):
            raise InputError(
                f"constraints[{k}] gives {count:,} values, so lb and ub must have one or that many."
            ) from None
        if not ((limits[0] <= limits[1]) & (limits[0] < np.inf) & (limits[1] > -np.inf)).all():
            raise InputError(f"The limits of constraints[{k}] leave no value: lb must not be above ub.")
        return limits

    def _spreads(self, reach: float) -> np.ndarray:
        space = self.space
        middle = space.units(space.centre)
        units = middle + reach * (space.spread(12, np.random.default_rng(0)) - middle)
        rows = np.ma.masked_invalid([self(point) for point in space.points(units)])
        spreads = np.ma.filled(np.ma.abs(rows - np.ma.median(rows, axis=0)).mean(axis=0), 0.0) / reach
        return np.where(spreads > 0, spreads, 1.0)

    def __call__(self, point: np.ndarray) -> np.ndarray:
        parts = [
            as_array(one.function(self._shaped(point), *one.args), (count,), "A constraint")
            for one, count in zip(self.given, self.counts, strict=True)
        ]
        if any(part.dtype.kind == "b" for part in parts):
            raise InputError("A constraint returned True or False. Return a number: x[0] - 1 for x[0] >= 1.")
        return np.maximum(self.signs * (np.concatenate(parts)[self.sources] - self.limits), -FAR_INSIDE)

    def fingerprint(self) -> list[str]:
        """Tells these constraints from others."""
        space = self.space
        points = space.points(space.spread(2, np.random.default_rng(1)))
        return [f"{row:.9g}" for row in np.concatenate([self.is_equality, *map(self, points)])]

    def excess(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), np.inf, np.where(self.is_equality, np.abs(rows), np.maximum(rows, 0)))

    def violation(self, point: np.ndarray, rows: np.ndarray | None = None) -> float:
        """The sum of the excesses, each relative to its spread. Zero if rounding explains them."""
        rows = self(point) if rows is None else rows
        excess = self.excess(rows)
        total = float((excess / self.spreads).sum())
        return 0.0 if 0 < total < 1e-7 and (excess <= self._blur(point, rows)).all() else total

    def _blur(self, point: np.ndarray, rows: np.ndarray) -> np.ndarray:
        space = self.space
        # A variable at zero has no digits, so it borrows the last of the others'.
        least = 1e-15 * np.minimum(space.widths, max(np.abs(point).max(), 1.0))
        step = (LAST_DIGITS * np.abs(point) + least) * ~space.integers
        blur = 1e-14 * (np.abs(self.limits) + np.minimum(self.spreads, 1.0) * space.integers.any())
        for turn in (0.0, 2.0, 4.5):
            nudged = (point + step * np.cos(1 + turn * (1 + np.arange(len(point))))).clip(*space.box)
            blur = np.fmax(blur, np.abs(self(nudged) - rows))
        return blur

    def jacobian(self, point: np.ndarray, box: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """From the user's own, if each constraint has one, and else by central differences."""
        if all(one.jacobian for one in self.given):
            parts = [
                as_array(one.jacobian(self._shaped(point), *one.args), (count, len(point)), "A constraint's jac")
                for one, count in zip(self.given, self.counts, strict=True)
                if one.jacobian
            ]
            return self.signs[:, None] * np.concatenate(parts)[self.sources]
        jacobian = np.zeros((len(self.signs), len(point)))
        for j in np.flatnonzero(box[0] < box[1]):
            ends = np.array([point, point])
            ends[:, j] = (point[j] + np.array([3e-6, -3e-6]) * sizes[j]).clip(*box[:, j])
            jacobian[:, j] = (self(ends[0]) - self(ends[1])) / (ends[0, j] - ends[1, j])
        return np.nan_to_num(jacobian, posinf=0, neginf=0)
