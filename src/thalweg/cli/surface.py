"""The subcommand ``thalweg surface``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import thalweg as tw
from thalweg.cli.common import Start
from thalweg.cli.options import parse_bounds, parse_names, parse_values
from thalweg.cli.output import PLOT_FORMATS, check_path, exit_on_errors, save_plot, warn_if_failed
from thalweg.errors import InputError

EXAMPLES = """\b
Examples:
  thalweg surface "(x^2 + y - 11)^2 + (x + y^2 - 7)^2" --range x=-5:5,y=-5:5 --output valleys.png
  thalweg surface "y ~ a*sin(w*x + phi) + c" --data data.csv --params w,phi --3d --output rss.png
"""


def surface(
    formula: Annotated[str, Argument(metavar="FORMULA", help="An objective of two variables, or with --data a model.")],
    output: Annotated[
        Path, Option("--output", "--plot", "-o", metavar="FILE", help="The picture: .png, .pdf or .svg.")
    ],
    data: Annotated[str | None, Option(metavar="FILE", help="Fit the formula, and draw its sum of squares.")] = None,
    ranges: Annotated[list[str] | None, Option("--range", metavar="NAME=LOW:HIGH", help="Of an axis.")] = None,
    params: Annotated[list[str] | None, Option(metavar="NAME,NAME", help="Which two parameters of a fit.")] = None,
    start: Start = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Draw this method's path from the start.")] = None,
    is_3d: Annotated[bool, Option("--3d", help="Draw a surface in place of contours.")] = False,
) -> None:
    """Draw an objective or a fit's sum of squares over two variables, with descent paths."""
    with exit_on_errors():
        check_path("--output", output, PLOT_FORMATS, [data or ""])
        limits, starts = parse_bounds(ranges or [], "--range"), parse_values("--start", start or [])
        methods = parse_names(method)
        if params and data is None:
            raise InputError("--params chooses among the parameters of a fit, so it needs --data.")
        if methods and not starts:
            raise InputError("--method draws a path, so it needs a --start.")
        if data is None:
            subject, options = _of_objective(formula, limits, starts, methods)
        else:
            subject, options = _of_fit(formula, data, limits, starts, methods)
            options["params"] = parse_names(params) or None
        draw = tw.plot.surface if is_3d else tw.plot.contours
        save_plot(lambda ax: draw(subject, ax=ax, **options), output, is_3d)


def _of_objective(
    formula: str, limits: dict[str, Any], starts: dict[str, float], methods: list[str]
) -> tuple[Any, Any]:
    from thalweg.cli import objectives

    names = objectives.variables_in([formula])
    objectives.function_of(formula, names)  # refuses a model that lacks its data
    if len(names) != 2 or set(limits) != set(names) or (starts and set(starts) != set(names)):
        raise InputError("An objective needs two variables, each with a --range, and a --start for both or neither.")
    names = list(limits)
    function, x0 = objectives.function_of(formula, names), [starts.get(name) for name in names]
    paths = {name: tw.minimize(function, x0, method=name, history=True) for name in (methods or ["bfgs"]) if starts}
    return function, {"ranges": list(limits.values()), "names": names, "paths": paths or None}


def _of_fit(
    formula: str, data: str, limits: dict[str, Any], starts: dict[str, float], methods: list[str]
) -> tuple[Any, Any]:
    from thalweg.fitting.tables import Table

    table = Table(data)
    fit = tw.fit(formula, data=table, start=starts or None, search="global")
    warn_if_failed(fit)
    methods = methods or ["lm"] * bool(starts)
    paths = {name: tw.fit(formula, data=table, start=starts, method=name, history=True) for name in methods}
    return fit, {"ranges": limits or None, "paths": paths or None}
