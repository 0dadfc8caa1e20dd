"""How a global search ended, in words, with its evidence."""

from thalweg.engine.status import Status
from thalweg.local.settings import Method
from thalweg.local.terms import Outcome
from thalweg.search.course import Evidence


def explain_search(outcome: Outcome, evidence: Evidence, method: Method) -> str | None:
    """None where a local run's words serve."""
    spent, best = f"{outcome.n_values:,} evaluations", f"The best value so far is {outcome.value:.6g}."
    match outcome.status:
        case Status.CONVERGED:
            return f"Converged: a probe around the best point found nothing lower. {weigh(evidence, outcome.n_values)}"
        case Status.NON_FINITE:
            return f"The objective was NaN or infinite in all {spent}. Give bounds or a start where it is finite."
        case Status.DEAD_START:
            return (
                f"The objective was {outcome.value:.6g} in all {spent}, so nothing shows where a minimum lies. "
                "Check that it depends on x, or narrow the bounds."
            )
        case Status.MAX_ITER | Status.MAX_EVALS if method.is_textbook:
            return (
                f"The textbook algorithm has run {outcome.iterations:,} generations in {spent}, and ends with no "
                f"polish or check of its fittest individual. {best} For a checked minimum, go on from there with a "
                'local method, or use method="ga".'
            )
        case Status.MAX_EVALS:
            return (
                f"The {evidence.budget:,} evaluations ran out before a minimum was confirmed. {best} Raise max_evals."
            )
    return None


def weigh(evidence: Evidence, nfev: int) -> str:
    """What speaks for the best minimum being the global one."""
    hits, runs = evidence.hits, evidence.n_runs
    if hits > 1:
        words = f"{hits:,} of {runs:,} runs ended at this value, in {nfev:,} evaluations"
        words += ": that is evidence of a global minimum, not proof."
    else:
        words = f"Only 1 of {runs:,} runs" if runs > 1 else "The one run"
        words += f" ended here, in {nfev:,} evaluations, so a deeper minimum may well exist."
    if others := [found for found in evidence.minima if found.value > evidence.minima[0].value]:
        words += f" The next minimum found has the value {others[0].value:.6g}."
    if evidence.ended_by in (Status.MAX_EVALS, Status.MAX_ITER):
        words += f" The search used its whole budget; raise {evidence.ended_by} to look further."
    return words
