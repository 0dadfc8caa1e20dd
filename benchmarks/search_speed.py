"""What a global search costs beside its objective: for each evaluation, with workers, and on first use."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pygmo
from harness import chosen_parts, duration, parts_parser, print_table, timed
from scipy.optimize import differential_evolution

import thalweg as tw

ROUNDS = 7
METHODS = ("de", "ga", "annealing", "cmaes", "multistart", "global")


def rastrigin(x):
    return 10 * x.shape[-1] + np.sum(x * x - 10 * np.cos(2 * np.pi * x), axis=-1)


def shifted(x):
    """With its minimum away from the box's middle, where some methods begin."""
    return rastrigin(x - 1.1)


def ours(f, size, method, **options):
    return lambda seed: tw.minimize(f, bounds=[(-5.12, 5.12)] * size, method=method, rng=seed, **options).nfev


def by_scipy(size, vectorized=False):
    def solve(seed):
        options = {"vectorized": True, "updating": "deferred"} if vectorized else {}
        f = (lambda x: shifted(x.T)) if vectorized else shifted
        result = differential_evolution(f, [(-5.12, 5.12)] * size, maxiter=60, tol=0, polish=False, rng=seed, **options)
        return (result.nit + 1) * 15 * size

    return solve


def by_pygmo(size, kind, **options):
    def solve(seed):
        population = pygmo.population(pygmo.rastrigin(size), 100, seed=seed)
        return pygmo.algorithm(kind(100 * size, seed=seed, **options)).evolve(population).problem.get_fevals()

    return solve


def seconds_per_evaluation(solvers):
    """Medians over whole calls, which take turns. The first round only warms up."""
    samples = {name: [] for name in solvers}
    for seed in range(ROUNDS + 1):
        for name, solve in solvers.items():
            count, seconds = timed(lambda solve=solve, seed=seed: solve(seed))
            samples[name].append(seconds / count)
    return {name: np.median(seconds[1:]) for name, seconds in samples.items()}


def evaluation_costs():
    compiled, rows, notes = tw.jit(shifted), [], []
    for size in (2, 10, 50):
        tight = {"ftol": 0, "xtol": 0}
        pygmos = {kind.__name__: by_pygmo(size, kind, **tight) for kind in (pygmo.de, pygmo.sade, pygmo.de1220)}
        pygmos["sga"] = by_pygmo(size, pygmo.sga)
        solvers = {"scipy": by_scipy(size), "scipy, vectorized": by_scipy(size, True), **pygmos}
        for method in METHODS if size == 10 else METHODS[:2]:
            solvers[method, "plain"] = ours(shifted, size, method, max_evals=min(10_000 * size, 50_000))
            solvers[method, "vectorized"] = ours(
                shifted, size, method, vectorized=True, max_evals=min(10_000 * size, 50_000)
            )
            solvers[method, "jit"] = ours(compiled, size, method)
        costs = seconds_per_evaluation(solvers)
        notes.append(
            f"{size} variables: " + ", ".join(f"{n} {duration(s)}" for n, s in costs.items() if isinstance(n, str))
        )
        for method in METHODS if size == 10 else METHODS[:2]:
            plain, vectorized, jit = (costs[method, way] for way in ("plain", "vectorized", "jit"))
            ratios = costs["scipy"] / plain, costs["scipy, vectorized"] / vectorized, costs["scipy"] / jit
            cells = [f"{duration(s)} ({r:.3g}x)" for s, r in zip((plain, vectorized, jit), ratios, strict=True)]
            rows.append([size, method, *cells, f"{min(costs[name] for name in pygmos) / jit:.2g}x"])
    heading = ["Variables", "Method", "Plain", "Vectorized", "`tw.jit`", "`tw.jit` over pygmo's fastest"]
    print_table("For each evaluation of Rastrigin's function (and beside SciPy's DE)", heading, rows, "; ".join(notes))


def slow(x):
    """Takes 5 ms of a core's own time."""
    ends = time.thread_time() + 0.005
    while time.thread_time() < ends:
        pass
    return rippled(x)


def rippled(x):
    return np.sum((x - 1.1) ** 2 - 10 * np.cos(2 * np.pi * x)) + x[0] * x[1]


def most_gain(method):
    """Of two workers that cost nothing to feed. Points that depend on each other cannot be shared."""
    sizes = []

    def batch(points):
        sizes.append(len(points))
        return [rippled(x) for x in points]

    ours(batch, 10, method, max_evals=6000, vectorized=True)(0)
    return sum(sizes) / sum((size + 1) // 2 for size in sizes)


def workers():
    rows = []
    for method in METHODS:
        alone, shared = (ours(slow, 10, method, max_evals=6000, workers=count) for count in (1, 2))
        ours(shifted, 10, method, max_evals=6000, workers=2)(0)
        (count, one), (same_count, two) = timed(lambda run=alone: run(0)), timed(lambda run=shared: run(0))
        assert count == same_count
        began = time.process_time()
        count = ours(shifted, 10, method, max_evals=20_000, workers=2)(0)
        own = (time.process_time() - began) / count
        rows.append([method, f"{one / two:.2f}x", f"{most_gain(method):.2f}x", duration(own), f"{0.005 / own:.0f}"])
    heading = [
        "Method",
        "Two workers over one",
        "The most that its batches allow",
        "The driver's own time for each evaluation",
        "Workers that it can feed",
    ]
    print_table("An objective of 5 ms, in 10 variables, for 6,000 evaluations", heading, rows)


def first_calls():
    script = (
        "import time, numpy as np, thalweg as tw; began = time.perf_counter();"
        "tw.minimize(lambda x: np.sum((x - 1)**4), bounds=[(-5, 5)] * 2, method={!r}, rng=0);"
        "print(time.perf_counter() - began)"
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"THALWEG_CACHE_DIR": folder}

        def seconds(method):
            return duration(
                float(subprocess.check_output([sys.executable, "-c", script.format(method)], env=environment))
            )

        rows = [[method, seconds(method), seconds(method)] for method in ("global", "ga", "annealing")]
    print_table("The first call of a process, in this order", ["Method", "Compiling", "From the cache"], rows)


def main():
    parts = {"evaluations": evaluation_costs, "workers": workers, "first": first_calls}
    parser = parts_parser(__doc__, parts)
    for part in chosen_parts(parser, parser.parse_args(), parts, ()):
        part()


if __name__ == "__main__":
    main()
