"""What the command puts out: text, pictures and its exit status."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from thalweg.errors import InputError
from thalweg.storage.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

PLOT_FORMATS = ("png", "pdf", "svg", "eps", "ps", "jpg", "jpeg", "tif", "tiff", "webp")


@contextmanager
def exit_on_errors() -> Iterator[None]:
    """Turn bad input and Ctrl-C into an exit status. Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        _write(sys.stderr, f"error: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None


def show(text: str) -> None:
    _write(sys.stdout, text)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    text = text.replace("\u00b1", "+/-") if not "\u00b1".encode(encoding, "ignore") else text
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        # Python flushes the stream again at exit, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def check_plot_path(path: Path) -> None:
    if path.suffix[1:].lower() not in PLOT_FORMATS:
        endings = ", ".join(f".{ending}" for ending in PLOT_FORMATS)
        raise InputError(f"--plot cannot tell the format of {path}. End the name with one of {endings}.")
    if path.is_dir():
        raise InputError(f"--plot needs a file's name, but {path} is a directory.")
    if not path.parent.is_dir():
        raise InputError(f"--plot cannot write {path}: there is no directory {path.parent}. Create it first.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"--plot cannot write {path}: the directory is read-only. Choose another.")


def save_plot(draw: Callable[["Axes"], object], path: Path) -> None:
    """Write the picture whole or not at all. A bare Figure needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 5.5), layout="constrained")
    draw(figure.add_subplot())
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
