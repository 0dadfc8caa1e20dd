"""Read the options that give parameters a value or a range."""

import math
import re
from collections.abc import Iterator

from thalweg.errors import InputError


def parse_values(option: str, texts: list[str]) -> dict[str, float]:
    """Read ``["a=1,b=2", "c=3"]``."""
    return {name: _number(value, option, name) for name, value in _assignments(option, texts, "k=0.3")}


def parse_bounds(texts: list[str]) -> dict[str, tuple[float | None, float | None]]:
    """Read ``["a=0:1,b=0:", "c=(0,10)"]``. An empty side is open."""
    return {name: _range(value, name) for name, value in _assignments("--bounds", texts, "k=0:10")}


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


def _range(text: str, name: str) -> tuple[float | None, float | None]:
    inside = text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text
    sides = inside.split(":" if ":" in inside else ",")
    if len(sides) != 2:
        raise InputError(f"--bounds cannot read {text!r} for {name!r}. Write {name}=LOW:HIGH; a side may be empty.")
    low, high = (_number(side, "--bounds", name) if side.strip() else None for side in sides)
    return low, high


def _number(text: str, option: str, name: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{option} gives {name!r} the value {text!r}. Write a number such as 0.3 or 2e-5.")
    return value
