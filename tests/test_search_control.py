"""Arguments, budgets, history and ask-and-tell of a global search."""

import pickle
import time
import tracemalloc

import matplotlib
import numpy as np
import pytest
from landscapes import BOX, CENTRE, METHODS, Watched, bowl, rastrigin, summary

import thalweg as tw

every_method = pytest.mark.parametrize("method", METHODS)
POPULATIONS = ["annealing", "ga", "de", "cmaes"]


@every_method
@pytest.mark.parametrize(
    ("f", "options", "words"),
    [
        (bowl, {"bounds": [(0, 1), (2, 1), (0, 1)]}, r"bounds of x\[1\], 2 to 1"),
        (bowl, {"bounds": [(0, np.nan)]}, "leave no value"),
        (bowl, {"bounds": None}, "Give a start"),
        (bowl, {"bounds": [1, 2, 3]}, "pair for each"),
        (bowl, {"workers": 0}, "workers"),
        (bowl, {"executor": 4}, "executor"),
        (bowl, {"rng": -1}, "rng"),
        (lambda x: None, {}, "returned None"),
        (lambda x: x, {}, "returned 3 values"),
        (lambda x: None, {"vectorized": True}, "returned None"),
        (lambda x: np.sum(x**2, axis=0), {"vectorized": True}, "a row for each point"),
    ],
)
def test_bad_input_is_named(method, f, options, words):
    with pytest.raises(tw.InputError, match=words):
        tw.minimize(f, method=method, **{"bounds": BOX} | options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tw.DifferentialEvolution("rand/9"),
        lambda: tw.DifferentialEvolution(population=3),
        lambda: tw.SimulatedAnnealing(temperature=-1),
        lambda: tw.GeneticAlgorithm(population=10, selected=10),
        lambda: tw.GeneticAlgorithm(crossover=0.5),
        lambda: tw.CMAES(sigma=0),
        lambda: tw.MultiStart(tw.CMAES()),
        lambda: tw.AskTell("bfgs", bounds=BOX),
        lambda: tw.minimize(bowl, bounds=BOX, method="bfgs"),
        lambda: tw.minimize(np.sum, bounds=[(0, 1)] * 3000, method="cmaes"),
        lambda: tw.minimize(np.sum, bounds=[(0, 1)] * 3000, method=tw.DifferentialEvolution(population=10**6)),
        lambda: tw.fit("a*x^b", [1, 2, 3], [1, 2, 3], method="de", search="local"),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(tw.InputError):
        make()


@every_method
def test_the_objective_may_change_its_argument_and_raise(method):
    def rude(x, centre):
        x -= centre
        return x @ x

    np.testing.assert_allclose(tw.minimize(rude, bounds=BOX, args=(CENTRE,), method=method, rng=0).x, CENTRE, atol=1e-6)
    f = Watched(lambda x: bowl(x) / 1 if len(f.values) < 100 else {}["mine"])
    with pytest.raises(KeyError, match="mine"):
        tw.minimize(f, bounds=BOX, method=method)


@every_method
def test_numpy_set_to_raise_affects_only_the_objective(method):
    with np.errstate(all="raise"):
        assert tw.minimize(lambda x: float(bowl(x)) if x[0] > 0 else np.inf, bounds=BOX, method=method, rng=0).success
        with pytest.raises(FloatingPointError):
            tw.minimize(lambda x: np.log(x[0]), bounds=BOX, method=method, rng=0)


@every_method
def test_a_given_gradient_is_used(method):
    result = tw.minimize(lambda x: (bowl(x), 2 * (x - CENTRE)), bounds=BOX, grad=True, method=method, rng=0)
    assert result.success and result.ngev and result.fun < 1e-20


@every_method
def test_target_callback_and_time_end_a_search(method):
    for f in (rastrigin, tw.jit(rastrigin)):
        result = tw.minimize(f, bounds=BOX, method=method, target=5, rng=0)
        assert result.status == "target" and result.fun <= 5 and result.nfev < 3000
    result = tw.minimize(rastrigin, bounds=BOX, method=method, callback=lambda step: step.nit == 2, rng=0)
    assert (result.status, result.nit) == ("stopped", 2)
    f = Watched(lambda x: time.sleep(0.01) or rastrigin(x))
    result = tw.minimize(f, bounds=BOX, method=method, max_time=0.1, rng=0)
    assert result.status == "max_time" and result.nfev == len(f.values) < 25 and result.fun == min(f.values)


@every_method
def test_history_follows_the_generations(method):
    result = tw.minimize(rastrigin, bounds=BOX, method=method, max_iter=6, history=True, rng=0)
    history = result.history
    assert result.success and result.nit == len(history) - 1 == 6
    assert (
        (np.diff(history.fun) <= 0).all()
        and (history.fun <= history.best).all()
        and (history.best <= history.mean + 1e-12).all()
    )
    assert (history[-1].fun, history[-1].nfev) == (result.fun, result.nfev)


def test_the_plot_of_best_and_mean():
    matplotlib.use("Agg")
    result = tw.minimize(
        rastrigin, bounds=BOX, method=tw.GeneticAlgorithm.textbook(generations=30), history=True, rng=0
    )
    lines = {line.get_label(): line.get_ydata() for line in result.plot().lines}
    assert (
        lines["mean"].tolist() == result.history.mean.tolist()
        and lines["best"].tolist() == result.history.best.tolist()
    )
    with pytest.raises(tw.InputError, match="no generations"):
        tw.plot.generations(tw.minimize(bowl, np.zeros(3), history=True))


def test_the_progress_bar(capsys):
    tw.minimize(bowl, bounds=BOX, rng=0, progress=True)
    assert "of at most 30,000 evaluations" in capsys.readouterr().err
    tw.minimize(bowl, bounds=BOX, rng=0)
    assert capsys.readouterr() == ("", "")


@every_method
def test_a_vectorized_objective_gives_the_same_run_in_fewer_calls(method):
    f = Watched(bowl)
    result = tw.minimize(f, bounds=BOX, method=method, vectorized=True, rng=0)
    assert summary(result) == summary(tw.minimize(bowl, bounds=BOX, method=method, rng=0))
    assert sum(map(len, f.points)) == result.nfev > 1.5 * len(f.points)


@pytest.mark.parametrize("method", ["de", "annealing", "multistart"])
def test_memory_does_not_grow_with_the_evaluations(method):
    f, peaks = tw.jit(lambda x: np.sum(np.sin(997 * x * np.roll(x, 1)))), []
    for budget in (1000, 400_000, 1_200_000):
        tracemalloc.start()
        nfev = tw.minimize(f, bounds=[(-5, 5)] * 8, method=method, max_evals=budget, rng=0).nfev
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert nfev > 1_000_000 and peaks[2] < peaks[1] + 400_000


@pytest.mark.parametrize("method", POPULATIONS)
def test_ask_and_tell(method):
    search, told = tw.AskTell(method, bounds=BOX, integers=[1], max_evals=4001, rng=0), []
    while not search.done:
        points = search.ask()
        if search.nit % 50 == 1:
            search = pickle.loads(pickle.dumps(search))
        assert search.ask().tolist() == points.tolist() and np.abs(points).max() <= 5.12
        told += bowl(points).tolist()
        search.tell(np.where(points[:, 0] < -3, np.nan, bowl(points)))
    assert search.nfev == len(told) == 4001 and search.fun == min(told)
    np.testing.assert_allclose(search.x, [1.3, -2, 0.7], atol=0.01)
    with pytest.raises(tw.InputError, match="done"):
        search.ask()


@pytest.mark.parametrize("method", POPULATIONS)
def test_a_pickled_search_goes_on_alike(method):
    search = tw.AskTell(method, [1, 1, 1], rng=0)
    search.tell(bowl(search.ask()))
    twin = pickle.loads(pickle.dumps(search))
    for _ in range(200):
        for one in (search, twin):
            one.tell(bowl(one.ask()))
    assert search.ask().tolist() == twin.ask().tolist()
    with pytest.raises(tw.InputError, match="one for each point"):
        search.tell([1.0])
