"""Certified and best known answers. The sums of squares are recomputed with NumPy."""

import cases
import families
import peers
import pytest
from harness import DEFAULT_DATA


def each(*loaders):
    if not DEFAULT_DATA.is_dir():
        return pytest.mark.skip(reason="The reference data is not in ../shared/data.")
    return pytest.mark.parametrize("case", [c for load in loaders for c in load()], ids=lambda c: c.name)


@each(cases.nist, cases.real, cases.traps)
@pytest.mark.parametrize("interface", ["formula", "function"])
def test_the_best_fit_is_found_without_a_start(case, interface):
    result = case.fit(interface)
    assert case.solved(result)
    assert result.rss == pytest.approx(case.rss_at(result.params), rel=1e-6, abs=case.rss_floor)


@each(cases.nist)
@pytest.mark.parametrize("start", [0, 1])
def test_nists_starts_give_the_certified_digits(case, start):
    result = case.fit(start=case.starts[start])
    assert cases.least_digits(result.params, case.params) >= 7
    assert case.stderr is None or cases.least_digits(result.stderr, case.stderr) >= 5


@pytest.mark.skipif(not DEFAULT_DATA.is_dir(), reason="The reference data is not in ../shared/data.")
@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
def test_a_local_fit_misses_at_most_one_of_nists_starts():
    runs = [(case, start) for case in cases.nist() for start in case.starts]
    missed = [case.name for case, start in runs if not case.solved(case.fit(start=start, search="local"))]
    assert len(runs) == 54
    assert len(missed) <= 1, missed


@each(cases.nist_linear)
def test_linear_models_have_no_fewer_digits_than_lapack(case):
    result, lapack = case.fit(), peers.scaled_qr(case)()
    assert "single minimum" in result.message
    # Past 14 digits, the rounding of the certified values decides which of two answers is nearer.
    needed = min(cases.least_digits(lapack.params, case.params), 14)
    assert cases.least_digits(result.params, case.params) >= needed
    assert cases.least_digits(result.stderr, case.stderr) >= 6


@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
@pytest.mark.parametrize(("seeds", "from_ones", "share"), [((0, 1), False, 0.99), ((2,), True, 0.9)])
def test_generated_problems_are_solved(seeds, from_ones, share):
    problems = families.generate(seeds)
    missed = [
        (case.name, case.seed)
        for case in problems
        if not case.solved(case.fit(start=dict.fromkeys(case.params, 1.0) if from_ones else None))
    ]
    assert len(missed) <= (1 - share) * len(problems), missed
