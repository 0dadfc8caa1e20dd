"""The rest of the command: groups and files, predict, minimize, surface and train."""

import ast
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import DECAY, decay, noise
from test_cli import run  # noqa: F401

import thalweg as tw
from thalweg.cli.wording import PHRASES, reworded

X = np.linspace(0, 6, 30)
TABLE = pd.DataFrame({"drug": np.repeat(["a", "=b"], 30), "x": np.tile(X, 2)})
TABLE["y"] = np.r_[decay(X, 3, 0.8, 0.5), decay(X, 1, 0.8, 0.1)] + noise(60)


@pytest.fixture
def call(run, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("assay.csv", index=False)
    TABLE[:30].to_csv("one.csv", index=False)
    TABLE[30:].rename(columns=str.upper).to_excel("two.xlsx", index=False)
    return lambda line, *more: run(*shlex.split(line), *more)


def frame(outcome):
    assert (outcome.status, outcome.err) == (0, "")
    return pd.read_csv(io.StringIO(outcome.out))


def test_groups_and_files_give_the_librarys_fit(call, tmp_path):
    expected = tw.fit(DECAY, data=TABLE, by="drug", shared="k", loss="huber").to_frame(0.9)
    for data in ("assay.csv --by drug", "one.csv two.xlsx"):
        table = frame(
            call(f"fit {data} '{DECAY}' --shared k --loss huber --intervals 90 --csv --plot p.png --band -o fits.csv")
        )
        assert_allclose(table[["value", "low", "high"]], expected[["value", "low", "high"]], rtol=1e-5)
        assert table.equals(pd.read_csv("fits.csv")) and (tmp_path / "p.png").stat().st_size > 10_000
    assert list(table["file"].unique()) == ["one.csv", "two.xlsx"]


def test_derived_quantities_and_rivals(call):
    line = f"fit one.csv '{DECAY}' --derive log(2)/k --versus a*exp(-k*x) --intervals 0.9"
    content, result = json.loads(call(line, "--json").out), tw.fit(DECAY, data="one.csv")
    assert content["derived"][0]["high"] == pytest.approx(result.derive("log(2)/k", 0.9).high)
    assert content["comparison"][0]["versus"] == "a*exp(-k*x)" and content["level"] == 0.9
    assert all(words in call(line).out for words in ("90% interval", "log(2)/k = 0.8", "delta_aicc"))


def test_predictions_from_saved_fits(call, monkeypatch):
    call(f"fit one.csv '{DECAY}' -o fit.json")
    table, result = frame(call("predict fit.json --at x=0:8:5 --band 95")), tw.load("fit.json")
    assert_allclose(table["predicted"], result.predict([0, 2, 4, 6, 8]))
    assert_allclose(table["prediction_high"], result.band(table["x"], kind="prediction").high)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1\n2\n")))
    assert json.loads(call("predict fit.json - --json").out)["predicted"] == pytest.approx(result.predict([1, 2]))
    call(f"fit assay.csv '{DECAY}' --by drug -o groups.json")
    assert_allclose(frame(call("predict groups.json assay.csv"))["predicted"], TABLE["y"], atol=0.06)
    assert frame(call("predict groups.json --at x=1,2"))["drug"].tolist() == ["a", "a", "'=b", "'=b"]


def test_a_fit_of_dates_predicts_from_its_own_origin(call, tmp_path):
    (tmp_path / "days.csv").write_text("day,y\n2024-01-01,1\n2024-01-02,2\n2024-01-05,5\n")
    (tmp_path / "later.csv").write_text("day;note\n20.01.2024;7\n")
    call("fit days.csv 'y ~ a*day + b' -o fit.json")
    assert frame(call("predict fit.json later.csv")).values.tolist() == [["20.01.2024", pytest.approx(20)]]


@pytest.mark.parametrize(
    ("line", "best"),
    [
        ("'100*(y - x^2)^2 + (1 - x)^2' --start x=-1.2,y=1", {"x": 1, "y": 1}),
        ("'-x*sin(x)' --bounds x=0:9 --seed 1 --plot p.png", {"x": 7.978666}),
        ("'x^2 + erf(y)^2' --start x=2,y=0 --constraint 'x >= 1' --constraint 'y = 0.5'", {"x": 1, "y": 0.5}),
        ("'(n - 2.4)^2 + abs(u - n)' --bounds n=0:9,u=0:9 --integers n --seed 0", {"n": 2, "u": 2}),
    ],
)
def test_a_formula_is_minimized(call, line, best):
    outcome = call(f"minimize {line} --json")
    assert outcome.status == 0 and json.loads(outcome.out)["x"] == pytest.approx(best, abs=1e-5)


def program(code):
    return shlex.join([sys.executable, "-S", "-I", "-c", code])


@pytest.mark.parametrize(
    "command",
    [
        program("import sys; print('step 1'); print('loss:', (float(sys.argv[1]) - 2)**2)"),
        program("print((float(input()) - 2)**2)"),
        program("import sys; print((float(sys.argv[1][2:]) - 2)**2 if sys.argv[2] == '$(x);' else 0)")
        + " a={a} '$(x);'",
    ],
)
def test_a_program_gets_its_parameters_in_three_ways(call, command):
    assert json.loads(call("minimize --start a=5 --json --run", command).out)["x"]["a"] == pytest.approx(2, abs=1e-5)


def test_a_programs_search_has_workers_and_resumes(call, tmp_path):
    command = program("a = float(input()); open('calls', 'a').write('.'); assert a < 2.4; print((a - 2)**2)")
    line = "minimize --bounds a=0:5 --max-evals 150 --seed 0 --workers 2 --checkpoint run.db --json --run"
    first = call(line, command)
    count = len((tmp_path / "calls").read_text())
    assert json.loads(first.out)["x"]["a"] == pytest.approx(2, abs=1e-4) and "AssertionError" in first.err
    assert (
        json.loads(call(line, command).out) == json.loads(first.out)
        and len((tmp_path / "calls").read_text()) < count + 9
    )


def test_a_program_that_hangs_is_stopped(call):
    began, outcome = (
        time.monotonic(),
        call("minimize --bounds a=0:5 --timeout 0.2 --run", program("import time; time.sleep(60)")),
    )
    assert outcome.status == 2 and "--timeout" in outcome.err and time.monotonic() - began < 30


@pytest.mark.parametrize(
    "line",
    [
        "'x^2 + 9*y^2' --range y=-1:1,x=-2:2 --start x=2,y=1 --method gd,cg",
        f"'{DECAY}' --data one.csv --params a,k --3d",
        f"'{DECAY}' --data one.csv --start a=1,k=2,c=0",
    ],
)
def test_a_surface_is_drawn(call, line, tmp_path):
    assert call(f"surface {line} -o s.png") == (0, "", "") and (tmp_path / "s.png").stat().st_size > 20_000


def test_networks_are_trained_saved_and_used(call):
    figures = json.loads(call("train one.csv Y --inputs x --hidden 3 -o net.json --plot p.png --json").out)
    assert figures["held_out_score"] > 0.98 and figures["n_held_out"] == 6
    assert_allclose(frame(call("predict net.json one.csv"))["predicted"], TABLE["y"][:30], atol=0.08)
    assert "accuracy on those rows: 1.0000" in call("train assay.csv drug -o net.json").out
    assert frame(call("predict net.json --at x=0,0 --at y=3.5,1.1"))["predicted"].tolist() == ["a", "'=b"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit one.csv a*x -o one.csv", "would overwrite"),
        ("fit one.csv a*x --noise white", "poisson"),
        ("fit one.csv a*x --intervals 0", "level"),
        ("fit one.csv none.csv a*x", "no such file"),
        ("predict one.csv --at x=1", "not a file that Thalweg saved"),
        ("predict no.json --at x=1", "no.json"),
        ("predict fit.json", "--at"),
        ("minimize x^2", "--start"),
        ("minimize x^2 --start y=1", "'y' is not a variable"),
        ("minimize x^2 --start x=1 --constraint x", "comparison"),
        ("minimize --run no-such-program --start a=1", "finds no program"),
        ("surface x+y+z -o s.png", "two variables"),
        ("train assay.csv y", "'a' is not a number"),
        ("train one.csv y --inputs x --activation step", "activation"),
    ],
)
def test_bad_input_has_no_traceback(call, line, words):
    outcome = call(line)
    assert outcome.status == 2 and words in outcome.err and not outcome.out


@pytest.mark.parametrize("command", ["fit", "predict", "minimize", "surface", "train"])
def test_help_has_examples(call, command):
    assert f"  thalweg {command} " in call(f"{command} --help").out


def test_dates_alone_are_points_to_predict_at(call, tmp_path):
    (tmp_path / "days.csv").write_text("day,y\n2024-01-01,1\n2024-01-02,3\n2024-01-04,7\n")
    (tmp_path / "new.csv").write_text("day\n2024-01-11\n2024-01-21\n")
    call("fit days.csv 'y ~ a*day + b' -o days.json")
    for points in ("new.csv", "--at day=2024-01-11,2024-01-21"):
        assert_allclose(frame(call(f"predict days.json {points}"))["predicted"], [21, 41])
    assert "day" in call("predict days.json --at y=1").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit decay.csv a*x --band", "--plot"),
        ("minimize x^2 --start x=1 --timeout 3", "--max-time"),
        ("predict absent.json --at x=1", "absent.json: No such file"),
    ],
)
def test_idle_options_and_absent_files_are_named(call, line, words):
    assert words in call(line).err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit one.csv a*x --shared a", "--shared ties parameters across groups, so it needs --by,"),
        ("fit one.csv a*x --fixed b=1", "--fixed names 'b'"),
        ("fit one.csv a*x --by run", "--by names 'run'"),
        ("fit one.csv a*x --sigma 1 --weights x", "Give --sigma (standard deviations) or --weights"),
        ("fit one.csv a*x --max-time 0", "--max-time must be"),
        ("fit one.csv a*x --seed -1", "--seed must be a whole number from 0, not -1"),
        ("fit one.csv sin(a*x) --search local", "--search local needs a --start"),
        ("fit one.csv a*log(-b*b-x) --search local --start a=1,b=1", "Try --search global"),
        ("fit one.csv a*log(-b*b-x) --search local --start a=1,b=1 --json", "Try --search global"),
        ("fit assay.csv a*exp(-k*x)+c --by drug --sigma 9", "give --weights a column"),
        ("fit assay.csv a*exp(-k*x)+c --by drug --sigma 9 --json", "give --weights a column"),
        ("minimize (a-1)^4+b^4 --start a=5,b=2 --max-evals 3", "Raise --max-evals."),
        ("minimize (a-1)^4+b^4 --start a=5,b=2 --max-evals 3 --json", "Raise --max-evals."),
        ("minimize a^2+b^2 --start a=1,b=5 --bounds b=0:1", "'b' is 5, outside its bounds"),
        ("minimize a^2+b^2 --bounds a=0:1,b=2:1", "The bounds of 'b',"),
        ("minimize a^2 --start a=1 --method lm", "use thalweg fit."),
        ("surface a*x+b --data one.csv --range c=0:1 -o s.png", "--range names 'c'"),
        ("surface a*b --range a=0:1,b=0:1 --params a,b -o s.png", "needs --data"),
        ("train one.csv y --inputs x --activation step", "--activation must be"),
        ("train one.csv y --inputs x --seed -1", "--seed must be"),
        ("train one.csv y --inputs x --hidden 0", "--hidden"),
    ],
)
def test_messages_name_options(call, line, words):
    outcome = call(line)
    assert words in " ".join((outcome.out + outcome.err).split())


def test_users_names_are_not_taken_for_arguments(call):
    pd.DataFrame({"max_iter": X, "by=": X**2, "sigma": np.inf}).to_csv("odd.csv", index=False)
    report = call("fit odd.csv", "`by=` ~ max_time*max_iter + rng").out
    assert "`by=` ~ max_time*max_iter + rng" in report and "Parameters: max_time and rng" in report
    assert "error: sigma is infinite" in call("fit odd.csv", "sigma ~ a*max_iter").err
    assert reworded("start names 'Raise max_evals.', which") == "--start names 'Raise max_evals.', which"


def test_each_reworded_phrase_is_still_one_of_the_librarys():
    paths = [path for path in Path(tw.__file__).parent.rglob("*.py") if path.parent.name != "cli"]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    assert [phrase for phrase in PHRASES if phrase not in texts] == []


@pytest.mark.parametrize(
    "line",
    [
        "fit one.csv a*log(-b*b-x) --csv",
        "predict failed.json --at x=1",
        "surface a*exp(k*x)/k --data flat.csv --range a=0:1,k=1:2 -o s.png",
    ],
)
def test_a_failed_fit_is_told_where_no_report_is_printed(call, line):
    pd.DataFrame({"x": X, "y": X.max() == X}).astype(float).to_csv("flat.csv", index=False)
    call("fit one.csv a*log(-b*b-x) -o failed.json")
    assert "warning: The fit failed." in call(line).err


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_terminated_command_leaves_no_program_running(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    words = program("import time; pipe = open('pipe', 'w'); time.sleep(60); pipe.write('outlived'); pipe.close()")
    line = [sys.executable, "-m", "thalweg", "minimize", "--start", "a=1", "--run", words]
    with subprocess.Popen(line, cwd=tmp_path) as command, open(tmp_path / "pipe") as pipe:
        command.terminate()
        assert (pipe.read(), command.wait()) == ("", 128 + signal.SIGTERM)
