"""Global search on the 24 functions of BBOB, beside pycma, SciPy and pymoo.

A score is the share of the 51 targets from 1e2 to 1e-8 above the minimum that a run has reached. Each solver makes
one run on each problem, is started again if it returns early, and is read at each smaller budget. A peer is read
at twice the budget too. All of it takes hours, nearly all in the peers, so --keep saves each finished run.
"""

import contextlib
import json
import math
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cocoex
import numpy as np
from harness import print_table, script_parser
from scipy import optimize
from threadpoolctl import threadpool_limits

TARGETS = 10.0 ** np.linspace(2, -8, 51)
BUDGETS = (100, 1000, 5000)  # evaluations for each variable


class RunOverError(Exception):
    pass


class Recorder:
    """The objective, which notes when each target is first reached and ends the run."""

    def __init__(self, function, size, instance, budget):
        self.problem = cocoex.BareProblem("bbob", function, size, instance)
        self.levels = [*(self.problem.best_value() + TARGETS).tolist(), -math.inf]
        self.budget, self.count, self.reached = budget, 0, []

    def __call__(self, x):
        value = self.problem(x)
        self.count += 1
        while value <= self.levels[len(self.reached)]:
            self.reached.append(self.count)
        if self.count >= self.budget or len(self.reached) == len(TARGETS):
            raise RunOverError
        return value


def thalweg(method):
    def solve(f, size, budget, rng):
        import thalweg as tw

        tw.minimize(f, bounds=[(-5, 5)] * size, method=method, max_evals=budget, rng=rng)

    return solve


def pycma(f, size, budget, rng):
    import cma

    options = {"bounds": [-5, 5], "maxfevals": budget, "verbose": -9, "seed": int(rng.integers(1, 2**31))}
    cma.fmin2(
        f, lambda: rng.uniform(-4, 4, size), 2, options | {"conditioncov_alleviate": False}, restarts=9, bipop=True
    )


def dual_annealing(f, size, budget, rng):
    optimize.dual_annealing(f, [(-5, 5)] * size, maxfun=budget, rng=rng)


def differential_evolution(f, size, budget, rng):
    # Its default tolerance is relative to the value, so BBOB's offsets would stop it far too soon.
    optimize.differential_evolution(f, [(-5, 5)] * size, maxiter=budget, tol=0, atol=1e-10, rng=rng)


def slsqp(f, size, budget, rng):
    start = rng.uniform(-4, 4, size) if f.count else np.zeros(size)
    optimize.minimize(f, start, method="SLSQP", bounds=[(-5, 5)] * size, options={"ftol": 1e-15, "maxiter": 500})


def pymoo_ga(f, size, budget, rng):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Box(Problem):
        def _evaluate(self, x, out):
            out["F"] = np.array([f(point) for point in x])

    minimize(Box(n_var=size, xl=-5.0, xu=5.0), GA(), ("n_eval", budget), seed=int(rng.integers(2**31)))


PEERS = {
    "pycma": pycma,
    "slsqp": slsqp,
    "dual_annealing": dual_annealing,
    "differential_evolution": differential_evolution,
    "pymoo": pymoo_ga,
}
OURS = {name: thalweg(name) for name in ("global", "cmaes", "de", "ga", "annealing", "multistart")}
SOLVERS = OURS | PEERS


def run(solver, size, function, instance, per_variable):
    """The evaluations at which each target was reached."""
    f = Recorder(function, size, instance, per_variable * size)
    rng = np.random.default_rng([size, function, instance])
    with contextlib.suppress(RunOverError), warnings.catch_warnings(action="ignore"):
        while True:
            SOLVERS[solver](f, size, f.budget - f.count, rng)
    return f.reached


def kept_run(job):
    *arguments, folder = job
    if folder is None:
        return run(*arguments)
    path = folder / ("-".join(map(str, arguments)) + ".json")
    if not path.exists():
        path.write_text(json.dumps(run(*arguments)))
    return json.loads(path.read_text())


def score(runs, evaluations):
    return np.mean([np.searchsorted(reached, evaluations, "right") for reached in runs]) / len(TARGETS)


def scores_of(runs, size, largest):
    """At each budget, and in brackets at twice that."""
    return [
        " ".join(
            form.format(score(runs, b * size)) for form, b in (("{:.3f}", low), ("({:.3f})", 2 * low)) if b <= largest
        )
        for low in BUDGETS
    ]


def main():
    parser = script_parser(__doc__)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=list(SOLVERS), metavar="NAME")
    parser.add_argument("--sizes", nargs="+", type=int, default=[5, 10, 20])
    parser.add_argument("--instances", nargs=2, type=int, default=[1, 15], metavar=("FIRST", "LAST"))
    parser.add_argument("--functions", nargs="+", type=int, default=range(1, 25))
    parser.add_argument("--budget", type=int, help="for each variable (default: 5,000, and 10,000 for peers)")
    parser.add_argument("--each", action="store_true", help="show each function too")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save runs here, and reuse those that it holds")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    instances, rows = range(options.instances[0], options.instances[1] + 1), []
    with ProcessPoolExecutor(options.processes, initializer=threadpool_limits, initargs=(1,)) as pool:
        for size in options.sizes:
            for solver in options.solvers:
                largest = options.budget or BUDGETS[-1] * (2 if solver in PEERS else 1)
                jobs = [(solver, size, f, i, largest, options.keep) for f in options.functions for i in instances]
                runs = list(pool.map(kept_run, jobs))
                for k, function in enumerate(options.functions if options.each else ()):
                    own = runs[k * len(instances) : (k + 1) * len(instances)]
                    rows.append([size, f"{solver}, f{function}", *scores_of(own, size, largest)])
                rows.append([size, solver, *scores_of(runs, size, largest)])
    heading = ["Variables", "Solver", *(f"{budget:,} ({2 * budget:,})" for budget in BUDGETS)]
    print_table("BBOB", heading, rows, f"Instances {instances[0]} to {instances[-1]}; evaluations for each variable.")


if __name__ == "__main__":
    main()
