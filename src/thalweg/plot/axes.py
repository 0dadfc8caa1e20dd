"""Axes, legends and text, the same in every picture."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from thalweg.errors import InputError


def new_figure() -> Any:
    from matplotlib import pyplot  # chooses a backend, which drawing on given axes does not need

    return pyplot.figure(layout="constrained")


def axes_to_draw_on(ax: Axes | None, is_3d: bool = False) -> Any:
    """The given axes if they are of the right kind, or else those of a new figure."""
    if ax is None:
        return new_figure().add_subplot(projection="3d" if is_3d else None)
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    if is_3d and ax.name != "3d":
        raise InputError('A surface needs 3-D axes: make them with figure.add_subplot(projection="3d").')
    if not is_3d and ax.name == "3d":
        raise InputError("This picture needs 2-D axes; only tw.plot.surface draws on 3-D ones.")
    return ax


def finished(ax: Axes, across: str, up: str) -> Axes:
    """Curves over a count: with whole ticks, labels, a grid and a legend."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=across, ylabel=up)
    ax.grid(alpha=0.3)
    add_legend(ax)
    return ax


def add_legend(ax: Axes) -> None:
    """List the labelled lines, with each label as it was typed."""
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    if lines:
        # The text goes in afterwards, since Matplotlib would drop a label that starts with an underscore.
        legend = ax.legend(lines, ["line"] * len(lines), loc="best", fontsize="small", framealpha=0.9)
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set(text=shorten(str(line.get_label())), parse_math=False)


def shorten(text: str, most: int = 70) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
