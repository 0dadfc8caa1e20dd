"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from thalweg.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft beside the file, which takes its place if all goes well. A pipe or a device is written to."""
    if path.exists() and not path.is_file():
        yield path
        return
    path = path.resolve()  # a link stays one
    draft = path.with_name(f".thalweg-{os.urandom(8).hex()}.tmp")
    try:
        if path.exists():  # first, so that a private file's content is never open to others
            draft.touch(0o600)
            shutil.copymode(path, draft)
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_path(path: Any) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"A file's path is needed, not {path!r:.80}.")
    return Path(path).expanduser().absolute()


def write_text(path: Any, text: str, encoding: str = "utf-8") -> None:
    path = as_path(path)
    try:
        with replacing(path) as draft:
            draft.write_text(text, encoding, newline="")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None  # and not the draft's name
