"""The rows of a text table as people save it: with comments, gaps, quotes and cells of text."""

import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from thalweg.engine.threads import usable_cores
from thalweg.errors import InputError
from thalweg.fitting.files.layout import FILLER, MISSING, NUMBER, WHITESPACE, Layout, read_records
from thalweg.fitting.files.table import Body

PART = 1_000_000  # characters, for one thread
# Before 3.1, pandas rounds correctly only on request. From 3.1 on, the request is deprecated.
_EXACT_FLOATS: dict[str, Any] = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)
_SUMMARY = re.compile(r'[\s,;|"]*(?:(?:grand )?totals?|sum|mean|average):?"?(?:[\t,;|]| +[-\d])', re.IGNORECASE)


def cut_rows(text: str, first_line: int) -> tuple[str, np.ndarray, list[str]]:
    """Return the text of the rows alone, the number of each of its lines, and notes on what was cut."""
    parts = FILLER.split("\n" + text.split("\n", first_line - 1)[-1])
    pieces, comments = parts[::2], parts[1::2]
    # One line lies between each two pieces, and the last piece has the text's final line break.
    steps = np.cumsum([piece.count("\n") + 1 for piece in pieces])
    cuts = steps[:-1] - 1
    body, lines = "".join(pieces)[1:], first_line + np.delete(np.arange(steps[-1] - 2), cuts)
    notes = []
    if hidden := [cut for cut, comment in zip(cuts, comments, strict=True) if re.search(r"\d", comment or "")]:
        more = f", and {len(hidden) - 1} more" if len(hidden) > 1 else ""
        notes.append(f"Line {first_line + hidden[0]} of the file is skipped as a comment{more}.")
    last = body.rfind("\n", 0, -1) + 1
    if last and _SUMMARY.match(body, last):
        notes.append(f"Line {lines[-1]} of the file is skipped as a summary of the rows above it.")
        body, lines = body[:last], lines[:-1]
    return body, lines, notes


def parse_rows(body: str, lines: np.ndarray, layout: Layout) -> tuple[pd.DataFrame, np.ndarray]:
    width = len(layout.names)
    with suppress(pd.errors.ParserError):
        cells = _read_cells(body, layout)
        # Between spaces, a row that lacks a cell looks like one whose last cell is missing.
        may_be_short = layout.separator == WHITESPACE and cells.iloc[:, -1].isna().any()
        has_surplus = cells.iloc[:, width:].notna().any(axis=None)
        if len(cells) == len(lines) and cells.shape[1] >= width and not (has_surplus or may_be_short):
            return cells, lines
    starts = _check_rows(body, lines, layout)
    try:
        # A first row of the full width keeps pandas from taking a short one as the measure.
        cells = _read_cells(layout.separator.join(["NA"] * width) + "\n" + body, layout, range(width))
    except pd.errors.ParserError:
        raise InputError(f"a quotation mark on line {starts[-1]} is never closed. Remove or close it.") from None
    return cells.iloc[1:].reset_index(drop=True), starts


def read_numbers(body: Body, separator: str) -> list[np.ndarray]:
    """The columns of lines that all hold a full row of numbers. Raises ValueError if they do not."""
    text = body.text

    def read(first: int, end: int) -> np.ndarray:
        part, gap = io.BytesIO(text[first:end].encode()), r"\s+" if separator == WHITESPACE else separator
        options = {"header": None, "dtype": float, "skip_blank_lines": False, "quoting": csv.QUOTE_NONE}
        if np.isnan(columns := pd.read_csv(part, sep=gap, **options, **_EXACT_FLOATS).to_numpy().T).any():
            raise ValueError("a row may be short")
        return columns

    breaks = (text.index("\n", place) + 1 for place in range(body.first + PART, len(text), PART))
    cuts = sorted({body.first, *breaks, len(text)})
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(np.hstack(list(pool.map(read, cuts, cuts[1:]))))


def _read_cells(body: str, layout: Layout, columns: range | None = None) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(body.encode()),
        sep=r"\s+" if layout.separator == WHITESPACE else layout.separator,
        decimal="," if layout.decimal == "," and layout.separator != "," else ".",
        header=None,
        usecols=columns,
        na_values=MISSING,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
        **_EXACT_FLOATS,
    )


def _check_rows(body: str, lines: np.ndarray, layout: Layout) -> np.ndarray:
    """Refuse rows whose cells cannot be matched to the columns, and return the line on which each begins."""
    width, texts = len(layout.names), body.split("\n")[:-1]
    records = read_records(texts, layout.separator)
    starts = [0]
    try:
        for cells in records:
            line = lines[starts[-1]]
            if any(map(str.strip, cells[width:])) or (layout.separator == WHITESPACE and len(cells) < width):
                raise InputError(
                    f"line {line} has {len(cells)} cells, but the table has {width} columns. Write NA for a "
                    "missing value, put quotes around a cell that holds the separator, "
                    "or start the line with # to leave it out."
                )
            if any(_is_row(text, layout) for text in texts[starts[-1] + 1 : records.line_num]):
                raise csv.Error
            starts.append(records.line_num)
    except csv.Error:
        line = lines[starts[-1]]
        raise InputError(f"a quotation mark on line {line} is not closed in its row. Remove or close it.") from None
    return lines[starts[:-1]]


def _is_row(text: str, layout: Layout) -> bool:
    """Tell a row that a stray quotation mark has swallowed from the next line of a long remark."""
    gap = None if layout.separator == WHITESPACE else layout.separator
    before_quote = text.partition('"')[0].split(gap)
    return len(text.split(gap)) >= len(layout.names) and any(
        pattern.fullmatch(cell.strip()) for cell in before_quote for pattern in NUMBER.values()
    )
