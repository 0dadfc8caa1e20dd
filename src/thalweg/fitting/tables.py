"""Users' arrays and tables, as named columns of float64."""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError

_FLOAT = np.dtype(np.float64)
Origins = dict[str, str]  # by column: the moment, in ISO's spelling, from which its days are counted


def as_floats(values: Any, name: str) -> np.ndarray:
    """A float64 array, with NaN for what is masked or missing. It may be the caller's own array."""
    if type(values) is np.ndarray and values.dtype is _FLOAT:
        return values
    array = _as_array(values, name)
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex. Fit its real and imaginary parts, or its magnitude, as real data.")
    if array.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or durations. Convert them to numbers, such as days from the first.")
    if array.dtype.kind not in "biuf":
        array = _read_cells(array, name)
    array = array.astype(np.float64, copy=False)
    return np.where(values.mask, np.nan, array) if isinstance(values, np.ma.MaskedArray) else array


def _as_array(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The parts of {name} have unequal lengths.") from None


def _read_cells(array: np.ndarray, name: str) -> np.ndarray:
    from pandas import isna

    cells = np.where(isna(array), np.nan, array.astype(object)).ravel()
    for row, cell in enumerate(cells):
        try:
            cells[row] = float(cell)
        except (TypeError, ValueError):
            raise InputError(f"{name} holds {cell!r:.60} in {locate(row)}, which is not a number.") from None
    return cells.reshape(array.shape)


class RowNumbers(NamedTuple):
    """The places of some rows in a larger table that is no file."""

    numbers: np.ndarray


def locate(row: int, lines: Any = None) -> str:
    if isinstance(lines, RowNumbers):
        return locate(lines.numbers[row])
    return f"row {row} (counting from 0)" if lines is None else f"line {lines[row]}"


def is_table(value: Any) -> bool:
    """A mapping, a DataFrame or a structured array."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return isinstance(value, Mapping) or hasattr(value, "columns")


def is_source(value: Any) -> bool:
    """A table, or a path that cannot be taken for a date."""
    return is_table(value) or isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value))


class Reading(NamedTuple):
    """How a table was understood. Once `is_settled`, dates must have an origin from the fit."""

    notes: list[str]
    origins: Origins
    is_settled: bool = False

    def numbers(self, values: Any, name: str) -> np.ndarray:
        """As `as_floats`, but dates and durations become days."""
        if type(values) is np.ndarray and values.dtype is _FLOAT:
            return values
        if _as_array(values, name).dtype.kind not in "mMOU":
            return as_floats(values, name)
        from thalweg.fitting.dates import in_days

        days = in_days(values, name, self.origins, self.notes, self.is_settled)
        return as_floats(values, name) if days is None else days


class Table:
    """Named columns from a mapping, a DataFrame, a structured array or a file. New data gets the fit's `origins`."""

    lines: Any = None  # of each row in a file

    def __init__(self, source: Any, origins: Origins | None = None) -> None:
        notes: list[str] = []
        if type(source) is dict:
            keys: Any = source
        elif isinstance(source, (str, os.PathLike, io.IOBase)):
            from thalweg.fitting.files.read import read_table
            from thalweg.fitting.files.table import FileTable

            keys = source = read_table(source)
            if isinstance(source, FileTable):
                self.lines, notes = source.lines, source.notes
        elif is_table(source):
            keys = source.dtype.names if isinstance(source, np.ndarray) else getattr(source, "columns", source)
        else:
            raise InputError(
                f"data must be a DataFrame, a dict of columns or a file's path, not {type(source).__name__}."
            )
        self.source, self.reading = source, Reading(notes, origins or {}, origins is not None)
        self.keys = {str(key).strip(): key for key in keys}

    def column(self, name: str, known_as: str | None = None) -> np.ndarray:
        return self.reading.numbers(self.source[self.keys[name]], known_as or name)

    def labels(self, name: str) -> Any:
        """The column as it was written."""
        return self.source.labels(name) if hasattr(type(self.source), "labels") else self.source[self.keys[name]]

    def find(self, name: str, role: str) -> str:
        """The column that an option names, in this or another letter case."""
        if name in self.keys:
            return name
        matches = [key for key in self.keys if key.casefold() == name.strip().casefold()]
        if len(matches) != 1:
            raise InputError(f"{role} names {name!r}, but the columns are {listed(list(self.keys))}.")
        return matches[0]


class Arrays(Table):
    """The arguments x and y, as a table."""

    def __init__(self, x: Any, y: Any) -> None:
        y, self.reading = as_floats(y, "y"), Reading([], {})
        x = x if is_table(x) else self.reading.numbers(x, "x")
        is_plain = type(x) is np.ndarray and x.ndim == 1 and x.dtype.names is None
        self.source = self.keys = {"x": x, "y": y} if is_plain else {**predictor_columns(x, y.size), "y": y}

    def column(self, name: str, known_as: str | None = None) -> np.ndarray:
        return self.reading.numbers(self.source[name], name)


class Files(Table):
    """Several files, one below the other, with the first one's columns and a further one that names each row's file."""

    def __init__(self, paths: Sequence[Any]) -> None:
        self.tables, self.paths = [Table(path) for path in paths], [str(path) for path in paths]
        self.reading, self.keys = Reading([], {}), dict(self.tables[0].keys)
        self.label = next(
            name for name in ("file" + "_" * k for k in range(len(self.keys) + 1)) if name not in self.keys
        )
        self.keys[self.label] = self.label
        places = [np.arange(len(t.source)) + 1 if t.lines is None else t.lines for t in self.tables]
        self.counts, self.lines = list(map(len, places)), np.concatenate(places)

    def column(self, name: str, known_as: str | None = None) -> np.ndarray:
        if name == self.label:
            raise InputError(f"{name!r} stands for the files' names. Call the parameter something else.")
        parts = [np.asarray(table.source[table.keys[found]]) for table, found in self._found(name)]
        self.reading.notes[:0] = sorted(
            {note for t in self.tables for note in t.reading.notes} - set(self.reading.notes)
        )
        if len({part.dtype.kind == "M" for part in parts}) > 1:
            raise InputError(f"{name} holds dates in some of the files and numbers in others.")
        return self.reading.numbers(np.concatenate(parts), known_as or name)

    def labels(self, name: str) -> Any:
        if name == self.label:
            return np.repeat(np.array(self.paths, object), self.counts)
        return [label for table, found in self._found(name) for label in table.labels(found)]

    def _found(self, name: str) -> list[tuple[Table, str]]:
        return [
            (table, table.find(name, f"In {path}, the fit"))
            for table, path in zip(self.tables, self.paths, strict=True)
        ]


def as_table(data: Any) -> Table:
    if isinstance(data, (list, tuple)) and data and all(isinstance(path, (str, os.PathLike)) for path in data):
        return Files(data)
    return data if isinstance(data, Table) else Table(data)


def predictor_columns(x: Any, n_rows: int | None) -> dict[str, Any]:
    """`x` itself, its named columns, or x1, x2, ... from a matrix in either orientation."""
    if is_table(x):
        table = Table(x)
        return {name: table.source[key] for name, key in table.keys.items()}
    array = as_floats(x, "x")
    if array.ndim < 2 or (array.size == n_rows if n_rows is not None else 1 in array.shape):
        return {"x": array}
    if array.ndim == 2 and (array.shape[1] != n_rows if n_rows is not None else array.shape[0] > array.shape[1]):
        array = array.T if n_rows in (None, len(array)) else array
    return {f"x{number}": column for number, column in enumerate(array, 1)}


def listed(names: Sequence[str], most: int = 12) -> str:
    """The names as a phrase: "a, b and c"."""
    shown = [*names] if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:]))) or "none"
