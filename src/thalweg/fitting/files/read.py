"""From a path or an open file to a table. pandas is loaded only for a file that needs it."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.files.binary import PARQUET, WORKBOOKS, read_parquet, workbook_as_text
from thalweg.fitting.files.layout import WHITESPACE, Layout, find_layout
from thalweg.fitting.files.table import Body, FileTable

HEAD_LINES = 4  # of a plain table, in which to find its layout
LONG = 200_000  # characters, above which pandas reads numbers so much faster than NumPy that it is worth loading
# A table has too few letters to tell more encodings apart: "°C" would pass for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_BINARY_SIGNATURES = (b"\x1f\x8b", b"%PDF", b"\x89", b"\x93NUMPY")


def read_table(source: Any) -> Any:
    """Read a path, "-" for standard input, or an open file: a text table, a workbook, or Parquet as a DataFrame.

    Comments, empty rows and anything above the header are skipped. Without a header, two columns are
    named ``x`` and ``y``, and any other number ``col1``, ``col2`` and so on.
    """
    name = getattr(source, "name", "the file") if isinstance(source, io.IOBase) else os.fspath(source)
    name = "standard input" if name == "-" else name
    try:
        content = _read_bytes(source)
        if content.startswith(PARQUET):
            return read_parquet(content)
        text, notes = workbook_as_text(content) if content.startswith(WORKBOOKS) else (_decoded(content), [])
        layout, body, cells, lines = _as_plain_table(text) or _as_any_table(text)
        return FileTable(name, layout._replace(notes=[*notes, *layout.notes]), body, cells, lines)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _as_plain_table(text: str) -> tuple[Layout, Body, Any, np.ndarray] | None:
    """Where every line below the header is a full row of numbers, the first few show the layout."""
    *head, _ = text[:LONG].split("\n", HEAD_LINES)
    try:
        layout = find_layout("\n".join(head) + "\n")
        body = Body(text, sum(len(line) + 1 for line in head[: layout.first_line - 1]))
        lines = body.lines() if len(text) < LONG else head[layout.first_line - 1 :]
        gap = None if layout.separator == WHITESPACE else layout.separator
        columns: Any = np.loadtxt(lines, delimiter=gap, comments=None, ndmin=2).T
        if columns.shape != (len(layout.names), len(lines)) or np.isnan(columns).any():
            return None
        if len(text) >= LONG:
            from thalweg.fitting.files.rows import read_numbers

            columns = read_numbers(body, layout.separator)
    except ValueError:
        return None
    return layout, body, columns, np.arange(layout.first_line, layout.first_line + len(columns[0]))


def _as_any_table(text: str) -> tuple[Layout, Body, Any, np.ndarray]:
    from thalweg.fitting.files.rows import cut_rows, parse_rows

    layout = find_layout(text)
    body, lines, notes = cut_rows(text, layout.first_line)
    return layout._replace(notes=[*layout.notes, *notes]), Body(body, 0), *parse_rows(body, lines, layout)


def _read_bytes(source: Any) -> bytes:
    try:
        if isinstance(source, io.IOBase) or str(source) == "-":
            content = (source if isinstance(source, io.IOBase) else sys.stdin.buffer).read()
            return content.encode() if isinstance(content, str) else content
        if os.path.isdir(source):
            raise InputError("this is a directory. Name a data file in it.")
        with open(os.path.expanduser(source), "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        raise InputError(f"there is no such file. Check the name; the working directory is {Path.cwd()}.") from None
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror or error}).") from None


def _decoded(content: bytes) -> str:
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    # Their order alone would put a Windows reading of a lone minus sign above valid UTF-8.
    decoded = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if decoded is None or content.startswith(_BINARY_SIGNATURES) or "\0" in (text := str(decoded)):
        raise InputError("this is not a text table, a workbook or Parquet. Save it as CSV (UTF-8).")
    if not text or text.isspace():
        raise InputError("the file is empty. It needs one row for each point, such as 1.0,2.5.")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") else text + "\n"
