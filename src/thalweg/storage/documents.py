"""The envelope of a saved file: what it holds, in which version of the format, and a checksum of its content."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from thalweg.errors import InputError
from thalweg.storage.files import replacing

FORMAT, VERSION = "thalweg", 1
MOST_BYTES = 2**30


def save(subject: Any, path: Any) -> None:
    from thalweg.storage import networks

    content, path = networks.described(subject), _as_path(path)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content), "content": content}
    try:
        with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.write(json.dumps(document, allow_nan=False))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None  # and not the draft's name


def load(path: Any) -> Any:
    """Read a network or a topology search that was written by its `save`. The file is data: nothing in it is run.

    Raises
    ------
    InputError
        If the file is of another kind, damaged, or from a newer version.
    """
    path = _as_path(path)
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} has more than {MOST_BYTES:,} bytes, which no file that Thalweg saves has.")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a file that Thalweg saved, or it is damaged or cut short. Save it again.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise InputError(f"{path} has format {version}, from a newer Thalweg. Upgrade to read it.")
    from thalweg.storage import networks

    try:
        if version != VERSION or document["sha256"] != _checksum(document["content"]):
            raise ValueError("its checksum does not match")
        return networks.rebuilt(document["content"])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or was edited ({error!s:.100}). Restore it, or save it again.") from None


def _as_path(path: Any) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"A file's path is needed, not {path!r:.80}.")
    return Path(path).expanduser().resolve()


def _checksum(content: Any) -> str:
    """The same however the JSON is laid out."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
