"""What the command puts out: text, pictures and its exit status."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from thalweg.cli.wording import reworded
from thalweg.errors import FitWarning, InputError
from thalweg.storage.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

PLOT_FORMATS = ("png", "pdf", "svg", "eps", "ps", "jpg", "jpeg", "tif", "tiff", "webp")


@contextmanager
def exit_on_errors() -> Iterator[None]:
    """Turn bad input and Ctrl-C into an exit status. Anything else is a bug, and keeps its traceback."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # the report says the same
            yield
    except InputError as error:
        tell(f"error: {reworded(str(error))}")
        raise typer.Exit(BAD_INPUT) from None
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None


def show(text: str) -> None:
    _write(sys.stdout, text)


def tell(text: str) -> None:
    """On standard error, which a pipe does not carry. Control characters in users' text are spelt out."""
    _write(sys.stderr, "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text))


def warn(message: str) -> None:
    tell(f"warning: {reworded(message)}")


def warn_if_failed(fit: Any) -> None:
    """Where no report is printed that would say so."""
    if not getattr(fit, "success", True):
        warn(f"The fit failed. {fit.message}")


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


def show_json(content: Any) -> None:
    show(json.dumps(content, allow_nan=False, indent=2))


def check_path(option: str, path: Path | None, formats: Sequence[str], inputs: Sequence[Any] = ()) -> None:
    """Before any work is done, so that none is lost."""
    if path is None:
        return
    if path.suffix[1:].lower() not in formats:
        endings = ", ".join(f".{ending}" for ending in formats)
        raise InputError(f"{option} cannot tell the format of {path}. End the name with one of {endings}.")
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise InputError(f"{option} would overwrite {path}, which is an input. Choose another name.")
    if path.is_dir():
        raise InputError(f"{option} needs a file's name, but {path} is a directory.")
    if not path.parent.is_dir():
        raise InputError(f"{option} cannot write {path}: there is no directory {path.parent}. Create it first.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"{option} cannot write {path}: the directory is read-only. Choose another.")


def save_plot(draw: Callable[["Axes"], object], path: Path, is_3d: bool = False) -> None:
    save_figure(lambda figure: draw(figure.add_subplot(projection="3d" if is_3d else None)), path)


def save_figure(draw: Callable[["Figure"], object], path: Path) -> None:
    """Write the picture whole or not at all. A bare Figure needs no display."""
    from matplotlib.figure import Figure

    draw(figure := Figure(figsize=(8, 5.5), layout="constrained"))
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
