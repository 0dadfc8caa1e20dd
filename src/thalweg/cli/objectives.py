"""Formulas as objectives and constraints, over variables that have names."""

from collections.abc import Callable, Sequence
from typing import Any

from thalweg.cli.wording import reworded
from thalweg.errors import InputError
from thalweg.expr.formula import names_in, parse
from thalweg.expr.graph import Listing
from thalweg.fitting.exports import plain
from thalweg.fitting.report import printable
from thalweg.fitting.tables import listed
from thalweg.minimizing.listings import ListedFunction
from thalweg.search.settings import GlobalMethod, as_any_method

_SIDES = {"less": -1, "less_equal": -1, "greater": 1, "greater_equal": 1, "equal": 1}


def variables_in(formulas: Sequence[str]) -> list[str]:
    parsed = [parse(formula) for formula in formulas]
    return names_in(tuple(step for one in parsed for step in (*(one.response or ()), *one.model)))


def function_of(text: str, names: Sequence[str]) -> Callable[..., Any]:
    if (formula := parse(text)).response is not None:
        raise InputError("An objective has no left side. A model needs its data.")
    return _function(formula.model, names)


def constraint_from(text: str, names: Sequence[str]) -> dict[str, Any]:
    formula = parse(text)
    if formula.response is not None:  # a single =
        left, right = _function(formula.response, names), _function(formula.model, names)
        return {"type": "eq", "fun": lambda x: left(x) - right(x)}
    *steps, (kind, *sides) = formula.model
    if kind not in _SIDES:
        raise InputError(f"--constraint {text!r} must be one comparison, with <=, >= or ==.")
    difference = (*steps, ("subtract", *sides[:: _SIDES[kind]]))
    return {"type": "eq" if kind == "equal" else "ineq", "fun": _function(difference, names)}


def _function(listing: Listing, names: Sequence[str]) -> ListedFunction:
    _check_known(names_in(listing), names)
    return ListedFunction(listing, tuple(names))


def _check_known(given: Any, names: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"{unknown[0]!r} is not a variable. The variables are {listed(names)}.")


def variables(
    names: list[str], starts: dict[str, float], limits: dict[str, Any], integers: list[str], method: str | None
) -> dict[str, Any]:
    """The arguments of `minimize` that say where and how to look."""
    _check_known([*starts, *limits, *integers], names)
    if not names:
        raise InputError("There are no variables. A program's are named by --start and --bounds.")
    bounds = [limits.get(name, (None, None)) for name in names]
    options = {"bounds": bounds, "integers": [names.index(name) for name in integers] or None, "method": method}
    if len(starts) == len(names):
        return options | {"x0": [starts[name] for name in names]}
    if method is not None and not isinstance(as_any_method(method), GlobalMethod):
        raise InputError(f"--method {method} needs a --start for {listed([n for n in names if n not in starts])}.")
    if loose := [name for name, pair in zip(names, bounds, strict=True) if name not in starts and pair == (None, None)]:
        raise InputError(f"Give a --start or --bounds for {listed(loose)}.")
    if not starts:
        return options
    inside = [sum(sides) / len(sides) if (sides := [s for s in pair if s is not None]) else 0.0 for pair in bounds]
    return options | {
        "x0": [starts.get(name, x) for name, x in zip(names, inside, strict=True)],
        "method": method or "global",
    }


def as_dict(result: Any, names: list[str]) -> dict[str, Any]:
    fields = ("fun", "success", "status", "message", "method", "nit", "nfev", "violation", "seed")
    minima = [
        {"x": dict(zip(names, one.x.tolist(), strict=True)), "fun": one.fun, "hits": one.hits} for one in result.minima
    ]
    content = {name: getattr(result, name) for name in fields} | {"message": reworded(result.message)}
    return plain({"x": dict(zip(names, result.x.tolist(), strict=True)), **content, "minima": minima})


def as_text(result: Any, names: list[str]) -> str:
    outcome = f"FAILED ({result.status}). " * (not result.success) + reworded(result.message)
    rows = [f"  {printable(name)} = {value:.10g}" for name, value in zip(names, result.x, strict=True)]
    counts = f"{result.nfev:,} evaluations" + (f", seed {result.seed}" if result.seed is not None else "")
    return "\n".join([outcome, "", *rows, "", f"Lowest value {result.fun:.10g} ({result.method}, {counts})"])
