"""The subcommand ``thalweg minimize``."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import thalweg as tw
from thalweg.cli.common import AsJson, Bounds, MaxTime, Picture, Seed, Start, Workers
from thalweg.cli.options import parse_bounds, parse_names, parse_values
from thalweg.cli.output import FAILED, PLOT_FORMATS, check_path, exit_on_errors, save_plot, show, show_json, tell
from thalweg.cli.wording import naming
from thalweg.errors import InputError

TIMEOUT = 600.0
EXAMPLES = """\b
Examples:
  thalweg minimize "100*(y - x^2)^2 + (1 - x)^2" --start x=-1.2,y=1
  thalweg minimize "x*y*sin(x + y)" --bounds x=0:9,y=0:9 --constraint "x + y <= 12"
  thalweg minimize --run "./simulate --gain {gain}" --bounds gain=0:5 --workers 4 --checkpoint run.db

A program gets each {name} replaced by its value. If there is none, the values are added as arguments. They are also
on its standard input, in one line. The last number that it prints is the value to minimize.
"""


def minimize(
    formula: Annotated[str | None, Argument(metavar="[FORMULA]", help="Each name in it is a variable.")] = None,
    run: Annotated[str | None, Option(metavar="COMMAND", help="A program to minimize. No shell is involved.")] = None,
    start: Start = None,
    bounds: Bounds = None,
    constraint: Annotated[list[str] | None, Option(metavar="FORMULA", help="With <=, >= or ==.")] = None,
    integers: Annotated[list[str] | None, Option(metavar="NAME", help="A variable that is a whole number.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="Such as bfgs, nelder-mead, de or global.")] = None,
    target: Annotated[float | None, Option(metavar="VALUE", help="Stop at a value this low.")] = None,
    max_evals: Annotated[int | None, Option(metavar="COUNT", help="Stop after so many evaluations.")] = None,
    max_time: MaxTime = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help=f"For one run of the program; {TIMEOUT:g} by default.")
    ] = None,
    seed: Seed = None,
    workers: Workers = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep finished work here, and resume from it.")
    ] = None,
    plot: Picture = None,
    as_json: AsJson = False,
) -> None:
    """Minimize a formula or a program: locally if each variable has a start, and otherwise globally."""
    with exit_on_errors(), ExitStack() as stack:
        if (formula is None) == (run is None):
            raise InputError("Give either a formula, or a program with --run.")
        if timeout is not None and run is None:
            raise InputError("--timeout limits each run of a program. For the whole search, use --max-time.")
        check_path("--plot", plot, PLOT_FORMATS)
        from thalweg.cli import objectives
        from thalweg.cli.program import Program

        starts, limits = parse_values("--start", start or []), parse_bounds(bounds or [])
        whole, formulas = parse_names(integers), constraint or []
        names = list(starts | limits) if formula is None else objectives.variables_in([formula, *formulas])
        options = objectives.variables(names, starts, limits, whole, method)
        if run is None:
            objective: Any = tw.jit(objectives.function_of(formula or "", names))
        else:
            if workers is not None and workers > 1:  # threads suffice, since each only waits for its program
                options["executor"] = stack.enter_context(ThreadPoolExecutor(workers))
            objective = stack.enter_context(Program(run, names, whole, TIMEOUT if timeout is None else timeout))
        stack.enter_context(naming(names))
        result = tw.minimize(
            objective, constraints=[objectives.constraint_from(text, names) for text in formulas] or None,
            target=target, max_evals=max_evals, max_time=max_time, rng=seed, workers=workers, checkpoint=checkpoint,
            history=plot is not None, **options,
        )  # fmt: skip
        if run is not None and objective.complaint:
            tell(objective.complaint)
        show_json(objectives.as_dict(result, names)) if as_json else show(objectives.as_text(result, names))
        if plot is not None:
            save_plot(result.plot, plot)
    if not result.success:
        raise typer.Exit(FAILED)
