"""Why a run ended."""

from enum import StrEnum


class Status(StrEnum):
    """`converged` and `target` are successes. Each member equals its own text: `r.status == "converged"`."""

    CONVERGED = "converged"  # at a minimum that was checked
    TARGET = "target"
    STALLED = "stalled"  # no step helps, yet the point has not been shown to be a minimum
    MAX_ITER = "max_iter"
    MAX_EVALS = "max_evals"
    MAX_TIME = "max_time"
    STOPPED = "stopped"  # by the callback
    NON_FINITE = "non_finite"  # no finite value was seen
    DEAD_START = "dead_start"  # the objective does not respond to the variables
    SADDLE = "saddle"
    OSCILLATING = "oscillating"
    DIVERGED = "diverged"  # the variables run away
    WRONG_GRADIENT = "wrong_gradient"
    PRECISION_LOST = "precision_lost"  # float64 cannot hold or resolve the answer
    INFEASIBLE = "infeasible"  # no point was found that meets the constraints
    INTERRUPTED = "interrupted"  # by an exception, which is then raised
    BAD_DATA = "bad_data"  # one group or curve among many has too few usable rows, or faulty ones


class RunEndedError(Exception):
    """Ends a run from wherever it is, even in the middle of a Jacobian or a generation."""

    def __init__(self, status: Status) -> None:
        self.status = status


# Compiled code knows a status by its place in this tuple.
STATUSES = tuple(Status)
RUNNING = -1
CONVERGED, TARGET, STALLED, MAX_ITER, MAX_EVALS = range(5)
NON_FINITE, DEAD_START, OSCILLATING, DIVERGED, WRONG_GRADIENT = map(
    STATUSES.index, (Status.NON_FINITE, Status.DEAD_START, Status.OSCILLATING, Status.DIVERGED, Status.WRONG_GRADIENT)
)
BAD_DATA = STATUSES.index(Status.BAD_DATA)
