"""The subcommand ``thalweg train``."""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from thalweg.cli.common import AsJson, Picture
from thalweg.cli.options import parse_names
from thalweg.cli.output import PLOT_FORMATS, check_path, exit_on_errors, save_plot, show, show_json, warn
from thalweg.errors import InputError

EXAMPLES = """\b
Examples:
  thalweg train concrete.csv strength --hidden 12 --output net.json
  thalweg train flowers.csv species --inputs length,width --hidden 8,4 --plot learning.png
"""


def train(
    file: Annotated[str, Argument(metavar="FILE", help="A table; - is standard input.")],
    target: Annotated[str, Argument(metavar="TARGET", help="The column to predict.")],
    inputs: Annotated[list[str] | None, Option(metavar="COLUMN", help="By default, all the other columns.")] = None,
    hidden: Annotated[str, Option(metavar="SIZES", help="The units in each hidden layer, such as 10 or 8,4.")] = "10",
    classify: Annotated[bool, Option("--classify", help="The target holds classes. One of text always does.")] = False,
    activation: Annotated[str, Option(metavar="tanh|logistic|relu|identity")] = "tanh",
    solver: Annotated[str, Option(metavar="NAME", help="lm, lbfgs, or any method of minimize.")] = "auto",
    held_out: Annotated[float, Option(metavar="SHARE", help="Of the rows, to score a trial network on.")] = 0.2,
    seed: Annotated[int, Option(metavar="NUMBER", help="For the weights and the rows held out.")] = 0,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save the network (.json).")] = None,
    plot: Picture = None,
    as_json: AsJson = False,
) -> None:
    """Train a small neural network on a table.

    A first network is scored on rows that it has not seen. The one that is saved is then trained on all the rows.
    """
    with exit_on_errors(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        check_path("--output", output, ("json",), [file])
        check_path("--plot", plot, PLOT_FORMATS, [file])
        sizes = parse_names([hidden])
        if not all(map(str.isdecimal, sizes)) or not 0 <= held_out <= 0.9:
            raise InputError("--hidden takes whole numbers such as 8,4, and --held-out a share from 0 to 0.9.")
        from thalweg.cli.training import as_text, trained

        settings: dict[str, Any] = {"hidden_layer_sizes": tuple(map(int, sizes)), "activation": activation}
        settings |= {"solver": solver, "random_state": seed}
        network, figures = trained(file, target, parse_names(inputs), classify, held_out, settings)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            warn(message)
        show_json(figures) if as_json else show(as_text(figures))
        if output is not None:
            network.save(output)
        if plot is not None:
            save_plot(network.plot, plot)
