"""How a fit ended, and how its input was understood, in words."""

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.formula_model import FormulaModel
from thalweg.fitting.posing import Posed
from thalweg.fitting.solve import Solution
from thalweg.fitting.starts.explore import CALLS_PER_PARAMETER
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS, UNWEIGHTED
from thalweg.fitting.tables import listed
from thalweg.fitting.uncertainty import Uncertainty

_WEIGHTING_NOTES = {
    UNWEIGHTED: "The errors are scaled by the scatter of the residuals.",
    BY_SIGMA: "The errors take sigma as the true standard deviation, and are not rescaled.",
    BY_WEIGHTS: "The weights are relative, so the errors are scaled by the scatter of the residuals.",
}


def success_message(posed: Posed, solution: Solution) -> str:
    if solution.account:
        return solution.account
    if not posed.numbers:
        return "All parameters are fixed, so nothing was fitted."
    if solution.route == "linear":
        return "The model is linear in its parameters, so it has a single minimum, which was solved for directly."
    if solution.exploration is None:
        why = "the fit is convincing" if solution.route == "start" else "a local fit was asked for"
        return f"Converged from the start. No wider search was made, since {why}."
    message = "Converged at the best minimum of a global search: "
    message += f"{solution.count:,} of {solution.exploration.n_descents:,} descents ended there."
    if solution.others:
        message += f" The next has a {_name_of_cost(posed)} of {solution.others[0].rss:.6g}."
    if solution.start_rss is not None:
        message += f" The start alone led to {solution.start_rss:.6g}."
    if solution.exploration.spent_budget:
        message += f" The search used its whole budget of {CALLS_PER_PARAMETER:,} calls for each parameter."
    return message


def failure_message(posed: Posed, solution: Solution, uncertainty: Uncertainty) -> str:
    best = solution.best
    if best.explanation:
        return best.explanation
    wider = "" if solution.route in ("search", "linear") else ' Try search="global", or a better start.'
    match best.status:
        case Status.MAX_TIME:
            return (
                f"The {solution.max_time:g} s of max_time ran out; this is the best fit so far. "
                "Allow more time, or give a start or bounds."
            )
        case Status.PRECISION_LOST:
            return _beyond_float64(posed)
        case Status.NON_FINITE:
            return _not_finite(posed, solution) + wider
        case Status.DEAD_START:
            names = listed(posed.names_of(best.insensitive))
            return f"From this start the model does not respond to {names} at any point.{wider}"
        case Status.DIVERGED:
            names = listed(posed.names_of(uncertainty.entangled) or ["parameters"])
            return (
                f"The {_name_of_cost(posed)}, now {best.rss:.6g}, keeps falling as {names} run away together, so "
                f"there may be no best fit. Add bounds, fix a parameter, or use a simpler model.{wider}"
            )
        case Status.MAX_ITER:
            return (
                f"The {_name_of_cost(posed)}, now {best.rss:.6g}, was still falling after the last step allowed. Raise "
                f"max_iter.{wider}"
            )
    return (
        f"The descent stalls at a {_name_of_cost(posed)} of {best.rss:.6g}, yet nearby points are lower. The model "
        f"may be noisy or have many kinks; a smoother form of it would help.{wider}"
    )


def _name_of_cost(posed: Posed) -> str:
    return "deviance" if posed.noise.is_poisson else "loss" if posed.noise.is_robust else "sum of squares"


def _beyond_float64(posed: Posed) -> str:
    rows = posed.observations
    message = "float64 cannot hold or resolve the best parameters, so these are not the best. "
    if rows.n_predictors:
        name, origin = rows.predictor_names[0], rows.predictors[0].min()
        message += f"If {name} is far from zero, subtract an origin from it, as in ({name} - {origin:.10g}). "
    return message + "A sigma or a weight that is many orders of magnitude from the others can also cause this."


def _not_finite(posed: Posed, solution: Solution) -> str:
    rows, faults = posed.observations, np.flatnonzero(~np.isfinite(solution.residuals))
    message = "The model is not finite "
    message += "at the start" if solution.route == "local" else "for any parameters that were tried"
    if faults.size:
        cells = [f"{name} is {x[faults[0]]:g}" for name, x in zip(rows.predictor_names, rows.predictors, strict=True)]
        message += f", first in {rows.place_of(faults[0])}" + f", where {listed(cells)}" * bool(cells)
    message += ". Look for a logarithm or root of a negative number, a division by zero or an overflow."
    if rows.kept is not None and len(faults) == rows.n_rows and not isinstance(posed.model, FormulaModel):
        message += " The function gets all of x, so a missing value there may have spread: drop such rows first."
    return message


def notes_on(posed: Posed, solution: Solution) -> list[str]:
    rows, names, notes = posed.observations, posed.parameters.names, []
    if isinstance(posed.model, FormulaModel):
        matches = posed.model.binding.columns.items()
        columns = [name if name == column else f"{name} (column {column})" for name, column in matches]
        notes.append(f"Columns: {listed(columns, 50)}. Parameters: {listed(names, 50)}.")
    used = f"{rows.n_rows:,} points"
    if left_out := rows.n_given - rows.n_rows:
        cause = "a missing value" + " or no weight" * (rows.weighting == BY_WEIGHTS)
        used += f"; {left_out:,} row{'s' * (left_out > 1)} with {cause} left out"
    notes.append(f"{used}. {_noise_note(posed)}")
    limits = solution.exploration.frequency_limits if solution.exploration else {}
    if uneven := [f"{names[number]} = {limit:.4g}" for number, (limit, is_even) in limits.items() if not is_even]:
        notes.append(
            f"The sampling is uneven; the highest frequency searched was at {listed(uneven)}. Bounds override that."
        )
    return [*notes, *posed.reading.notes]


def _noise_note(posed: Posed) -> str:
    noise, weighting = posed.noise, posed.observations.weighting
    if noise.is_poisson:
        return "The noise is taken as Poisson, which sets the size of the errors."
    if noise.root is not None:
        return "The errors take sigma as the true covariance matrix, and are not rescaled."
    if noise.misfit is not None:
        unit = " times sigma" * (weighting == BY_SIGMA)
        sizing = "Sigma sets the errors." if unit else "The errors are scaled by the scatter that it leaves."
        return f"The loss is {noise.misfit.name}, at a scale of {noise.knob:.3g}{unit} from the residuals. {sizing}"
    return _WEIGHTING_NOTES[weighting]
