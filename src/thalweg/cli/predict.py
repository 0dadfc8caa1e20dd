"""The subcommand ``thalweg predict``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import thalweg as tw
from thalweg.cli.common import AsJson
from thalweg.cli.options import parse_level, parse_points
from thalweg.cli.output import check_path, exit_on_errors, show, show_json, warn_if_failed
from thalweg.errors import InputError

EXAMPLES = """\b
Examples:
  thalweg predict fit.json --at x=0:10:101 --band 95
  thalweg predict fit.json new.csv --output predictions.csv
"""


def predict(
    saved: Annotated[Path, Argument(metavar="SAVED", help="From the --output of fit or train, or from save().")],
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A table of new points; - is standard input.")] = None,
    at: Annotated[
        list[str] | None, Option(metavar="NAME=VALUES", help="New points: 1,2.5 or FIRST:LAST:COUNT, in place of FILE.")
    ] = None,
    band: Annotated[float | None, Option(metavar="LEVEL", help="Add the confidence and prediction bands.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this .csv file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the values of a saved fit or network at new points, as CSV."""
    with exit_on_errors():
        if (file is None) == (not at):
            raise InputError("Give the new points either as a file, or with --at.")
        check_path("--output", output, ("csv",), [file or saved])
        from thalweg.cli.predictions import predictions
        from thalweg.fitting.exports import plain
        from thalweg.storage.spreadsheets import write_columns

        loaded = tw.load(saved)
        columns = predictions(loaded, _points(parse_points(at)) if at else file, parse_level("--band", band))
        warn_if_failed(loaded)
        if as_json:
            show_json(plain(columns))
        if output is not None or not as_json:
            text = write_columns(list(columns), zip(*columns.values(), strict=True), output)
            if text is not None:
                show(text.rstrip("\n"))


def _points(given: dict[str, list[Any]]) -> dict[str, Any]:
    count = max(map(len, given.values()))
    if any(len(values) not in (1, count) for values in given.values()):
        raise InputError("Each --at must have one value, or as many as the others.")
    return {name: values * (count // len(values)) for name, values in given.items()}
