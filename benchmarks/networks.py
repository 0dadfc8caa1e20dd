"""Networks beside scikit-learn's and a PyTorch Levenberg-Marquardt, on one thread.

Each split holds a fifth of the rows back. Peers get scaled inputs and targets; the expert's scikit-learn is L-BFGS with
max_iter=2000 and tol=1e-8. The defaults were chosen on the three UCI sets, Friedman's first and third, and diabetes.
"""

import importlib.util
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from harness import chosen_parts, duration, parts_parser, print_table, timed
from sklearn import datasets, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from thalweg.neural import MLPClassifier, MLPRegressor, TopologySearch

SPLITS = 10
EXPERT = {"activation": "tanh", "solver": "lbfgs", "max_iter": 2000, "tol": 1e-8}


def regression_sets(folder):
    for name in ("concrete", "energy", "yacht"):
        table = pd.read_csv(folder / "regression" / f"{name}.csv").to_numpy()
        yield name, table[:, :-1], table[:, -1]
    # Simulated, and not used in tuning
    rng = np.random.default_rng(1)
    yield "Friedman 2*", *datasets.make_friedman2(600, noise=30, random_state=1)
    angles = rng.uniform(-np.pi / 2, np.pi / 2, (2000, 4))
    yield "robot arm*", angles, np.abs(np.exp(1j * angles.cumsum(axis=1)).sum(axis=1) - 2j) + rng.normal(0, 0.05, 2000)
    r = rng.uniform(
        [0.05, 100, 63e3, 990, 63, 700, 1120, 9855], [0.15, 5e4, 116e3, 1110, 116, 820, 1680, 12045], (300, 8)
    ).T
    log = np.log(r[1] / r[0])
    flow = 2 * np.pi * r[2] * (r[3] - r[5]) / (log * (1 + 2 * r[6] * r[2] / (log * r[0] ** 2 * r[7]) + r[2] / r[4]))
    yield "borehole*", r.T, flow + rng.normal(0, 1, 300)


class TorchLM:
    """torch-levenberg-marquardt on the whole batch, for 100 steps."""

    def __init__(self, units, seed):
        self.units, self.seed = units, seed

    def fit(self, X, y):
        import torch
        import torch_levenberg_marquardt as tlm

        torch.set_num_threads(1)
        torch.manual_seed(self.seed)
        self.inputs, self.centre, self.spread = StandardScaler().fit(X), y.mean(), y.std()
        self.model = torch.nn.Sequential(
            torch.nn.Linear(X.shape[1], self.units), torch.nn.Tanh(), torch.nn.Linear(self.units, 1)
        )
        trainer = tlm.training.LevenbergMarquardtModule(self.model, tlm.loss.MSELoss())
        batch = (
            torch.tensor(self.inputs.transform(X)).float(),
            torch.tensor((y[:, None] - self.centre) / self.spread).float(),
        )
        for _ in range(100):
            if trainer.training_step(*batch)[2]:
                break
        return self

    def predict(self, X):
        inputs = self.model[0].weight.new_tensor(self.inputs.transform(X))
        return self.model(inputs).detach().numpy()[:, 0] * self.spread + self.centre


def scaled(**settings):
    pipeline = make_pipeline(StandardScaler(), neural_network.MLPRegressor(**settings))
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def compared(makers, X, y, measure, stratify=None):
    """Each maker's mean seconds and mean test figure. They take turns on each split."""
    figures = {name: [] for name in makers}
    for seed in range(SPLITS):
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=seed, stratify=stratify)
        for name, make in makers.items():
            model, seconds = timed(lambda make=make, seed=seed, a=X_train, b=y_train: make(seed).fit(a, b))
            figures[name].append((seconds, measure(model.predict(X_test), y_test)))
    return {name: np.mean(pairs, axis=0) for name, pairs in figures.items()}


def regression(options):
    rows = []
    for units in (10, 30):
        makers = {
            "Thalweg": lambda seed, units=units: MLPRegressor(units, random_state=seed),
            "scikit-learn, expert": lambda seed, units=units: scaled(
                hidden_layer_sizes=units, random_state=seed, **EXPERT
            ),
            "scikit-learn, defaults": lambda seed, units=units: scaled(hidden_layer_sizes=units, random_state=seed),
        }
        if importlib.util.find_spec("torch_levenberg_marquardt"):
            makers["PyTorch LM"] = lambda seed, units=units: TorchLM(units, seed)
        for make in makers.values():
            make(0).fit(np.eye(9), np.arange(9.0))
        for name, X, y in regression_sets(options.data):
            (seconds, error), *peers = compared(makers, X, y, lambda a, b: np.sqrt(np.mean((a - b) ** 2))).values()
            cells = [f"{theirs / seconds:.1f}x, {error / their_error:.2f}" for theirs, their_error in peers]
            rows.append([units, name, f"{duration(seconds)}, {error:.3g}", *cells])
    note = "Ours: the time and the test RMSE. For a peer: its time over ours, and our RMSE over its. * is not tuned to."
    print_table("Regression", ["Units", "Data", *makers], rows, note)


def classification(options):
    makers = {
        "Thalweg": lambda seed: MLPClassifier(random_state=seed),
        "scikit-learn, expert": lambda seed: make_pipeline(
            StandardScaler(), neural_network.MLPClassifier(hidden_layer_sizes=10, random_state=seed, **EXPERT)
        ),
    }
    for make in (*makers.values(), lambda seed: MLPClassifier(solver="lbfgs")):
        make(0).fit(np.eye(4), [0, 1, 0, 1])
    rows = []
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        figures = compared(makers, X, y, lambda a, b: np.mean(a == b), y).values()
        rows.append([name, *(f"{accuracy:.1%}, {duration(seconds)}" for seconds, accuracy in figures)])
    print_table("Classification, 10 units", ["Data", *makers], rows)


def teacher(seed):
    """Simulated data from a network with three hidden units that differ clearly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 4))
    hidden = np.tanh(X @ (1.5 * np.linalg.qr(rng.normal(size=(4, 3)))[0]) + rng.normal(0, 0.5, 3))
    return X, hidden @ (rng.uniform(1, 2, 3) * rng.choice([-1, 1], 3)) + rng.normal(0, 0.05, 500)


def others(options):
    x = np.linspace(0, 6 * np.pi, 200)[:, None]
    worst = min(
        MLPRegressor(random_state=seed).fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) for seed in range(200)
    )
    searches, seconds = timed(lambda: [TopologySearch(random_state=seed).fit(*teacher(seed)) for seed in range(30)])
    hits = sum(3 <= sum(search.hidden_layer_sizes_) <= 5 for search in searches)
    X, y = datasets.make_friedman1(10**6, 8, noise=1, random_state=0)
    tracemalloc.start()
    model, long = timed(lambda: MLPRegressor(random_state=0).fit(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rows = [
        ["A sine over three periods, the worst of 200 seeds", f"R^2 = {worst:.5f}"],
        ["`TopologySearch` picks 3 to 5 units for data from 3", f"{hits} of 30, in {duration(seconds / 30)} each"],
        [
            "10^6 rows of 8 inputs, 101 weights",
            f"{peak / 1e6:.0f} MB beside {(X.nbytes + y.nbytes) / 1e6:.0f} MB of data (a Jacobian takes 808 MB); "
            f"{duration(long)} for {model.n_iter_} iterations",
        ],
    ]
    print_table("Others", ["Case", "Result"], rows)


def main():
    parts = {"regression": regression, "classification": classification, "others": others}
    parser = parts_parser(__doc__, parts)
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for part in chosen_parts(parser, options, parts, ["regression"]):
            part(options)


if __name__ == "__main__":
    main()
