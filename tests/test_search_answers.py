"""What every global method must get right."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from landscapes import BOX, CENTRE, METHODS, Watched, bowl, camel, himmelblau, rastrigin, summary

import thalweg as tw

VARIANTS = [
    tw.DifferentialEvolution("rand/1/bin"),
    tw.DifferentialEvolution("best1bin"),
    *(tw.SimulatedAnnealing(schedule) for schedule in ("linear", "fast", "logarithmic")),
    tw.SimulatedAnnealing(temperature=5, proposals=1),
    tw.MultiStart("nelder-mead"),
    tw.GeneticAlgorithm(population=60, generations=200),
    tw.CMAES(population=40),
]
every_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("method", METHODS + VARIANTS, ids=str)
def test_a_bowl_is_solved_early(method):
    result = tw.minimize(bowl, bounds=BOX, method=method, rng=0)
    assert result.success
    np.testing.assert_allclose(result.x, CENTRE, atol=1e-6)
    assert result.nfev < 20_000


@pytest.mark.parametrize("method", METHODS + VARIANTS, ids=str)
def test_rastrigin_reaches_one_of_its_two_lowest_levels(method):
    compiled = tw.jit(rastrigin)
    results = [tw.minimize(compiled if seed else rastrigin, bounds=BOX, method=method, rng=seed) for seed in range(8)]
    assert all(result.success for result in results)
    assert max(result.fun for result in results) < 0.996


@every_method
def test_a_box_that_is_half_nan(method):
    result = tw.minimize(lambda x: rastrigin(x) + 0 * np.sqrt(x[0] - 0.01), bounds=BOX, method=method, rng=1)
    assert result.success and result.fun < 0.996


@every_method
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6), (1e-12, 0), (1e12, 0)])
def test_the_units_of_the_objective_do_not_matter(method, scale, shift):
    result = tw.minimize(lambda x: scale * rastrigin(x) + shift, bounds=BOX, method=method, rng=2)
    assert result.success and rastrigin(result.x) < 0.996
    np.testing.assert_allclose(
        tw.minimize(lambda x: scale * bowl(x) + shift, bounds=BOX, method=method, rng=2).x, CENTRE, atol=3e-5
    )


@every_method
def test_tiny_and_huge_bounds_together(method):
    units = np.array([1e-9, 1e9, 1])
    result = tw.minimize(lambda x: rastrigin(x / units), bounds=BOX * units[:, None], method=method, rng=3)
    assert result.success and result.fun < 0.996
    result = tw.minimize(lambda x: bowl(x / units), bounds=BOX * units[:, None], method=method, rng=3)
    np.testing.assert_allclose(result.x / units, CENTRE, atol=1e-6)


@given(st.sampled_from([*METHODS, tw.GeneticAlgorithm.textbook()]), st.integers(1, 1500), st.booleans(), st.booleans())
def test_budget_and_bounds_hold_and_the_best_point_is_returned(method, budget, is_whole, is_constrained):
    f = Watched(rastrigin)
    rule = {"type": "ineq", "fun": lambda x: 1.0 + 0 * x[0]}
    result = tw.minimize(
        f,
        bounds=BOX,
        method=method,
        max_evals=budget,
        rng=budget,
        integers=[1] * is_whole,
        constraints=[rule] * is_constrained,
    )
    assert result.nfev == len(f.values) <= budget
    assert np.abs(f.points).max() <= 5.12
    assert result.fun == rastrigin(result.x) == pytest.approx(min(f.values), rel=1e-14)


@every_method
@pytest.mark.parametrize("budget", [1, 2, 7, 40, 333])
def test_small_budgets_are_never_exceeded(method, budget):
    f = Watched(rastrigin)
    assert tw.minimize(f, bounds=BOX, method=method, max_evals=budget, rng=0).nfev == len(f.values) <= budget
    assert tw.minimize(tw.jit(rastrigin), bounds=BOX, method=method, max_evals=budget, rng=0).nfev <= budget


@every_method
def test_a_spent_budget_can_still_end_in_success(method):
    result = tw.minimize(rastrigin, bounds=BOX, method=method, max_evals=700, rng=0)
    assert result.success and "whole budget" in result.message


@every_method
def test_equal_bounds_fix_a_variable(method):
    f = Watched(bowl)
    result = tw.minimize(f, bounds=[(-5, 5), (0.1, 0.1), (-5, 5)], method=method, rng=0)
    assert {point[1] for point in f.points} == {0.1}
    np.testing.assert_allclose(result.x, [1.3, 0.1, 0.7], atol=1e-6)
    result = tw.minimize(bowl, bounds=[(1, 1)] * 3, method=method)
    assert (result.success, result.nfev, result.x.tolist()) == (True, 1, [1, 1, 1])


@every_method
def test_a_minimum_in_a_corner_is_met_exactly(method):
    result = tw.minimize(bowl, bounds=[(2, 3), (-5, -4), (-1, 1)], method=method, rng=0)
    assert result.success and result.x[:2].tolist() == [2, -4]


@every_method
@pytest.mark.parametrize("bounds", [None, [(0, None), (None, None)]])
def test_without_bounds_it_searches_outward(method, bounds):
    def two_wells(x):
        return min(np.sum((x - 1) ** 2), 0.1 * np.sum((x - [30, -20]) ** 2) - 3)

    result = tw.minimize(two_wells, [1.0, 1.0], bounds=bounds, method=method, rng=0)
    np.testing.assert_allclose(result.x, [30, -20], atol=1e-5)


@every_method
def test_objectives_with_no_minimum_to_find(method):
    def status(f, **options):
        return tw.minimize(f, method=method, rng=0, max_evals=5000, **{"bounds": BOX} | options).status

    assert status(lambda x: np.nan) == "non_finite"
    assert status(lambda x: 2.0) == "dead_start"
    assert status(lambda x: -np.inf if x[0] > 0 else 1.0) == "diverged"
    assert status(lambda x: x[0] + x[1] ** 2, x0=[1, 1], bounds=None) == "diverged"


@every_method
@pytest.mark.parametrize("f", [lambda x: np.sum(np.floor(x - CENTRE + 0.5) ** 2), lambda x: np.abs(x - CENTRE).sum()])
def test_steps_and_kinks(method, f):
    result = tw.minimize(f, bounds=BOX, method=method, rng=0)
    assert result.success and result.fun < 1e-6


@every_method
def test_one_variable_and_a_matrix(method):
    result = tw.minimize(lambda x: np.sin(x[0]) + np.sin(10 / 3 * x[0]), bounds=[(2.7, 7.5)], method=method, rng=0)
    assert result.x == pytest.approx([5.145735], abs=1e-6)
    result = tw.minimize(lambda x: np.sum((x - np.eye(2)) ** 2), np.ones((2, 2)), bounds=(-3, 3), method=method, rng=0)
    np.testing.assert_allclose(result.x, np.eye(2), atol=1e-6)


@every_method
def test_the_seed_repeats_a_search(method):
    first, second = (tw.minimize(rastrigin, bounds=BOX, method=method, max_evals=1000) for _ in range(2))
    assert first.seed != second.seed
    assert summary(tw.minimize(rastrigin, bounds=BOX, method=method, max_evals=1000, rng=first.seed)) == summary(first)


@pytest.mark.parametrize("method", ["annealing", "ga", "de", "cmaes"])
def test_compiled_generations_give_the_same_run_as_watched_ones(method):
    f = tw.jit(rastrigin)
    plain, watched = (tw.minimize(f, bounds=BOX, method=method, rng=5, history=keep) for keep in (False, True))
    assert summary(plain) == summary(watched)


def test_multistart_counts_each_minimum():
    result = tw.minimize(himmelblau, bounds=[(-5, 5)] * 2, method=tw.MultiStart(starts=60), rng=0)
    found = sorted(minimum.x.round(4).tolist() for minimum in result.minima)
    assert found == [[-3.7793, -3.2832], [-2.8051, 3.1313], [3.0, 2.0], [3.5844, -1.8481]]
    assert sum(minimum.hits for minimum in result.minima) == 60
    result = tw.minimize(camel, bounds=[(-2, 2), (-1.2, 1.2)], method=tw.MultiStart(starts=300), rng=0)
    assert [round(minimum.fun, 4) for minimum in result.minima] == [-1.0316, -1.0316, -0.2155, -0.2155, 2.1043, 2.1043]


def test_the_message_gives_evidence_and_claims_no_proof():
    result = tw.minimize(camel, bounds=[(-2, 2), (-1.2, 1.2)], rng=0)
    assert result.method == "global" and "runs ended at this value" in result.message and "not proof" in result.message
    assert {round(minimum.fun, 4) for minimum in result.minima} <= {-1.0316, -0.2155, 2.1043}  # not the saddle at 0
    assert "may well exist" in tw.minimize(rastrigin, bounds=BOX, method=tw.MultiStart(starts=1), rng=0).message


@pytest.mark.parametrize("size", [4, 12])
def test_the_default_solves_a_narrow_slanted_valley_and_a_sum_of_ripples(size):
    rng = np.random.default_rng(size)
    turn, centre = np.linalg.qr(rng.normal(size=(size, size)))[0], rng.uniform(-3, 3, size)
    valley = lambda x: np.logspace(0, 6, size) @ (turn @ (x - centre)) ** 2  # noqa: E731
    ripples = lambda x: np.sum((x - centre) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - centre)))  # noqa: E731
    for f in (valley, ripples):
        assert tw.minimize(f, bounds=[(-5, 5)] * size, target=1e-8, max_evals=300 * size, rng=0).status == "target"


@pytest.mark.parametrize("method", [*METHODS, tw.MultiStart("lm"), tw.MultiStart("bfgs")], ids=str)
@pytest.mark.parametrize("jit", [True, False])
def test_fits_by_a_global_method(method, jit):
    x = np.linspace(0, 6, 50)
    y = 2 * np.sin(3.1 * x) + np.random.default_rng(0).normal(0, 0.1, 50)
    model = lambda x, a, w: a * np.sin(w * x)  # noqa: E731
    expected = tw.fit(model, x, y)
    for options in ({"bounds": {"a": (0, 5), "w": (0, 10)}}, {"start": [1, 1]}, {}):
        result = tw.fit(model, x, y, method=method, jit=jit, **options)
        assert result.success and result.searched
        assert result.params == pytest.approx(expected.params) and result.stderr == pytest.approx(
            expected.stderr, rel=1e-4
        )
    assert f'"{getattr(method, "name", method)}"' in result.message


def test_a_fit_by_the_textbook_algorithm_is_not_polished():
    x = np.linspace(0, 6, 50)
    with pytest.warns(tw.FitWarning, match="textbook"):
        result = tw.fit(
            "a*sin(w*x)",
            x,
            2 * np.sin(3.1 * x),
            bounds={"a": (0, 5), "w": (0, 5)},
            method=tw.GeneticAlgorithm.textbook(),
            history=True,
        )
    assert result.rss == pytest.approx(result.history.fun[-1]) and 1e-12 < result.rss < 1
    assert len(result.history.mean) == 201


def test_least_squares_by_a_global_method():
    result = tw.least_squares(
        lambda x: [np.sin(3 * x[0] - 6), x[0] / 2 - 1], [-4.0], bounds=(-5, 5), method="de", rng=0
    )
    assert result.x == pytest.approx([2])


@every_method
def test_a_minimum_that_rounding_blurs_is_confirmed(method):
    def griewank(x):
        return 1 + x @ x / 4000 - np.cos(x[0]) * np.cos(x[1] / 2**0.5)

    assert all(tw.minimize(griewank, bounds=[(-500, 600)] * 2, method=method, rng=seed).success for seed in range(3))
