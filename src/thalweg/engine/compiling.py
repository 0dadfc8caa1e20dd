"""How kernels are compiled, and where they are kept between runs."""

import hashlib
import os
import pickle
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event

from thalweg.engine.interrupts import ctrl_c_between_passes

F = TypeVar("F", bound=Callable[..., Any])

FLOAT, INTEGER = numba.float64, numba.int64
VECTOR, MATRIX, INTEGERS = FLOAT[::1], FLOAT[:, ::1], INTEGER[::1]
ANY_VECTOR = numba.types.Array(FLOAT, 1, "C", readonly=True, aligned=False)

# Kernels allocate nothing, so they can do without reference counting, which slows calls and compilation.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INNER = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def unspecialized(number: int) -> int:
    """A constant to pass to kernels. For a literal, Numba would compile the callee once more."""
    return cast(int, np.int64(number))


ZERO, ONE = unspecialized(0), unspecialized(1)


def kernel(function: F) -> F:
    """A function that only other kernels call."""
    return numba.njit(**_INNER, fastmath=False)(function)


def inlined(function: F) -> F:
    """A kernel so short, beside the many arrays that it takes, that a call would cost more than its work."""
    return numba.njit(**_INNER, fastmath=False, forceinline=True)(function)


def fused(function: F) -> F:
    """A kernel that may use fused multiply-add."""
    return numba.njit(**_INNER, fastmath={"contract"})(function)


def summing(function: F) -> F:
    """A kernel that may also reorder its sums, as vector instructions need. NaN keeps its meaning."""
    return numba.njit(**_INNER, fastmath={"contract", "reassoc"})(function)


def returns_view(function: F) -> F:
    """A kernel that returns an array, which Numba allows only with reference counting on."""
    return numba.njit(**_INNER | {"_nrt": True})(function)


class Entry:
    """A kernel that Python calls, as `name.run(...)`, without the GIL. It is compiled on first use."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function = function
        self.arguments = arguments

    @cached_property
    def run(self) -> Callable[..., Any]:
        return _built(numba.njit, self.arguments, self.function, nogil=True, no_cfunc_wrapper=True)


def entry(*arguments: Any) -> Callable[[Callable[..., Any]], Entry]:
    return lambda function: Entry(function, arguments)


def as_routine(function: Callable[[int], None]) -> Any:
    """A C function of one address. Callers reach it by pointer, so it is not compiled again into each."""
    return _built(numba.cfunc, numba.void(INTEGER), function)


def _built(decorator: Any, signature: Any, function: Callable[..., Any], **options: Any) -> Any:
    with _lock, ctrl_c_between_passes(), _caching() as folder, event.install_listener("numba:run_pass", _NOTICE):
        build = decorator(signature, cache=folder is not None, **_OPTIONS, **options)
        try:
            return build(function)
        except (OSError, EOFError, pickle.UnpicklingError):
            if folder is None:
                raise
            shutil.rmtree(folder, ignore_errors=True)  # damaged or full: the next run starts it afresh
            return decorator(signature, **_OPTIONS, **options)(function)


@contextmanager
def _caching() -> Iterator[Path | None]:
    # Numba reads this setting as a function is decorated; other users of Numba keep their own.
    folder, theirs = cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or "")
    try:
        yield folder
    finally:
        numba.config.CACHE_DIR = theirs


@cache
def cache_folder() -> Path | None:
    """A folder named for all kernel sources, since Numba does not notice a changed callee in another file."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if path.name == "tape.py" or path.parent.name == "engine" or b"engine.compiling import" in source:
            digest.update(source)
    root = os.environ.get("THALWEG_CACHE_DIR") or platformdirs.user_cache_dir("thalweg")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


class _Notice(event.Listener):
    """Tells a user at a terminal, once, why the first fit is slow."""

    given = False

    def on_start(self, _: Any) -> None:
        if not self.given and sys.stderr is not None and sys.stderr.isatty():
            when = "once for this installation" if cache_folder() else "set THALWEG_CACHE_DIR to keep it"
            print(f"Thalweg is compiling its engine ({when}); this takes some seconds.", file=sys.stderr)
        self.given = True

    def on_end(self, _: Any) -> None:
        """Only the start is announced."""


_NOTICE = _Notice()
