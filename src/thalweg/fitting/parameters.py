"""Starts, bounds and fixed values, checked against a model's parameter names."""

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import listed
from thalweg.minimizing.arguments import open_box

MAX_PARAMETERS = 1000
_UNBOUNDED = (-math.inf, math.inf)


class Parameters:
    __slots__ = ("bounds", "fixed", "fixed_numbers", "names", "start")

    def __init__(self, names: tuple[str, ...], start: Any, bounds: Any, fixed: Any) -> None:
        if len(names) > MAX_PARAMETERS:
            raise InputError(f"The model has {len(names):,} parameters, and the limit is {MAX_PARAMETERS:,}.")
        self.names = names
        self.fixed = {} if fixed is None else self._numbers(fixed, "fixed")
        self.start = {} if start is None else self._starts(start)
        self.bounds: dict[str, tuple[float, float]] = {}
        if bounds is not None:
            for name, pair in self._known(self._named_bounds(bounds), "bounds").items():
                self._add_bounds(name, pair)
        self.fixed_numbers = tuple(map(names.index, self.fixed)) if self.fixed else ()

    def box(self, numbers: Sequence[int]) -> np.ndarray:
        """Rows of lower and of upper bounds, not to be changed."""
        if not self.bounds:
            return open_box(len(numbers))
        pairs = [self.bounds.get(self.names[number], _UNBOUNDED) for number in numbers]
        return np.array([[low for low, _ in pairs], [high for _, high in pairs]], np.float64)

    def with_fixed(self, numbers: Sequence[int], free: Sequence[Any] | np.ndarray, convert: Any = float) -> list[float]:
        """All values in the model's order. `convert` applies to the fixed ones."""
        values = [0.0] * len(self.names)
        for index, number in enumerate(numbers):
            values[number] = free[index]
        for number in self.fixed_numbers:
            values[number] = convert(self.fixed[self.names[number]])
        return values

    def _known(self, values: Any, role: str) -> Mapping[str, Any]:
        if not hasattr(values, "items"):
            raise InputError(f"{role} must be a dict by parameter name, not {type(values).__name__}.")
        for name in values.keys():  # noqa: SIM118 - a Series iterates over its values
            if name not in self.names:
                close = difflib.get_close_matches(str(name), self.names, 1)
                raise InputError(
                    f"{role} names {name!r}, which is not a parameter. The parameters are {listed(self.names)}."
                    + (f" Did you mean {close[0]!r}?" if close else "")
                )
        return values

    def _numbers(self, values: Any, role: str) -> dict[str, float]:
        numbers = {}
        for name, value in self._known(values, role).items():
            if value is not None or role == "fixed":
                numbers[name] = number = float(value) if isinstance(value, float) else _number(value, role, name)
                if not math.isfinite(number):
                    raise InputError(f"{role} gives {number} for {name!r}, but it must be finite.")
        return numbers

    def _starts(self, start: Any) -> dict[str, float]:
        if hasattr(start, "items"):
            return self._numbers(start, "start")
        values = start if isinstance(start, (list, tuple)) else np.ravel(start).tolist()
        named = dict(zip(self.names_for(len(values)), values))  # noqa: B905 - `strict` costs more than the rest
        is_sound = {float}.issuperset(map(type, values)) and math.isfinite(sum(values))
        return named if is_sound else self._numbers(named, "start")

    def names_for(self, count: int) -> Sequence[str]:
        """Those that a sequence of so many starts stands for."""
        if count == len(self.names):
            return self.names
        if count == len(free := [name for name in self.names if name not in self.fixed]):
            return free
        raise InputError(
            f"start has {count} values, but there are {len(self.names)} parameters: {listed(self.names)}. "
            "Give one for each, or a dict for only some. A function of a whole vector is written f(x, *p)."
        )

    def _named_bounds(self, bounds: Any) -> Any:
        if hasattr(bounds, "lb") and {np.size(bounds.lb), np.size(bounds.ub)} <= {1, len(self.names)}:
            limits = np.broadcast_arrays(bounds.lb, bounds.ub, np.empty(len(self.names)))[:2]
            return dict(zip(self.names, zip(*limits, strict=True), strict=True))
        # Only a list of tuples cannot be mistaken for curve_fit's (lower bounds, upper bounds).
        if type(bounds) is list and len(bounds) == len(self.names) and all(type(b) is tuple for b in bounds):
            return dict(zip(self.names, bounds, strict=True))
        if not hasattr(bounds, "items"):
            raise InputError(
                'bounds must be a dict such as {"k": (0, None)}, or a list with one (low, high) tuple for each '
                f"of {listed(self.names)}."
            )
        return bounds

    def _add_bounds(self, name: str, pair: Any) -> None:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"The bounds of {name!r} must be a pair (low, high), with None for no limit.")
        low, high = pair
        low = -math.inf if low is None else _number(low, "bounds", name)
        high = math.inf if high is None else _number(high, "bounds", name)
        if not low <= high or low == math.inf or high == -math.inf:
            raise InputError(f"The bounds of {name!r}, {low:g} to {high:g}, leave no value. Give (low, high).")
        for role, values in (("start", self.start), ("fixed value", self.fixed)):
            if name in values and not low <= values[name] <= high:
                raise InputError(
                    f"The {role} of {name!r}, {values[name]:g}, is outside its bounds, {low:g} to {high:g}. "
                    "Change one or the other."
                )
        self.bounds[name] = (low, high)
        if low == high:
            self.fixed[name] = low


def _number(value: Any, role: str, name: str) -> float:
    if not isinstance(value, complex):
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
    raise InputError(f"{role} gives {value!r:.60} for {name!r}, but it must be a real number.")


def declared_names(*options: Any) -> tuple[str, ...]:
    """The names in `start`, `bounds` and `fixed`."""
    names: tuple[str, ...] = ()
    for option in options:
        if option is not None and hasattr(option, "items"):
            names += tuple(option.keys())
    return names
