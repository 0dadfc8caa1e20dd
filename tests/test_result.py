"""A result's figures, predictions, copies and reports."""

import copy
import json
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import DECAY, DECAY_TRUTH, WAVE, WAVE_TRUTH, decay, report, sample, wave

import thalweg as tw

X, Y = sample(decay, DECAY_TRUTH)


@pytest.fixture(scope="module", params=["formula", "traced", "black box"])
def result(request):
    return tw.fit(DECAY if request.param == "formula" else decay, X, Y, jit=request.param == "traced")


def test_the_figures_follow_their_definitions(result):
    rss = np.sum((Y - decay(X, **result.params)) ** 2)
    assert (result.success, result.status, result.dof, result.verdicts) == (True, "converged", 77, [])
    assert result.rss == pytest.approx(rss)
    assert result.r2 == pytest.approx(1 - rss / (80 * Y.var()), rel=1e-12)
    assert result.aic == pytest.approx(80 * np.log(rss / 80) + 6)
    assert result.bic == pytest.approx(80 * np.log(rss / 80) + 3 * np.log(80))
    assert {type(value) for value in (*result.params.values(), *result.stderr.values())} == {float}


def test_with_sigma_the_figures_are_weighted():
    sigma = 0.01 + 0.01 * X
    result = tw.fit(DECAY, X, Y, sigma=sigma)
    scatter = np.sum(((Y - np.average(Y, weights=sigma**-2)) / sigma) ** 2)
    assert result.r2 == pytest.approx(1 - result.rss / scatter, rel=1e-12)
    assert result.aic == pytest.approx(result.rss + 6)
    assert "chi-square" in report(result)


@pytest.mark.parametrize("x", [2.5, [1, 20], np.ones((2, 3)), pd.Series([3.0, 4.0], index=[9, 2]), []])
def test_a_prediction_has_the_shape_of_x(result, x):
    assert np.shape(result.predict(x)) == np.shape(x)
    assert result.predict(x) == pytest.approx(decay(np.asarray(x, float), **result.params))


def test_several_predictors_are_found_by_name():
    result = tw.fit("z ~ a*u + b*v", data={"u": X, "v": Y, "z": 2 * X + 3 * Y})
    assert result.predict(pd.DataFrame({"v": [1, 0], "u": [10, 1]})) == pytest.approx([23, 2])
    with pytest.raises(tw.InputError, match="'v'"):
        result.predict({"u": [1]})


@pytest.mark.parametrize("model", [DECAY, decay], ids=["formula", "function"])
def test_the_table_that_was_fitted_can_be_predicted(model):
    table = pd.DataFrame({"time": X, "signal": Y})
    result = tw.fit(model, "time", "signal", data=table)
    assert np.asarray(result.predict(table)) == pytest.approx(Y - result.residuals)


def test_the_minima_are_distinct_ordered_and_true():
    x, y = sample(wave, WAVE_TRUTH)
    result = tw.fit(WAVE, x, y)
    depths = [minimum.rss for minimum in result.minima]
    assert result.minima[0].params == result.params
    assert len(depths) > 1 and (np.diff(depths) > 1e-9).all()
    assert depths == pytest.approx([np.sum((y - wave(x, **m.params)) ** 2) for m in result.minima])


@pytest.mark.parametrize("duplicate", [lambda r: pickle.loads(pickle.dumps(r)), copy.deepcopy])
def test_a_copy_is_complete(result, duplicate):
    twin = duplicate(duplicate(result))
    assert twin.to_dict() == result.to_dict()
    assert str(twin) == str(result)
    assert_array_equal(twin.predict(X), result.predict(X))
    assert_array_equal(twin.residuals, result.residuals)


def test_the_dictionary_is_strict_json():
    result = tw.fit("a*b*x + c", X, Y)
    loaded = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert loaded["params"] == result.params
    assert loaded["stderr"] == {"a": None, "b": None, "c": result.stderr["c"]}
    assert loaded["verdicts"][0]["params"] == ["a", "b"]


def test_the_report_shows_each_value_beside_its_error(result):
    lines = str(result).splitlines()
    rows = {cells[0]: cells[1:] for line in lines if len(cells := line.split()) == 3}
    for name, value in result.params.items():
        assert float(rows[name][0]) == pytest.approx(value, rel=1e-5)
        assert float(rows[name][1]) == pytest.approx(result.stderr[name], rel=1e-2)
    assert max(map(len, lines)) <= 100


def test_a_precise_value_is_shown_down_to_its_error():
    result = tw.fit("c", X, 1.7e9 + Y)
    assert f"{result.params['c']:.2f}" in str(result)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_markup_in_names_stays_text():
    result = tw.fit("y ~ `<i>a</i>`*b*`<u>&amp;`", data={"<u>&amp;": X, "y": Y})
    page = Page(result._repr_html_())
    assert "table" in page.tags and page.tags.isdisjoint({"i", "u"})
    assert "<i>a</i>" in page.texts
    assert "y ~ `<i>a</i>`*b*`<u>&amp;`" in page.texts


def test_control_characters_do_not_reach_the_terminal():
    text = str(tw.fit("y ~ `a\x1b[31m`*`t\x07`", data={"t\x07": X, "y": Y}))
    assert text.replace("\n", "").isprintable()
    assert r"a\x1b[31m" in text
