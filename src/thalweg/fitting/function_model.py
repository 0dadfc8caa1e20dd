"""A model that is a Python function: its parameters' names, and how it is called."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import Table, as_floats, is_table, predictor_columns

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class _Signature(NamedTuple):
    names: tuple[str, ...]
    n_required: int
    starred: str | None


_signatures: WeakKeyDictionary[Any, _Signature] = WeakKeyDictionary()  # inspecting takes longer than a fit


class FunctionModel(NamedTuple):
    function: Callable[..., Any]
    parameters: tuple[str, ...]
    is_pointwise = False  # it may compute anything from all of x

    def describe(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"{name}({', '.join(('x', *self.parameters))})"

    def predict(self, x: Any, values: Sequence[float]) -> np.ndarray:
        x = x if is_table(x) else as_floats(x, "x")
        prediction = as_floats(self.function(private_copy(x), *np.array(values)), "The model's result")
        return (
            np.full(x.shape, prediction)[()]
            if prediction.ndim == 0 and not is_table(x) and x.ndim == 1
            else prediction[()]
        )


def parameter_names(
    function: Callable[..., Any], start: Any, n_params: int | None, declared: Sequence[str]
) -> tuple[str, ...]:
    signature = None
    with suppress(TypeError):  # not every callable can be a weak key
        signature = _signatures.get(function) or _signatures.setdefault(function, _inspect(function))
    names, n_required, starred = signature or _inspect(function)
    count = (
        n_params
        if n_params is not None
        else None
        if start is None or hasattr(start, "items")
        else np.size(start)
        if not isinstance(start, (list, tuple))
        else len(start)
    )
    if starred is not None:
        further = [name for name in dict.fromkeys(declared) if name not in names]
        numbered = [f"{starred}{k}" for k in range(len(further) if count is None else count - len(names))]
        if count is None and not further:
            raise InputError(
                f"The model takes *{starred}, so give start or n_params to say how many parameters it has."
            )
        is_renamed = count is None and set(further) != set(numbered)
        names = (*names, *(further if is_renamed else numbered))
    elif count is not None and n_required <= count < len(names) and (n_params or not declared):
        names = names[:count]  # the others keep their defaults, as in curve_fit
    if not names:
        raise InputError("The model has no parameters. Write it as f(x, a, b, ...).")
    if n_params is not None and n_params != len(names):
        raise InputError(f"n_params is {n_params}, but the model takes {len(names)} parameters.")
    return names


def _inspect(function: Callable[..., Any]) -> _Signature:
    try:
        arguments = list(inspect.signature(function).parameters.values())
    except ValueError:
        return _Signature((), 0, "p")
    starred = next((a.name for a in arguments if a.kind is a.VAR_POSITIONAL), None)
    names, n_required = [], 0
    for argument in [a for a in arguments if a.kind in _POSITIONAL][1:]:
        if (
            argument.default is None
            or isinstance(argument.default, (bool, str, tuple))
            or (argument.default is not argument.empty and callable(argument.default))
            or np.ndim(argument.default)
        ):
            break  # an option, not a number to fit
        names.append(argument.name)
        n_required += argument.default is argument.empty
    return _Signature(tuple(names), n_required, starred)


def argument_and_predictors(x: Any, y: np.ndarray) -> tuple[Any, dict[str, np.ndarray]]:
    """What the function gets as x, and the columns in it that have a value for each row."""
    if is_table(x):
        table, columns = Table(x), {}
        for name in table.keys:
            with suppress(InputError):  # a column of text is the function's own business
                columns[name] = table.column(name)
        argument = (
            {key: columns.get(name, x[key]) for name, key in table.keys.items()} if isinstance(x, dict) else x
        )
        # The function may use only some of the columns, so a gap in one does not cost the row.
        return argument, {name: c for name, c in columns.items() if c.size == y.size and np.isfinite(c).all()}
    argument = as_floats(x, "x")
    if argument.size == y.size:
        argument = argument.ravel() if y.ndim == 1 or 1 in y.shape else argument
        return argument, {"x": argument}
    return argument, predictor_columns(argument, y.size)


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
