"""Levenberg and Marquardt's loop. Fits and minimizers run it compiled, and networks in Python."""

from collections.abc import Callable
from typing import TypeVar

from thalweg.engine.status import MAX_ITER, RUNNING

D = TypeVar("D")


def marquardt_loop(
    propose: Callable[[D, float], tuple[int, float]],
    attempt: Callable[[D, float], tuple[int, float]],
    adapt: Callable[[D, float], None],
    accept: Callable[[D, float], tuple[int, float]],
) -> Callable[[D, float, int], tuple[int, float]]:
    """The loop over these steps, which all take a descent. A status other than RUNNING ends it.

    `propose` sets a damped trial and gives the gain that it predicts, and `attempt` gives the value there. `adapt` sets
    the damping by the ratio of the true gain to the predicted one. `accept` moves to the trial, and gives the value
    to go on from.
    """

    def iterate(descent: D, value: float, max_iter: int) -> tuple[int, float]:
        for _ in range(max_iter):
            status, predicted = propose(descent, value)
            if status != RUNNING:
                return status, value
            status, trial_value = attempt(descent, value)
            if status != RUNNING:
                return status, value
            adapt(descent, (value - trial_value) / predicted)
            if trial_value < value:
                status, value = accept(descent, trial_value)
                if status != RUNNING:
                    return status, value
        return MAX_ITER, value

    return iterate
