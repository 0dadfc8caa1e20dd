"""The subcommand ``thalweg fit``."""

import json
import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import thalweg as tw
from thalweg.cli.options import parse_bounds, parse_sigma, parse_values
from thalweg.cli.output import FAILED, check_plot_path, exit_on_errors, save_plot, show

# \b keeps a paragraph from being wrapped.
EXAMPLES = """\b
Examples:
  thalweg fit data.csv "y ~ a*sin(w*x + phi) + c" --plot fit.png
  thalweg fit assay.csv "rate ~ Vm*conc/(K + conc)" --sigma error --json
  thalweg fit decay.txt "a*exp(-k*x) + c" --bounds k=0: --fixed c=0

Exit status: 0 for a successful fit, 1 for a failed one, 2 for bad input.
"""


class Search(StrEnum):
    auto = "auto"
    wide = "global"
    local = "local"


def fit(
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="A text table, such as a CSV file.")],
    formula: Annotated[str, Argument(metavar="FORMULA", help='The model, such as "y ~ a*exp(-k*x)".')],
    start: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A hint for a parameter. None is needed.")
    ] = None,
    bounds: Annotated[
        list[str] | None, Option(metavar="NAME=LOW:HIGH", help="Limit a parameter. Either side may be empty.")
    ] = None,
    fixed: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Hold a parameter at a value.")] = None,
    sigma: Annotated[
        str | None, Option(metavar="COLUMN|NUMBER", help="The standard deviation of the response.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Relative weights of the squared residuals.")] = None,
    search: Annotated[
        Search, Option(help="Search widely when needed (auto), always (global) or never (local).")
    ] = Search.auto,
    max_time: Annotated[float | None, Option(metavar="SECONDS", help="Stop after this time.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Save a picture of the fit: .png, .pdf, .svg and others.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Fit a formula to the columns of a file.

    A name in the formula is a column if the file has it, and otherwise a parameter. --start, --bounds and
    --fixed can be repeated, or list several parameters: --start a=1,b=2.
    """
    with exit_on_errors(), warnings.catch_warnings():
        warnings.simplefilter("ignore", tw.FitWarning)  # the report says the same
        hints = parse_values("--start", start) if start else None
        limits = parse_bounds(bounds) if bounds else None
        held = parse_values("--fixed", fixed) if fixed else None
        if plot is not None:
            check_plot_path(plot)
        result = tw.fit(
            formula,
            data=file,
            start=hints,
            bounds=limits,
            fixed=held,
            sigma=parse_sigma(sigma),
            weights=weights,
            search=search.value,
            max_time=max_time,
        )
        show(json.dumps(result.to_dict(), allow_nan=False, indent=2) if as_json else str(result))
        if plot is not None:
            save_plot(result.plot, plot)
    if not result.success:
        raise typer.Exit(FAILED)
