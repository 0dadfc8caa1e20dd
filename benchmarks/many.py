"""`fit_many` beside a loop of curve_fit and batched JAX, its growth with the stack, and shared fits beside lmfit.

All data is simulated. The best minimum of a curve is the lowest that anything here found, a descent from the truth
included. Thalweg and JAX use all cores; the loop of curve_fit uses one.
"""

import subprocess
import sys
import warnings
from typing import NamedTuple

import numpy as np
from harness import duration, interleaved_seconds, print_table, script_parser, timed
from scipy.optimize import curve_fit

import thalweg as tw

X = np.linspace(0, 10, 100)


class Family(NamedTuple):
    model: object  # takes the array module last
    ranges: list
    noise: float = 0.05

    def function(self, xp=np):
        return lambda x, *values: self.model(x, *values, xp)

    @property
    def start(self):
        return np.mean(self.ranges, axis=1)

    def draw(self, count, seed=0):
        rng = np.random.default_rng(seed)
        truth = rng.uniform(*np.transpose(self.ranges), (count, len(self.ranges)))
        return truth, self.function()(X, *truth.T[..., None]) + rng.normal(0, self.noise, (count, X.size))


def gaussian(x, a, m, s, c, xp):
    return a * xp.exp(-((x - m) ** 2) / (2 * s**2)) + c


def lorentzian(x, a, m, w, c, xp):
    return a / (1 + ((x - m) / w) ** 2) + c


def sigmoid(x, a, m, w, c, xp):
    return a / (1 + xp.exp(-(x - m) / w)) + c


def sine(x, a, w, phi, c, xp):
    return a * xp.sin(w * x + phi) + c


def two_decays(x, a, k, b, q, xp):
    return a * xp.exp(-k * x) + b * xp.exp(-q * x)


def two_peaks(x, a, m, s, b, n, t, c, xp):
    return gaussian(x, a, m, s, c, xp) + gaussian(x, b, n, t, 0, xp)


def ringing(x, a, k, w, phi, xp):
    return a * xp.exp(-k * x) * xp.cos(w * x + phi)


# One start serves the first four. The others vary too much for any.
NEAR = {
    "Gaussian": Family(gaussian, [(1, 3), (4, 6), (0.6, 1.4), (0, 1)]),
    "Lorentzian": Family(lorentzian, [(1, 3), (4, 6), (0.6, 1.4), (0, 1)]),
    "Sigmoid": Family(sigmoid, [(1, 3), (3, 7), (0.4, 1.2), (0, 1)]),
    "Two decays": Family(two_decays, [(2, 4), (1.5, 3), (1, 2), (0.1, 0.3)], 0.02),
}
WIDE = {
    "Narrow peak anywhere": Family(gaussian, [(0.5, 3), (0.5, 9.5), (0.15, 0.6), (0, 1)], 0.1),
    "Sine, 1 to 30 cycles": Family(sine, [(0.5, 3), (0.6, 19), (-3, 3), (0, 1)], 0.2),
    "Ringing": Family(ringing, [(1, 3), (0.1, 0.6), (2, 12), (-3, 3)], 0.1),
    "Two peaks, 7 parameters": Family(two_peaks, [(1, 3), (2, 4.5), (0.3, 0.8), (1, 3), (5.5, 8), (0.3, 0.8), (0, 1)]),
}


def rss_of(family, values, Y):
    return np.nan_to_num(np.square(family.function()(X, *np.transpose(values)[..., None]) - Y).sum(axis=1), nan=np.inf)


def loop(family, Y, starts):
    def one(y, start):
        try:
            return curve_fit(family.function(), X, y, start)[0]
        except RuntimeError:
            return np.full(len(start), np.nan)

    return np.array(
        [one(y, start) for y, start in zip(Y, np.broadcast_to(starts, (len(Y), len(family.ranges))), strict=True)]
    )


def ours(family, Y, start, **options):
    result = tw.fit_many(family.function(), X, Y, start, n_params=len(family.ranges), **options)
    return np.transpose(list(result.params.values()))


def batched_jax(family):
    """A plain Levenberg-Marquardt with standard errors, compiled once and mapped over the curves."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    model = family.function(jnp)

    def fit(y):
        def residuals(values):
            return model(X, *values) - y

        def step(state):
            values, rss, damping, count, _ = state
            jacobian = jax.jacfwd(residuals)(values)
            gram = jacobian.T @ jacobian
            trial = values - jnp.linalg.solve(gram + damping * jnp.diag(jnp.diag(gram)), jacobian.T @ residuals(values))
            new = jnp.sum(residuals(trial) ** 2)
            is_lower, is_done = new < rss, jnp.abs(rss - new) < 1e-8 * rss
            kept = jnp.where(is_lower, trial, values), jnp.where(is_lower, new, rss)
            return *kept, damping * jnp.where(is_lower, 0.1, 10), count + 1, is_done

        start = jnp.asarray(family.start)
        first = start, jnp.sum(residuals(start) ** 2), 1e-3, 0, False
        values = jax.lax.while_loop(lambda state: ~state[4] & (state[3] < 60), step, first)[0]
        jacobian = jax.jacfwd(residuals)(values)
        return values, jnp.diag(jnp.linalg.inv(jacobian.T @ jacobian))

    solve = jax.jit(jax.vmap(fit))
    # Batches that fit the cache, and that do not all wait for one slow curve, are faster than one large batch.
    return lambda Y: np.concatenate([np.asarray(solve(part)[0]) for part in Y.reshape(-1, 500, X.size)])


def speed(options):
    rows, count, few = [], options.curves, 1000
    for name, family in (NEAR | WIDE).items():
        truth, Y = family.draw(count)
        is_near = name in NEAR
        starts = family.start if is_near else truth[:few] * 1.02
        calls = {"loop": lambda: loop(family, Y[:few], starts), "none": lambda: ours(family, Y, None)}  # noqa: B023
        calls["start"] = lambda: ours(family, Y, family.start)  # noqa: B023
        if is_near:
            calls["jax"] = lambda solve=batched_jax(family): solve(Y[:10_000])  # noqa: B008, B023
        found = {key: rss_of(family, values := call(), Y[: len(values)]) for key, call in calls.items()}
        best = np.minimum.reduce(
            [found["none"], found["start"], rss_of(family, ours(family, Y, truth, search="local"), Y)]
        )
        best[:few] = np.minimum(best[:few], rss_of(family, loop(family, Y[:few], truth[:few]), Y[:few]))
        seconds = {key: total / len(found[key]) for key, total in interleaved_seconds(calls, 3).items()}
        right = {key: f"{np.mean(rss <= best[: len(rss)] * (1 + 1e-5)):.2%}" for key, rss in found.items()}
        row = [name, f"{duration(seconds['loop'])}, {right['loop']}"]
        row += [
            f"{duration(seconds[key])}, {seconds['loop'] / seconds[key]:.1f}x, {right[key]}"
            for key in ("start", "none")
        ]
        rows.append([*row, f"{seconds['jax'] / seconds['start']:.1f}x ({right['jax']})" if is_near else ""])
    heading = ["Curves", "Loop of `curve_fit`", "One start for all", "No start", "With a start, beside JAX"]
    note = f"{count:,} curves of 100 points: time for each, speed beside the loop, and share at the best minimum."
    print_table(
        "Many curves", heading, rows, note + " In the last four rows the loop starts 2% from each curve's truth."
    )


_GROWTH = """
import psutil, sys, threading, time, numpy as np, thalweg as tw
x, rng, Y = np.linspace(0, 10, 100), np.random.default_rng(0), np.empty((int(sys.argv[1]), 100))
for part in Y.reshape(-1, 1000, 100):
    a, m, s, c = rng.uniform([1, 4, 0.6, 0], [3, 6, 1.4, 1], (1000, 4)).T[..., None]
    part[:] = rng.normal(a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c, 0.05)
fit = lambda Y: tw.fit_many("a*exp(-(x - m)^2/(2*s^2)) + c", x, Y, [2, 5, 1, 0.5] if sys.argv[2] == "start" else None)
fit(Y[:1000])
sizes, began = [], time.perf_counter()
(thread := threading.Thread(target=fit, args=[Y])).start()
while thread.is_alive():
    sizes.append(psutil.Process().memory_info().rss)
    thread.join(0.02)
seconds, peak = time.perf_counter() - began, max(sizes)
print(seconds, (peak - Y.nbytes - 12 * 8 * len(Y)) / 1e6)
"""


def growth(_):
    rows = []
    for count in (10**4, 10**5, 10**6):
        runs = [[sys.executable, "-c", _GROWTH, str(count), mode] for mode in ("start", "none")]
        figures = [map(float, subprocess.check_output(run).split()) for run in runs]
        rows.append([f"{count:,}", *(f"{duration(seconds / count)}, {memory:.0f} MB" for seconds, memory in figures)])
    note = "Time for each curve, and the whole process's peak memory less the input and the output."
    print_table("Growth", ["Curves", "With a start", "No start"], rows, note)


DOSE = "bottom + (top - bottom)/(1 + (x/ec50)^hill)"
DOSE_START = {"bottom": 0.0, "top": 90.0, "ec50": 1.0, "hill": 1.0}


def doses(n_groups):
    rng, x = np.random.default_rng(0), np.geomspace(0.01, 100, 16)
    bottom, ec50 = rng.uniform(0, 20, (n_groups, 1)), rng.lognormal(0, 0.8, (n_groups, 1))
    y = bottom + (100 - bottom) / (1 + (x / ec50) ** 1.3) + rng.normal(0, 3, (n_groups, x.size))
    return x, y


def by_lmfit(x, y):
    """One vectorized residual over all the groups, which is faster than the manual's loop."""
    import lmfit

    params = lmfit.create_params(top=DOSE_START["top"], hill=DOSE_START["hill"])
    params.add_many(*((f"{name}{k}", DOSE_START[name]) for name in ("bottom", "ec50") for k in range(len(y))))

    def residuals(params):
        values = np.array([parameter.value for parameter in params.values()])
        (top, hill), (bottom, ec50) = values[:2], values[2:].reshape(2, -1, 1)
        return (bottom + (top - bottom) / (1 + np.abs(x / ec50) ** hill) - y).ravel()

    return lmfit.minimize(residuals, params).chisqr


def groups(options):
    rows = []
    for count in (10, 100, 300, 1000, 10_000):
        x, y = doses(count)
        table = {"x": np.tile(x, count), "y": y.ravel(), "drug": np.arange(count).repeat(x.size)}
        calls = {
            key: lambda start=start, table=table: (
                tw.fit(DOSE, data=table, by="drug", shared=["top", "hill"], start=start).rss
            )
            for key, start in (("start", DOSE_START), ("none", None))
        }
        found, seconds = [call() for call in calls.values()], interleaved_seconds(calls, 3 if count <= 1000 else 1)
        row = [f"{count:,}", duration(seconds["start"]), duration(seconds["none"]), "", ""]
        if count <= options.lmfit_up_to:
            rss, taken = timed(lambda x=x, y=y: by_lmfit(x, y))
            row[3:] = (
                duration(taken),
                f"{taken / seconds['start']:,.0f}x" + " (differs)" * (not np.allclose(found, rss, rtol=1e-6)),
            )
        rows.append(row)
    note = "Dose-response curves of 16 points, with two shared parameters and two for each group; errors included."
    print_table(
        "Shared parameters", ["Groups", "With a start", "No start", "lmfit, from that start", "Ratio"], rows, note
    )


if __name__ == "__main__":
    parser = script_parser(__doc__)
    parser.add_argument("--curves", type=int, default=50_000)
    parser.add_argument("--lmfit-up-to", type=int, default=1000, help="groups; 1,000 take minutes")
    parser.add_argument("--only", choices=["speed", "growth", "groups"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in (speed, growth, groups):
        if arguments.only in (None, part.__name__):
            part(arguments)
