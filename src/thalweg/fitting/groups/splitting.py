"""Cuts a request into one for each group."""

from collections.abc import Hashable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from thalweg.errors import InputError
from thalweg.fitting.posing import NEEDS_ARRAYS, Request
from thalweg.fitting.tables import Arrays, RowNumbers, Table, as_floats, as_table, is_table


class Rows(Table):
    """Some rows of a table. Its columns are read whole, so that all groups count their days from one date."""

    def __init__(self, whole: Table, known: dict[Any, Any], rows: np.ndarray) -> None:
        self.whole, self.known, self.rows = whole, known, rows
        self.keys, self.reading = whole.keys, whole.reading
        self.lines = RowNumbers(rows) if whole.lines is None else whole.lines[rows]

    def column(self, name: str, known_as: str | None = None) -> np.ndarray:
        if name not in self.known:
            self.known[name] = _one_for_each_row(self.whole.column(name, known_as).squeeze(), name, self.known[None])
        return self.known[name][self.rows]


class Split:
    """`by` names columns, or holds a label for each row. Groups come in the order of their first rows."""

    def __init__(self, request: Request, by: Any, is_formula: bool) -> None:
        self.table: Table | None = None
        if request.data is not None:
            self.table = as_table(request.data)
        elif request.x is None or request.y is None or isinstance(request.x, str):
            raise InputError(NEEDS_ARRAYS)
        elif is_formula or (not is_table(request.x) and np.ndim(request.x) == 1):
            self.table, request = Arrays(request.x, request.y), replace(request, x=None, y=None)
        self.names, labels = self._labels(by)
        request = replace(request, reserved=self.names)
        self._fields = [getattr(request, field.name) for field in fields(Request)]  # quicker to copy than by `replace`
        frame = pd.DataFrame(dict(enumerate(labels)))
        self.n_rows, self._known = len(frame), {None: len(frame)}
        found = frame.groupby(list(frame) if len(labels) > 1 else 0, sort=False, observed=True).indices
        is_labelled = frame.notna().all(axis=1).to_numpy()
        in_order = sorted(found.items(), key=lambda item: item[1][0])
        self.rows = {_native(key): rows for key, rows in in_order if is_labelled[rows[0]]}
        if not self.rows:
            raise InputError("by has no labels: each is missing.")

    def _labels(self, by: Any) -> tuple[tuple[str, ...], list[Any]]:
        names = [by] if isinstance(by, str) else by
        if self.table is not None and not isinstance(self.table, Arrays) and isinstance(names, (list, tuple)):
            is_named = 0 < len(names) <= len(self.table.keys) and all(isinstance(name, str) for name in names)
            if is_named and len(set(names)) == len(names):
                found = tuple(self.table.find(name, "by") for name in names)
                return found, [_as_labels(self.table.labels(name)) for name in found]
        if np.ndim(by) != 1:
            raise InputError("by must name a column of data=, or hold a label for each row.")
        name = getattr(by, "name", None)
        return (name if isinstance(name, str) else "group",), [_as_labels(by)]

    def of(self, rows: np.ndarray) -> Request:
        part = Request(*self._fields)
        part.sigma, part.weights = self._spread(part.sigma, "sigma", rows), self._spread(part.weights, "weights", rows)
        if self.table is not None:
            part.data = Rows(self.table, self._known, rows)
        else:
            part.y = _one_for_each_row(as_floats(part.y, "y"), "y", self.n_rows)[rows]
            part.x = self._cut(part.x, rows)
        return part

    def _spread(self, values: Any, role: str, rows: np.ndarray) -> Any:
        if values is None or isinstance(values, str) or np.ndim(values) == 0:
            return values
        array = as_floats(values, role)
        if role != "sigma" or array.shape != (self.n_rows, self.n_rows):
            return _one_for_each_row(array, role, self.n_rows)[rows]
        block = array[np.ix_(rows, rows)]
        if np.count_nonzero(block) != np.count_nonzero(array[rows]):
            raise InputError("The covariance matrix ties different groups together, which by= cannot allow for.")
        return block

    def _cut(self, x: Any, rows: np.ndarray) -> Any:
        if isinstance(x, dict):
            return {key: self._cut(value, rows) if np.size(value) >= self.n_rows else value for key, value in x.items()}
        x = x if hasattr(x, "take") else np.asarray(x)
        if self.n_rows not in (x.shape[0], x.shape[-1]):
            raise InputError(f"x has the shape {x.shape}, but by has {self.n_rows:,} labels.")
        return x.take(rows, axis=0 if x.shape[0] == self.n_rows else x.ndim - 1)


def _as_labels(values: Any) -> Any:
    labels = pd.Series(values, dtype=object if isinstance(values, (list, tuple)) else None)
    return labels.reset_index(drop=True)


def _native(key: Any) -> Hashable:
    if isinstance(key, tuple):
        return tuple(map(_native, key))
    return pd.Timestamp(key) if isinstance(key, np.datetime64) else key.item() if isinstance(key, np.generic) else key


def _one_for_each_row(values: np.ndarray, name: str, n_rows: Any) -> np.ndarray:
    if values.shape != (n_rows,):
        raise InputError(f"{name} has the shape {values.shape}, but by has {n_rows:,} labels. Give one for each row.")
    return values
