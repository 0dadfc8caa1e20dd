"""Which of a formula's names are columns, and which are parameters."""

import numpy as np
import pandas as pd
import pytest
from support import report

import thalweg as tw

U = np.linspace(1, 5, 20)
V = np.cos(3 * U)
RATE = 3 * U / (2 + U)


@pytest.mark.parametrize("form", ["dict", "frame", "records", "path", "text path"])
def test_any_table_gives_the_columns(form, tmp_path):
    frame, path = pd.DataFrame({"conc": U, "rate": RATE, "remark": "fine"}), tmp_path / "rates.csv"
    frame.to_csv(path, index=False)
    tables = {
        "dict": frame.to_dict("list"),
        "frame": frame,
        "records": frame.to_records(),
        "path": path,
        "text path": str(path),
    }
    result = tw.fit("rate ~ Vm*conc/(K + conc)", data=tables[form])
    assert result.params == pytest.approx({"Vm": 3, "K": 2})
    assert "Columns: rate and conc. Parameters: Vm and K." in report(result)


def test_several_predictors():
    y = 2 * np.exp(-0.5 * U) + 3 * V
    expected = pytest.approx({"a": 2, "k": 0.5, "b": 3})
    assert tw.fit("z ~ a*exp(-k*u) + b*v", data={"v": V, "z": y, "u": U}).params == expected
    for matrix in (np.array([U, V]), np.array([U, V]).T):
        assert tw.fit("a*exp(-k*x1) + b*x2", matrix, y).params == expected
    assert tw.fit(lambda x, a, k, b: a * np.exp(-k * x[0]) + b * x[1], (U, V), y).params == expected


@pytest.mark.parametrize("model", ["a*exp(-k*x1) + x2", lambda x, a, k: a * np.exp(-k * x[0]) + x[1]])
def test_a_grid_keeps_its_shape(model):
    u, v = np.meshgrid(U, V[:5])
    result = tw.fit(model, (u, v), 2 * np.exp(-0.5 * u) + v)
    assert result.params == pytest.approx({"a": 2, "k": 0.5})
    assert result.residuals.shape == (5, 20)


@pytest.mark.parametrize("model", ["a*x/(b + x)", lambda x, a, b: a * x / (b + x)])
def test_x_and_y_may_name_columns(model):
    result = tw.fit(model, "conc", "rate", data={"other": V, "rate": RATE, "conc": U})
    assert result.params == pytest.approx({"a": 3, "b": 2})


def test_a_transformed_response_is_fitted_on_its_own_scale():
    result = tw.fit("log(y) ~ a + b*x", U, RATE)
    slope, intercept = np.polyfit(U, np.log(RATE), 1)
    assert result.params == pytest.approx({"a": intercept, "b": slope})
    assert result.residuals == pytest.approx(np.log(RATE) - intercept - slope * U)


def test_backticks_hold_any_name():
    result = tw.fit("`net rate` ~ a*`time (s)`", data={"time (s)": U, "net rate": 2 * U})
    assert result.params == pytest.approx({"a": 2})


@pytest.mark.parametrize("name", ["E", "e", "I", "gamma", "lambda", "beta", "N", "τ", "x0"])
def test_names_that_other_tools_reserve_are_parameters(name):
    assert tw.fit(f"exp(-{name}*x)", U, np.exp(-0.4 * U)).params == pytest.approx({name: 0.4})


def test_letter_case_is_ignored_only_without_an_exact_match():
    assert tw.fit("rate ~ a*time", data={"Time": U, "RATE": 2 * U}).params == pytest.approx({"a": 2})
    result = tw.fit("y ~ exp(-t/T)", data={"t": U, "y": np.exp(-U / 3)})
    assert result.params == pytest.approx({"T": 3})
    assert tw.fit("y ~ a*t", data={"T": V, "t": U, "y": 2 * U}).params == pytest.approx({"a": 2})


@pytest.mark.parametrize("option", [{"start": {"c": 1}}, {"bounds": {"c": (0, 9)}}, {"fixed": {"c": 4}}])
def test_a_declared_name_is_a_parameter_even_if_a_column_has_it(option):
    result = tw.fit("y ~ a*x + c", data={"x": U, "c": V, "y": 2 * U + 4}, **option)
    assert result.params == pytest.approx({"a": 2, "c": 4})


def test_a_misspelt_column_is_an_error_that_suggests_it():
    table = {"x": U, "temperature": V, "y": 2 * U + 1}
    with pytest.raises(tw.InputError, match="Did you mean temperature"):
        tw.fit("y ~ a*x + temprature", data=table)
    result = tw.fit("y ~ a*x + temprature", data=table, start={"temprature": 0})
    assert result.params == pytest.approx({"a": 2, "temprature": 1})


def test_a_name_near_a_column_in_use_is_a_parameter():
    result = tw.fit("y ~ a*(time - time0)", data={"time": U, "y": 2 * (U - 1)})
    assert result.params == pytest.approx({"a": 2, "time0": 1})


def test_parameters_keep_the_models_order():
    result = tw.fit("exp(-k*x)*z + c", U, 2 * np.exp(-U) + 1, fixed={"z": 2})
    assert list(result.params) == list(result.stderr) == ["k", "z", "c"]


@pytest.mark.parametrize("option", [{"n_params": 2}, {"start": [1, 1]}])
def test_starred_parameters_are_counted_and_numbered(option):
    result = tw.fit(lambda x, *p: p[0] * x / (p[1] + x), U, RATE, **option)
    assert result.params == pytest.approx({"p0": 3, "p1": 2})
