"""Has the kernels that every fit needs compiled, or loaded from the cache."""

from functools import cache

from thalweg.engine import gate
from thalweg.engine.evaluator import reader
from thalweg.fitting import statistics
from thalweg.local import levenberg_marquardt, probe


@cache
def load_kernels() -> None:
    reader(1, 0)
    entries = (gate.bind, gate.write_residuals, levenberg_marquardt.descend_each, probe.examine)
    for entry in (*entries, statistics.survey, statistics.pattern_strength):
        _ = entry.run
