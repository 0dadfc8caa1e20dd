"""A model that is a Python function: what it is given, and how its result is read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import Table, as_floats, is_table, predictor_columns


@dataclass(slots=True)
class FunctionModel:
    function: Callable[..., Any]
    parameters: tuple[str, ...]

    def describe(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"{name}({', '.join(('x', *self.parameters))})"

    def predict(self, x: Any, values: Sequence[float]) -> np.ndarray:
        x = x if is_table(x) else as_floats(x, "x")
        with np.errstate(all="ignore"):
            prediction = as_floats(self.function(private_copy(x), *np.array(values)), "The model's result")
        is_constant = prediction.ndim == 0 and not is_table(x) and x.ndim == 1
        return np.full(x.shape, prediction) if is_constant else prediction[()]


def argument_and_predictors(x: Any, y: np.ndarray) -> tuple[Any, dict[str, np.ndarray]]:
    """What the function gets as x, and the columns in it that have a value for each row."""
    if is_table(x):
        table, columns = Table(x), {}
        for name in table.keys:
            with suppress(InputError):  # a column of text is the function's own business
                columns[name] = table.column(name)
        if isinstance(x, dict):
            x = {key: columns.get(name, x[key]) for name, key in table.keys.items()}
        # The function may use only some of the columns, so a gap in one does not cost the row.
        return x, {name: c for name, c in columns.items() if c.size == y.size and np.isfinite(c).all()}
    argument = as_floats(x, "x")
    if argument.size != y.size:
        return argument, predictor_columns(argument, y.size)
    if argument.ndim != 1 and (y.ndim < 2 or 1 in y.shape):
        argument = argument.ravel()
    return argument, {"x": argument}


def private_copy(x: Any) -> Any:
    """For a function that may change its argument."""
    if isinstance(x, dict):
        return {key: private_copy(value) for key, value in x.items()}
    return x.copy() if hasattr(x, "copy") else x


def as_rows(output: Any, y: np.ndarray) -> np.ndarray:
    """A model's result as one float for each row."""
    values = as_floats(output, "The model's result")
    if values.size == y.size:
        return values.ravel()
    if values.size == 1:
        return np.full(y.size, values.item())
    raise InputError(
        f"The model returned the shape {values.shape}, but y has {y.shape}. Their lengths must be equal."
    )
