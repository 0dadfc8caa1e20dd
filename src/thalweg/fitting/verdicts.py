"""Reasons to be careful with a fit, each with what to do about it."""

from collections.abc import Iterator, Sequence

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.flaws import find_flaw
from thalweg.fitting.posing import Posed
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.settle import Settled
from thalweg.fitting.starts.breakpoints import gap_edges, gap_of, jump_parameters
from thalweg.fitting.starts.structure import Structure
from thalweg.fitting.statistics import BY_SIGMA
from thalweg.fitting.tables import listed
from thalweg.fitting.uncertainty import Uncertainty


class Verdict(str):
    """A sentence. `kind` is "undetermined", "at_bound", "jump", "needle", "pole" or "no_dof"."""

    kind: str = ""
    params: tuple[str, ...] = ()


def _verdict(kind: str, params: Sequence[str], text: str) -> Verdict:
    verdict = Verdict(text)
    verdict.kind, verdict.params = kind, tuple(params)
    return verdict


def verdicts_on(posed: Posed, problem: Problem, best: Settled, uncertainty: Uncertainty) -> list[Verdict]:
    if best.rss == np.inf or best.status in (Status.PRECISION_LOST, Status.DIVERGED):
        return []
    with np.errstate(all="ignore"):
        return [
            *_flaws(posed, problem, best.point),
            *_entangled(posed, uncertainty),
            *_idle(posed, problem, best.point, uncertainty),
            *_no_dof(posed),
            *_at_bounds(posed, best.point),
        ]


def _flaws(posed: Posed, problem: Problem, point: np.ndarray) -> Iterator[Verdict]:
    if flaw := find_flaw(problem, point):
        names = [posed.parameters.names[number] for number in flaw.numbers]
        place = f"{posed.observations.predictor_names[0]} = {flaw.x:.6g}"
        if flaw.kind == "needle":
            text = f"One term is a needle through only one or two points, at {place}. Check them for outliers"
        else:
            text = f"The curve has a pole between two points, at {place}. Check that you expect one"
        yield _verdict(flaw.kind, names, f"{text}, or bound {listed(names)}.")


def _entangled(posed: Posed, uncertainty: Uncertainty) -> Iterator[Verdict]:
    if names := posed.names_of(uncertainty.entangled):
        text = f"The data cannot separate {listed(names)}, so their errors are infinite. "
        text += "Fix one of them, or use a simpler model."
        if "e" in names and "e^" in posed.model.describe().replace("**", "^").replace(" ", ""):
            text += " In a formula e is a parameter; write exp(...) for the exponential."
        yield _verdict("undetermined", names, text)


def _idle(posed: Posed, problem: Problem, point: np.ndarray, uncertainty: Uncertainty) -> Iterator[Verdict]:
    idle = {k for k, error in enumerate(uncertainty.errors) if error == np.inf} - set(uncertainty.entangled)
    jumps = idle & jump_parameters(problem) if idle else set()
    for index in sorted(jumps):
        names = posed.names_of([index])
        yield _verdict("jump", names, f"{names[0]} {_freedom_of_jump(problem, point, index)}")
    if names := posed.names_of(idle - jumps):
        text = f"The fit does not depend on {listed(names)}, so the error is infinite. "
        yield _verdict("undetermined", names, text + "Fix the value, or use a simpler model.")


def _freedom_of_jump(problem: Problem, point: np.ndarray, index: int) -> str:
    assert isinstance(problem, CompiledProblem)
    if rule := problem.curve.analysis(Structure).breaks.get(index):
        edges = gap_edges(problem, index, rule, point)
        low, high = edges[gap_of(edges, point[index]) :][:2]
        ends = np.tile(point, (2, 1))
        ends[:, index] = np.linspace(low, high, 1001)[[1, -2]]
        if all(np.array_equal(problem.residuals(end), problem.residuals(point)) for end in ends):
            return f"is the place of a jump: any value between {low:.10g} and {high:.10g} fits as well."
    return "only moves a jump, so it has no standard error: any value that moves it past no point fits as well."


def _no_dof(posed: Posed) -> Iterator[Verdict]:
    if posed.observations.n_rows == len(posed.numbers) and posed.observations.weighting != BY_SIGMA:
        text = "There are only as many points as parameters, so the scatter and the errors are unknown. "
        yield _verdict("no_dof", (), text + "Add data, or give sigma.")


def _at_bounds(posed: Posed, point: np.ndarray) -> Iterator[Verdict]:
    for side, index in zip(*np.nonzero(point == posed.box), strict=True):
        names = posed.names_of([index])
        text = f"{names[0]} is at its {('lower', 'upper')[side]} bound, {point[index]:g}, "
        text += "where standard errors do not hold. Widen the bound, or fix the parameter."
        yield _verdict("at_bound", names, text)
