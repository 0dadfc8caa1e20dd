"""A saved fit opens whole, and other kinds of file give the clean one's fit."""

import datetime as dt
import io
import math
import os
import pickle
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DECAY, DECAY_TRUTH, decay, report, sample

import thalweg as tw
from thalweg.storage.files import replacing

X, Y = sample(decay, DECAY_TRUTH, 30, 0.05)
GAPPY = np.where(np.arange(30) == 4, np.nan, Y)
TABLE = pd.DataFrame({"drug": np.repeat(["a", "b"], 30), "t": np.tile(X, 2), "y": np.r_[Y, 2 * GAPPY]})
DAYS = pd.Timestamp("2024-02-20") + pd.to_timedelta(np.arange(30) * 8, "h")
FITS = {
    "formula": lambda: tw.fit(DECAY, X, GAPPY, fixed={"c": 0.5}, bounds={"k": (0, None)}, weights=X + 1, history=True),
    "traced": lambda: tw.fit(lambda x, k, a: a * np.exp(-k * x) + 0.51, X, Y, sigma=0.05),
    "counts": lambda: tw.fit(DECAY, X, np.rint(9 * Y), noise="poisson"),
    "robust": lambda: tw.fit(DECAY, X, Y + (X > 9.9), loss="cauchy"),
    "covariance": lambda: tw.fit(DECAY, X, GAPPY, sigma=0.002 * np.eye(30) + 0.001),
    "patterned and redundant": lambda: tw.fit("a*b*x + c", X, Y),
    "transformed": lambda: tw.fit("log(y) ~ a + b*sqrt(t)", data=TABLE),
    "all fixed": lambda: tw.fit("a*x", X, Y, fixed={"a": 1}),
    "member": lambda: tw.fit("y ~ a*exp(-k*t) + c", data=TABLE, by="drug", shared="k")["b"],
}


def reopened(result, folder, **options):
    result.save(folder / "fit.json")
    return tw.load(folder / "fit.json", **options)


@pytest.mark.parametrize("name", FITS)
def test_a_saved_fit_opens_whole(name, tmp_path):
    result = FITS[name]()
    twin = reopened(reopened(result, tmp_path), tmp_path)
    assert twin.to_dict(0.9) == result.to_dict(0.9) and str(twin) == str(result)
    assert_array_equal(twin.residuals, result.residuals)
    assert_allclose(twin.band(X + 0.1, kind="prediction"), result.band(X + 0.1, kind="prediction"), rtol=1e-9)
    assert twin.history is None or np.array_equal(twin.history.x, result.history.x)
    assert pickle.loads(pickle.dumps(twin)).intervals(0.5) == result.intervals(0.5)


def test_groups_open_whole(tmp_path):
    table = pd.concat([TABLE, TABLE[:1].assign(drug="few")]).assign(day=pd.Timestamp("2024-01-01"))
    with pytest.warns(tw.FitWarning):
        groups = tw.fit("y ~ a*exp(-k*t) + c", data=table, by=["drug", "day"], shared="k")
    twin = reopened(groups, tmp_path)
    assert list(twin) == list(groups) and str(twin) == str(groups)
    pd.testing.assert_frame_equal(twin.to_frame(0.8), groups.to_frame(0.8))


@pytest.mark.parametrize(
    "model", [lambda x, a, k: [a * math.exp(-k * t) for t in x], lambda x, a, k: a * np.exp(k * (x.mean() - x))]
)
def test_a_function_that_is_not_data_is_given_again(model, tmp_path):
    result = tw.fit(model, X, Y, start=[1, 0.5], search="local")
    bare = reopened(result, tmp_path)
    assert str(bare) == str(result) and bare.intervals() == result.intervals()
    with pytest.raises(tw.InputError, match="model=function"):
        bare.predict(X)
    assert_array_equal(reopened(result, tmp_path, model=model).predict(X[:9]), result.predict(X[:9]))
    with pytest.raises(tw.InputError, match="does not give the values"):
        reopened(result, tmp_path, model=lambda x, a, k: a + k * x)


@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"noise": "poisson"}, {"by": X > 5, "shared": "b"}])
@pytest.mark.parametrize("model", ["a*log(-1 - b*b - x)", "a*exp(-x/b) + c*x/d", "a*where(x < b, 1, 0)"])
def test_failed_and_doubtful_fits_open_too(model, options, tmp_path):
    result = tw.fit(model, X, np.abs(Y), **options)
    assert str(reopened(result, tmp_path)) == str(result)


@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
@pytest.mark.parametrize("origin", [2e3, 1e5, 1e9])
@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_a_fit_whose_terms_cancel_is_not_taken_for_damaged(degree, origin, tmp_path):
    result = tw.fit(" + ".join(f"c{k}*x^{k}" for k in range(degree + 1)), X + origin, Y)
    assert reopened(result, tmp_path).params == result.params


def test_a_failed_write_keeps_the_old_file_and_a_draft_is_as_private(tmp_path):
    (path := tmp_path / "fit.json").write_text("old")
    path.chmod(0o600)
    with pytest.raises(ZeroDivisionError), replacing(path) as draft:
        assert draft.stat().st_mode == path.stat().st_mode
        draft.write_text(str(1 / 0))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        tw.fit("a*x", X, Y).to_csv(path)
        assert path.is_fifo() and pipe.read().startswith("parameter,value")


def test_a_fit_as_csv(tmp_path):
    result = tw.fit("`=a`*exp(-k*x) + `+µ`", X, Y)
    result.to_csv(tmp_path / "fit.csv")
    table = pd.read_csv(tmp_path / "fit.csv", index_col=0)
    assert list(table.index) == ["'=a", "k", "'+µ"]
    assert_allclose(table, result.to_frame(), rtol=1e-14)


@pytest.mark.parametrize(
    "days", [DAYS, DAYS.to_numpy(), DAYS.tz_localize("Asia/Tokyo"), list(DAYS.to_pydatetime()), DAYS.astype(str)]
)
@pytest.mark.parametrize("model", [DECAY, decay])
def test_dates_become_days_and_predictions_keep_their_origin(model, days, tmp_path):
    plain, result = tw.fit(model, np.arange(30) / 3, Y), tw.fit(model, days, Y)
    assert result.params == pytest.approx(plain.params) and "days from the first" in report(result)
    assert_allclose(reopened(result, tmp_path).predict(days[9:]), plain.predict(np.arange(9, 30) / 3))
    with pytest.raises(tw.InputError, match="model takes numbers"):
        plain.predict(days)


def test_groups_count_their_days_from_one_date():
    table = pd.DataFrame({"day": DAYS, "y": np.arange(30) / 3, "late": np.arange(30) >= 15})
    assert tw.fit("y ~ a*day + b", data=table, by="late")[True].params == pytest.approx({"a": 1, "b": 0}, abs=1e-9)


def test_ambiguous_dates_in_a_table_are_refused():
    with pytest.raises(tw.InputError, match="day or the month first"):
        tw.fit("a*x + b", ["01/02/2024", "02/02/2024", "03/02/2024"], [1, 2, 3])


def workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes for run", 7])
    sheet = book.create_sheet("Run 7")
    for row in rows:
        sheet.append([None, *row])
    book.save(path)
    return path


def test_a_workbook_with_a_title_sheet_a_margin_and_a_preamble(tmp_path):
    rows = [
        ["Decay"],
        ["Gain", 1.234],
        [],
        [" Day ", "Y", "remark"],
        *([day, y, "a\tb\nc"] for day, y in zip(DAYS, Y, strict=True)),
    ]
    result = tw.fit("y ~ a*exp(-k*day) + c", data=workbook(tmp_path / "run.xlsx", rows))
    assert result.params == pytest.approx(tw.fit(DECAY, np.arange(30) / 3, Y).params, rel=1e-9)
    assert "'Run 7'" in report(result)
    rows[9][1] = "lost"
    with pytest.raises(tw.InputError, match="line 10, column 'Y': 'lost'"):
        tw.fit("y ~ a*exp(-k*day) + c", data=workbook(tmp_path / "run.xlsx", rows))


def test_times_of_day_in_a_workbook_are_days(tmp_path):
    rows = [["x", "y"], *([dt.time(hour), hour] for hour in range(1, 20))]
    assert tw.fit("a*x", data=workbook(tmp_path / "run.xlsx", rows)).params["a"] == pytest.approx(24)


def test_parquet_open_files_and_standard_input(tmp_path, monkeypatch):
    table, clean = pd.DataFrame({"x": X, "y": Y}), tw.fit(DECAY, X, Y).params
    table.set_index("x").to_parquet(tmp_path / "run.parquet")
    text = table.to_csv(index=False, sep=";", decimal=",")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    for source in (tmp_path / "run.parquet", io.StringIO(text), "-"):
        assert tw.fit(DECAY, data=source).params == clean
    with pytest.raises(tw.InputError, match="Parquet file cannot be read"):
        tw.fit(DECAY, data=io.BytesIO((tmp_path / "run.parquet").read_bytes()[:200]))
