"""Decides which of a formula's names are columns, and which are parameters."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from thalweg.errors import InputError
from thalweg.expr.formula import Formula, names_in
from thalweg.expr.graph import Listing
from thalweg.fitting.tables import listed

LONG_NAME = 4  # shorter names are nearly all alike
NEARLY = 0.8


class Binding(NamedTuple):
    parameters: tuple[str, ...]
    predictors: tuple[str, ...]  # as the table spells them
    model: Listing  # with numbered parameters and columns
    response: Listing  # with named columns
    response_text: str
    columns: dict[str, str]  # from the formula's spelling to the table's


def bind(
    formula: Formula,
    table: tuple[str, ...],
    declared: tuple[str, ...],
    reserved: tuple[str, ...],
    aliases: dict[str, str],
) -> Binding:
    """`declared` names are parameters whatever the table has. `reserved` columns serve as sigma or weights."""
    response = formula.response or (("name", "y"),)
    names, response_names = names_in(formula.model), names_in(response)
    wanted = [*response_names, *(name for name in names if name not in declared)]
    columns = _match([name for name in wanted if name not in aliases], table, (*reserved, *aliases.values())) | aliases
    unused = [name for name in table if name not in columns.values() and name not in reserved]
    if "y" not in columns and response_names == ["y"]:
        columns |= _implicit(wanted, columns, unused)
        unused = [name for name in unused if name not in columns.values()]
    for name in response_names:
        if name not in columns:
            _refuse_response(name, formula, table)
    if not response_names:
        raise InputError(f"The left side of the formula, {formula.response_text}, names no column.")

    variables = [name for name in names if name in columns and name not in declared]
    parameters = tuple(name for name in names if name not in variables)
    _refuse_near_misses([name for name in parameters if name not in declared], unused)
    _refuse_misreadings(formula, parameters, [columns[name] for name in variables], columns[response_names[0]], table)
    leaves = {name: ("parameter", number) for number, name in enumerate(parameters)}
    leaves |= {name: ("column", number) for number, name in enumerate(variables)}
    return Binding(
        parameters,
        tuple(columns[name] for name in variables),
        tuple(leaves[step[1]] if step[0] == "name" else step for step in formula.model),
        tuple(("column", columns[step[1]]) if step[0] == "name" else step for step in response),
        columns[response_names[0]] if len(response) == 1 else formula.response_text,
        {name: columns[name] for name in (*response_names, *variables)},
    )


def _match(names: Sequence[str], table: Sequence[str], reserved: Sequence[str]) -> dict[str, str]:
    """Exact matches first; letter case is ignored only for a column that nothing matches exactly."""
    columns = {name: name for name in names if name in table}
    others = [column for column in table if column not in columns and column not in reserved]
    loose = [name for name in dict.fromkeys(names) if name not in columns]
    for name in loose:
        matches = [column for column in others if column.casefold() == name.casefold()]
        rivals = [other for other in loose if other.casefold() == name.casefold()]
        if matches and len(matches) + len(rivals) > 2:
            raise InputError(
                f"The formula's {listed(rivals)} and the data's {listed(matches)} differ only in letter case. "
                "Spell the column exactly as the data does."
            )
        if matches:
            columns[name] = matches[0]
    return columns


def _implicit(wanted: Sequence[str], columns: dict[str, str], unused: Sequence[str]) -> dict[str, str]:
    """In a table with nothing else to choose from, x is the first column and y the last."""
    if len(unused) == 2 and not columns and "x" in wanted:
        return {"x": unused[0], "y": unused[1]}
    return {"y": unused[0]} if len(unused) == 1 and columns else {}


def _refuse_response(name: str, formula: Formula, table: Sequence[str]) -> None:
    close = difflib.get_close_matches(name, table, 1)
    advice = f"Did you mean {close[0]!r}?" if close else "Put the measured column on the left: `column ~ model`."
    side = "The left side of the formula names" if formula.response else "The formula has no left side, so it fits"
    raise InputError(f"{side} {name!r}, but the columns are {listed(table)}. {advice}")


def _refuse_near_misses(parameters: Sequence[str], unused: Sequence[str]) -> None:
    by_folded = {column.casefold(): column for column in unused if len(column) >= LONG_NAME - 1}
    for name in parameters:
        if len(name) >= LONG_NAME and (close := difflib.get_close_matches(name.casefold(), by_folded, 1, NEARLY)):
            column = by_folded[close[0]]
            raise InputError(
                f"{name!r} is not a column. Did you mean {column if column.isidentifier() else f'`{column}`'}? "
                f"If {name!r} is a parameter, name it in start or bounds."
            )


def _refuse_misreadings(
    formula: Formula, parameters: Sequence[str], predictors: Sequence[str], response: str, table: Sequence[str]
) -> None:
    if not parameters:
        raise InputError(f"The formula has no parameters: its names are all columns ({listed(predictors)}).")
    if not predictors and (len(parameters) > 1 or parameters[0] == "x"):
        raise InputError(
            f"The model uses no column, so {listed(parameters)} would all be parameters. "
            f"The columns are {listed(table)}: write the variable with one of these names."
        )
    if response in predictors and len(formula.response or "y") == 1:
        raise InputError(
            f"{response!r} stands on both sides of the formula. Rename it on the right if it is a parameter."
        )
