"""Why a local run ended, in words, with what to try."""

from collections.abc import Callable

from thalweg.engine.status import Status
from thalweg.local.settings import GradientDescent, Method
from thalweg.local.terms import Limits, Outcome

_SAFEGUARDED = 'Use a safeguarded method such as "newton" or "bfgs".'


def explain(
    outcome: Outcome, method: Method, limits: Limits, max_time: float | None, name_of: Callable[[int], str]
) -> str:
    value, last, steps = f"{outcome.value:.6g}", f"{outcome.last_value:.6g}", f"{outcome.iterations:,} iterations"
    best = f"The best value so far is {value}."
    match outcome.status:
        case Status.CONVERGED:
            return (
                "Converged: a probe around the point found nothing lower. The minimum is local; others may be deeper."
            )
        case Status.TARGET:
            return f"The value {value} reaches the target of {limits.target:.6g}."
        case Status.MAX_ITER:
            faster = ', or use momentum or "bfgs"' * isinstance(method, GradientDescent)
            return f"It was still descending after the {steps} allowed. {best} Raise max_iter{faster}."
        case Status.MAX_EVALS:
            return (
                f"The {limits.max_evals:,} evaluations ran out before a minimum was confirmed. {best} Raise max_evals."
            )
        case Status.MAX_TIME:
            return f"The {max_time:g} s of max_time ran out. {best} Allow more time."
        case Status.STOPPED:
            return f"The callback stopped the run after {steps}. {best}"
        case Status.NON_FINITE:
            return "The objective is NaN or infinite at the start. Start where it is finite."
        case Status.DEAD_START:
            return f"The objective is {value} all around this point, so no direction leads down. Start elsewhere."
        case Status.SADDLE:
            return (
                f"The iterates came to rest on a saddle or a maximum, with the value {last}: the gradient vanishes, "
                f"but the curvature is negative. {_SAFEGUARDED}"
            )
        case Status.OSCILLATING:
            return (
                f"The iterates oscillate: after {steps} the value is {last}, and it has stopped getting below "
                f"{value}. {_shorter_steps(method)}"
            )
        case Status.DIVERGED if outcome.last_value > outcome.value and method.is_textbook:
            return (
                f"The iterates diverge: in {steps} the value has risen to {last} from its best, {value}. "
                + _shorter_steps(method)
            )
        case Status.DIVERGED:
            return (
                f"The iterates run away: the objective has fallen to {value} at variables as large as "
                f"{abs(outcome.point).max():.3g}, so it may have no minimum. Check its signs, or add bounds."
                + f" {_shorter_steps(method)}"
                * method.is_textbook
            )
        case Status.WRONG_GRADIENT if outcome.wrong_slope:
            index, given, measured = outcome.wrong_slope
            return (
                f"The gradient seems to be wrong: for {name_of(index)} it gives {given:.6g}, but differences of the "
                f"objective give {measured:.6g}. Correct the derivatives, leave them out, or use tw.jit."
            )
    return (
        f"The method stalls at the value {value}, yet that point could not be shown to be a minimum. The objective "
        "may be noisy, rough or nearly singular there. Try another method, or start again from this point. If it is "
        "NaN beyond some edge, give that edge as a constraint."
    )


def _shorter_steps(method: Method) -> str:
    if isinstance(method, GradientDescent) and method.learning_rate:
        return f"Lower the learning rate from {method.learning_rate:g}, or leave it out for line minimization."
    return _SAFEGUARDED
