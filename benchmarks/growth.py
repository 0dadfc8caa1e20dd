"""How each cost grows with its job: the time at two sizes, and the power of the size that joins them.

All data is simulated. With --models, it instead fits that many ever-new models, and shows the memory.
"""

import math
import resource
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from everything import MODELS, peaks, sample, valley
from harness import duration, interleaved_seconds, print_table, script_parser
from scipy.optimize import LinearConstraint
from threadpoolctl import threadpool_limits

import thalweg as tw

FORMULA, FUNCTION, TRUTH = MODELS["power"]
FOLDER = tempfile.TemporaryDirectory()
RNG = np.random.default_rng(0)


def fit_of(size, model=FORMULA, **options):
    x, y, start = sample(FUNCTION, TRUTH, size)
    return partial(tw.fit, model, x, y, **{"start": start, "workers": 1} | options)


def used(use):
    return lambda size: partial(lambda fit: use(fit()), fit_of(size))


def many_parameters(size):
    count = size // 3
    truth = np.ravel([(1 + k % 3, 0.3 + 9.5 * (k + 0.5) / count, 1 / count) for k in range(count)])
    x, y, _ = sample(peaks, truth, 4000)
    return partial(tw.fit, peaks, x, y, start=truth * np.tile([1.02, 1, 1.02], count), workers=1)


def long_formula(size):
    x, y, _ = sample(FUNCTION, TRUTH, 50)
    return lambda: tw.fit("a*x+b*(" + "+".join(f"{k:.4f}^x" for k in RNG.uniform(0.5, 1, size)) + ")", x, y)


def grouped(size, **options):
    x, _, start = sample(FUNCTION, TRUTH, 30)
    y = FUNCTION(x, *TRUTH) + RNG.normal(0, 0.03, (size, 30))
    table = pd.DataFrame({"x": np.tile(x, size), "y": y.ravel(), "run": np.arange(size).repeat(30)})
    return lambda: str(tw.fit(FORMULA, data=table, by="run", start=start, **options))


def stacked(size):
    x, _, start = sample(FUNCTION, TRUTH, 30)
    return partial(tw.fit_many, FORMULA, x, FUNCTION(x, *TRUTH) + RNG.normal(0, 0.03, (size, 30)), start, workers=1)


def read(size, width=2, spell=str):
    text = pd.DataFrame(RNG.random((size, width)), columns=["x", "y", *range(2, width)]).to_csv(index=False, sep=";")
    (path := Path(FOLDER.name, f"{RNG.integers(10**9)}.csv")).write_text(spell(text))
    return partial(tw.fit, "a*x + b", data=path)


def untidy(text):
    return "Title\n\n" + text.replace(".", ",").replace("7\n", "7\n# a remark\n\n")


def saved(result):
    result.save(path := Path(FOLDER.name, "fit.json"))
    return tw.load(path)


def rastrigin(x):
    return np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x))


def searched(size, method, is_kept=False):
    def search():
        checkpoint = Path(FOLDER.name, f"{RNG.integers(10**9)}.db") if is_kept else None
        options = {"max_evals": size, "history": True, "checkpoint": checkpoint, "target": -1}
        tw.minimize(
            lambda x: rastrigin(x) + rastrigin(np.diff(x)), bounds=[(-5, 4)] * 20, method=method, rng=0, **options
        )

    return search


def constrained(size):
    rules = LinearConstraint(RNG.normal(size=(size, 8)), ub=1 + RNG.random(size))
    return partial(tw.minimize, valley, np.ones(8), constraints=rules)


def trained(size):
    inputs = RNG.uniform(-1, 1, (size, 3))
    network = tw.neural.MLPRegressor(10, max_iter=20, random_state=0)
    return partial(network.fit, inputs, np.sin(3 * inputs).prod(axis=1))


# The work at a size, the smaller size, and the power that the job needs
JOBS = {
    "Points, with a start": (fit_of, 10**6, 1),
    "Points, with no start": (partial(fit_of, start=None), 10**5, 1),
    "Points, Cauchy's loss": (partial(fit_of, loss="cauchy"), 10**5, 1),
    "Points, black box": (partial(fit_of, model=FUNCTION, jit=False), 10**5, 1),
    "Points, with the report": (used(str), 10**5, 1),
    "Points, with intervals": (used(tw.FitResult.intervals), 10**5, 1),
    "Points, saved and loaded": (used(saved), 10**5, 1),
    "Points of a band": (lambda size: partial(fit_of(100)().band, np.linspace(1, 9, size)), 10**5, 1),
    "Parameters": (many_parameters, 30, 3),
    "Terms of a new formula": (long_formula, 200, 1),
    "Groups, with the report": (grouped, 300, 1),
    "Groups that share a parameter": (partial(grouped, shared="b"), 300, 1),
    "Curves of fit_many": (stacked, 10**4, 1),
    "Rows of a plain file": (read, 10**5, 1),
    "Rows of an untidy file": (partial(read, spell=untidy), 10**5, 1),
    "Columns of an untidy file": (lambda size: read(50, size, untidy), 500, 1),
    "Variables, L-BFGS": (lambda size: partial(tw.minimize, tw.jit(valley), np.linspace(-1, 2, size)), 10**4, 1),
    "Linear constraints": (constrained, 500, 1),
    "Evaluations, the default search": (partial(searched, method="global"), 10**4, 1),
    "Evaluations, multistart": (partial(searched, method="multistart"), 2 * 10**4, 1),
    "Evaluations, DE with a checkpoint": (partial(searched, method="de", is_kept=True), 10**4, 1),
    "Rows of a network's data": (trained, 10**4, 1),
}


def growth(name, job, size, needed):
    calls = {size: job(size), 10 * size: job(10 * size)}
    calls[size]()
    small, large = interleaved_seconds(calls, 3).values()
    return name, f"{size:,}", duration(small), duration(large), f"{math.log10(large / small):.2f}", needed


def new_models(count):
    x, y, _ = sample(FUNCTION, TRUTH, 50)
    for number in range(1, count + 1):
        tw.fit(f"a*x^b + c*{1 + number / 1e6}", x, y, start=TRUTH)
        if math.log10(number).is_integer():
            yield f"{number:,}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f}"


if __name__ == "__main__":
    parser = script_parser(__doc__)
    parser.add_argument("--match", default="", help="only the rows whose name holds this")
    parser.add_argument("--models", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.models:
        print_table("New models", ["Fits", "Peak MB of the process"], new_models(options.models))
    else:
        with threadpool_limits(1, "blas"):
            rows = (growth(name, *job) for name, job in JOBS.items() if options.match in name)
            print_table("Growth", ["What grows", "From", "Time", "At ten times", "Power", "Needed"], rows)
