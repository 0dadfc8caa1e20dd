"""Time and memory of whole local minimizations, beside SciPy's and NLopt's like methods given exact derivatives.

Minimizers take turns and medians are compared, so trust the ratios more than the times.
"""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import nlopt
import numpy as np
from harness import chosen_parts, duration, interleaved_seconds, parts_parser, print_table, timed
from scipy import optimize, special
from threadpoolctl import threadpool_limits

import thalweg as tw

SIZES = (2, 30, 1_000)
# The gap is f less its minimum. Both objectives are of order one near their minima.
TIGHTEST_GAP = 1e-10
LOOSEST_GAP = 1e-7
TOLERANCES = [10.0**-digits for digits in range(3, 16)]
MAX_STEPS = 100_000
SLOW_SECONDS = 0.3
MEMORY_ITERATIONS = 15  # enough to fill the history of L-BFGS


class Method(NamedTuple):
    scipy_name: str
    order: int  # of the highest derivative that it is given
    scipy_options: Callable  # from a tolerance, so that one stopping rule decides
    nlopt_algorithm: int | None = None


METHODS = {
    "cg": Method("CG", 1, lambda tol: {"gtol": tol}),
    "bfgs": Method("BFGS", 1, lambda tol: {"gtol": tol}),
    "lbfgs": Method("L-BFGS-B", 1, lambda tol: {"gtol": tol, "ftol": 0, "maxfun": MAX_STEPS}, nlopt.LD_LBFGS),
    "newton": Method("Newton-CG", 2, lambda tol: {"xtol": tol}),
    "nelder-mead": Method(
        "Nelder-Mead", 0, lambda tol: {"xatol": tol, "fatol": np.inf, "adaptive": True}, nlopt.LN_NELDERMEAD
    ),
}


class Objective(NamedTuple):
    functions: tuple[Callable, ...]  # the value, the gradient and the Hessian
    start: np.ndarray
    minimum: float

    def gap(self, x):
        return self.functions[0](x) - self.minimum

    def compiled(self):
        return self._replace(functions=(tw.jit(self.functions[0]),))

    def derivatives(self, keywords, method):
        return dict(zip(keywords, self.functions[1 : 1 + METHODS[method].order], strict=False))


def rosenbrock(size):
    def value(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    def gradient(x):
        slopes = np.zeros_like(x)
        slopes[1:] = across = 200 * (x[1:] - x[:-1] ** 2)
        slopes[:-1] -= 2 * (x[:-1] * across + 1 - x[:-1])
        return slopes

    # The usual start repeated would lead some methods to the local minimum near x[0] = -1.
    start = np.array([-1.2, 1]) if size == 2 else np.resize([0.5, -0.5], size)
    return Objective((value, gradient, optimize.rosen_hess), start, 0.0)


def logistic(size, ridge=0.1):
    rng = np.random.default_rng(0)
    rows = max(500, 2 * size)
    features = rng.normal(size=(rows, size))
    chances = special.expit(features @ rng.normal(0, 2 / np.sqrt(size), size))
    signed = features * np.where(rng.random(rows) < chances, -1.0, 1.0)[:, None]

    def value(w):
        return np.mean(np.log1p(np.exp(signed @ w))) + 0.5 * ridge * np.sum(w**2)

    def gradient(w):
        return special.expit(signed @ w) @ signed / rows + ridge * w

    def hessian(w):
        wrong = special.expit(signed @ w)
        weighted = signed * np.sqrt(wrong * (1 - wrong) / rows)[:, None]
        return weighted.T @ weighted + ridge * np.eye(size)

    start = np.full(size, 1 / size)
    best = optimize.minimize(value, start, jac=gradient, method="L-BFGS-B", tol=1e-15)
    return Objective((value, gradient, hessian), start, best.fun)


OBJECTIVES = {"Rosenbrock": rosenbrock, "Logistic": logistic}
TOO_SLOW = {
    "Rosenbrock": {"bfgs": (1_000,), "newton": (1_000,), "nelder-mead": (30, 1_000)},
    "Logistic": {"nelder-mead": (1_000,)},
}


def with_thalweg(objective, method, **options):
    derivatives = objective.derivatives(("grad", "hess"), method)
    return tw.minimize(objective.functions[0], objective.start, method=method, **derivatives, **options).x


def with_scipy(objective, method, tol, max_iter=MAX_STEPS):
    like = METHODS[method]
    options = like.scipy_options(tol) | {"maxiter": max_iter}
    derivatives = objective.derivatives(("jac", "hess"), method)
    value = objective.functions[0]
    return optimize.minimize(value, objective.start, method=like.scipy_name, options=options, **derivatives).x


def with_nlopt(objective, method, tol):
    value, gradient, _ = objective.functions

    def value_and_gradient(x, slopes):
        if slopes.size:
            slopes[:] = gradient(x)
        return value(x)

    solver = nlopt.opt(METHODS[method].nlopt_algorithm, len(objective.start))
    solver.set_min_objective(value_and_gradient)
    solver.set_ftol_abs(tol)
    solver.set_maxeval(MAX_STEPS)
    solver.set_vector_storage(10)  # as SciPy; the default grows to fill 10 MB
    solver.set_exceptions_enabled(False)  # a stop at rounding level still has an answer to check
    return solver.optimize(objective.start)


def at_loosest_tolerance(solve, objective, method, wanted_gap):
    """The peer with the loosest tolerance that reaches the gap, or else the tightest. It does no needless work."""

    def is_enough(tol):
        return objective.gap(solve(objective, method, tol)) <= wanted_gap

    return partial(solve, tol=TOLERANCES[bisect_left(TOLERANCES[:-1], True, key=is_enough)])


class Entrant:
    """A minimization to repeat, which keeps the time that each run spends outside the user's functions."""

    def __init__(self, solve, objective, method, clocked=True):
        functions = tuple(map(self._clocked, objective.functions)) if clocked else objective.functions
        self.solve = partial(solve, objective._replace(functions=functions), method)
        self.inside, self.outside = 0.0, []
        self.gap = objective.gap(self.solve())  # this first call may compile

    def _clocked(self, function):
        def clocked(x):
            began = time.perf_counter()
            result = function(x)
            self.inside += time.perf_counter() - began
            return result

        return clocked

    def __call__(self):
        self.inside = 0.0
        _, seconds = timed(self.solve)
        self.outside.append(seconds - self.inside)


def entrants_for(objective, method):
    ours = Entrant(with_thalweg, objective, method)
    entrants = {"Python": ours, "jit": Entrant(with_thalweg, objective.compiled(), method, clocked=False)}
    wanted_gap = np.clip(max(entrant.gap for entrant in entrants.values()), TIGHTEST_GAP, LOOSEST_GAP)
    peers = {"SciPy": with_scipy} | ({} if METHODS[method].nlopt_algorithm is None else {"NLopt": with_nlopt})
    for name, solve in peers.items():
        entrants[name] = Entrant(at_loosest_tolerance(solve, objective, method, wanted_gap), objective, method)
    return entrants


def race(objective, method):
    entrants = entrants_for(objective, method)
    seconds = interleaved_seconds(entrants, rounds=1)
    if max(seconds.values()) < SLOW_SECONDS:
        seconds = interleaved_seconds(entrants, rounds=5, turn_seconds=0.01)

    def cell(name):
        if name not in entrants:
            return ""
        ratio = "" if name == "SciPy" else f" ({seconds['SciPy'] / seconds[name]:.3g}x)"
        return duration(seconds[name]) + ratio + ("" if entrants[name].gap <= LOOSEST_GAP else ", missed")

    outside = statistics.median(entrants["Python"].outside) / statistics.median(entrants["SciPy"].outside)
    gaps = ", ".join(f"{max(entrants[name].gap, 0):.0e}" for name in ("SciPy", "Python", "jit"))
    return cell("SciPy"), cell("Python"), f"{outside:.0%}", cell("jit"), cell("NLopt"), gaps


def whole_calls(title, options):
    rows = []
    for size in options.sizes:
        objective = OBJECTIVES[title](size)
        for method in options.methods:
            skipped = size in TOO_SLOW[title].get(method, ())
            cells = ("skipped", *[""] * 5) if skipped else race(objective, method)
            rows.append((f"{size:,}", f"`{method}`", *cells))
    heading = ("Variables", "Method", "SciPy", "Python function", "Time outside it", "`tw.jit`", "NLopt", "Gaps")
    note = (
        "Thalweg runs at its defaults. Each peer has the loosest tolerance that brings f as near its minimum as "
        f"Thalweg does, or within {TIGHTEST_GAP:g}. Gaps are those distances for SciPy, the Python function and "
        f'`tw.jit`; one above {LOOSEST_GAP:g} is "missed". Time outside the function and its derivatives is a share '
        "of SciPy's. Both Newton methods get the Hessian. Medians of 5 turns, or one run where a call takes over "
        f"{SLOW_SECONDS} s. A pair that takes many seconds a call is skipped."
    )
    print_table(f"Whole calls: {title}", heading, rows, note)


def tracing_row(title, size):
    objective = OBJECTIVES[title](size)
    compiled = objective.compiled()
    with_thalweg(compiled, "lbfgs")  # loads the kernels
    calls = {
        "first": lambda: with_thalweg(objective.compiled(), "lbfgs"),
        "later": partial(with_thalweg, compiled, "lbfgs"),
    }
    return title, f"{size:,}", *map(duration, interleaved_seconds(calls, rounds=3).values())


def tracing(options):
    rows = [tracing_row(title, size) for title in OBJECTIVES for size in options.sizes]
    heading = ("Objective", "Variables", "First call, with tracing", "Later calls")
    print_table("A function new to `tw.jit`", heading, rows, "L-BFGS, with the kernels loaded. Medians of 3 runs.")


FIRST_SCRIPT = """
import numpy as np
{imports}

def f(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

assert minimize({function}, [-1.2, 1.0], method="{method}").fun < 1e-6
"""
FIRST_CALLS = {
    "SciPy": {"imports": "from scipy.optimize import minimize", "function": "f", "method": "BFGS"},
    "Python function": {"imports": "from thalweg import minimize", "function": "f", "method": "bfgs"},
    "`tw.jit`": {"imports": "from thalweg import jit, minimize", "function": "jit(f)", "method": "bfgs"},
}


def first_call(options):
    rows = []
    for name, fields in FIRST_CALLS.items():
        command = [sys.executable, "-c", FIRST_SCRIPT.format(**fields)]
        with tempfile.TemporaryDirectory() as cache:
            process = partial(subprocess.run, command, env=os.environ | {"THALWEG_CACHE_DIR": cache}, check=True)
            rows.append((name, *(duration(timed(process)[1]) for _ in range(2))))
    note = "A whole process that minimizes Rosenbrock's function of 2 variables by BFGS. One run of each."
    print_table("The very first call", ("Minimizer", "Empty kernel cache", "Filled by that run"), rows, note)


def peak_memory(solve, size):
    solve(rosenbrock(30))  # the compiler's memory is not the method's
    objective = rosenbrock(size)
    tracemalloc.start()
    solve(objective)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB ({peak / objective.start.nbytes:.0f})"


def memory_row(method, size):
    ours = partial(with_thalweg, method=method, max_iter=MEMORY_ITERATIONS)
    theirs = partial(with_scipy, method=method, tol=0, max_iter=MEMORY_ITERATIONS)
    solvers = (theirs, ours, lambda objective: ours(objective.compiled()))
    return f"`{method}`", f"{size:,}", *(peak_memory(solve, size) for solve in solvers)


def memory(options):
    methods = [method for method in ("lbfgs", "cg") if method in options.methods]
    rows = [memory_row(method, size) for method in methods for size in (10**5, 10**6)]
    note = (
        f"The peak that `tracemalloc` sees in {MEMORY_ITERATIONS} iterations on Rosenbrock's function, the function's "
        "own temporaries included. In brackets: that memory in vectors of the size of x."
    )
    print_table("Peak memory", ("Method", "Variables", "SciPy", "Python function", "`tw.jit`"), rows, note)


PARTS = {
    **{title.lower(): partial(whole_calls, title) for title in OBJECTIVES},
    "tracing": tracing,
    "first-call": first_call,
    "memory": memory,
}


def print_setting():
    versions = ", ".join(f"{name} {version(name)}" for name in ("thalweg", "numpy", "scipy", "numba", "nlopt"))
    print(f"Python {platform.python_version()}, {versions}; {platform.machine()}.")
    print("BLAS has one thread, and no minimizer is given workers.")
    print("In brackets after a time: how many times faster than SciPy.\n")


def main():
    parser = parts_parser(__doc__, PARTS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES, help="numbers of variables")
    options = parser.parse_args()
    print_setting()
    with threadpool_limits(1, user_api="blas"):
        for part in chosen_parts(parser, options, PARTS, needing_data=()):
            part(options)


if __name__ == "__main__":
    main()
