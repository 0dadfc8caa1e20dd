"""Kernels are compiled once for an installation, and never for a model."""

import numpy as np
import pytest
from numba.core import event
from scipy import special
from support import DECAY, DECAY_TRUTH, decay, run_python, sample

import thalweg as tw


def test_a_new_model_compiles_nothing():
    x, y = sample(decay, DECAY_TRUTH)
    tw.fit(decay, x, y)
    with event.install_recorder("numba:compile") as recorder:
        formula = tw.fit("q*erf(x/r) + arctan(x)", x, 2 * special.erf(x / 3) + np.arctan(x))
        function = tw.fit(lambda x, u, v: u / np.cosh(v * x), x, 5 / np.cosh(0.4 * x))
    assert recorder.buffer == []
    assert formula.params == pytest.approx({"q": 2, "r": 3})
    assert function.params == pytest.approx({"u": 5, "v": 0.4})


def test_a_second_process_compiles_nothing():
    tw.fit(DECAY, *sample(decay, DECAY_TRUTH))
    output = run_python("""
        from numba.core import event
        with event.install_recorder("numba:run_pass") as recorder:
            from support import *
            import thalweg as tw
            result = tw.fit(DECAY, *sample(decay, DECAY_TRUTH))
        print(result.success, len(recorder.buffer))
    """)
    assert output == "True 0"


def test_a_fit_works_where_no_cache_can_be_written(tmp_path):
    obstacle = tmp_path / "file"
    obstacle.write_text("in the way")
    output = run_python(
        """
        import thalweg as tw
        print(round(tw.fit("a*x", [1, 2, 3], [2, 4, 6]).params["a"], 9))
        """,
        THALWEG_CACHE_DIR=str(obstacle / "cache"),
        NUMBA_OPT="0",
    )
    assert output == "2.0"
    assert list(tmp_path.iterdir()) == [obstacle]
