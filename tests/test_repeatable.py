"""The answer depends on neither earlier calls, workers, threads, a fork nor the order of the rows."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    DECAY,
    DECAY_TRUTH,
    PEAK,
    PEAK_TRUTH,
    WAVE,
    WAVE_TRUTH,
    decay,
    peak,
    run_python,
    sample,
    wave,
)  # fmt: skip

import thalweg as tw

PROBLEMS = [(DECAY, decay, DECAY_TRUTH), (PEAK, peak, PEAK_TRUTH), (WAVE, wave, WAVE_TRUTH)]


@pytest.mark.parametrize("jit", [True, False])
def test_every_call_gives_the_same_result(jit):
    first = tw.fit(wave, *sample(wave, WAVE_TRUTH), jit=jit).to_dict()
    tw.fit(wave, *sample(peak, PEAK_TRUTH, 33), jit=jit)
    assert tw.fit(wave, *sample(wave, WAVE_TRUTH), jit=jit).to_dict() == first


def test_another_process_gives_the_same_result():
    code = """
        from support import *
        import thalweg as tw
        print(tw.fit(WAVE, *sample(wave, WAVE_TRUTH)).to_dict())
    """
    assert run_python(code, PYTHONHASHSEED="1") == str(tw.fit(WAVE, *sample(wave, WAVE_TRUTH)).to_dict())


@pytest.mark.parametrize("start", [None, PEAK_TRUTH], ids=["no start", "start"])
def test_the_number_of_workers_changes_no_bit(start):
    x, y = sample(peak, PEAK_TRUTH, 400_003)
    one, *others = (tw.fit(PEAK, x, y, start=start, workers=count).to_dict() for count in (1, 2, 5))
    assert others == [one, one]


@given(st.sampled_from(PROBLEMS), st.permutations(range(40)))
def test_the_order_of_the_rows_does_not_matter(problem, order):
    formula, function, truth = problem
    x, y = sample(function, truth, 40)
    assert tw.fit(formula, x[order], y[order]).params == pytest.approx(tw.fit(formula, x, y).params, rel=1e-8)


def test_threads_do_not_disturb_each_other():
    def fit(seed):
        formula, function, truth = PROBLEMS[seed % 3]
        model = formula if seed % 2 else function
        return tw.fit(model, *sample(function, truth, seed=seed), jit=seed % 8 != 0).to_dict()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(32)))
    assert together == [fit(seed) for seed in range(32)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system has no fork.")
def test_a_forked_child_fits_and_reads_its_parents_result():
    output = run_python("""
        import multiprocessing
        from support import *
        import thalweg as tw

        def fit():
            return tw.fit(PEAK, *sample(peak, PEAK_TRUTH, 400_000), start=PEAK_TRUTH, workers=2)

        def in_child():
            return fit(), str(parents)

        parents = fit()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            childs, text = pool.apply_async(in_child).get(120)
        print(childs.to_dict() == parents.to_dict(), text == str(parents))
    """)
    assert output == "True True"
