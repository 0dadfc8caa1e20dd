"""Run one fit on one case and judge it, whether it succeeds, fails or raises."""

import warnings
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from cases import Case, least_digits
from harness import timed
from peers import Answer


@dataclass(frozen=True)
class Trial:
    case: Case
    answer: Answer
    seconds: float
    success: bool | None  # the fitter's own opinion, if it has one

    @property
    def solved(self):
        return self.case.solved(self.answer)

    @property
    def rss_ratio(self):
        return self.case.rss_at(self.answer.params) / max(self.case.rss, self.case.rss_floor)

    @property
    def parameter_digits(self):
        return least_digits(self.answer.params, self.case.params)

    @property
    def error_digits(self):
        """Infinite where the case has no standard errors to judge by."""
        return least_digits(self.answer.stderr, self.case.stderr) if self.case.stderr else np.inf


@contextmanager
def silence():
    """Failures are counted in the tables, so their warnings would only bury them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def run_trial(case, fit):
    """Time `fit()`, which returns a Thalweg result or an `Answer`. An exception is a miss like any other."""
    with silence():
        (answer, success), seconds = timed(lambda: _attempt(case, fit))
    return Trial(case, answer, seconds, success)


def _attempt(case, fit):
    try:
        result = fit()
        return Answer(result.params, result.stderr, str(result.status)), getattr(result, "success", None)
    except Exception as error:
        unknown = dict.fromkeys(case.params, np.nan)
        first_line = str(error).partition("\n")[0]
        return Answer(unknown, unknown, f"{type(error).__name__}: {first_line:.80}"), False
