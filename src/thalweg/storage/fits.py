"""Fits as plain data: the model as a listing of operations, the rows, the solution and its words."""

import math
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from thalweg.engine.status import Status
from thalweg.errors import InputError
from thalweg.fitting.errors import Errors
from thalweg.fitting.formula_model import compute
from thalweg.fitting.groups.members import Family, Member
from thalweg.fitting.groups.result import FailedGroup, GroupResult
from thalweg.fitting.posing import Posed, PosedCurve
from thalweg.fitting.result import FitResult
from thalweg.fitting.settle import Settled
from thalweg.fitting.solve import Solution
from thalweg.fitting.starts.explore import Candidate
from thalweg.fitting.trust.estimate import Estimate
from thalweg.fitting.trust.intervals import has_profiles
from thalweg.fitting.trust.verdict import verdict
from thalweg.fitting.uncertainty import Uncertainty
from thalweg.local.descent import Examination
from thalweg.local.history import Generation, History, Iterate
from thalweg.storage.numbers import packed, require, unpacked, written
from thalweg.storage.problems import posed_from, posed_to


def described(subject: FitResult | GroupResult) -> dict[str, Any]:
    if isinstance(subject, GroupResult):
        groups = [_fit(one) if isinstance(one, FitResult) else {"fault": one.message} for one in subject.values()]
        labels = {"by": list(subject.by), "labels": list(map(_label, subject)), "n_unlabelled": subject.n_unlabelled}
        return {"kind": "GroupResult", **labels, "groups": groups}
    content = {"kind": "FitResult", **_fit(subject)}
    if isinstance(estimate := subject.estimate, Member):  # its intervals need the other groups
        others = [None if member is estimate else _fit(FitResult(member)) for member in estimate.family.members]
        content["family"] = others
    return content


def _fit(result: FitResult) -> dict[str, Any]:
    estimate = result.estimate
    solution, errors, uncertainty = estimate.solution, estimate.errors, estimate.errors.uncertainty
    order = np.argsort(estimate.posed.numbers)  # the solver's order is no part of the format
    if estimate.is_black_box:
        with suppress(InputError):  # so that they can be had without the function
            result.intervals()
    return {
        "params": written(result.params),
        "stderr": written(result.stderr),
        "status": str(result.status),
        "route": solution.route,
        "message": result.message,
        "verdicts": [[found.kind, list(found.params), str(found)] for found in result.verdicts],
        "notes": result.notes,
        "minima": [[written(list(one.params.values())), written(one.rss), one.hits] for one in result.minima],
        "history": None if result.history is None else _history(result.history),
        "figures": written({name: getattr(errors, name) for name in ("rss", "scatter", "dispersion")}),
        "cost": written(result.cost),
        "rounding": written(solution.best.examination.rounding),
        "dof": errors.dof,
        "is_known": errors.is_known,
        "unit_errors": written(np.array(uncertainty.errors)[order].tolist()),
        "entangled": estimate.posed.names_of(uncertainty.entangled),
        "spread": packed(uncertainty.spread[order]),
        "flat": packed(None if uncertainty.flat is None else uncertainty.flat[order]),
        "columns": packed(None if errors.columns is None else errors.columns[order]),
        "residuals": packed(errors.residuals),
        "standard": packed(None if errors.standard is errors.residuals else errors.standard),
        "costs": packed(None if solution.residuals is errors.residuals else solution.residuals),
        "limits": [[number, level, written(list(pair))] for (number, level), pair in estimate.limits.items()],
        "shared": list(estimate.family.shared) if isinstance(estimate, Member) else None,
        **posed_to(estimate.posed),
    }


def rebuilt(content: dict[str, Any], function: Any) -> FitResult | GroupResult:
    family = Family([])
    if content["kind"] == "FitResult":
        parts = content.get("family", [None])
        fits = [_restored(content if part is None else part, function, family) for part in parts]
        _check(fits, family)
        return fits[parts.index(None)]
    groups = [
        FailedGroup(str(g["fault"])) if "fault" in g else _restored(g, function, family) for g in content["groups"]
    ]
    _check([group for group in groups if isinstance(group, FitResult)], family)
    by, keys = tuple(map(str, content["by"])), list(map(_key, content["labels"]))
    widths = {len(key) if isinstance(key, tuple) and len(by) > 1 else 1 for key in keys}
    require(widths == {len(by)} and len(set(keys)) == len(keys), "its labels do not fit its groups")
    return GroupResult(dict(zip(keys, groups, strict=True)), by, int(content["n_unlabelled"]))


def _check(fits: list[FitResult], family: Family) -> None:
    """That the parts of each fit agree, and groups with each other."""
    estimates = [fit.estimate for fit in fits]
    models = {(one.posed.parameters.names, *sorted(one.posed.numbers)) for one in estimates}
    require(len(models) == 1, "its groups have different models")
    for one in estimates:
        kin, size = family.members if isinstance(one, Member) else [one], len(one.point)
        n_rows, n_shared = sum(other.posed.observations.n_rows for other in kin), len(family.shared)
        n_free = size * len(kin) - n_shared * (len(kin) - 1)
        require(one.errors.dof == n_rows - n_free, "its degrees of freedom do not fit its rows")
    with np.errstate(all="ignore"):
        for one in estimates:
            if one.is_minimum and isinstance(one.posed, PosedCurve):
                _check_minimum(one, one.posed)
            one.deviations  # noqa: B018 - every report needs them, and they draw on all the saved arrays


def _restored(content: dict[str, Any], function: Any, family: Family) -> FitResult:
    posed = posed_from(content, function)
    errors = _errors(content, posed)
    solution = _solution(content, posed, errors)
    if content["shared"] is None:
        estimate = Estimate(posed, solution, errors)
    else:
        shared = [posed.numbers[posed.numbers.index(number)] for number in content["shared"]]
        require(0 < len(shared) == len(set(shared)) and family.shared in ([], shared), "its shared parameters differ")
        family.shared = shared
        estimate = Member(posed, solution, errors, family)
    estimate.limits.update({(int(n), float(level)): (float(a), float(b)) for n, level, (a, b) in content["limits"]})
    if function is not None:
        estimate.check_function()
    result = FitResult(estimate)
    result.message, result.notes = str(content["message"]), list(map(str, content["notes"]))
    result.verdicts = [
        verdict(str(kind), list(map(str, params)), str(text)) for kind, params, text in content["verdicts"]
    ]
    return result


def _errors(content: dict[str, Any], posed: Posed) -> Errors:
    numbers, n_rows = posed.numbers, posed.observations.n_rows
    size, back = len(numbers), np.argsort(np.argsort(numbers)).astype(int)
    spread = unpacked(content["spread"], size, -1)[back]
    flat = None if content["flat"] is None else unpacked(content["flat"], size, -1)[back]
    columns = None if content["columns"] is None else unpacked(content["columns"], size, n_rows)[back]
    require(spread.shape[1] == size if flat is None else spread.shape[1] <= size, "an array has the wrong shape")
    unit_errors = np.array(list(map(_size, content["unit_errors"]))).reshape(size)[back].tolist()
    entangled = [numbers.index(posed.parameters.names.index(name)) for name in content["entangled"]]
    residuals = unpacked(content["residuals"], n_rows)
    standard = residuals if content["standard"] is None else unpacked(content["standard"], n_rows)
    rss, scatter, dispersion = (_size(content["figures"][name]) for name in ("rss", "scatter", "dispersion"))
    uncertainty, dof = Uncertainty(spread, unit_errors, entangled, flat), int(content["dof"])
    return Errors(uncertainty, rss, dof, scatter, dispersion, bool(content["is_known"]), residuals, standard, columns)


def _solution(content: dict[str, Any], posed: Posed, errors: Errors) -> Solution:
    names = posed.parameters.names

    def point_of(values: Any) -> np.ndarray:
        return np.array([float(value) for value in values]).reshape(len(names))[posed.numbers]

    examination = Examination(True, True, _size(content["rounding"]), errors.uncertainty.spread)
    point = point_of(content["params"][name] for name in names)
    best = Settled(point, _size(content["cost"]), Status(content["status"]), examination)
    costs = errors.residuals if content["costs"] is None else unpacked(content["costs"], len(errors.residuals))
    if best.status is Status.CONVERGED:
        require(np.isfinite([*point, best.rss]).all() and np.isfinite(costs).all(), "its minimum is not finite")
    minima = [Candidate(point_of(values), float(cost), int(hits)) for values, cost, hits in content["minima"]]
    solution = Solution(best, costs, str(content["route"]), minima[0].hits if minima else 0, minima[1:])
    solution.history = None if content["history"] is None else _iterates(content["history"], len(names))
    return solution


def _check_minimum(estimate: Estimate, posed: PosedCurve) -> None:
    """The model must give the saved residuals and cost, or a profile would seek in vain for where that rises."""
    rows, recipe, errors = posed.observations, posed.curve.recipe, estimate.errors
    values = {"parameter": np.array(list(posed.named(estimate.point).values())), "given": np.array(posed.constants)}
    curve = compute(recipe.listing, values | {"column": [rows.data[k] for k in recipe.rows]})
    factors = rows.data[1] if rows.weighting else 1.0
    # Loosely, since another machine may round a jump the other way.
    gaps = np.abs((rows.data[0] - curve) * factors - errors.residuals)
    is_near = gaps <= 0.1 * rows.response_norm + np.linalg.norm(errors.residuals)
    require(is_near.mean() >= 0.5, "its model misses its rows")
    if posed.curve.is_smooth and has_profiles(estimate):
        cost = np.square(posed.noise.residuals(rows.data[0], curve, factors)).sum()
        require(abs(cost - estimate.solution.best.rss) < errors.dispersion, "its model does not give its cost")


def _size(saved: Any) -> float:
    """A failed fit's may be NaN."""
    require(not float(saved) < 0, "a size is negative")
    return float(saved)


def _history(history: History) -> dict[str, Any]:
    return {
        field.name: packed(np.asarray(getattr(history, field.name)))
        for field in fields(history[0] if history else Iterate)
    }


def _iterates(saved: dict[str, Any], size: int) -> History:
    is_empty = saved["x"]["shape"] == [0]
    columns = {
        name: unpacked(rows, -1, size) if name == "x" and not is_empty else unpacked(rows, -1)
        for name, rows in saved.items()
    }
    kind = Generation if "mean" in columns else Iterate
    rows = zip(
        *(rows.astype(int).tolist() if name in ("nit", "nfev") else rows for name, rows in columns.items()), strict=True
    )
    return History([kind(**dict(zip(columns, row, strict=True))) for row in rows])


def _label(key: Any) -> Any:
    if isinstance(key, tuple):
        return list(map(_label, key))
    if hasattr(key, "year"):
        return {"date": key.isoformat()}
    return key if isinstance(key, (str, int)) or (isinstance(key, float) and math.isfinite(key)) else str(key)


def _key(label: Any) -> Any:
    if isinstance(label, dict):
        import pandas as pd

        return pd.Timestamp(label["date"]) if "T" in label["date"] else pd.Timestamp(label["date"]).date()
    return tuple(map(_key, label)) if isinstance(label, list) else label
