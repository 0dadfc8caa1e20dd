"""Find the table in a file's text: its separator, its header and the lines that hold its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from thalweg.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

WHITESPACE = " "
MISSING = frozenset(
    spelling
    for word in ["", "-", "--", ".", "?", "NA", "N/A", "n.a.", "NaN", "-nan", "<NA>", "#N/A", "Null", "None", "Nan"]
    for spelling in (word, word.lower(), word.upper())
)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019\xa0\u2009\u202f][0-9]{{3}})+"
    digits = rf"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[-+\u2212]?(?:(?:{digits})(?:[ed][-+\u2212]?[0-9]+)?|inf|infinity)", re.IGNORECASE)


# How a number is spelled, for each decimal mark.
NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}

# A spreadsheet's #N/A or #DIV/0! is a cell, although it starts like a comment.
_COMMENT_MARK = r"(?:#(?!N/A|[A-Z/0]+[!?])|%|//)"
# A comment (the one group), an empty row or a ruler, with the line break before it.
FILLER = re.compile(
    r"\n(?! *-?[0-9])"  # only for speed: most rows are told at once
    rf'(?:([ \t]*{_COMMENT_MARK}.*)|[ \t,;|"]*|```\w*|(?=[ \t|+:]*(?:---|===))[-=+:|,; \t]*)(?=\n)'
)

_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_SAMPLE_LINES = 1000
_SEPARATOR_AT_DIGIT = re.compile(r"\d[,;|\t]|[,;|\t]\d|^\d+ +-?\d+$")
_UNIT = re.compile(
    r"|[-%1]|[(\[].*[)\]]|a\.?u\.?|\u00b0[CF]?|sec|min|h|days?|deg|rad|counts|ppm"
    r"|[pnu\u00b5\u03bcmckMG]?(?:[smgAKVWNJLlM]|Hz|Pa|mol|eV|bar)(?:[/^].+)?"
)


class Layout(NamedTuple):
    separator: str
    decimal: str | None  # None where the cells do not settle it
    names: list[str]
    first_line: int  # the rows begin here, counted from 1
    notes: list[str]


class _Row(NamedTuple):
    line: int
    cells: list[str]
    kinds: str  # a letter for each cell: n a number, d other text with a leading digit, t text, - missing


def find_layout(text: str) -> Layout:
    """Judge the layout from the first lines of a text in which every line ends with a line feed."""
    sample = dict(islice(_content_lines(text), _SAMPLE_LINES))
    joined = "".join(sample.values())
    present = [one for one in _SEPARATORS if one in joined or (one == WHITESPACE and "\t" in joined)]
    absent = [one for one in _SEPARATORS if one not in present]
    # The separators that never occur all give the same rows.
    splits = {one: [_row(*line, one) for line in sample.items()] for one in _SEPARATORS if one not in absent[1:]}
    separator = max(splits, key=lambda separator: _plausibility(splits[separator]))
    rows = splits[separator]
    if rows and all(len(row.cells) == 1 for row in rows) and re.match(r"\d+[-/.]\w+[-/.]\d", rows[-1].cells[0]):
        rows = [row._replace(kinds=row.kinds.replace("d", "n")) for row in rows]  # dates alone, at which to predict
    if not any("n" in row.kinds for row in rows):
        raise InputError("there are no rows of numbers. Save the data as CSV, with one row for each point.")
    header, body = _split_at_header(rows)
    width = _usual_width(body)
    first_line = body[0].line
    notes = []
    if header is None:
        names = _names_in_comment(text, first_line, separator, width)
    else:
        names = _names_in_header(header, sample[header.line], separator, width)
        first_line = rows[-len(body) - 1].line + 1
        if first_line > header.line + 1:
            notes.append(f"Line {first_line - 1} of the file is taken to hold units.")
    if names is None:
        names = ["x", "y"] if width == 2 else [""] * width
        if body[0] is not rows[0]:
            notes.append(f"No header was found above line {first_line}, so the columns are named by position.")
    names = [name or f"col{place}" for place, name in enumerate(names, 1)]
    return Layout(separator, _decimal_mark(body), names, first_line, notes)


def read_records(lines: Iterable[str], separator: str) -> "Reader":
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _content_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, match in enumerate(re.finditer(r"(.*)\n", text), 1):
        # Excel's "sep=;" needs no obeying, since the separator shows in the rows.
        if not FILLER.match(f"\n{match[0]}") and not match[1].startswith("sep="):
            yield number, match[1]


def _split(line: str, separator: str) -> list[str]:
    if separator != WHITESPACE and '"' not in line:  # most lines, which need no reader
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in next(read_records([line], separator), [])]
    except csv.Error:  # a cell of enormous length: not the right separator
        return [line]


def _row(number: int, line: str, separator: str) -> _Row:
    cells = _split(line, separator)
    return _Row(number, cells, "".join(map(_kind, cells)))


def _kind(cell: str) -> str:
    if cell in MISSING:
        return "-"
    if NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell):
        return "n"
    return "d" if cell[0].isdigit() else "t"


def _plausibility(rows: list[_Row]) -> tuple[bool, float]:
    """The right separator gives many rows of one width, with no number stuck to another separator."""
    numeric = [row for row in rows if "n" in row.kinds and len(row.cells) > 1]
    width = _most_common(len(row.cells) for row in numeric)
    # A row without numbers counts if it may be the header.
    even = [
        row
        for row, below in zip(rows, rows[1:] + rows[-1:], strict=True)
        if len(row.cells) == width and "n" in row.kinds + below.kinds
    ]
    is_split = 2 * len(numeric) > sum(row.kinds == "n" for row in rows)
    return is_split, sum(1 / (1 + _count_stuck(row)) for row in even)


def _count_stuck(row: _Row) -> int:
    texts = (cell for cell, kind in zip(row.cells, row.kinds, strict=True) if kind != "n")
    return sum(_SEPARATOR_AT_DIGIT.search(text) is not None for text in texts)


def _most_common(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=counts.__getitem__, default=0)


def _filled_width(row: _Row) -> int:
    return max((place for place, cell in enumerate(row.cells, 1) if cell), default=0)


def _usual_width(body: list[_Row]) -> int:
    """The number of columns, less those that a separator at the end of each row would add."""
    return min(_most_common(len(row.cells) for row in body), max(map(_filled_width, body)))


def _typical_kinds(rows: list[_Row]) -> str:
    """The commonest kind of row. One full of numbers outweighs a preamble's "name, value" lines."""
    weights: dict[str, float] = {}
    for row in rows:
        weights[row.kinds] = weights.get(row.kinds, 0) + row.kinds.count("n") ** 2 / max(len(row.kinds), 1)
    return max(weights, key=weights.__getitem__)


def _split_at_header(rows: list[_Row]) -> tuple[_Row | None, list[_Row]]:
    """Walk up from the first typical row, so that odd rows at the top stay data and are judged as such."""
    typical = _typical_kinds(rows)
    numeric = [place for place, kind in enumerate(typical) if kind == "n"]

    def kinds_over_numbers(row: _Row) -> set[str]:
        return {row.kinds[place] for place in numeric if place < len(row.kinds)}

    top = next(index for index, row in enumerate(rows) if row.kinds == typical)
    for index in reversed(range(top)):
        row, kinds = rows[index], kinds_over_numbers(rows[index])
        is_title = _filled_width(row) == 1 < len(typical) and row.kinds[0] == "t"
        if is_title and not (index and _is_units(row)):
            continue
        is_dated = row.kinds[0] == typical[0] == "d"
        if "n" not in kinds and kinds - {"-"} and not is_dated:
            above = rows[index - 1]
            has_units = index > 0 and _is_units(row) and _filled_width(above) >= max(_filled_width(row), 2)
            return above if has_units else row, rows[index + 1 :]
        top = index
    if "t" in kinds_over_numbers(rows[top]):  # some names are numbers, as in "time,400,500"
        return rows[top], rows[top + 1 :]
    return None, rows[top:]


def _is_units(row: _Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row.cells)


def _names_in_header(header: _Row, line: str, separator: str, width: int) -> list[str] | None:
    names = header.cells[: _filled_width(header)]
    if separator == WHITESPACE and len(names) > width:
        return _spaced_names(line, width)
    if len(header.cells) < width:
        raise InputError(
            f"the header on line {header.line} has {len(names)} names, but the rows have {width} cells. "
            "Give each column a name and put quotes around cells that hold the separator, "
            "or start the line with # if it is no header."
        )
    return header.cells[: max(len(names), width)]


def _spaced_names(line: str, width: int) -> list[str] | None:
    """Split a header such as "time (s) signal (V)", "Data: y x" or "wave length   peak height"."""
    line = re.sub(r"^\s*\w+:\s", "", line).strip()
    for gap in (r"\s+(?![\s(\[])", r"\s{2,}|\t"):
        if len(names := re.split(gap, line)) == width:
            return names
    return None


def _names_in_comment(text: str, first_line: int, separator: str, width: int) -> list[str] | None:
    """Read the names from the last comment above the rows, as numpy.savetxt writes them."""
    above = (match[0] for match in islice(re.finditer(r".*\n", text), first_line - 1))
    last = next((line for line in reversed(list(above)) if re.search(r"\w", line)), "")
    comment = re.match(rf"\s*{_COMMENT_MARK}+(.*)", last)
    if comment is None:
        return None
    cells = _split(comment[1], separator)
    names = cells if len(cells) == width else _spaced_names(comment[1], width)
    return names if names and all(_kind(name) != "n" and name[-1:] != ":" for name in names) else None


def _decimal_mark(body: list[_Row]) -> str | None:
    """The mark shown by cells such as 0,5 that can be read in one way only."""
    readings = {
        "".join(mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell))
        for row in body
        for cell in row.cells
    }
    marks = readings & set(NUMBER)
    return marks.pop() if len(marks) == 1 else None
