"""The command, from its arguments to its output and exit status."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import thalweg as tw
from thalweg.cli import main
from thalweg.cli.options import parse_bounds, parse_values
from thalweg.cli.output import save_plot

SIGNAL = Path(__file__).parents[1] / "examples" / "signal.csv"
SINE = "y ~ a*sin(w*x + phi) + c"
LINE = "y ~ a*x + b"
X, Y, ERRORS = np.arange(5.0), np.array([1.1, 2.9, 5.2, 6.8, 9.1]), np.array([0.1, 0.2, 0.1, 0.4, 0.2])


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "line.csv"
    np.savetxt(path, np.column_stack([X, Y, ERRORS, ERRORS**-2]), delimiter=",", header="x,y,err,wt")
    return path


@pytest.fixture
def fit_json(run):
    def fit_json(*arguments):
        outcome = run("fit", *arguments, "--json")
        assert outcome.status == 0, outcome
        return json.loads(outcome.out, parse_constant=pytest.fail)

    return fit_json


def run_process(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options)


def test_the_example_is_fitted_without_a_start(fit_json):
    result = fit_json(SIGNAL, SINE)
    assert result["success"] is True
    assert result["params"] == pytest.approx({"a": 2.521847, "w": 3.201419, "phi": 0.792633, "c": 0.962631}, 1e-4)
    assert (result["rss"], result["dof"]) == (pytest.approx(25.3855975), 196)


def test_the_report_is_the_results_own_text(run, tmp_path):
    path = tmp_path / "marked.csv"
    np.savetxt(path, np.column_stack([X, Y]), delimiter=",", header="x,[bold]y")
    outcome = run("fit", path, "`[bold]y` ~ a*x + b")
    assert (outcome.status, outcome.err) == (0, "")
    assert "[bold]y" in outcome.out
    assert "1.99" in outcome.out


def test_a_formula_may_begin_with_a_minus(fit_json, table):
    assert fit_json(table, "-h*x + b")["params"]["h"] == pytest.approx(-1.99)


def test_fixed_and_bounded_parameters(fit_json, table):
    assert fit_json(table, LINE, "--fixed", "b=0")["params"] == pytest.approx({"a": X @ Y / (X @ X), "b": 0})
    bounded = fit_json(table, LINE, "--bounds", "a=:1.5", "--max-time", 60)
    assert bounded["params"] == pytest.approx({"a": 1.5, "b": np.mean(Y - 1.5 * X)})


def test_a_local_search_stays_near_its_start(run):
    outcome = run(
        "fit",
        SIGNAL,
        SINE,
        "--start",
        "a=0.3,w=0.93",
        "--start",
        "phi=1.7,c=1",
        "--search",
        "local",
        "--json",
    )
    assert json.loads(outcome.out)["params"]["w"] == pytest.approx(0.926, abs=0.002)


@pytest.mark.parametrize(
    ("option", "sigma", "scaled"),
    [
        (("--sigma", "err"), ERRORS, "unscaled"),
        (("--sigma", "0.5"), np.full(5, 0.5), "unscaled"),
        (("--weights", "wt"), ERRORS, True),
    ],
)
def test_sigma_and_weights(fit_json, table, option, sigma, scaled):
    params, cov = np.polyfit(X, Y, 1, w=1 / sigma, cov=scaled)
    result = fit_json(table, LINE, *option)
    assert list(result["params"].values()) == pytest.approx(params)
    assert list(result["stderr"].values()) == pytest.approx(np.sqrt(np.diag(cov)))


def test_json_is_strict_when_errors_are_infinite(run, table):
    result = json.loads(run("fit", table, "y ~ (a + b)*x", "--json").out, parse_constant=pytest.fail)
    assert result["params"]["a"] + result["params"]["b"] == pytest.approx(X @ Y / (X @ X))


def test_a_failed_fit_is_reported_with_status_one(run, table):
    outcome = run("fit", table, "y ~ sqrt(-1 - (a*x)^2)", "--json")
    assert (outcome.status, outcome.err) == (1, "")
    assert json.loads(outcome.out)["success"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y ~ a*(x + "], "^"),
        ([LINE, "--start", "slope=1"], "slope"),
        ([LINE, "--sigma", "absent"], "absent"),
        ([LINE, "--start", "a"], "--start k=0.3"),
        ([LINE, "--start", "a=0,3"], "'0,3'"),
        ([LINE, "--fixed", "a=nan"], "'nan'"),
        ([LINE, "--fixed", "a=1", "--fixed", "a=2"], "'a' twice"),
        ([LINE, "--bounds", "a=5"], "a=LOW:HIGH"),
        ([LINE, "--bounds", "a=0,5,10"], "a=LOW:HIGH"),
        ([LINE, "--bounds", "a=0,5:10"], "'0,5'"),
    ],
)
def test_bad_input_has_status_two(run, table, arguments, message):
    outcome = run("fit", table, *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("error: ")
    assert message in outcome.err


def test_a_missing_file_is_named(run, tmp_path):
    outcome = run("fit", tmp_path / "absent.csv", LINE)
    assert outcome.status == 2
    assert "absent.csv: there is no such file" in outcome.err


def test_values_and_bounds_are_parsed():
    assert parse_values("--start", ["a=1, b = -2e-3", "`k 1`=3"]) == {"a": 1, "b": -0.002, "k 1": 3}
    assert parse_bounds(["a=0:10,b=:-1", "c=0:", "d=0,10,e=(1,2)", "f=[-inf,3]"]) == {
        "a": (0, 10),
        "b": (None, -1),
        "c": (0, None),
        "d": (0, 10),
        "e": (1, 2),
        "f": (-np.inf, 3),
    }


@pytest.mark.parametrize(("name", "signature"), [("fit.png", b"\x89PNG"), ("fit.PDF", b"%PDF"), ("fit.svg", b"<?xml")])
def test_the_plot_has_the_format_of_its_name(run, table, name, signature):
    assert run("fit", table, LINE, "--plot", table.with_name(name)).status == 0
    assert table.with_name(name).read_bytes().startswith(signature)
    assert {path.name for path in table.parent.iterdir()} == {table.name, name}


@pytest.mark.parametrize(("name", "message"), [("fit.csv", "format"), ("absent/fit.png", "no directory")])
def test_a_bad_plot_path_is_refused_before_the_data_is_read(run, tmp_path, name, message):
    outcome = run("fit", tmp_path / "absent.csv", LINE, "--plot", tmp_path / name)
    assert outcome.status == 2
    assert message in outcome.err


def test_a_plot_that_fails_leaves_the_old_file(tmp_path):
    path = tmp_path / "fit.svg"
    path.write_text("old")
    with pytest.raises(ValueError, match="nonsense"):
        save_plot(lambda ax: ax.set_title(r"$\nonsense$"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_has_status_130(run, table, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setitem(vars(tw), "fit", interrupted)
    assert run("fit", table, LINE) == (130, "", "")


def test_an_ascii_terminal_gets_the_report(table):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = run_process("-m", "thalweg", "fit", table, "y ~ \u03bb*x + b", env=environment, stdout=subprocess.PIPE)
    assert process.returncode == 0, process.stderr
    assert "\\u03bb" in process.stdout


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    process = run_process("-m", "thalweg", "--version", stdout=writer)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, "")


def test_version(run):
    assert run("--version") == (0, f"thalweg {version('thalweg')}\n", "")


def test_help_has_examples_and_loads_nothing_heavy():
    process = run_process("-X", "importtime", "-m", "thalweg", "fit", "--help", stdout=subprocess.PIPE)
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert f'thalweg fit data.csv "{SINE}"' in process.stdout
    assert "typer" in loaded
    assert not loaded & {"matplotlib", "numba", "numpy", "pandas"}
