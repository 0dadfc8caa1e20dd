"""Has the kernels that every fit needs compiled, or loaded from the cache."""

from functools import cache

from thalweg.engine import dense, gate
from thalweg.engine.evaluator import reader
from thalweg.fitting import statistics
from thalweg.local import examination, levenberg_marquardt


@cache
def load_kernels() -> None:
    reader(1, 0)
    entries = (gate.bind, gate.write_columns, levenberg_marquardt.descend_each, examination.examine)
    for entry in (*entries, statistics.survey, statistics.pattern_strength, statistics.bump_size, dense.square_of):
        _ = entry.run
