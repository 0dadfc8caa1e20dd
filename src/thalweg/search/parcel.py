"""Packs a terrain for another process, with lambdas and a notebook's functions.

A worker imports the user's own modules for itself, and so would miss what has been changed in them since. Their plain
data therefore travels too. Sending the modules whole would give the worker two of each class.
"""

import os
import pickle
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

MOST_ELEMENTS, MOST_ITEMS, MOST_DEPTH = 10**6, 10**4, 4  # of an array, and of a container and its nesting
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
_SCALARS = (type(None), bool, int, float, complex, str)

Globals = dict[str, dict[str, Any]]  # by module and name


@dataclass
class Parcel:
    """Any pickler can carry it, and it arrives as what was packed."""

    content: bytes
    data: Globals

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.content, self.data)


def pack(terrain: Any, with_globals: bool) -> Parcel:
    data = {
        name: {key: value for key, value in vars(module).copy().items() if key[:2] != "__" and _is_plain(value)}
        for name, module in (_users_modules() if with_globals else {}).items()
    }
    return Parcel(cloudpickle.dumps(terrain), data)


def source_times() -> dict[str, float]:
    """When each of the user's modules was last edited."""
    paths = [str(module.__file__) for module in _users_modules().values()]
    return {path: os.path.getmtime(path) for path in paths if os.path.isfile(path)}


def _unpack(content: bytes, data: Globals) -> Any:
    terrain = cloudpickle.loads(content)  # only ever what `pack` made of a live object, and never a file
    for name in data.keys() & sys.modules.keys():
        own = vars(sys.modules[name])
        for key, value in data[name].items():
            # One that is equal stays, since other objects may share it.
            if key not in own or not _is_plain(own[key]) or pickle.dumps(own[key]) != pickle.dumps(value):
                own[key] = value
    return terrain


def _is_plain(value: Any, depth: int = MOST_DEPTH) -> bool:
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.size <= MOST_ELEMENTS and not value.dtype.hasobject
    if type(value) not in (tuple, list, dict):
        return type(value) in _SCALARS
    items = [*value, *value.values()] if type(value) is dict else value
    return depth > 0 and len(items) <= MOST_ITEMS and all(_is_plain(item, depth - 1) for item in items)


def _users_modules() -> dict[str, ModuleType]:
    """Those outside the standard library and installed packages. The functions of the main one travel whole."""
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType
        and name[:2] != "__"
        and (path := vars(module).get("__file__") or "").endswith(".py")
        and not (path.startswith(_LIBRARIES) or "-packages" in path)
    }
