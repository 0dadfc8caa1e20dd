"""Read the options that give parameters a value or a range."""

import math
import re
from collections.abc import Iterator
from typing import Any

from thalweg.errors import InputError

MOST_POINTS = 1_000_000


def parse_values(option: str, texts: list[str]) -> dict[str, float]:
    """Read ``["a=1,b=2", "c=3"]``."""
    return {name: _number(value, option, name) for name, value in _assignments(option, texts, "k=0.3")}


def parse_bounds(texts: list[str], option: str = "--bounds") -> dict[str, tuple[float | None, float | None]]:
    """Read ``["a=0:1,b=0:", "c=(0,10)"]``. An empty side is open."""
    return {name: _range(value, name, option) for name, value in _assignments(option, texts, "k=0:10")}


def parse_names(texts: list[str] | None) -> list[str]:
    """Read ``["a,b", "c"]``."""
    return [name.strip().strip("`") for text in texts or () for name in text.split(",") if name.strip()]


def parse_level(option: str, level: float | None) -> float | None:
    """As 95 or as 0.95."""
    if level is None or 0 < level < 1:
        return level
    if not 50 <= level < 100:
        raise InputError(f"{option} takes a level such as 95 or 0.95, not {level:g}.")
    return level / 100


def parse_points(texts: list[str]) -> dict[str, list[Any]]:
    """Read ``["x=1,2.5", "day=2024-01-15", "t=0:10:11"]``, the last of which is 11 points from 0 to 10."""
    points: dict[str, list[Any]] = {}
    for name, text in _assignments("--at", texts, "x=1,2.5 or --at x=0:10:11"):
        if re.match(r"\d{4}-\d\d-\d\d", text):
            points[name] = text.split(",")
            continue
        points[name] = values = [_number(part, "--at", name) for part in text.split(":" if ":" in text else ",")]
        if ":" in text:
            if len(values) != 3 or not (2 <= values[2] <= MOST_POINTS and values[2].is_integer()):
                raise InputError(
                    f"--at cannot read {text!r}. Write FIRST:LAST:COUNT, for up to {MOST_POINTS:,} points."
                )
            first, last, count = values
            points[name] = [first + (last - first) * k / (count - 1) for k in range(int(count))]
    return points


def parse_sigma(text: str | None) -> float | str | None:
    """A number stands for itself, and anything else names a column."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _assignments(option: str, texts: list[str], example: str) -> Iterator[tuple[str, str]]:
    seen = set()
    for text in texts:
        # Only a comma before the next "name=" ends an item, so that k=0,10 stays whole.
        for item in re.split(r",(?=[^,=]*=)", text):
            name, equals, value = (part.strip() for part in item.partition("="))
            name = name.strip("`")
            if not (name and equals) or "=" in value:
                raise InputError(f"{option} cannot read {item!r}. Write it like {option} {example}.")
            if name in seen:
                raise InputError(f"{option} names {name!r} twice. Give it once.")
            seen.add(name)
            yield name, value


def _range(text: str, name: str, option: str) -> tuple[float | None, float | None]:
    inside = text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text
    sides = inside.split(":" if ":" in inside else ",")
    if len(sides) != 2:
        raise InputError(f"{option} cannot read {text!r} for {name!r}. Write {name}=LOW:HIGH; a side may be empty.")
    low, high = (_number(side, option, name) if side.strip() else None for side in sides)
    return low, high


def _number(text: str, option: str, name: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{option} gives {name!r} the value {text!r}. Write a number such as 0.3 or 2e-5.")
    return value
