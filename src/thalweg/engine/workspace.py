"""Python's handle on the memory that compiled code works in, and the calls that come back from there."""

import ctypes
import math
from collections.abc import Callable, Generator, Mapping
from functools import cached_property

import numpy as np

from thalweg.engine.state import STATE, STATE_WORDS
from thalweg.engine.status import STATUSES, Status

FIELDS = STATE.names or ()
WORK_BETWEEN_HOOKS = 2e7  # about 10 ms

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)

Hook = Callable[[int], Status | None]


def header_with(fields: Mapping[str, float]) -> np.ndarray:
    """A state to copy into workspaces, with zero for all other fields."""
    fields = {"target": -math.inf, **fields}
    return np.array([tuple(fields.get(name, 0) for name in FIELDS)], STATE).view(float)


class Workspace:
    """It belongs to one thread at a time."""

    workspace: np.ndarray
    size: int  # of a point
    _errors: list[BaseException]

    @property
    def work(self) -> float:
        """Roughly how many arithmetic operations an evaluation takes."""
        raise NotImplementedError

    @cached_property
    def state(self) -> np.void:
        return self.workspace[:STATE_WORDS].view(STATE)[0]

    @cached_property
    def point(self) -> np.ndarray:
        """A view of the point under evaluation."""
        return self.view("memory", self.size)

    def view(self, field: str, size: int) -> np.ndarray:
        first = (self.state[field] - self.workspace.ctypes.data) // self.workspace.itemsize
        return self.workspace[first : first + size]

    def set_hook(self, hook: Hook, fills_data: bool = False, other_work: float = 0) -> None:
        """Has `hook(request)` called before each evaluation if it fills the data, and else now and then.

        It may return a status to stop the run. Being Python, it also lets Ctrl-C through.
        """
        self._hook = self._connect("hook", hook)
        self.state["hook_interval"] = 1 if fills_data else 1 + int(WORK_BETWEEN_HOOKS / (self.work + other_work))

    def set_reporter(self, reporter: Hook) -> None:
        """Has `reporter(iteration)` called after each iteration, whose end is then in `point` and the state."""
        self._reporter = self._connect("reporter", reporter)

    def _connect(self, field: str, hook: Hook) -> object:
        server = _serve(hook, self.state, self._errors)
        next(server)
        callback = _CALLBACK(server.send)
        # Not by ctypes.cast, whose reference cycle would keep the data alive until the next collection.
        self.state[field] = ctypes.c_ssize_t.from_address(ctypes.addressof(callback)).value
        return callback

    def raise_any_error(self) -> None:
        if self._errors:
            raise self._errors.pop()

    @property
    def stopped(self) -> Status | None:
        return STATUSES[self.state["stop"]] if self.state["stop"] else None

    def resume(self) -> None:
        self.state["stop"] = 0


def _serve(hook: Hook, state: np.void, errors: list[BaseException]) -> Generator[None, int, None]:
    # ctypes swallows exceptions, and a pending Ctrl-C is raised as a function is entered, before any `try`.
    # A generator resumes inside its `try`, so nothing escapes.
    while True:
        try:
            while True:
                if (status := hook((yield))) is not None:
                    state["stop"] = STATUSES.index(status)
        except GeneratorExit:
            return
        except BaseException as error:
            state["stop"] = STATUSES.index(Status.INTERRUPTED)
            errors.append(error)
