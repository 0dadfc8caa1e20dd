"""Why a run ended."""

from enum import StrEnum


class Status(StrEnum):
    """Only `converged` is a success. Each member equals its own text: `r.status == "converged"`."""

    CONVERGED = "converged"  # at a minimum that was checked
    STALLED = "stalled"  # no step helps, yet the point has not been shown to be a minimum
    MAX_ITER = "max_iter"
    MAX_EVALS = "max_evals"
    MAX_TIME = "max_time"
    NON_FINITE = "non_finite"  # no finite value was seen
    DEAD_START = "dead_start"  # the objective does not respond to some variables
    SADDLE = "saddle"
    DIVERGED = "diverged"  # the objective keeps falling as variables run away
    PRECISION_LOST = "precision_lost"  # float64 cannot hold or resolve the answer
    INTERRUPTED = "interrupted"  # by an exception, which is then raised


# Compiled code knows a status by its place in this tuple.
STATUSES = tuple(Status)
CONVERGED, STALLED, MAX_ITER, NON_FINITE = map(
    STATUSES.index, (Status.CONVERGED, Status.STALLED, Status.MAX_ITER, Status.NON_FINITE)
)
