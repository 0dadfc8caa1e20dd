"""Why a local run ended, in words, with what to try."""

from collections.abc import Callable

from thalweg.engine.status import Status
from thalweg.local.driver import Limits, Outcome
from thalweg.local.settings import GradientDescent, Method


def explain(
    outcome: Outcome, method: Method, limits: Limits, max_time: float | None, name_of: Callable[[int], str]
) -> str:
    best = f"The best value so far is {outcome.value:.6g}."
    match outcome.status:
        case Status.CONVERGED:
            return (
                "Converged: a probe around the point found nothing lower. It is a local minimum; others may be deeper."
            )
        case Status.TARGET:
            return f"The value {outcome.value:.6g} reaches the target of {limits.target:.6g}."
        case Status.MAX_ITER:
            advice = 'A higher learning rate, momentum or method="bfgs" would be faster.' * isinstance(
                method, GradientDescent
            )
            return f"It was still descending after the {outcome.iterations:,} iterations allowed. {best} Raise max_iter. {advice}".strip()
        case Status.MAX_EVALS:
            return f"All {limits.max_evals:,} evaluations were used before a minimum was confirmed. {best} Raise max_evals."
        case Status.MAX_TIME:
            return f"The {max_time:g} s of max_time ran out. {best} Allow more time."
        case Status.STOPPED:
            return f"The callback stopped the run after {outcome.iterations:,} iterations. {best}"
        case Status.NON_FINITE:
            return (
                "The objective is NaN or infinite at the start. Start where it is finite, and bound it to such values."
            )
        case Status.DEAD_START:
            return f"The objective is {outcome.value:.6g} all around the start, so no direction leads down. Start elsewhere."
        case Status.SADDLE:
            return (
                f"The iterates came to rest on a saddle or a maximum, with the value {outcome.last_value:.6g}: the gradient vanishes, but the "
                'curvature is negative. Start elsewhere, or use a safeguarded method such as "newton" or "bfgs".'
            )
        case Status.OSCILLATING:
            return (
                f"The iterates oscillate: after {outcome.iterations:,} steps the value is {outcome.last_value:.6g}, and it "
                f"has stopped getting below {outcome.value:.6g}. {_shorter_steps(method)}"
            )
        case Status.DIVERGED if outcome.last_value > outcome.value and method.is_textbook:
            return (
                f"The iterates diverge: in {outcome.iterations:,} steps the value has risen to {outcome.last_value:.6g} from "
                f"its best, {outcome.value:.6g}. {_shorter_steps(method)}"
            )
        case Status.DIVERGED:
            return (
                f"The iterates run away: the objective has fallen to {outcome.value:.6g} at variables as large as "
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
        f"The method stalls at {outcome.value:.6g}, yet that point could not be shown to be a minimum. The objective may "
        "be noisy, rough or nearly singular there. Try another method, or start again from this point."
    )


def _shorter_steps(method: Method) -> str:
    if isinstance(method, GradientDescent) and method.learning_rate:
        return f"Lower the learning rate from {method.learning_rate:g}, or leave it out for line minimization."
    return 'Use a safeguarded method such as "newton" or "bfgs".'
