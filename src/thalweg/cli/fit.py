"""The subcommand ``thalweg fit``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import thalweg as tw
from thalweg.cli.common import AsJson, Bounds, MaxTime, Picture, Seed, Start, Workers
from thalweg.cli.options import parse_bounds, parse_level, parse_names, parse_sigma, parse_values
from thalweg.cli.output import (
    FAILED,
    PLOT_FORMATS,
    check_path,
    exit_on_errors,
    save_figure,
    save_plot,
    show,
    show_json,
    warn_if_failed,
)
from thalweg.errors import InputError

# \b keeps a paragraph from being wrapped.
EXAMPLES = """\b
Examples:
  thalweg fit data.csv "y ~ a*sin(w*x + phi) + c" --plot fit.png
  thalweg fit assay.xlsx "rate ~ Vm*conc/(K + conc)" --by enzyme --intervals 95 --output fits.csv
  thalweg fit run1.txt run2.txt "a*exp(-k*x) + c" --shared k --noise poisson --derive "log(2)/k"

Exit status: 0 for a successful fit, 1 for a failed one, 2 for bad input.
"""


class Search(StrEnum):
    auto = "auto"
    wide = "global"
    local = "local"


def fit(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Text tables, workbooks or Parquet; - is standard input.")
    ],
    formula: Annotated[str, Argument(metavar="FORMULA", help='The model, such as "y ~ a*exp(-k*x)".')],
    start: Start = None,
    bounds: Bounds = None,
    fixed: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Hold a parameter at a value.")] = None,
    sigma: Annotated[
        str | None, Option(metavar="COLUMN|NUMBER", help="The standard deviation of the response.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Relative weights of the squared residuals.")] = None,
    noise: Annotated[str, Option(metavar="gaussian|poisson", help="poisson fits counts.")] = "gaussian",
    loss: Annotated[
        str, Option(metavar="squared|huber|soft_l1|cauchy", help="Limit the pull of outliers.")
    ] = "squared",
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Fit each group of rows. Each file is one too.")
    ] = None,
    shared: Annotated[list[str] | None, Option(metavar="NAME", help="Tie a parameter across the groups.")] = None,
    intervals: Annotated[float | None, Option(metavar="LEVEL", help="Show intervals, such as 95.")] = None,
    bootstrap: Annotated[bool, Option("--bootstrap", help="Find them by a bootstrap, and not by profiles.")] = False,
    derive: Annotated[
        list[str] | None, Option(metavar="FORMULA", help="Show a quantity made of the parameters.")
    ] = None,
    versus: Annotated[list[str] | None, Option(metavar="FORMULA", help="Compare with another model.")] = None,
    search: Annotated[
        Search, Option(help="Search widely when needed (auto), always (global) or never (local).")
    ] = Search.auto,
    method: Annotated[str | None, Option(metavar="NAME", help="In place of Levenberg-Marquardt.")] = None,
    max_time: MaxTime = None,
    seed: Seed = None,
    workers: Workers = None,
    plot: Picture = None,
    band: Annotated[bool, Option("--band", help="Shade the confidence and prediction bands in the picture.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the fit (.json), or its parameters (.csv).")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the parameters as CSV.")] = False,
) -> None:
    """Fit a formula to the columns of files.

    A name in the formula is a column if the file has it, and otherwise a parameter. Options that name parameters
    can be repeated, or list several: --start a=1,b=2. A column whose name has spaces or signs goes in backticks, and
    the formula then in single quotes: 'y ~ a*`time (s)`'.
    """
    with exit_on_errors():
        hints: dict[str, Any] = {
            "start": parse_values("--start", start) if start else None,
            "bounds": parse_bounds(bounds) if bounds else None,
            "fixed": parse_values("--fixed", fixed) if fixed else None,
        }
        level = parse_level("--intervals", intervals)
        check_path("--plot", plot, PLOT_FORMATS, files)
        check_path("--output", output, ("json", "csv"), files)
        if band and plot is None:
            raise InputError("--band shades a picture. Add --plot FILE.")
        if as_csv and (as_json or derive or versus):
            raise InputError("--csv prints the parameters alone. With --derive or --versus, use --json.")
        from thalweg.cli.summary import Summary

        data, groups = _table(files, parse_names(by))
        options: dict[str, Any] = {"sigma": parse_sigma(sigma), "weights": weights, "noise": noise, "loss": loss}
        options |= {"data": data, "by": groups or None, "max_time": max_time, "rng": seed, "workers": workers}
        result = tw.fit(
            formula, shared=parse_names(shared) or None, search=search.value, method=method, **hints, **options
        )
        rivals = [tw.fit(other, **options) for other in versus or ()]
        summary = Summary(result, level, "bootstrap" if bootstrap else "profile", derive or [], rivals)
        if as_csv:
            show(summary.to_csv(None).rstrip("\n"))
            warn_if_failed(result)
        else:
            show_json(summary.to_dict()) if as_json else show(str(summary))
        if output is not None:
            result.save(output) if output.suffix.lower() == ".json" else summary.to_csv(output)
        if plot is not None:
            _draw(result, band and (level or True), plot)
    if not result.success:
        raise typer.Exit(FAILED)


def _table(files: list[str], by: list[str]) -> tuple[Any, list[str]]:
    """Read once, since standard input cannot be read again."""
    from thalweg.fitting.tables import Files, Table

    if len(files) == 1:
        return Table(files[0]), by
    table = Files(list(dict.fromkeys(files)))
    return table, [table.label, *by]


def _draw(result: Any, band: bool | float, path: Path) -> None:
    if isinstance(result, tw.FitResult):
        save_plot(lambda ax: result.plot(ax, band), path)
    else:
        save_figure(lambda figure: result.plot(None, band, figure), path)
