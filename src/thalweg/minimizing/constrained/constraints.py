"""Constraints in SciPy's forms, as one function g whose rows must be at most zero, or exactly zero."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.minimizing.callables import as_array
from thalweg.minimizing.constrained.rows import IS_EQUALITY, LEVEL, LIMIT, N_FIELDS, SIGN, SOURCE, SPREAD, assess
from thalweg.search.space import Space

FORMS = 'a dict such as {"type": "ineq", "fun": g}, or SciPy\'s LinearConstraint or NonlinearConstraint'
NEARLY_FEASIBLE = 1e-7  # a violation below this may be rounding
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
    """Each row's spread is how much it varies over the region, or near the start if the search `is_local`."""

    def __init__(self, constraints: list[Any], shape: Shape, space: Space, is_local: bool) -> None:
        self.shape, self.space = shape, space
        self._first_size = np.abs(space.centre).max() if is_local else space.widths.max()
        self.given = [_read(one, f"constraints[{k}]", len(space.centre)) for k, one in enumerate(constraints)]
        self.counts = [np.size(one.function(self._shaped(space.centre), *one.args)) for one in self.given]
        self.has_jacobian = all(one.jacobian for one in self.given)
        pairs = list(enumerate(pair for k in range(len(self.given)) for pair in self._limits(k)))
        rows = [(k, 1, high, low == high, 1) for k, (low, high) in pairs if high < math.inf]
        rows += [(k, -1, low, False, 1) for k, (low, high) in pairs if -math.inf < low < high]
        self.n_rows, self.table = len(rows), np.zeros((N_FIELDS, len(rows)))
        self.table[: SPREAD + 1] = np.array(rows, float).reshape(-1, SPREAD + 1).T
        self.is_equality, self._mirror = self.table[IS_EQUALITY] != 0, -self.table[IS_EQUALITY]
        self.table[SPREAD] = self._spreads(0.01 if is_local and not space.integers.any() else 1.0)

    def _shaped(self, point: np.ndarray) -> np.ndarray:
        return point.reshape(self.shape).copy()

    def _limits(self, k: int) -> list[list[float]]:
        one, limits = self.given[k], np.empty((self.counts[k], 2))
        try:
            limits[:, 0], limits[:, 1] = one.lower, one.upper
        except (TypeError, ValueError):
            raise InputError(
                f"constraints[{k}] gives {len(limits):,} values, so lb and ub must have one or that many."
            ) from None
        pairs = limits.tolist()
        if not all(low <= high and low < math.inf and high > -math.inf for low, high in pairs):
            raise InputError(f"The limits of constraints[{k}] leave no value: lb must not be above ub.")
        return pairs

    def _spreads(self, reach: float) -> np.ndarray:
        space = self.space
        middle = space.units(space.centre)
        rows = self.at(space.points(middle + reach * (space.spread(8, np.random.default_rng(0)) - middle)))
        rows.sort(axis=0)
        gaps = rows[1:] - rows[:-1]
        spreads = gaps.sum(axis=0, where=gaps < np.inf) / (4 * reach)  # a quarter of the finite range
        return np.where(spreads > 0, spreads, 1.0)

    def __call__(self, point: np.ndarray) -> np.ndarray:
        return self.at(point[None])[0]

    def at(self, points: np.ndarray) -> np.ndarray:
        """The levels of the rows at each point."""
        gauge, levels = Gauge(self), np.empty((len(points), self.n_rows))
        for k, point in enumerate(points):
            gauge.read(point)
            levels[k] = gauge.table[LEVEL]
        return levels

    def fingerprint(self) -> list[str]:
        """Tells these constraints from others."""
        space = self.space
        points = space.points(space.spread(2, np.random.default_rng(1)))
        return [f"{row:.9g}" for row in np.concatenate([self.is_equality, *self.at(points)])]

    def excess(self, rows: np.ndarray) -> np.ndarray:
        return np.fmin(np.maximum(rows, self._mirror * rows), np.inf)

    def violations(self, points: np.ndarray) -> np.ndarray:
        """The sum of each point's excesses, relative to their spreads. Zero if rounding explains them."""
        gauge, totals = Gauge(self), np.zeros(len(points))
        for k, point in enumerate(points):
            total, levels = gauge.read(point), gauge.table[LEVEL]
            if total >= NEARLY_FEASIBLE or (total and (self.excess(levels) > self.blur(point, levels)).any()):
                totals[k] = total
        return totals

    def blur(self, point: np.ndarray, rows: np.ndarray, most_sizes: Any = math.inf) -> np.ndarray:
        """By how much the last digits of the point change each row."""
        space, sizes = self.space, np.abs(point)
        # A variable at zero has no digits, so it borrows the last of the others'.
        borrowed = 1e-15 * np.minimum(np.minimum(space.widths, most_sizes), max(sizes.max(), self._first_size))
        step = (LAST_DIGITS * sizes + borrowed * (sizes < 100 * borrowed)) * ~space.integers
        blur = 1e-14 * (np.abs(self.table[LIMIT]) + np.minimum(self.table[SPREAD], 1.0) * space.integers.any())
        nudged = point + step * np.cos(1 + np.outer((0.0, 2.0, 4.5), 1 + np.arange(len(point))))
        return np.fmax(blur, np.fmax.reduce(np.abs(self.at(nudged.clip(space.box[0], space.box[1])) - rows)))

    def jacobian(self, point: np.ndarray, box: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """From the user's own, if each constraint has one, and else by central differences."""
        if self.has_jacobian:
            parts = [
                as_array(one.jacobian(self._shaped(point), *one.args), (count, len(point)), "A constraint's jac")
                for one, count in zip(self.given, self.counts, strict=True)
                if one.jacobian
            ]
            return self.table[SIGN, :, None] * np.concatenate(parts)[self.table[SOURCE].astype(int)]
        axes, jacobian = np.flatnonzero(box[0] < box[1]), np.zeros((self.n_rows, len(point)))
        steps = np.diag(3e-6 * sizes)[axes]
        ahead, behind = ((point + sign * steps).clip(box[0], box[1]) for sign in (1, -1))
        jacobian[:, axes] = (self.at(ahead) - self.at(behind)).T / (ahead - behind).sum(axis=1)
        return np.where(np.isfinite(jacobian), jacobian, 0.0)


class Gauge:
    """Reads the constraints into a table of its own, so it belongs to one thread."""

    def __init__(self, constraints: Constraints) -> None:
        self.shape, self.table, self.penalty = constraints.shape, constraints.table.copy(), 0.0
        self._values, self._parts, first = np.empty(sum(constraints.counts)), [], 0
        for one, count in zip(constraints.given, constraints.counts, strict=True):
            self._parts.append((one.function, one.args, self._values[first : first + count]))
            first += count

    def read(self, point: np.ndarray) -> float:
        """Returns the sum of the excesses, each relative to its spread."""
        shaped = point if len(self.shape) == 1 else point.reshape(self.shape)
        for function, args, out in self._parts:
            values = function(shaped.copy(), *args)
            if isinstance(values, float) and len(out) == 1:
                out[0] = values
            elif (array := as_array(values, out.shape, "A constraint")).dtype.kind == "b":
                raise InputError("A constraint returned True or False. Return a number: x[0] - 1 for x[0] >= 1.")
            else:
                out[:] = array
        total, self.penalty = assess.run(self.table, self._values)
        return total
