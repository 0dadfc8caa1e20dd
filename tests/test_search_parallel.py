"""Workers, executors, Dask and checkpoints: none of them changes the answer."""

import multiprocessing
import os
import sqlite3
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from landscapes import BOX, METHODS, Watched, bowl, rastrigin, summary
from support import run_python

import thalweg as tw

every_method = pytest.mark.parametrize("method", METHODS)
SHORT = {"bounds": BOX, "max_evals": 900, "rng": 7}


def ripples():
    """Workers get it whole, and need not import the tests."""
    shift = np.array([1.3, -2.1, 0.7])
    return lambda x: np.sum((x - shift) ** 2 - 10 * np.cos(6 * (x - shift))) + x[0] * x[1]


def logged(folder):
    """An objective whose every copy leaves a file when it is unpickled, and which notes who calls it."""
    f = ripples()

    def arrive():
        with (folder / f"arrived-{os.getpid()}").open("a") as log:
            log.write(".")

    class Data:
        def __reduce__(self):
            return arrive, ()

    def objective(x, data=Data()):  # noqa: B008
        (folder / f"called-{os.getpid()}").touch()
        return f(x)

    return objective


@every_method
def test_processes_and_threads_give_the_same_answer(method):
    f = ripples()
    expected = summary(tw.minimize(f, method=method, **SHORT))
    assert summary(tw.minimize(f, method=method, workers=2, **SHORT)) == expected
    with ThreadPoolExecutor(3) as threads:
        counted = Watched(f)
        assert summary(tw.minimize(counted, method=method, executor=threads, **SHORT)) == expected
    assert len(counted.values) == expected[2]


@every_method
def test_a_compiled_objective_on_threads(method):
    t = np.linspace(0, 6, 3000)
    f = tw.jit(lambda x: np.mean((x[0] * np.sin(x[1] * t + x[2]) - np.sin(3 * t)) ** 2))
    assert summary(tw.minimize(f, method=method, workers=3, **SHORT)) == summary(tw.minimize(f, method=method, **SHORT))


def test_a_standard_process_pool_takes_lambdas_compiled_functions_and_constraints():
    rule = {"type": "ineq", "fun": lambda x: -x[0]}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for f, options in ((ripples(), {"constraints": rule}), (tw.jit(ripples()), {})):
            for method in ("de", "multistart"):
                options |= SHORT | {"method": method, "max_evals": 4000}
                assert summary(tw.minimize(f, executor=pool, **options)) == summary(tw.minimize(f, **options))


def test_local_differences_are_shared_too(tmp_path):
    assert summary(tw.minimize(logged(tmp_path), np.ones(3), workers=2)) == summary(tw.minimize(ripples(), np.ones(3)))
    assert len(list(tmp_path.glob("called-*"))) > 1


def test_a_workers_exception_comes_out_and_the_next_call_works():
    with pytest.raises(ZeroDivisionError):
        tw.minimize(lambda x: 1 // int(x[0] > 0), method="de", workers=2, **SHORT)
    assert tw.minimize(ripples(), method="de", workers=2, **SHORT).success


@pytest.mark.filterwarnings("ignore")  # Dask's own, as a worker dies
def test_dask_with_a_worker_killed(tmp_path):
    from distributed import Client, LocalCluster

    options = SHORT | {"method": "de", "max_evals": 500}
    expected, f, parent = summary(tw.minimize(ripples(), **options)), ripples(), os.getpid()

    def mortal(x):
        if os.getpid() != parent and abs(x[0] - 1.3) < 0.3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return f(x)

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as cluster,
        Client(cluster) as client,
    ):
        assert summary(tw.minimize(logged(tmp_path), executor=client.get_executor(), **options)) == expected
        workers = set(client.run(os.getpid).values())
        assert [(tmp_path / f"arrived-{pid}").read_text() for pid in workers] == [".", "."]
        assert all((tmp_path / f"called-{pid}").exists() for pid in workers)
        assert summary(tw.minimize(mortal, executor=client, **options)) == expected
    assert (tmp_path / "died").exists()


def test_searches_from_several_threads_at_once():
    f, results = tw.jit(rastrigin), {}

    def search(method):
        results[method] = summary(tw.minimize(f, method=method, **SHORT))

    threads = [threading.Thread(target=search, args=(method,)) for method in METHODS]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert results == {method: summary(tw.minimize(f, method=method, **SHORT)) for method in METHODS}


def interrupted(function, calls):
    f = Watched(lambda x: function(x) if len(f.values) < calls else (_ for _ in ()).throw(KeyboardInterrupt))
    return f


@every_method
@pytest.mark.parametrize("options", [{}, {"integers": [0], "constraints": {"type": "ineq", "fun": lambda x: -x[2]}}])
def test_an_interrupted_run_resumes_to_the_same_answer(method, options, tmp_path):
    options = SHORT | options | {"method": method, "history": True, "max_evals": 2500}
    expected, path = tw.minimize(rastrigin, **options), tmp_path / "run.thalweg"
    with pytest.raises(KeyboardInterrupt):
        tw.minimize(interrupted(rastrigin, int(0.7 * expected.nfev)), checkpoint=path, **options)
    f = Watched(rastrigin)
    result = tw.minimize(f, checkpoint=path, **options | {"rng": None})
    assert summary(result) == summary(expected) and result.history.fun.tolist() == expected.history.fun.tolist()
    assert len(f.values) < 0.7 * expected.nfev
    f = Watched(rastrigin)
    assert summary(tw.minimize(f, checkpoint=path, **options)) == summary(expected) and len(f.values) == 2
    assert os.listdir(tmp_path) == [path.name]


def test_a_killed_process_resumes(tmp_path):
    script = """
        import os, threading, time, numpy as np, thalweg as tw
        calls = []
        def f(x):
            calls.append(time.sleep(0.0003))
            if len(calls) == {last}:
                threading.Timer(0.002, os._exit, [0]).start()
            return np.sum(x**2 - 10 * np.cos(6 * x + 1)) + x[0] * x[1]
        result = tw.minimize(f, bounds=[(-5, 5)] * 3, max_evals=2000, rng=1, checkpoint={path!r})
        print(result.x.tolist(), result.nfev, "in", len(calls))
    """
    whole, calls = run_python(script.format(last=0, path=None)).split(" in ")
    path = str(tmp_path / "run")
    assert run_python(script.format(last=700, path=path)) == run_python(script.format(last=500, path=path)) == ""
    resumed, later_calls = run_python(script.format(last=0, path=path)).split(" in ")
    assert resumed == whole and int(later_calls) < int(calls) - 600


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"f": bowl}, "function"),
        ({"bounds": [(-5, 5)] * 3}, "bounds"),
        ({"method": tw.DifferentialEvolution(population=30)}, "method"),
        ({"rng": 8}, "seed"),
        ({"integers": [0]}, "integers"),
        ({"constraints": {"type": "ineq", "fun": np.sum}}, "constraints"),
    ],
)
def test_another_problems_checkpoint_is_refused_and_kept(change, words, tmp_path):
    options = SHORT | {"f": rastrigin, "method": "de", "checkpoint": tmp_path / "run"}
    tw.minimize(**options)
    saved = (tmp_path / "run").read_bytes()
    with pytest.raises(tw.InputError, match=f"another problem.*{words}"):
        tw.minimize(**options | change)
    assert (tmp_path / "run").read_bytes() == saved


def test_a_noisy_objective_resumes_and_another_budget_loses_nothing(tmp_path):
    noise = np.random.default_rng(0)
    options = SHORT | {"f": lambda x: bowl(x) + 0.01 * noise.normal(), "checkpoint": tmp_path / "noisy"}
    assert summary(tw.minimize(**options)) == summary(tw.minimize(**options))
    options = SHORT | {"f": rastrigin, "method": "annealing", "checkpoint": tmp_path / "run"}
    best = tw.minimize(**options | {"max_evals": 5000}).fun
    assert (
        tw.minimize(**options | {"max_evals": 200}).fun
        <= best
        < tw.minimize(**options | {"max_evals": 200, "checkpoint": None}).fun
    )


def test_files_that_are_no_checkpoints_are_refused_and_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("Measurements\n" * 50)
    tw.minimize(bowl, checkpoint=tmp_path / "newer", **SHORT)
    (tmp_path / "cut").write_bytes((tmp_path / "newer").read_bytes()[:5000])
    for name, statement in (("other", "CREATE TABLE mine (x)"), ("newer", "PRAGMA user_version = 99")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in [*before, tmp_path / "no folder" / "run", tmp_path]:
        with pytest.raises(tw.InputError, match="checkpoint"):
            tw.minimize(bowl, checkpoint=path, **SHORT)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_checkpoint_in_use_is_refused(tmp_path):
    options = SHORT | {"checkpoint": tmp_path / "run"}
    with pytest.raises(tw.InputError, match="another run is using it"):
        tw.minimize(bowl, callback=lambda _: tw.minimize(bowl, **options), **options)


def test_a_changed_constraint_is_refused_but_a_file_with_nothing_in_it_is_reused(tmp_path):
    options = {"x0": np.zeros(3), "checkpoint": tmp_path / "run"}
    assert tw.minimize(lambda x: np.nan, bounds=BOX, method="de", max_evals=100, **options).status == "non_finite"
    assert tw.minimize(bowl, constraints={"type": "ineq", "fun": lambda x: 1 - x[0]}, **options).success
    with pytest.raises(tw.InputError, match="constraints"):
        tw.minimize(bowl, constraints={"type": "ineq", "fun": lambda x: 2 - x[0]}, **options)


@pytest.mark.parametrize("options", [{"method": "nelder-mead"}, {"constraints": {"type": "eq", "fun": np.sum}}])
def test_a_local_run_resumes_where_it_was(options, tmp_path):
    expected = tw.minimize(bowl, np.ones(3), **options)
    with pytest.raises(KeyboardInterrupt):
        tw.minimize(interrupted(bowl, expected.nfev - 30), np.ones(3), checkpoint=tmp_path / "run", **options)
    f = Watched(bowl)
    assert summary(tw.minimize(f, np.ones(3), checkpoint=tmp_path / "run", **options)) == summary(expected)
    assert len(f.values) < 45


def test_workers_see_a_module_as_it_stands(tmp_path):
    (tmp_path / "knobs.py").write_text("shift = 1.0")
    (tmp_path / "kinds.py").write_text(
        "import enum, functools\nKind = enum.Enum('Kind', 'A B')\n"
        "@functools.cache\ndef centre(kind): return 1.0 if kind is Kind.A else -1.0\n"
        "def f(x): return ((x - centre(Kind.A)) ** 2).sum()"
    )
    (tmp_path / "model.py").write_text(
        "import knobs\nscale = 1.0\ndef f(x): return ((scale * x - knobs.shift) ** 2).sum()"
    )
    output = run_python(f"""
        import importlib, pathlib, sys, thalweg as tw
        sys.path.insert(0, {str(tmp_path)!r})
        import knobs, model

        def compare():
            one, two = (tw.minimize(model.f, bounds=[(-5, 5)] * 2, method="de", rng=0, workers=n) for n in (1, 2))
            print(one.fun == two.fun and one.nfev == two.nfev)

        model.scale, knobs.shift = 0.5, -2.0
        compare()
        pathlib.Path(model.__file__).write_text("def f(x): return abs(x - 3).sum()")
        importlib.reload(model)
        compare()
        import kinds as model
        compare()
    """)
    assert output.split() == ["True"] * 3
