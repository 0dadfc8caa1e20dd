"""A general objective in the engine: a tape of whole arrays, or a hook that does the work."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from thalweg.engine import array_runner
from thalweg.engine.array_runner import FIRST_WORD
from thalweg.engine.compiling import as_routine
from thalweg.engine.instructions import assemble
from thalweg.engine.workspace import Workspace, header_with
from thalweg.expr.array_tape import ArrayTape
from thalweg.expr.graph import Node
from thalweg.expr.tape import Opcode


@cache
def _routine() -> Any:
    return as_routine(array_runner.run_arrays)


class ArrayProgram:
    """Memory begins with the point, a vector to multiply by, the `inputs`, and then constants and tables."""

    def __init__(self, tape: ArrayTape, size: int, inputs: Sequence[Node], tables: Mapping[Node, np.ndarray]) -> None:
        self.size, self._tape = size, tape
        self.input_places = [FIRST_WORD + tape.places[node] for node in inputs]
        fixed = {node: place for node, place in tape.places.items() if node.operation in ("constant", "table")}
        self.first_fixed = FIRST_WORD + min(fixed.values(), default=0)
        self.fixed = np.hstack([[], *(tables.get(node, node.label) for node in fixed)])
        instructions = tape.setup + tape.body
        scratch = max([4, *(step.length for step in instructions if step.opcode is Opcode.POWER)])
        self.workspace_size = FIRST_WORD + tape.size + scratch
        is_product = (Opcode.MATRIX_TIMES, Opcode.TRANSPOSE_TIMES)
        self.work = 100 + sum(
            20
            + 4
            * step.length
            * (step.operands[2] if step.opcode in is_product else 30 if step.opcode is Opcode.UFUNC else 1)
            for step in tape.body
        )
        self._arrays = {
            "setup": assemble(tape.setup),
            "body": assemble(tape.body),
            "stage_ends": np.array(tape.stage_ends, np.int64),
            "outputs": np.array(tape.outputs, np.int64),
        }
        addresses = {name: array.ctypes.data for name, array in self._arrays.items()}
        sizes = {"setup_length": len(tape.setup), "n_free": size, "memory_size": tape.size}
        others = {"routine": _routine().address, "first_with_vector": tape.first_with_vector}
        self.header = header_with(addresses | sizes | others)


class CompiledObjective(Workspace):
    def __init__(self, program: ArrayProgram, inputs: Sequence[Any]) -> None:
        self.program, self.size, self._errors = program, program.size, []
        self.workspace = workspace = np.empty(program.workspace_size)
        workspace[program.first_fixed : program.first_fixed + len(program.fixed)] = program.fixed
        for place, values in zip(program.input_places, inputs, strict=True):
            workspace[place : place + np.size(values)] = np.ravel(values)
        array_runner.bind_arrays.run(workspace, program.header)

    @property
    def work(self) -> float:
        return self.program.work

    def output(self, point: np.ndarray, request: int, size: int) -> np.ndarray:
        out = np.empty(size)
        array_runner.write_output.run(self.workspace, point, request, out)
        return out

    def products(self, point: np.ndarray, request: int, out: np.ndarray) -> None:
        array_runner.write_products.run(self.workspace, point, request, out)
        self.raise_any_error()


@lru_cache(maxsize=16)
def _hooked_header(size: int) -> tuple[np.ndarray, np.ndarray]:
    outputs = np.array([0, size], np.int64)
    return header_with({"n_free": size, "outputs": outputs.ctypes.data}), outputs


class HookedObjective(Workspace):
    """Its hook reads `point`, and writes the state's value and `gradient`."""

    def __init__(self, size: int) -> None:
        self.size, self._errors = size, []
        header, self._outputs = _hooked_header(size)
        self.workspace = np.empty(FIRST_WORD + 2 * size)
        array_runner.bind_arrays.run(self.workspace, header)
        self.point, self.gradient = self.workspace[FIRST_WORD:].reshape(2, size)
