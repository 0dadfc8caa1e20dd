"""Lays a fit's report out for a terminal and for a notebook. Users' text stays text in both."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

WIDTH = 100


class Row(NamedTuple):
    name: str
    value: float
    error: float
    flag: str


class Report(NamedTuple):
    model: str
    outcome: str
    rows: list[Row]
    figures: dict[str, float]
    verdicts: Sequence[str]
    notes: Sequence[str]


def as_text(report: Report) -> str:
    table = [[_printable(cell) for cell in row] for row in _cells(report)]
    widths = [max(len(row[column]) for row in table) for column in range(3)]
    lines = [f"  {a:<{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}  {flag}".rstrip() for a, b, c, flag in table]
    blocks = [
        [_wrapped(f"Fit of {report.model}"), _wrapped(report.outcome)],
        lines,
        [_wrapped(_figures(report), "  ")],
        [_wrapped(verdict, "! ") for verdict in report.verdicts],
        [_wrapped(note) for note in report.notes],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def as_html(report: Report) -> str:
    def element(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(_printable(text))}</{tag}>"

    header, *rows = _cells(report)
    table = [[element("th", cell) for cell in header], *([element("td", cell) for cell in row] for row in rows)]
    parts = [
        '<div class="tex2jax_ignore mathjax_ignore">',  # notebooks would typeset text between dollar signs
        f"<p>Fit of {element('code', report.model)}</p>",
        element("p", report.outcome),
        "<table>",
        *(f"<tr>{''.join(row)}</tr>" for row in table),
        "</table>",
        element("p", _figures(report)),
        *(f"<p>{element('strong', verdict)}</p>" for verdict in report.verdicts),
        *(f"<div>{element('small', note)}</div>" for note in report.notes),
        "</div>",
    ]
    return "\n".join(parts)


def _cells(report: Report) -> list[list[str]]:
    rows = [[row.name, _value(row), "" if row.flag == "fixed" else f"{row.error:.3g}", row.flag] for row in report.rows]
    return [["parameter", "value", "std. error", ""], *rows]


def _value(row: Row) -> str:
    """Six digits, or as many as reach two digits into the error."""
    digits = 6
    if 0 < row.error < abs(row.value) < math.inf:
        digits = min(max(digits, math.ceil(math.log10(abs(row.value)) - math.log10(row.error)) + 2), 15)
    return f"{row.value:.{digits}g}"


def _figures(report: Report) -> str:
    return ", ".join(
        f"{name} {value:,}" if isinstance(value, int) else f"{name} {value:.6g}"
        for name, value in report.figures.items()
    )


def _wrapped(text: str, margin: str = "") -> str:
    return textwrap.fill(
        _printable(text), WIDTH, initial_indent=margin, subsequent_indent=" " * len(margin), break_on_hyphens=False
    )


def _printable(text: str) -> str:
    """Control characters could move a terminal's cursor or recolour it."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)
