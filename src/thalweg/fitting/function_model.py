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
    columns: Sequence[str] = ()  # of the table, if that is where x came from

    def describe(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"{name}({', '.join(('x', *self.parameters))})"

    def predict(self, x: Any, values: Sequence[float]) -> np.ndarray:
        if self.columns and is_table(x):
            x = stacked(Table(x), self.columns)
        x = x if is_table(x) else as_floats(x, "x")
        with np.errstate(all="ignore"):
            prediction = as_floats(self.function(private_copy(x), *np.array(values)), "The model's result")
        is_constant = prediction.ndim == 0 and not is_table(x) and x.ndim == 1
        return np.full(x.shape, prediction) if is_constant else prediction[()]


def stacked(table: Table, names: Sequence[str]) -> Any:
    columns = [table.column(table.find(name, "x")) for name in names]
    return columns[0] if len(columns) == 1 else columns


def argument_and_predictors(x: Any, y: np.ndarray) -> tuple[Any, dict[str, np.ndarray]]:
    """What the function gets as x, and the columns in it that have a value for each row."""
    if is_table(x):
        table, columns = Table(x), {}
        for name in table.keys:
            with suppress(InputError):  # a column of text is the function's own business
                columns[name] = table.column(name)
        if isinstance(x, dict):
            x = {key: columns.get(name, x[key]) for name, key in table.keys.items()}
        return x, {name: column for name, column in columns.items() if column.size == y.size}
    argument = as_floats(x, "x")
    if argument.size != y.size:
        columns = predictor_columns(argument, y.size)
        return argument, {name: c.reshape(y.shape) if c.size == y.size else c for name, c in columns.items()}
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
    if output is None:
        raise InputError("The model returned None. It must return one value for each row.")
    values = as_floats(output, "The model's result")
    if values.size == y.size:
        return values.ravel()
    if values.size == 1:
        return np.full(y.size, values.item())
    raise InputError(f"The model returned the shape {values.shape}, but y has {y.shape}. Their lengths must be equal.")
