"""The Python side of the evaluator: a program, bound to data and a workspace."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Generator
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from thalweg.engine import gate
from thalweg.engine.compiling import as_routine
from thalweg.engine.instructions import assemble
from thalweg.engine.reduction import reduce_data
from thalweg.engine.state import FULL, LINEAR, STATE, STATE_WORDS
from thalweg.engine.status import STATUSES, Status
from thalweg.expr.graph import Graph
from thalweg.expr.tape import Tape, lay_out

NO_GIVENS = np.empty(0)
EXACT = 1e-13  # the relative error of an exact derivative's column, with room for rounding in long sums

_HOOK = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_WORK_BETWEEN_HOOKS = 2e7  # about 10 ms

Hook = Callable[[int], Status | None]


@cache
def _routine() -> Any:
    return as_routine(reduce_data)


class Program:
    """A tape in the engine's form. Its stages are the residual, the linear columns of J, and the others."""

    def __init__(self, tape: Tape, n_linear: int) -> None:
        self.n_free, self.n_linear = len(tape.outputs) - 1, n_linear
        self.workspace_size = gate.workspace_size(tape.size, self.n_free)
        borrowed = sum(instruction.opcode.name in ("UFUNC", "FADDEEVA_IMAG") for instruction in tape.body)
        self.work_per_row = len(tape.body) + 100 * borrowed + (self.n_free + 1) ** 2
        self._arrays = {
            "setup": assemble(tape.setup),
            "body": assemble(tape.body),
            "stage_ends": np.array(tape.stage_ends, np.int64),
            "outputs": np.array(tape.outputs, np.int64),
            "constants": np.array(tape.constants, np.float64),
        }
        fields = {name: array.ctypes.data for name, array in self._arrays.items()} | {
            "routine": _routine().address,
            "setup_length": len(tape.setup),
            "n_constants": len(tape.constants),
            "n_free": self.n_free,
            "n_linear": n_linear,
            "memory_size": tape.size,
            "block_step": 1,
            "derivative_error": EXACT,
        }
        self.header = np.array([tuple(fields.get(name, 0) for name in STATE.names or ())], STATE).view(float)

    def width(self, request: int) -> int:
        """How many columns of J a request asks for."""
        return self.n_free if request == FULL else self.n_linear if request == LINEAR else 0


@lru_cache(maxsize=64)
def reader(n_free: int, n_linear: int) -> Program:
    """The program for data that a hook fills in: the residual, and then the columns of J."""
    graph = Graph()
    columns = [graph.column(row) for row in range(n_free + 1)]
    stages = [columns[:1], columns[1 : n_linear + 1], columns[n_linear + 1 :]]
    return Program(lay_out(stages, [graph.parameter(k) for k in range(n_free)], columns), n_linear)


class Evaluator:
    """What a solver works on. It belongs to one thread at a time."""

    def __init__(
        self, program: Program, data: np.ndarray, givens: np.ndarray = NO_GIVENS, response_norm: float = 0.0
    ) -> None:
        self.program, self.data = program, data
        self._errors: list[BaseException] = []
        self.workspace = np.empty(program.workspace_size)
        gate.bind.run(self.workspace, program.header, data, givens)
        self.workspace[_RESPONSE_NORM] = response_norm

    @cached_property
    def state(self) -> np.void:
        return self.workspace[:STATE_WORDS].view(STATE)[0]

    @cached_property
    def point(self) -> np.ndarray:
        """A view of the point under evaluation."""
        return self._view("memory", self.program.n_free)

    @cached_property
    def factor(self) -> np.ndarray:
        """A view of the upper triangular factor of [J r] that the last solver left."""
        size = self.program.n_free + 1
        return self._view("factor", size * size).reshape(size, size).T

    def _view(self, field: str, size: int) -> np.ndarray:
        first = (self.state[field] - self.workspace.ctypes.data) // self.workspace.itemsize
        return self.workspace[first : first + size]

    def residuals(self, point: np.ndarray) -> np.ndarray:
        out = np.empty(self.data.shape[1])
        gate.write_residuals.run(self.workspace, point, out, 0, len(out))
        return out

    def set_hook(self, hook: Hook, fills_data: bool = False) -> None:
        """Has `hook(request)` called before each evaluation if it fills the data, and else now and then.

        It may return a status to stop the run. Being Python, it also lets Ctrl-C through.
        """
        server = _serve(hook, self.state, self._errors)
        next(server)
        self._callback = _HOOK(server.send)
        work = self.program.work_per_row * (self.data.shape[1] + 50)
        # Not by ctypes.cast, whose reference cycle would keep the data alive until the next collection.
        self.state["hook"] = ctypes.c_ssize_t.from_address(ctypes.addressof(self._callback)).value
        self.state["hook_interval"] = 1 if fills_data else 1 + int(_WORK_BETWEEN_HOOKS / work)

    def raise_any_error(self) -> None:
        if self._errors:
            raise self._errors.pop()

    @property
    def stopped(self) -> Status | None:
        return STATUSES[self.state["stop"]] if self.state["stop"] else None

    def resume(self) -> None:
        self.state["stop"] = 0


_RESPONSE_NORM = (STATE.names or ()).index("response_norm")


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
