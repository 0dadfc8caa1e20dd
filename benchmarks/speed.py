"""Time and memory of whole fits, standard errors included, beside other fitters from the same start.

Fitters take turns and medians are compared, so trust the ratios more than the times. A ratio is curve_fit's
time over the fitter's: above 1x is faster. An answer that is not curve_fit's is marked "differs".
"""

import os
import platform
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import tracemalloc
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import cases
import families
import numpy as np
import peers
from harness import chosen_parts, duration, interleaved_seconds, parts_parser, print_table, share, timed
from numba.core import event
from threadpoolctl import threadpool_limits
from trials import run_trial, silence

import thalweg as tw

BASELINE = "`curve_fit`"
SMALL_SIZES = (100, 1_000, 10_000)
NOISE = 0.05


class Model(NamedTuple):
    """A formula on 0.1 <= x <= 10, its true parameters, and the start that someone would read off a plot."""

    formula: str
    truth: dict[str, float]
    start: tuple[float, ...]

    def problem(self, size, shuffled=False):
        rng = np.random.default_rng(0)
        x = np.linspace(0.1, 10, size)
        y = cases.model_function(self.formula, ("x",), tuple(self.truth))(x, *self.truth.values())
        noise = rng.normal(0, NOISE, size)
        order = rng.permutation(size) if shuffled else slice(None)
        case = cases.Case("", self.formula, {"x": x[order]}, (y + noise)[order], self.truth, noise @ noise)
        return case, dict(zip(self.truth, self.start, strict=True))


MODELS = {
    "Gaussian": Model("a*exp(-0.5*((x - mu)/s)**2) + c", {"a": 3, "mu": 5, "s": 0.8, "c": 1}, (2.5, 4.8, 1, 0.8)),
    "Decay": Model("a*exp(-x/tau) + c", {"a": 3, "tau": 2, "c": 1}, (2.5, 1.5, 0.8)),
    "Damped sine": Model("a*exp(-k*x)*sin(w*x + phi)", {"a": 3, "k": 0.3, "w": 4, "phi": 0.7}, (2.5, 0.25, 3.9, 0.9)),
    "Hill": Model("top*x**h/(K**h + x**h)", {"top": 3, "h": 2.5, "K": 3}, (2.5, 2, 2.5)),
    "Two peaks": Model(
        "a1*exp(-0.5*((x - m1)/s1)**2) + a2*exp(-0.5*((x - m2)/s2)**2) + c",
        {"a1": 3, "m1": 4, "s1": 0.6, "a2": 2, "m2": 6, "s2": 0.9, "c": 1},
        (2.5, 3.8, 0.7, 1.7, 6.2, 0.8, 0.8),
    ),
    "Line": Model("a + b*x", {"a": 1, "b": 0.5}, (0.8, 0.6)),
}
GAUSSIAN = MODELS["Gaussian"]


def gaussian_jacobian(x, a, mu, s, c):
    z = (x - mu) / s
    shape = np.exp(-0.5 * z * z)
    by_mu = (a / s) * shape * z
    return np.array([shape, by_mu, by_mu * z, np.ones_like(x)])


def curve_fit_with_jacobian(case, start):
    return peers.curve_fit(case, start, jac=gaussian_jacobian, col_deriv=True)


def thalweg(case, start, interface="formula", **options):
    """A call like those of `peers`: `tw.fit` with nothing around it, and the standard errors read."""
    model = case.formula if interface == "formula" else case.function()
    x, y = case.x, case.y
    if case.bounds:
        options["bounds"] = case.bounds

    def fit():
        result = tw.fit(model, x, y, start=start, **options)
        return peers.Answer(result.params, result.stderr)

    return fit


def with_bounds(case):
    """Limits that hold the answer well inside, as most do."""
    return replace(case, bounds={name: (0, 10 * value) for name, value in case.params.items()})


def agrees(answer, reference):
    """Parameters within a tenth of a standard error, and standard errors within a tenth of themselves."""
    return all(
        abs(answer.params[name] - reference.params[name]) <= 0.1 * error
        and abs(answer.stderr[name] - error) <= 0.1 * error
        for name, error in reference.stderr.items()
    )


class Race:
    """Fits of one problem. The first call of each, which may compile, is checked and is timed apart."""

    def __init__(self, fits, rounds, turn_seconds=0.0):
        self.answers, self.first_seconds = {}, {}
        for name, fit in fits.items():
            self.answers[name], self.first_seconds[name] = timed(fit)
        self.seconds = interleaved_seconds(fits, rounds, turn_seconds)

    def cell(self, name, baseline=BASELINE):
        if name not in self.seconds:
            return ""
        if name == baseline:
            return duration(self.seconds[name])
        mark = "" if agrees(self.answers[name], self.answers[baseline]) else ", differs"
        return f"{duration(self.seconds[name])} ({self.seconds[baseline] / self.seconds[name]:.3g}x{mark})"


def small_race(model, size, makers):
    case, start = model.problem(size)
    fits = {name: make(case, start) for name, make in makers.items()}
    return Race(fits, rounds=9, turn_seconds=0.01)


def small(options):
    makers = {
        BASELINE: peers.curve_fit,
        "Function": partial(thalweg, interface="function"),
        "Formula": thalweg,
        "`curve_fit`, bounds": lambda case, start: peers.curve_fit(with_bounds(case), start),
        "Function, bounds": lambda case, start: thalweg(with_bounds(case), start, "function"),
        "Formula, bounds": lambda case, start: thalweg(with_bounds(case), start),
    }
    free, bounded = list(makers)[:3], list(makers)[3:]
    rows = []
    for size in SMALL_SIZES:
        for title, model in MODELS.items():
            race = small_race(model, size, makers)
            cells = [race.cell(name, group[0]) for group in (free, bounded) for name in group]
            rows.append((title, f"{size:,}", *cells))
    note = "Medians of 9 turns. Fits with bounds are compared with `curve_fit` with bounds."
    print_table("One fit from a good start", ("Model", "Points", *makers), rows, note)


OTHER_FITTERS = {"lmfit": peers.lmfit, "iminuit": peers.iminuit, "Optimistix": peers.optimistix}
WITH_JACOBIAN = {"`curve_fit`, Jacobian": curve_fit_with_jacobian}


def other_fitters(options):
    makers = {BASELINE: peers.curve_fit, "Thalweg, formula": thalweg} | OTHER_FITTERS
    names = [*makers, *WITH_JACOBIAN]
    rows = []
    for size in SMALL_SIZES:
        for title, model in MODELS.items():
            race = small_race(model, size, makers | (WITH_JACOBIAN if model is GAUSSIAN else {}))
            rows.append((title, f"{size:,}", *map(race.cell, names), duration(race.first_seconds["Optimistix"])))
    heading = ("Model", "Points", *names, "Optimistix, first call")
    print_table("Other fitters, from the same start", heading, rows, "Medians of 9 turns.")


LARGE_FITTERS = {
    BASELINE: peers.curve_fit,
    "Formula, one thread": partial(thalweg, workers=1),
    "Formula, all cores": thalweg,
    "Function, one thread": partial(thalweg, interface="function", workers=1),
    "Function, all cores": partial(thalweg, interface="function"),
}


def peak_memory(fit):
    tracemalloc.start()
    try:
        fit()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def large_race(size, shuffled, makers, rounds):
    """The race, and each fitter's peak extra memory as a multiple of that of x and y."""
    case, start = GAUSSIAN.problem(size, shuffled)
    fits = {name: make(case, start) for name, make in makers.items()}
    race = Race(fits, rounds)
    data_bytes = case.x.nbytes + case.y.nbytes
    return race, {name: f"{peak_memory(fits[name]) / data_bytes:.2f}x" for name in LARGE_FITTERS}


def large(options):
    for order, shuffled in (("sorted", False), ("shuffled", True)):
        makers = LARGE_FITTERS if shuffled else LARGE_FITTERS | WITH_JACOBIAN | OTHER_FITTERS
        million, million_memory = large_race(10**6, shuffled, makers, rounds=3)
        ten_million, ten_million_memory = large_race(10**7, shuffled, LARGE_FITTERS, rounds=2)
        growth = {name: f"{seconds / million.seconds[name]:.1f}" for name, seconds in ten_million.seconds.items()}
        rows = [
            (
                name,
                million.cell(name),
                million_memory.get(name, ""),
                ten_million.cell(name),
                ten_million_memory.get(name, ""),
                growth.get(name, ""),
            )
            for name in makers
        ]
        print_table(
            f"A Gaussian through many points, x {order}",
            ("Fitter", "10^6 points", "Memory", "10^7 points", "Memory", "Time, 10^7 over 10^6"),
            rows,
            "Medians of 3 calls at 10^6 and 2 at 10^7. Memory is the peak of a call's own allocations, as "
            "tracemalloc sees them, over the size of x and y.",
        )


def shared_sets(folder):
    return cases.nist(folder) + cases.real(folder) + cases.traps(folder)


def good_start(case):
    """A start 10% off the answer, or as much nearer as curve_fit needs to get there."""
    for distance in (0.1, 0.01, 0.001, 0.0):
        values = np.clip(np.array(list(case.params.values())) * (1 - distance), *case.limits())
        start = dict(zip(case.params, values, strict=True))
        if run_trial(case, peers.curve_fit(case, start)).solved:
            break
    return start


def unaided_row(title, fits, rounds):
    """Time each (case, fit) in turn with a started curve_fit on the same data."""
    solved, seconds, in_started_calls = [], [], []
    for case, fit in fits:
        started = peers.curve_fit(case, good_start(case))
        trials, started_seconds = [], []
        for _ in range(rounds):
            trials.append(run_trial(case, fit))
            started_seconds += [run_trial(case, started).seconds for _ in range(5)]
        solved.append(trials[0].solved)
        seconds.append(statistics.median(trial.seconds for trial in trials))
        in_started_calls.append(seconds[-1] / statistics.median(started_seconds))
    median, longest = duration(statistics.median(seconds)), duration(max(seconds))
    return title, share(solved), median, f"{statistics.median(in_started_calls):.0f}", longest


UNAIDED_HEADING = ("Fitter", "Solved", "Median time", "In started `curve_fit` calls", "Longest")


def no_start(options):
    shared = shared_sets(options.data)
    rows = [
        unaided_row(f"Thalweg, {interface}", [(case, partial(case.fit, interface)) for case in shared], rounds=3)
        for interface in ("formula", "function")
    ]
    print_table("No start, on the reference sets", UNAIDED_HEADING, rows, "Medians of 3 calls on each set.")


def evolution(options):
    fits = [(case, peers.differential_evolution(case)) for case in shared_sets(options.data)]
    rows = [unaided_row("`differential_evolution`", fits, rounds=1)]
    note = "One vectorized run on each set, in a box of 0.1 to 10 times the answer, polished by `curve_fit`."
    print_table("A box in place of a start, on the reference sets", UNAIDED_HEADING, rows, note)


def new_models(options):
    """This part runs first, and its formulas are not those of `MODELS`, so the process has not seen them."""
    for interface in ("formula", "function"):
        case, start = GAUSSIAN.problem(100)
        case.fit(interface)
        case.fit(interface, start=start)
    unseen = families.generate([0])
    rows = [first_calls(unseen[0::2], "formula"), first_calls(unseen[1::2], "function")]
    heading = ("Model as", "Models", "First call", "Second call", "Longest first call", "Kernels compiled")
    print_table("A model never seen before", heading, rows, "Medians over the models, each from a good start.")


def first_calls(unseen, interface):
    fits = [(case, partial(case.fit, interface, start=case.params)) for case in unseen]
    with event.install_recorder("numba:compile") as recorder:
        first, second = zip(*([run_trial(*pair).seconds for _ in range(2)] for pair in fits), strict=True)
    compiled = sum(record.is_start for _, record in recorder.buffer)
    times = (statistics.median(first), statistics.median(second), max(first))
    return interface, len(fits), *map(duration, times), compiled


SCIPY_SCRIPT = """
import sys
import numpy as np
from numpy import exp
from scipy.optimize import curve_fit

x, y = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
values, covariance = curve_fit(lambda x, {parameters}: {formula}, x, y, {start})
print(values, np.sqrt(np.diag(covariance)))
"""


def run_command(arguments, environment):
    finished = subprocess.run(arguments, env=os.environ | environment, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"{arguments[0]} failed:\n{finished.stdout}{finished.stderr}")


def commands(folder, **environment):
    """Calls that each start a process to fit a 100-point file: Thalweg's command, and a SciPy script."""
    case, start = GAUSSIAN.problem(100)
    path = Path(folder) / "data.csv"
    np.savetxt(path, np.column_stack([case.x, case.y]), delimiter=",", header="x,y", comments="")
    program = shutil.which("thalweg", path=sysconfig.get_path("scripts")) or "thalweg"
    script = SCIPY_SCRIPT.format(parameters=", ".join(start), formula=case.formula, start=GAUSSIAN.start)
    return (
        partial(run_command, [program, "fit", path, f"y ~ {case.formula}"], environment),
        partial(run_command, [sys.executable, "-c", script, path], environment),
    )


def command(options):
    with tempfile.TemporaryDirectory() as folder:
        ours, scipy_script = commands(folder)
        ours()  # fills the kernel cache
        calls = {"`thalweg fit`, no start": ours, "A `curve_fit` script, good start": scipy_script}
        rows = [(name, duration(seconds)) for name, seconds in interleaved_seconds(calls, rounds=3).items()]
    print_table("A whole process, from file to report", ("Command", "Time"), rows, "Medians of 3 runs.")


def first_fit(options):
    with tempfile.TemporaryDirectory() as folder:
        ours, _ = commands(folder, THALWEG_CACHE_DIR=str(Path(folder) / "kernels"))
        rows = [(cache, duration(timed(ours)[1])) for cache in ("Empty", "Filled by that run")]
    print_table("The very first `thalweg fit`, no start", ("Kernel cache", "Time"), rows, "One run of each.")


PARTS = {
    "new-model": new_models,
    "small": small,
    "peers": other_fitters,
    "large": large,
    "no-start": no_start,
    "evolution": evolution,
    "command": command,
    "first-fit": first_fit,
}


def print_setting():
    versions = ", ".join(f"{name} {version(name)}" for name in ("thalweg", "numpy", "scipy", "numba"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    print(f"Python {platform.python_version()}, {versions}; {cores} cores, {platform.machine()}.")
    print("BLAS has one thread. JAX, and Thalweg unless a row says otherwise, choose their own threads.")
    print("In brackets: how many times faster than `curve_fit`.\n")


def main():
    parser = parts_parser(__doc__, PARTS)
    options = parser.parse_args()
    parts = chosen_parts(parser, options, PARTS, needing_data=("no-start", "evolution"))
    print_setting()
    with threadpool_limits(1, user_api="blas"), silence():
        for part in parts:
            part(options)


if __name__ == "__main__":
    main()
