"""The estimators, as their users call them. All data is simulated, but for scikit-learn's own."""

import json
import pickle
import tracemalloc

import matplotlib
import numpy as np
import pandas as pd
import pytest
from networks import teacher
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import thalweg as tw
from thalweg.neural import MLPClassifier, MLPRegressor, TopologySearch

RNG = np.random.default_rng(0)
X, FRESH = RNG.uniform(-1, 1, (2, 150, 2))
SMALL_SEARCH = {"population": 4, "generations": 2, "max_units": 6, "random_state": 0}
matplotlib.use("Agg")


def truth(x):
    return np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1]


Y = truth(X) + RNG.normal(0, 0.1, 150)


def miss(model):
    return np.sqrt(np.mean((model.predict(FRESH) - truth(FRESH)) ** 2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [MLPRegressor(), MLPClassifier(), TopologySearch(**SMALL_SEARCH)], ids=lambda e: type(e).__name__
)
def test_scikit_learns_checks(estimator):
    assert len(check_estimator(estimator)) > 50


@pytest.mark.parametrize(("x_unit", "y_unit", "offset"), [(1, 1, 0), (1e-9, 1e12, 0), (1e200, 1e-200, 0), (1, 1, 1e6)])
def test_a_sine_in_any_units(x_unit, y_unit, offset):
    x = np.linspace(0, 6 * np.pi, 200)
    inputs = (x_unit * x + offset)[:, None]
    for seed in range(20):
        predicted = MLPRegressor(random_state=seed).fit(inputs, y_unit * np.sin(x) + offset).predict(inputs)
        assert np.mean(((predicted - offset) / y_unit - np.sin(x)) ** 2) < 0.005


def test_the_estimated_penalty_keeps_a_large_network_from_overfitting():
    assert (
        miss(MLPRegressor(50, random_state=0).fit(X, Y))
        < 0.05
        < 0.1
        < miss(MLPRegressor(50, alpha=0, random_state=0).fit(X, Y))
    )


def test_a_linear_network_is_ridge_regression():
    scaled, target = (X - X.mean(axis=0)) / X.std(axis=0), (Y - Y.mean()) / Y.std()
    for solver in ("lm", "lbfgs", "cg"):
        model = MLPRegressor((), alpha=30, solver=solver, tol=1e-12, random_state=0).fit(scaled, target)
        assert model.coefs_[0].ravel() == pytest.approx(Ridge(30).fit(scaled, target).coef_, abs=1e-5)


SOLVERS = [
    "lm",
    "lbfgs",
    "bfgs",
    "cg",
    "newton",
    "gd",
    "momentum",
    "annealing",
    "ga",
    "de",
    "cmaes",
    "multistart",
    "global",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", [*SOLVERS, tw.GradientDescent(0.1, 0.9), tw.LBFGS(30)], ids=str)
@pytest.mark.parametrize("early_stopping", [False, True])
def test_every_method_trains(solver, early_stopping):
    model = MLPRegressor(6, solver=solver, early_stopping=early_stopping, random_state=0).fit(X, Y)
    assert miss(model) < (0.25 if early_stopping else 0.12) and model.solver_ == getattr(solver, "name", solver)
    assert len(model.loss_curve_) == model.n_iter_ + 1 and model.loss_curve_[-1] < model.loss_curve_[0]
    if not early_stopping:
        assert model.loss_ == pytest.approx(0.5 * np.mean((model.predict(X) - Y) ** 2) / Y.var())


def test_the_textbook_algorithm_evolves_weights_and_nelder_mead_descends():
    model = MLPRegressor(3, solver=tw.GeneticAlgorithm.textbook(generations=300), random_state=0).fit(X, Y)
    assert model.n_iter_ >= 300 and model.score(X, Y) > 0.8
    assert MLPRegressor(2, solver="nelder-mead", max_iter=20_000, random_state=0).fit(X, Y).score(X, Y) > 0.8


def test_training_that_goes_astray_or_is_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="learning rate"):
        assert np.isfinite(MLPRegressor(solver=tw.GradientDescent(50), random_state=0).fit(X, Y).predict(X)).all()
    for solver in ("lm", "lbfgs", "bfgs"):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            assert MLPRegressor(solver=solver, max_iter=3, random_state=0).fit(X, Y).n_iter_ == 3


def test_early_stopping_keeps_the_best_weights_and_has_no_penalty():
    model = MLPRegressor(40, early_stopping=True, n_iter_no_change=6, random_state=0).fit(X, Y)
    best = np.argmin(model.validation_loss_curve_)
    assert model.alpha_ == 0 and model.n_iter_ == best + 6
    with pytest.warns(ConvergenceWarning):
        cut = MLPRegressor(40, early_stopping=True, max_iter=int(best), random_state=0).fit(X, Y)
    assert cut.predict(X).tolist() == model.predict(X).tolist()
    assert [line.get_label() for line in model.plot().lines] == ["training", "validation", "kept"]


def test_a_large_network_moves_to_lbfgs():
    model = MLPRegressor((60, 50), random_state=0).fit(X, Y)
    assert model.solver_ == "lbfgs" and miss(model) < 0.06


@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu"])
def test_depth_several_outputs_and_coefficients_in_the_users_units(activation):
    inputs, targets = 100 * X + 7, np.column_stack([1e5 * Y, X[:, 0] ** 2 - 3])
    model = MLPRegressor((8, 5), activation, random_state=0).fit(inputs, targets)
    assert model.score(inputs, targets) > 0.95
    squash, signal = (
        {"tanh": np.tanh, "logistic": lambda z: 1 / (1 + np.exp(-z)), "relu": lambda z: z.clip(0)}[activation],
        inputs,
    )
    for k, (matrix, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        signal = (squash(signal) if k else signal) @ matrix + bias
    np.testing.assert_allclose(signal, model.predict(inputs), rtol=1e-8)


def test_sample_weights_and_the_order_of_rows():
    expected = MLPRegressor(random_state=0).fit(X, Y).predict(FRESH)
    assert MLPRegressor(random_state=0).fit(X[::-1], Y[::-1]).predict(FRESH).tolist() == expected.tolist()
    for weight in (1e-4, 1000):
        spoilt = MLPRegressor(random_state=0).fit(np.vstack([X, FRESH]), np.append(Y, -Y), np.repeat([weight, 0], 150))
        assert spoilt.predict(FRESH) == pytest.approx(expected, abs=1e-3)
    assert MLPRegressor(random_state=0).fit([[0], [0]], [0, 1], [0.3, 0.9]).predict([[0]]) == pytest.approx(
        0.75, abs=1e-3
    )


@pytest.mark.parametrize("kind", [MLPRegressor, MLPClassifier])
@pytest.mark.parametrize("options", [{}, {"early_stopping": True}, {"solver": "lbfgs"}])
def test_constant_columns_one_row_and_more_weights_than_rows(kind, options):
    make = lambda: kind(random_state=0, **options)  # noqa: E731
    assert make().fit([[1.0, 2.0]], [3]).predict([[5, 6]]).tolist() == [3]
    labels, padded = (X[:, 0] > 0).astype(int), np.column_stack([X, np.full(150, 0.1)])
    model = make().fit(padded, labels)
    assert (
        model.score(padded, labels) > 0.8
        and model.predict(padded * [1, 1, 99]).tolist() == model.predict(padded).tolist()
    )
    wide = np.random.default_rng(0).normal(size=(12, 40))
    assert make().fit(wide + 3 * labels[:12, None], labels[:12]).score(wide + 3 * labels[:12, None], labels[:12]) > 0.8


@pytest.mark.parametrize("options", [{}, {"early_stopping": True}])
def test_a_much_repeated_xor(options):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = MLPClassifier(random_state=0, **options).fit(corners.repeat(50, axis=0), np.repeat(list("abba"), 50))
    assert model.predict(corners).tolist() == list("abba")


@pytest.mark.parametrize("kind", [MLPRegressor, MLPClassifier])
def test_tiny_exact_tables_are_learnt(kind):
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    for seed in range(5):
        for table in ([0, 1, 1, 0], [0, 0, 0, 1]):
            assert kind(random_state=seed).fit(corners, table).predict(corners).round().tolist() == table


@pytest.mark.parametrize(("name", "least"), [("iris", 0.94), ("wine", 0.96), ("breast_cancer", 0.96), ("digits", 0.88)])
def test_classification(name, least):
    assert (
        cross_val_score(MLPClassifier(random_state=0), *getattr(datasets, f"load_{name}")(return_X_y=True), cv=3).mean()
        > least
    )


@pytest.mark.parametrize("kind", [MLPRegressor, MLPClassifier])
@pytest.mark.parametrize("bits", [3, 5, 6])
def test_parity(kind, bits):
    table = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    assert kind(random_state=0).fit(table, table.sum(axis=1) % 2).predict(table).round().tolist() == list(
        table.sum(axis=1) % 2
    )


def test_two_spirals_are_learnt_but_noise_is_not():
    turns = np.arange(97)
    arm = (104 - turns)[:, None] * np.column_stack([np.sin(turns * np.pi / 16), np.cos(turns * np.pi / 16)])
    spirals = np.vstack([arm, -arm]), np.repeat([0, 1], 97)
    assert MLPClassifier(30, random_state=0).fit(*spirals).score(*spirals) > 0.95
    for seed in range(4):
        rng = np.random.default_rng(seed)
        inputs, noise = rng.normal(size=(120, 8)), rng.normal(size=120)
        assert MLPRegressor(random_state=0).fit(inputs, noise).score(inputs, noise) < 0.6  # without a penalty, 1
        assert MLPClassifier(random_state=0).fit(inputs, noise > 0).score(inputs, noise > 0) < 0.85


@pytest.mark.parametrize("layers", [10, 100, (30, 30)])
def test_lbfgs_does_not_fit_the_noise(layers):
    inputs, targets = datasets.load_diabetes(return_X_y=True)
    model = MLPRegressor(layers, solver="lbfgs", random_state=0).fit(inputs[:330], targets[:330])
    assert model.score(inputs[330:], targets[330:]) > 0.4


def test_copies_of_a_row_bring_no_confidence_but_real_repeats_do():
    weights = np.random.default_rng(0).integers(1, 20, 60)
    assert miss(MLPRegressor(20, random_state=0).fit(X[:60], Y[:60], weights)) < 0.12
    tiled = MLPRegressor(alpha=1, random_state=0).fit(np.tile(X, (5, 1)), np.tile(Y, 5))
    assert (
        MLPRegressor(alpha=1, random_state=0).fit(X, Y, np.full(150, 5)).predict(X).tolist()
        == tiled.predict(X).tolist()
    )
    cases, outcomes = (
        np.repeat([[0], [0], [1], [1]], [900, 100, 20, 980], axis=0),
        np.repeat([0, 1, 0, 1], [900, 100, 20, 980]),
    )
    assert MLPClassifier(random_state=0).fit(cases, outcomes).predict_proba([[0], [1]])[:, 1] == pytest.approx(
        [0.1, 0.98], abs=0.02
    )


def test_several_labels_at_once():
    labels = (X > 0).astype(int)
    with pytest.raises(tw.InputError, match="0 and 1"):
        MLPClassifier().fit(X, labels + 1)
    model = MLPClassifier(random_state=0).fit(X, labels)
    assert model.predict_proba(X).shape == (150, 2) and model.score(X, labels) > 0.95


def test_restarts_and_ensembles():
    single, best = (MLPRegressor(2, n_init=count, random_state=0).fit(X, Y) for count in (1, 6))
    assert best.loss_ <= single.loss_
    alone, shared = (MLPRegressor(n_init=4, ensemble=True, n_jobs=jobs, random_state=0).fit(X, Y) for jobs in (1, 2))
    assert alone.predict(FRESH).tolist() == shared.predict(FRESH).tolist() and miss(alone) < 0.05
    near, far = alone.predict([[0, 0], [6, 6]], return_std=True)[1]
    assert 0 < 10 * near < far
    with pytest.raises(tw.InputError, match="ensemble=True"):
        best.predict(X, return_std=True)


def test_pipelines_grids_and_data_frames():
    table = pd.DataFrame(X, columns=["a", "b"])
    grid = GridSearchCV(
        make_pipeline(MinMaxScaler(), MLPRegressor(random_state=0)), {"mlpregressor__hidden_layer_sizes": [1, (6,)]}
    )
    assert grid.fit(table, pd.Series(Y)).best_params_ == {"mlpregressor__hidden_layer_sizes": (6,)}
    with pytest.raises(ValueError, match="feature names"):
        MLPRegressor().fit(table, Y).predict(table[["b", "a"]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: MLPRegressor().fit(X * np.nan, Y), "NaN"),
        (lambda: MLPRegressor().fit(X, Y.astype(object) * np.nan), "NaN"),
        (lambda: MLPRegressor().fit(pd.DataFrame({"a": ["x", "y"]}), [1, 2]), "could not convert"),
        (lambda: MLPRegressor().fit(X, Y).predict(X[:, :1]), "expecting 2 features"),
        (lambda: MLPClassifier().fit(X, Y), "Unknown label type"),
        (lambda: MLPRegressor((5, 0)).fit(X, Y), "hidden_layer_sizes"),
        (lambda: MLPRegressor((10**4, 10**4)).fit(X, Y), "smaller"),
        (lambda: MLPRegressor((200, 200), solver="lm").fit(X, Y), "lbfgs"),
        (lambda: MLPRegressor(solver="adam").fit(X, Y), '"momentum"'),
        (lambda: MLPRegressor(activation="sine").fit(X, Y), "activation"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_memory_does_not_grow_with_rows_times_weights():
    inputs, targets = datasets.make_friedman1(60_000, 8, random_state=0)
    model = MLPRegressor(20, max_iter=2, random_state=0)
    tracemalloc.start()
    with pytest.warns(ConvergenceWarning):
        model.fit(inputs, targets).predict(inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * inputs.nbytes  # the Jacobian has 25 times as much


def test_progress_bars(capsys):
    MLPRegressor(progress=True).fit(X, Y)
    TopologySearch(**SMALL_SEARCH, progress=True).fit(X, Y)
    shown = capsys.readouterr().err
    assert "] iteration 0" in shown and "] generation 0" in shown


def test_the_search_finds_the_size_of_a_teacher():
    searches = [TopologySearch(random_state=seed).fit(*teacher(seed)) for seed in range(4)]
    assert all(3 <= sum(search.hidden_layer_sizes_) <= 5 for search in searches)
    search, table = searches[0], searches[0].tradeoff_
    assert search.score(*teacher(0)) > 0.99 and (np.diff(search.cost_curve_) <= 0).all()
    assert {len(shape) for shape in table.hidden_layer_sizes} == {1, 2}
    assert (table[table.is_efficient].validation_loss.diff().dropna() < 0).all()
    assert search.plot().lines[-1].get_label() == f"chosen: {search.hidden_layer_sizes_}"


def test_the_search_classifies_and_does_not_depend_on_its_jobs():
    labels = np.where(Y > 0, "high", "low")
    alone, shared = (TopologySearch(MLPClassifier(), n_jobs=jobs, **SMALL_SEARCH).fit(X, labels) for jobs in (1, 2))
    assert alone.score(X, labels) > 0.9 and alone.predict_proba(X).tolist() == shared.predict_proba(X).tolist()


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (
            MLPRegressor([4, 3], n_init=2, ensemble=True, early_stopping=True, random_state=np.int64(0)),
            np.column_stack([Y, -Y]),
        ),
        (MLPRegressor(solver=tw.LBFGS(5), random_state=0), Y),
        (MLPClassifier(random_state=0), pd.Series(np.where(Y > 0, "très", "=1+1"))),
        (MLPClassifier(random_state=0), Y > 0),
        (MLPClassifier(random_state=0), np.array(["a", "bb", "ccc"])[np.digitize(Y, [-0.5, 0.5])]),
        (TopologySearch(MLPClassifier(), **SMALL_SEARCH), np.digitize(Y, [-0.5, 0.5])),
    ],
)
def test_saving_and_loading(model, targets, tmp_path):
    table = pd.DataFrame(X, columns=["a", "ß"])
    model.fit(table, targets).save(tmp_path / "net.json")
    for twin in (tw.load(tmp_path / "net.json"), pickle.loads(pickle.dumps(model))):
        assert type(twin) is type(model) and vars(twin).keys() == vars(model).keys()
        np.testing.assert_array_equal(twin.predict(table), model.predict(table), strict=True)
        twin.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == (tmp_path / "net.json").read_bytes()
        assert twin.fit(table, targets).predict(table).tolist() == model.predict(table).tolist()


def test_damaged_files_and_failed_saves(tmp_path):
    path, model = tmp_path / "net.json", MLPRegressor(2, random_state=0)
    with pytest.raises(NotFittedError):
        model.save(path)
    with pytest.raises(FileNotFoundError, match=r"net\.json"):
        model.fit(X, Y).save(tmp_path / "missing" / "net.json")
    model.save(path)
    whole = path.read_bytes()
    for damaged, words in (
        (whole[:-20], "cut short"),
        (b"", "not a file"),
        (pickle.dumps(model), "not a file"),
        (b"[" * 10**5, "not a file"),
        (whole.replace(b"0.", b"1.", 1), "checksum"),
        (whole.replace(b'"version": 1', b'"version": 7'), "newer"),
        (b'{"format": "thalweg", "version": 1}', "damaged"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(tw.InputError, match=words):
            tw.load(path)
    path.write_text(json.dumps(json.loads(whole), indent=2), encoding="utf-16")
    assert tw.load(path).predict(X).tolist() == model.predict(X).tolist()
    assert [file.name for file in tmp_path.iterdir()] == ["net.json"]
