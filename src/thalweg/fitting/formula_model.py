"""From a formula and its data to a problem, and from fitted values back to predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from thalweg.errors import InputError, RowsError
from thalweg.expr.graph import Graph, Interpreter, Listing
from thalweg.fitting.binding import Binding
from thalweg.fitting.tables import Origins, Table, as_floats, is_source, listed, locate


@dataclass(frozen=True, eq=False)
class FormulaModel:
    text: str
    binding: Binding

    def describe(self) -> str:
        return self.text

    def predict(self, x: Any, values: Sequence[float], origins: Origins) -> np.ndarray:
        columns = self._columns(x, origins)
        prediction = compute(self.binding.model, {"parameter": np.array(values), "column": columns})
        if len(columns) == 1 and np.shape(prediction) == columns[0].shape and prediction is not columns[0]:
            return prediction[()]
        shape = np.broadcast_shapes(*(column.shape for column in columns))
        return np.broadcast_to(prediction, shape).copy()[()]

    def first_predictor(self, x: Any, origins: Origins) -> np.ndarray:
        return self._columns(x, origins)[0]

    def _columns(self, x: Any, origins: Origins) -> list[np.ndarray]:
        names = self.binding.predictors
        if is_source(x):
            table = Table(x, origins)
            typed = {column: name for name, column in self.binding.columns.items() if name in table.keys}
            columns = [table.column(table.find(typed.get(name, name), "The model"), name) for name in names]
            return columns or [np.empty(np.shape(table.source[next(iter(table.keys.values()))]))]
        if len(names) <= 1:
            return [Table({"x": x}, origins).column("x", *names)]
        array = as_floats(x, "x")
        if len(names) not in (*array.shape[:1], *array.shape[-1:]):
            raise InputError(f"The model needs {listed(names)}. Give them as a dict or a DataFrame.")
        array = array if len(array) == len(names) else array.T
        numbered = [f"x{number}" for number in range(1, len(names) + 1)]
        # A matrix's own names say which row is which; other names go in the order of the formula.
        return [array[numbered.index(name)] for name in names] if set(names) == set(numbered) else list(array)


def response_of(binding: Binding, table: Table) -> np.ndarray:
    """The left side's values. Where the data is there but they are not finite, that is an error."""
    if len(binding.response) == 1:
        return table.column(binding.response[0][1])
    columns = {step[1]: table.column(step[1]).squeeze() for step in binding.response if step[0] == "column"}
    if len({column.shape for column in columns.values()}) > 1:
        raise InputError(f"{listed(list(columns))} must have equal lengths.")
    response = np.atleast_1d(compute(binding.response, {"column": columns}))
    faults = ~np.isfinite(response) & ~np.isnan(list(columns.values())).any(axis=0)
    if faults.any():
        row = int(np.flatnonzero(faults)[0])
        cells = listed([f"{name} is {column.flat[row]:g}" for name, column in columns.items()])
        raise RowsError(
            f"{binding.response_text} is not finite in {locate(row, table.lines)}, where {cells}. "
            "Leave that row out, or fit the column without transforming it."
        )
    return response


def compute(listing: Listing, values: Mapping[str, Any]) -> Any:
    with np.errstate(all="ignore"):
        return _interpreter(listing)(lambda leaf: values[leaf.operation][leaf.label])


@lru_cache(maxsize=128)
def _interpreter(listing: Listing) -> Interpreter:
    graph = Graph()
    return Interpreter(graph.build(listing, lambda kind, label: getattr(graph, kind)(label)))
