"""Evaluates large data on several threads.

The data is dealt into parts whose number depends on its size alone. Their triangular factors, stacked in a
fixed order, form a small problem with the same solution, so the answer does not depend on the threads.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from thalweg.engine import gate
from thalweg.engine.evaluator import Evaluator, Program

_WORK_PER_PART = 3e6  # about half a millisecond


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_parts(program: Program, n_rows: int) -> int:
    """One, for data that threads would not speed up."""
    parts = min(int(program.work_per_row * n_rows / _WORK_PER_PART), n_rows // (100 * program.n_free + 4096))
    return parts // 2 * 2 or 1


class Parts:
    def __init__(self, program: Program, data: np.ndarray, givens: np.ndarray, workers: int | None) -> None:
        self.program = program
        self.count = count_parts(program, data.shape[1])
        self.stacked = np.zeros((program.n_free + 1, self.count * (program.n_free + 1)))
        threads = min(workers or usable_cores(), self.count)
        self._evaluators = [Evaluator(program, data, givens) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads, "thalweg")  # its threads end when it is dropped

    def reduce(self, point: np.ndarray, request: int) -> None:
        pending = iter(range(self.count))
        helpers = [
            self._pool.submit(self._work, own, point, request, pending) for own in self._evaluators[1:]
        ]
        try:
            self._work(self._evaluators[0], point, request, pending)
        finally:
            list(pending)  # after Ctrl-C, leave the other threads nothing more to do
            for helper in helpers:
                helper.result()

    def _work(self, evaluator: Evaluator, point: np.ndarray, request: int, pending: Iterator[int]) -> None:
        width = self.program.width(request)
        for part in pending:
            evaluator.state["needs_qr"] = 0  # what this thread did before must not matter
            gate.reduce_part.run(evaluator.workspace, point, request, width, part, self.stacked)
