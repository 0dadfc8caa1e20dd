"""Every feature through every interface beside its fastest peer, the worst ratio first.

The models and data are simulated, and the slowest rows guide the tuning of the code. The contenders take turns, with
kernels cached and BLAS on one thread. A row whose answers do not agree is marked. Memory is the peak of our call's own
allocations, as tracemalloc sees them. For a row under 2x, the calls that each side makes of the user's functions are
timed alone, which gives the most speed that is possible with so many calls. In two rows it is a library's work instead.
"""

import math
import re
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.optimize as so
import scipy.special as sp
from floors import calls_made_by, replay, users
from harness import duration, interleaved_seconds, print_table, script_parser, timed
from scipy.integrate import odeint
from scipy.linalg import cholesky
from threadpoolctl import threadpool_limits

import thalweg as tw

# A formula, the same as a function, and the truth.
MODELS = {
    "line": ("a*x + b", lambda x, a, b: a * x + b, (2, 1)),
    "power": ("a*x^b + c", lambda x, a, b, c: a * x**b + c, (1.5, 0.6, 1)),
    "chirp": ("a*cos(w*x + q*x^2) + c", lambda x, a, w, q, c: a * np.cos(w * x + q * x**2) + c, (2, 0.7, 0.02, 1)),
    "erf step": ("a*erf((x - m)/w) + c", lambda x, a, m, w, c: a * sp.erf((x - m) / w) + c, (2, 5, 1.2, 3)),
    "Bessel": ("a*j0(k*x) + c", lambda x, a, k, c: a * sp.j0(k * x) + c, (3, 0.9, 2)),
    "tanh": ("a*tanh(k*x) + b*x", lambda x, a, k, b: a * np.tanh(k * x) + b * x, (3, 0.7, 0.2)),
}

for _, model, _ in MODELS.values():
    users(model)


def sample(function, truth, size, level=0.03):
    x = np.linspace(0.1, 10, size)
    return (
        x,
        function(x, *truth) + np.random.default_rng(size).normal(0, level, size),
        [1.03 * value for value in truth],
    )


def values(result):
    return list(result.params.values())


def scipy_fit(function, x, y, start, **options):
    return lambda: so.curve_fit(function, x, y, start, **options)[0]


def single_fits(largest):
    for name, (formula, function, truth) in MODELS.items():
        for size in (10, 100, 10_000, *[largest] * (name in ("power", "erf step"))):
            x, y, start = sample(function, truth, size)
            peer = {"curve_fit": scipy_fit(function, x, y, start)}
            case = f"{name}, {size:,} points"
            yield f"fit, formula: {case}", lambda f=formula, x=x, y=y, s=start: values(tw.fit(f, x, y, start=s)), peer
            if size in (100, 10_000):
                yield (
                    f"fit, function: {case}",
                    lambda f=function, x=x, y=y, s=start: values(tw.fit(f, x, y, start=s)),
                    peer,
                )
            if size < largest:
                yield f"curve_fit: {case}", lambda f=function, x=x, y=y, s=start: tw.curve_fit(f, x, y, s)[0], peer
        x, y, start = sample(function, truth, 100)
        ours, peer = (partial(fit, function, x, y, start, bounds=(0, 20)) for fit in (tw.curve_fit, so.curve_fit))
        yield (
            f"curve_fit, bounds: {name}, 100 points",
            lambda ours=ours: ours()[0],
            {"curve_fit": lambda peer=peer: peer()[0]},
        )


def peaks(x, *p):
    return sum(p[k] / (1 + ((x - p[k + 1]) / p[k + 2]) ** 2) for k in range(0, len(p), 3))


def wide_fits(_):
    for count, size in ((4, 500), (20, 2000)):
        truth = np.ravel([(1 + k % 3, 0.3 + 9.5 * (k + 0.5) / count, 1 / count) for k in range(count)])
        x, y, _ = sample(peaks, truth, size)
        start = list(truth + np.tile([0.1, 0.2 / count, 0.1 / count], count))
        ours = partial(tw.curve_fit, peaks, x, y, start)
        yield (
            f"curve_fit: {3 * count} parameters",
            lambda ours=ours: ours()[0],
            {"curve_fit": scipy_fit(peaks, x, y, start)},
        )


@users
def looped(x, a, b, c):
    return np.array([a * math.pow(one, b) + c for one in x])


@users
def integrated(x, rate, limit, first):
    return odeint(lambda y, _: rate * y * (1 - y / limit), first, x)[:, 0]


@users
def interpolated(x, a, shift, width, c):
    knots = np.linspace(-8, 8, 500)
    return a * np.interp((x - shift) / width, knots, np.exp(-(knots**2))) + c


@users
def power_law(p, x):
    return p[0] * x ** p[1] + p[2]


def black_boxes(_):
    for name, function, truth, size in (
        ("a Python loop", looped, MODELS["power"][2], 100),
        ("an ODE", integrated, (0.9, 5, 0.2), 100),
        ("a table's values", interpolated, (2, 5, 1.5, 1), 100_000),
    ):
        x, y, start = sample(function, truth, size)
        yield (
            f"fit, black box: {name}, {size:,} points",
            lambda f=function, x=x, y=y, s=start: values(tw.fit(f, x, y, start=s)),
            {"curve_fit": scipy_fit(function, x, y, start)},
        )
    for size in (100, 100_000):
        x, y, start = sample(*MODELS["power"][1:], size)
        residuals = partial(lambda x, y, p: power_law(p, x) - y, x, y)
        peer = {"least_squares": lambda f=residuals, s=start: so.least_squares(f, s, method="lm").x}
        yield f"matlab.lsqcurvefit: {size:,} points", partial(tw.matlab.lsqcurvefit, power_law, start, x, y), peer
        yield f"least_squares, function: {size:,} points", lambda f=residuals, s=start: tw.least_squares(f, s).x, peer
        compiled = tw.jit(residuals)
        yield f"least_squares, jit: {size:,} points", lambda f=compiled, s=start: tw.least_squares(f, s).x, peer


def noises(_):
    from iminuit import Minuit
    from iminuit.cost import LeastSquares, poisson_chi2

    formula, function, truth = MODELS["erf step"]
    for size in (100, 10_000):
        x, y, start = sample(function, truth, size)
        counts, spoilt = (
            np.random.default_rng(0).poisson(function(x, *truth)).astype(float),
            y + (np.random.default_rng(1).random(size) < 0.06),
        )
        fit = partial(tw.fit, formula, x, start=start)
        scale = 1.345 * fit(spoilt, loss="huber").estimate.posed.noise.knob

        def by_minuit(x=x, counts=counts, start=start):
            return list(Minuit(lambda *p: poisson_chi2(counts, function(x, *p).clip(1e-9)), *start).migrad().values)

        def by_minos(x=x, y=y, start=start):
            found = Minuit(LeastSquares(x, y, 0.03, function), *start).migrad().minos(cl=0.95)
            return [found.values[name] + found.merrors[name].upper for name in found.parameters]

        yield (
            f"fit, counts: {size:,} points",
            lambda fit=fit, y=counts: values(fit(y, noise="poisson")),
            {"iminuit": by_minuit},
        )
        peer = {
            "curve_fit, given the scale": scipy_fit(
                function, x, spoilt, start, method="trf", loss="huber", f_scale=scale
            )
        }
        yield f"fit, Huber's loss: {size:,} points", lambda fit=fit, y=spoilt: values(fit(y, loss="huber")), peer
        ours = lambda fit=fit, y=y: [high for _, high in fit(y, sigma=0.03).intervals().values()]  # noqa: E731
        yield f"fit and intervals: {size:,} points", ours, {"iminuit": by_minos}
    x, y, start = sample(function, truth, 300)
    matrix = 1e-3 * 0.5 ** np.abs(np.subtract.outer(np.arange(300), np.arange(300)))
    y = np.random.default_rng(0).multivariate_normal(function(x, *truth), matrix)
    peer = {"curve_fit": scipy_fit(function, x, y, start, sigma=matrix)}
    ours = lambda: values(tw.fit(formula, x, y, start=start, sigma=matrix))  # noqa: E731
    yield "fit, covariance matrix: 300 points", ours, peer, partial(cholesky, matrix, lower=True, check_finite=False)


def bands_and_surfaces(_):
    import lmfit

    formula, function, truth = MODELS["power"]
    x, y, _ = sample(function, truth, 200)
    ours, theirs = tw.fit(formula, x, y), lmfit.Model(function).fit(y, x=x, a=1, b=1, c=1)
    for size in (200, 20_000):
        new = np.linspace(1, 9, size)
        peer = {"lmfit": lambda new=new: theirs.eval_uncertainty(x=new, sigma=0.95)}
        yield f"band: {size:,} points", lambda new=new: np.diff(ours.band(new), axis=0)[0] / 2, peer
    a, b = np.meshgrid(np.linspace(1, 2, 200), np.linspace(0.4, 0.8, 200))
    peer = {
        "NumPy": lambda: [
            np.square(function(x, *pair, ours.params["c"]) - y).sum(axis=1)
            for pair in zip(a[..., None], b[..., None], strict=True)
        ]
    }
    yield "surface: 200 by 200", lambda: ours.rss_at({"a": a, "b": b}), peer


def groups_and_stacks(_):
    formula, function, truth = MODELS["tanh"]
    x, _, start = sample(function, truth, 40)
    for count in (20, 2000):
        Y = function(x, *truth) + np.random.default_rng(0).normal(0, 0.03, (count, 40))
        peer = {"a loop of curve_fit": lambda Y=Y: [so.curve_fit(function, x, y, start)[0][1] for y in Y]}
        yield f"fit_many: {count:,} curves", lambda Y=Y: tw.fit_many(formula, x, Y, start).params["k"], peer
        table = pd.DataFrame({"x": np.tile(x, count), "y": Y.ravel(), "run": np.arange(count).repeat(40)})
        peer = {
            "groupby and curve_fit": lambda t=table: [
                so.curve_fit(function, g.x.values, g.y.values, start)[0][1] for _, g in t.groupby("run")
            ]
        }
        yield (
            f"fit, by: {count:,} groups",
            lambda t=table: [r.params["k"] for r in tw.fit(formula, data=t, by="run", start=start).values()],
            peer,
        )


_SCRIPT = """import sys, lmfit, numpy as np
x, y = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1).T
print(lmfit.Model(lambda x, a, b, c: a * x**b + c).fit(y, x=x, a=1.5, b=0.6, c=1).fit_report())"""


def files(_):
    formula, function, truth = MODELS["power"]
    with tempfile.TemporaryDirectory() as folder:
        for size in (200, 10**6):
            x, y, start = sample(function, truth, size)
            pd.DataFrame({"x": x, "y": y}).to_csv(path := Path(folder, f"{size}.csv"), index=False, float_format="%.8g")
            peer = {
                "pandas and curve_fit": lambda path=path, s=start: so.curve_fit(
                    function, *pd.read_csv(path).to_numpy().T, s
                )[0]
            }
            yield (
                f"fit, from a file: {size:,} rows",
                lambda path=path, s=start: values(tw.fit(formula, data=path, start=s)),
                peer,
                partial(pd.read_csv, path),
            )

        def run(*arguments):
            return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).returncode

        peer = {"an lmfit script, with a start": partial(run, "-c", _SCRIPT, Path(folder, "200.csv"))}
        yield (
            "the whole command, no start",
            partial(run, "-m", "thalweg", "fit", Path(folder, "200.csv"), formula),
            peer,
        )


@users
def valley(x):
    return np.sum((x[1:] - np.cos(x[:-1])) ** 2) + np.sum(np.cosh(0.5 * x - 0.3))


@users
def valley_slope(x):
    gaps = 2 * (x[1:] - np.cos(x[:-1]))
    return 0.5 * np.sinh(0.5 * x - 0.3) + np.append(0, gaps) + np.append(gaps * np.sin(x[:-1]), 0)


def minimizers(_):
    compiled = tw.jit(valley)
    for size in (2, 30, 1000):
        x0 = np.linspace(-1, 2, size)
        peer = {"L-BFGS-B": lambda x0=x0: so.minimize(valley, x0, jac=valley_slope, method="L-BFGS-B", tol=1e-12).fun}
        yield (
            f"minimize, function: {size:,} variables",
            lambda x0=x0: tw.minimize(valley, x0, grad=valley_slope).fun,
            peer,
        )
        yield f"minimize, jit: {size:,} variables", lambda x0=x0: tw.minimize(compiled, x0).fun, peer
    x0 = np.linspace(-1, 2, 8)
    yield (
        "matlab.fminunc: 8 variables",
        lambda: tw.matlab.fminunc(valley, x0, nargout=2)[1],
        {"L-BFGS-B": lambda: so.minimize(valley, x0, method="L-BFGS-B", tol=1e-12).fun},
    )
    yield (
        "SciPy's minimize, our BFGS: 8 variables",
        lambda: so.minimize(valley, x0, method=tw.BFGS()).fun,
        {"its BFGS": lambda: so.minimize(valley, x0).fun},
    )
    ball = {"type": "ineq", "fun": room_in_ball}
    for size in (2, 8, 30, 100):
        x0 = np.linspace(-1, 2, size)
        peer = {"SLSQP": lambda x0=x0: so.minimize(valley, x0, constraints=ball, tol=1e-10).fun}
        for name, function in (("function", valley), ("jit", compiled)):
            ours = lambda f=function, x0=x0: tw.minimize(f, x0, constraints=ball).fun  # noqa: E731
            yield f"minimize, {name}, a constraint: {size} variables", ours, peer


@users
def room_in_ball(x):
    return len(x) / 8 - x @ x


@users
def rugged(x):
    return np.sum((x - 0.7) ** 2 - np.cos(9 * (x - 0.7))) + 0.1 * np.sum(np.diff(x) ** 2)


def over_seeds(search):
    return lambda: [search(rng=seed).fun for seed in range(5)]


def to_target(box, target):
    """SciPy's searches, stopped as soon as they are there."""
    evolve = partial(
        so.differential_evolution,
        rugged,
        box,
        tol=0,
        polish=False,
        callback=lambda intermediate_result: intermediate_result.fun <= target,
    )
    anneal = partial(so.dual_annealing, rugged, box, callback=lambda _, value, __: value <= target)
    return {"differential_evolution": over_seeds(evolve), "dual_annealing": over_seeds(anneal)}


def searches(_):
    for size in (2, 6):
        box = [(-3, 4)] * size
        peer = {
            "differential_evolution": lambda box=box: so.differential_evolution(rugged, box, rng=0).fun,
            "dual_annealing": lambda box=box: so.dual_annealing(rugged, box, rng=0).fun,
        }
        for name, function in (("function", rugged), ("jit", tw.jit(rugged))):
            ours = lambda f=function, box=box: tw.minimize(f, bounds=box, rng=0).fun  # noqa: E731
            yield f"global search, {name}: {size} variables", ours, peer
            reach = partial(tw.minimize, function, bounds=box, target=1e-6 - size)
            yield f"global search to a target, {name}: {size} variables", over_seeds(reach), to_target(box, 1e-6 - size)
    for name in ("chirp", "erf step"):
        formula, function, truth = MODELS[name]
        x, y, _ = sample(function, truth, 300)
        box = [(value / 10, value * 10) for value in truth]

        def cost(p, function=function, x=x, y=y):
            return np.square(function(x, *p[..., None]) - y).sum(axis=-1)

        evolve = partial(so.differential_evolution, cost, box, vectorized=True, updating="deferred", rng=0)
        peer = {"differential_evolution, given a box": lambda evolve=evolve: evolve().fun}
        yield f"fit, no start: {name}, 300 points", lambda f=formula, x=x, y=y: tw.fit(f, x, y).rss, peer


def estimators(_):
    from sklearn import neural_network

    expert = {"activation": "tanh", "solver": "lbfgs", "max_iter": 2000, "tol": 1e-6, "random_state": 0}
    for size in (300, 3000):
        X = np.random.default_rng(0).uniform(-1, 1, (size, 3))
        y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2 + np.random.default_rng(1).normal(0, 0.03, size)
        for name, target in (("MLPRegressor", y), ("MLPClassifier", y > 0.3)):
            ours, theirs = (
                partial(_trained_score, model, X, target)
                for model in (
                    getattr(tw.neural, name)(10, random_state=0),
                    getattr(neural_network, name)(hidden_layer_sizes=(10,), **expert),
                )
            )
            yield f"{name}: {size:,} rows", ours, {"scikit-learn": theirs}


def _trained_score(model, X, y):
    return model.fit(X, y).score(X, y)


PARTS = (
    single_fits,
    wide_fits,
    black_boxes,
    noises,
    bands_and_surfaces,
    groups_and_stacks,
    files,
    minimizers,
    searches,
    estimators,
)


def measure(name, ours, peers, shared_work=None):
    answers = {key: timed(call) for key, call in {"ours": ours, **peers}.items()}
    is_long = max(seconds for _, seconds in answers.values()) > 1.5
    seconds = interleaved_seconds({"ours": ours, **peers}, 1 if is_long else 5, 0.01)
    fastest = min(peers, key=seconds.get)
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    agrees = np.allclose(answers["ours"][0], answers[fastest][0], rtol=5e-3, atol=1e-6)
    ratio = seconds[fastest] / seconds["ours"]
    print(f"{ratio:8.2f}x {name}", file=sys.stderr, flush=True)
    return ratio, [
        name,
        duration(seconds["ours"]),
        fastest,
        f"{ratio:.2f}x" + " (differs)" * (not agrees),
        f"{peak / 1e6:.2f}",
        *(floor(ours, peers[fastest], shared_work) if ratio < 2 else ("", "")),
    ]


def floor(ours, peer, shared_work):
    """Both sides' counts of calls, and the speeds that would be left if those calls took all of our time."""
    if shared_work is not None:
        whole, alone = interleaved_seconds({"whole": peer, "alone": shared_work}, 5, 0.01).values()
        return "", f"{whole / alone:.2f}x"
    made = [calls_made_by(work) for work in (ours, peer)]
    if not all(made):
        return "", ""
    whole, *alone = interleaved_seconds(dict(enumerate([peer, *(partial(replay, c) for c in made)])), 5, 0.01).values()
    return " / ".join(f"{len(calls):,}" for calls in made), " / ".join(f"{whole / part:.2f}x" for part in alone)


if __name__ == "__main__":
    parser = script_parser(__doc__)
    parser.add_argument("--match", default="", help="only the rows whose name this regular expression finds")
    parser.add_argument("--largest", type=int, default=10**7, help="points")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1, "blas"):
        rows = [measure(*case) for part in PARTS for case in part(options.largest) if re.search(options.match, case[0])]
    heading = ["Work", "Thalweg", "Peer", "Speed", "MB", "Calls, ours / its", "Most speed with so many"]
    print_table("Everything", heading, [row for _, row in sorted(rows)])
