"""The envelope of a saved file: what it holds, in which version of the format, and a checksum of its content."""

import hashlib
import json
from importlib import import_module
from typing import Any

from thalweg.errors import ChangedModelError, InputError
from thalweg.storage.files import as_path, write_text

FORMAT, VERSION = "thalweg", 1
MOST_BYTES = 2**30
_SIGNS_OF_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def save(subject: Any, path: Any) -> None:
    content = _keeper_of(type(subject).__name__).described(subject)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content), "content": content}
    if len(text := json.dumps(document, allow_nan=False)) > MOST_BYTES:
        raise InputError(
            f"With its data this takes more than {MOST_BYTES:,} bytes. Keep to_dict() or to_csv() instead."
        )
    write_text(path, text)


def _keeper_of(kind: str) -> Any:
    """Each is imported only when it is needed, since networks bring scikit-learn."""
    return import_module("thalweg.storage.fits" if kind in ("FitResult", "GroupResult") else "thalweg.storage.networks")


def load(path: Any, model: Any = None) -> Any:
    """Read a fit, a network or a topology search that was written by its `save`. Nothing in the file is run.

    A fit of a function that is not pointwise, or could not be traced, needs that function as `model` to predict.

    Raises
    ------
    InputError
        If the file is of another kind, damaged, or from a newer version.
    """
    path = as_path(path)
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
    try:
        if version != VERSION or document["sha256"] != _checksum(document["content"]):
            raise ValueError("its checksum does not match")
        return _keeper_of(document["content"]["kind"]).rebuilt(document["content"], model)
    except ChangedModelError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"{path} is damaged, or was edited ({error!s:.100}). Restore it, or save it again.") from None


def _checksum(content: Any) -> str:
    """The same however the JSON is laid out."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
