"""A file's cells as named columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.files.layout import MISSING, NUMBER, Layout, read_records

if TYPE_CHECKING:
    import pandas as pd

_PADDED = re.compile("0[0-9]")
_TO_PLAIN_NUMBER = {
    decimal: str.maketrans(f"{decimal}\u2212dD", ".-ee", f"{thousands} '\u2019\xa0\u2009\u202f")
    for decimal, thousands in (".,", ",.")
}


class Body(NamedTuple):
    """The rows stand in `text` from the character `first` on. Cutting them out would copy a long file."""

    text: str
    first: int

    def lines(self) -> list[str]:
        return self.text[self.first :].split("\n")[:-1]


class FileTable(Mapping[str, np.ndarray]):
    """A file's columns by name. Each becomes float64 or dates when it is asked for, so unused text does no harm.

    Attributes
    ----------
    lines : ndarray of int
        The line of the file on which each row begins, counted from 1.
    notes : list of str
        Sentences for the report, on how the file and the columns asked for so far were understood.
    """

    def __init__(self, path: object, layout: Layout, body: Body, cells: Sequence[Any], lines: np.ndarray) -> None:
        self.lines = lines
        self.notes = list(layout.notes)
        self._path = path
        self._layout = layout
        self._body, self._cells = body, cells
        self._columns: dict[str, np.ndarray] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(self._layout.names))

    def __len__(self) -> int:
        return len(set(self._layout.names))

    def __contains__(self, name: object) -> bool:
        return name in self._layout.names

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        self._check_name(name)
        if name not in self._columns:
            self._columns[name] = self._convert(name, self._cells[self._layout.names.index(name)])
        return self._columns[name]

    def _check_name(self, name: str) -> None:
        if (count := self._layout.names.count(name)) > 1:
            raise InputError(f"{self._path}: {count} columns are named {name!r}. Give each its own name.")

    def _convert(self, name: str, column: Any) -> np.ndarray:
        if column.dtype.kind in "fiu":
            return np.asarray(column, np.float64)
        from thalweg.fitting.dates import read_dates  # loads pandas

        texts = column.dropna().astype(str).str.strip()
        texts = texts[~texts.isin(MISSING)]
        values = np.full(len(column), np.nan)
        if len(texts) and (dates := read_dates(texts, partial(self._bad_cell, name, texts))) is not None:
            return dates.reindex(column.index).to_numpy()
        if len(texts):
            values[texts.index] = self._numbers(name, texts)
        return values

    def labels(self, name: str) -> list[Any]:
        """The cells as they were written, or as numbers if that loses nothing. An empty one is None."""
        self._check_name(name)
        place = self._layout.names.index(name)
        rows = read_records(self._body.lines(), self._layout.separator)
        texts = [cells[place].strip() if place < len(cells) else "" for cells in rows]
        column, distinct = self._cells[place], set(texts) - {""}
        is_numeric = column.dtype.kind in "fiu" and len(np.unique(column[column == column])) == len(distinct)
        if not is_numeric or any(map(_PADDED.match, distinct)):
            return [text or None for text in texts]
        is_whole = not any(re.search("[^-+0-9]", text) for text in distinct)
        return [
            (int(text) if is_whole else float(value)) if text else None
            for text, value in zip(texts, column, strict=True)
        ]

    def _numbers(self, name: str, texts: "pd.Series") -> np.ndarray:
        cells = texts.tolist()
        readings = {mark: _read_numbers(cells, mark) for mark in NUMBER}
        unread = {mark: np.isnan(values) for mark, values in readings.items()}
        mark = min(unread, key=lambda mark: unread[mark].sum())
        if unread[mark].any():
            raise self._bad_cell(name, texts, unread[mark], "is not a number. Correct it, or leave it empty.")
        differs = readings["."] != readings[","]
        if unread["."].any() or unread[","].any() or not differs.any():
            return readings[mark]
        # Semicolons separate the cells in just those countries that write a decimal comma.
        settled = self._layout.decimal or ("," if self._layout.separator == ";" else None)
        if settled is None:
            problem = "may have a decimal mark or a thousands separator. Write it as 1.234 or as 1234."
            raise self._bad_cell(name, texts, differs, problem)
        example = differs.argmax()
        self.notes.append(f"In column {name!r}, {cells[example]} is read as {readings[settled][example]:.15g}.")
        return readings[settled]

    def _bad_cell(self, name: str, texts: "pd.Series", is_bad: np.ndarray, problem: str) -> InputError:
        first = int(is_bad.argmax())
        line = self.lines[texts.index[first]]
        return InputError(f"{self._path}, line {line}, column {name!r}: {texts.iloc[first][:80]!r} {problem}")


def _read_numbers(cells: list[str], decimal: str) -> np.ndarray:
    """Read cells with the given decimal mark. One that is no such number gives NaN."""
    is_number, plain = NUMBER[decimal].fullmatch, _TO_PLAIN_NUMBER[decimal]
    return np.array([float(cell.translate(plain)) if is_number(cell) else np.nan for cell in cells])
