"""Packs a terrain for another process, with lambdas and a notebook's functions."""

import sys
import sysconfig
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
_lock = threading.Lock()  # cloudpickle's register belongs to the whole process


@dataclass
class Parcel:
    """Any pickler can carry it, and it arrives as what was packed."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (self.content,)


def pack(terrain: Any, as_it_stands: bool) -> Parcel:
    """`as_it_stands` sends the user's own modules as they are now, where a worker would import them without the
    changes that were made since. If they hold something that cannot travel, it has to import them after all.
    """
    if as_it_stands:
        with suppress(Exception), _lock, ExitStack() as registered:
            for module in _users_modules():
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
            return Parcel(cloudpickle.dumps(terrain))
    return Parcel(cloudpickle.dumps(terrain))


def _users_modules() -> list[ModuleType]:
    """Those outside the standard library, installed packages, and any package with a compiled part."""
    modules = {name: module for name, module in sys.modules.copy().items() if type(module) is ModuleType}
    paths = {name: path for name, module in modules.items() if (path := vars(module).get("__file__"))}
    compiled = {name.partition(".")[0] for name, path in paths.items() if not path.endswith(".py")}
    registered = cloudpickle.list_registry_pickle_by_value()
    return [
        modules[name]
        for name, path in paths.items()
        if not (path.startswith(_LIBRARIES) or "-packages" in path or name.partition(".")[0] in compiled)
        and modules[name].__name__ == name not in registered
    ]
