"""The parser, against Python's own reading of the same arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import thalweg as tw
from thalweg.expr.formula import MAX_LENGTH, MAX_NESTING, names_in, parse
from thalweg.expr.graph import Graph

A, B, C = 2.0, 3.0, 0.7
X = np.linspace(1, 2, 12)


def value_of(text):
    graph = Graph()
    values = {"a": A, "b": B, "c": C}
    return graph.build(parse(text).model, lambda _, name: graph.constant(values[name])).constant


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b*c", A + B * C),
        ("a - b - c", A - B - C),
        ("a/b/c", A / B / C),
        ("a/b*c", A / B * C),
        ("a^b^c", A**B**C),
        ("a**b", 8),
        ("-a^2", -4),
        ("a^-b*c", A**-B * C),
        ("--a + +b", 5),
        ("-b % a", -B % A),
        ("a.^b.*c./a", A**B * C / A),
        ("-b² + a³", -1),
        ("a\N{MULTIPLICATION SIGN}b \N{MINUS SIGN} c", A * B - C),
        ("1e-3 + .5 + 2. + 1E+2", 102.501),
        ("pi + np.pi + π", 3 * math.pi),
        ("np.exp(c) + math.sin(c) + scipy.special.erf(c)", math.exp(C) + math.sin(C) + math.erf(C)),
        ("ln(a) + Log10(b) + atan2(a, b)", math.log(A) + math.log10(B) + math.atan2(A, B)),
        ("max(a, b) - min(a, c) + abs(-c)", 3),
        ("(c < a < b) + 2*(c < b < a)", 1),
        ("(a >= 2) + 2*(a > 2) + 4*(a != b) + 8*(a == b) + 16*(a <= 2)", 21),
        ("where(a > b or b > a and c > 0, a, b)", A),
        ("ifelse(a > b & c > 0, a, b)", B),
        (" a\n\t+ `b` ", 5),
    ],
)
def test_arithmetic_means_what_it_does_in_python(text, expected):
    assert value_of(text) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("separator", ["~", "="])
def test_the_left_side_is_the_response(separator):
    formula = parse(f"log(`net rate`) {separator} Vm*conc/(K + conc)")
    assert formula.response_text == "log(`net rate`)"
    assert names_in(formula.response) == ["net rate"]
    assert names_in(formula.model) == ["Vm", "conc", "K"]


@pytest.mark.parametrize(
    ("text", "place", "reason"),
    [
        ("a*exp(-x", 5, "never closed"),
        ("a*x + b)", 7, "cannot stand here"),
        ("a*x + ", 5, "ends where"),
        ("a*x + * b", 6, "cannot stand here"),
        ("2x + b", 1, "operator is missing"),
        ("a*expp(x)", 2, "Did you mean exp"),
        ("a(x + 1)", 0, "To multiply"),
        ("a*sin(x, b)", 2, "takes 1 argument"),
        ("y ~ a ~ x", 6, "cannot stand here"),
        ("a*`x", 2, "cannot stand here"),
        ("a*sin^2(x)", 2, "in parentheses"),
        ("a*x + " * 30 + "$", 180, "cannot stand here"),
    ],
)
def test_a_syntax_error_points_at_its_place(text, place, reason):
    with pytest.raises(tw.FormulaError, match=reason) as error:
        tw.fit(text, X, X)
    heading, excerpt, pointer = str(error.value).splitlines()
    assert f"character {place + 1}" in heading
    assert excerpt[pointer.index("^") :].rstrip() == text[place:].rstrip()


def test_length_is_limited():
    padded = "a*x".ljust(MAX_LENGTH)
    assert tw.fit(padded, X, 2 * X).params == pytest.approx({"a": 2})
    with pytest.raises(tw.FormulaError, match=f"{MAX_LENGTH:,}"):
        tw.fit(padded + " ", X, X)


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("abs(", ")"), ("+", "")])
def test_nesting_is_limited(opening, closing):
    def nested(depth):
        return "a*" + opening * depth + "x" + closing * depth

    assert tw.fit(nested(MAX_NESTING), X, 2 * X).params == pytest.approx({"a": 2})
    with pytest.raises(tw.FormulaError, match="nested"):
        tw.fit(nested(MAX_NESTING + 1), X, X)


def test_a_long_flat_formula_needs_no_deep_recursion():
    assert tw.fit("+".join(["a*x"] * 1500), X, 3000 * X).params == pytest.approx({"a": 2})


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"ax1.e+-*/^()~,<=`²[' ", "exp", "where", "np."]), max_size=12))
def test_any_text_is_read_or_refused_with_a_place(pieces):
    try:
        assert parse("".join(pieces)).model
    except tw.FormulaError as error:
        assert str(error).endswith("^")


@pytest.mark.parametrize(
    "template", ["a*x + open({!r}, 'w')", "__import__('pathlib').Path({!r}).touch()", "(lambda: {!r})()"]
)
def test_python_in_a_formula_is_refused_and_not_run(template, tmp_path):
    with pytest.raises(tw.FormulaError):
        tw.fit(template.format(str(tmp_path / "made")), X, X)
    assert not list(tmp_path.iterdir())
