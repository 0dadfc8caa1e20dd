"""Evaluates a compiled objective at many points, as many at a time as its tape has lanes."""

from typing import Any

import numpy as np

from thalweg.engine.array_runner import output_of
from thalweg.engine.compiling import MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import place
from thalweg.engine.memory import address_of, call_routine, floats_at
from thalweg.engine.state import VALUE, state_of


@kernel
def evaluate_rows(state: Any, points: np.ndarray, values: np.ndarray, count: int) -> None:
    size = points.shape[1]
    lanes, inputs, outputs = state.n_free // size, floats_at(state.memory), floats_at(output_of(state, ZERO))
    state.request = VALUE
    for first in range(0, count, lanes):
        for lane in range(lanes):
            row = floats_at(place(points, min(first + lane, count - 1), ZERO))
            for j in range(size):
                inputs[j * lanes + lane] = row[j]
        call_routine(state.routine, address_of(state))
        for lane in range(min(lanes, count - first)):
            values[first + lane] = outputs[lane]


@entry(VECTOR, MATRIX, VECTOR)
def write_values(workspace: np.ndarray, points: np.ndarray, values: np.ndarray) -> None:
    evaluate_rows(state_of(workspace), points, values, len(points))
