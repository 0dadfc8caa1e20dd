"""Workbooks and Parquet files."""

import csv
import io
import re
from datetime import time, timedelta
from typing import Any

from thalweg.errors import InputError

WORKBOOKS, PARQUET = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), b"PAR1"  # how such files begin


def workbook_as_text(content: bytes) -> tuple[str, list[str]]:
    """A line for each row of one sheet, so that its table is found as any other. Also notes."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except CalamineError as error:
        raise InputError(
            f"this is not a workbook that can be read ({error}). Save it again, as .xlsx or as CSV."
        ) from None
    counts = {name: sum(type(cell) in (int, float) for row in rows for cell in row) for name, rows in sheets.items()}
    # The first sheet that holds a table wins; a title sheet may have a few numbers too.
    chosen = next((name for name in names if 10 * counts[name] >= max(counts.values()) and sheets[name]), None)
    if chosen is None:
        raise InputError("the workbook is empty. It needs one row for each point.")
    rows, text = sheets[chosen], io.StringIO()
    margin = min((next(k for k, cell in enumerate(row) if cell != "") for row in rows if set(row) - {""}), default=0)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_as_text, row[margin:]) for row in rows)
    note = f"The table is that of the sheet {chosen!r}. For another, pass pandas.read_excel(path, sheet) as data."
    return text.getvalue(), [note] * (sum(map(bool, counts.values())) > 1)


def _as_text(cell: Any) -> str:
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)  # which is how the workbook stores it
    if isinstance(cell, float):
        # With an exponent, no point can be taken for a separator of thousands.
        return repr(cell).removesuffix(".0") + "e0" * bool(re.fullmatch(r"-?\d+\.\d{3}", repr(cell)))
    return " ".join(str(cell).split())


def read_parquet(content: bytes) -> Any:
    import pandas as pd

    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except ImportError:
        raise InputError("reading Parquet needs pyarrow. Install it with: python -m pip install pyarrow") from None
    except (OSError, ValueError) as error:
        raise InputError(f"this Parquet file cannot be read ({error!s:.100}). Save it again.") from None
    return frame.reset_index() if all(name and name not in frame for name in frame.index.names) else frame
