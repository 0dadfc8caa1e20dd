"""Play descents over the contours of their objective."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from thalweg.errors import InputError
from thalweg.local.terms import as_count
from thalweg.plot.landscape import survey
from thalweg.plot.surfaces import draw_contours


class DescentAnimation(FuncAnimation):
    """A Matplotlib animation of growing paths. Use its `save` or `to_jshtml`, or show its figure.

    Attributes
    ----------
    ax : Axes
    iterations : list of int
        The iteration that each frame shows.
    """

    def __init__(self, ax: Axes, lines: list[Line2D], frames: int, fps: float) -> None:
        self.ax = ax
        self._paths = {line: np.array(line.get_data()) for line in lines}
        self._heads = [ax.plot([], [], "o", ms=6, color=line.get_color(), mec="white", zorder=6)[0] for line in lines]
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8}
        self._counter = ax.text(0.02, 0.02, "", transform=ax.transAxes, va="bottom", bbox=box, zorder=7)
        self.iterations = _iterations_to_show(max(path.shape[1] for path in self._paths.values()), frames)
        _pin_legend(ax)
        super().__init__(ax.figure.figure, self.show_iteration, self.iterations, interval=1000 / fps)

    def show_iteration(self, iteration: int) -> list[Line2D]:
        """Draw each path up to this iteration."""
        for (line, path), head in zip(self._paths.items(), self._heads, strict=True):
            so_far = path[:, : iteration + 1]
            line.set_data(*so_far)
            head.set_data(*so_far[:, -1:])
        self._counter.set_text(f"iteration {iteration}")
        return [*self._paths, *self._heads]

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animate(
    subject: Any,
    ranges: Any = None,
    *,
    params: Any = None,
    paths: Any = None,
    minima: Any = True,
    names: Any = None,
    resolution: int | None = None,
    frames: int = 60,
    fps: float = 8,
    **drawing: Any,
) -> DescentAnimation:
    """Animate one or several descents over the contours of their objective.

    The arguments are those of `contours`, with `levels`, `colorbar` and `ax`, and:

    Parameters
    ----------
    frames : int
        The most frames. A longer run shows each of its first iterations, and ever fewer of the later ones.
    fps : float
        Frames per second.

    Returns
    -------
    DescentAnimation
        Keep it for as long as it plays. ``animation.save("descent.gif", writer="pillow")`` writes it, and
        ``animation.ax`` is its axes.
    """
    frames = as_count(frames, "frames", 2)
    if not (isinstance(fps, Real) and 0 < fps < math.inf):
        raise InputError(f"fps must be a positive number, not {fps!r}.")
    landscape = survey(subject, ranges, params, paths, minima, names, resolution)
    if not landscape.runs:
        raise InputError("There is no descent to animate: give paths, or a fit that was made with history=True.")
    return DescentAnimation(*draw_contours(landscape, **drawing), frames, fps)


def _iterations_to_show(n_iterates: int, frames: int) -> list[int]:
    """Most of a descent's movement comes early, so the skipped iterations are mostly late ones."""
    frames = min(frames, n_iterates)
    skipped = (n_iterates - frames) * np.linspace(0, 1, frames) ** 4
    return [frame + int(count) for frame, count in enumerate(skipped)]


def _pin_legend(ax: Axes) -> None:
    """Keep the legend where the whole paths leave room for it, or it would dodge them from frame to frame."""
    ax.figure.figure.draw_without_rendering()
    if (legend := ax.get_legend()) is not None:
        left, bottom = ax.transAxes.inverted().transform(legend.get_window_extent().min)
        legend.set_loc((left, bottom))
