"""A fit's model and rows as plain data."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.expr.graph import Listing
from thalweg.expr.operations import arity_of
from thalweg.expr.trace import MAX_STEPS
from thalweg.fitting.binding import Binding
from thalweg.fitting.calls import Caller
from thalweg.fitting.curve import curve_for
from thalweg.fitting.formula_model import FormulaModel, compute
from thalweg.fitting.function_model import FunctionModel
from thalweg.fitting.noise import MISFITS, PLAIN, Noise
from thalweg.fitting.observations import Observations
from thalweg.fitting.parameters import Parameters
from thalweg.fitting.posing import Posed, PosedCall, PosedCurve
from thalweg.fitting.signature import positional_form
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS, UNWEIGHTED
from thalweg.fitting.tables import Reading, RowNumbers, is_table
from thalweg.storage.numbers import packed, require, unpacked, written

_WEIGHTINGS = {"none": UNWEIGHTED, "sigma": BY_SIGMA, "weights": BY_WEIGHTS}


def posed_to(posed: Posed) -> dict[str, Any]:
    rows, parameters, model, noise = posed.observations, posed.parameters, posed.model, posed.noise
    content: dict[str, Any] = {"names": list(parameters.names)}
    n_columns = len(rows.data)
    if isinstance(model, FormulaModel):
        content |= {"formula": model.text, "spellings": model.binding.columns, "reads": list(model.binding.predictors)}
    else:
        content |= {"function": model.name, "reads": list(model.columns), "is_pointwise": model.is_pointwise}
    if isinstance(posed, PosedCurve):
        recipe, n_columns = posed.curve.recipe, posed.curve.n_columns
        steps = [[kind, *(map(written, rest) if kind == "constant" else rest)] for kind, *rest in recipe.listing]
        content |= {"steps": steps, "givens": written(posed.constants), "column_rows": list(recipe.rows)}
    elif isinstance(posed, PosedCall):
        content["x"] = _argument_to(posed.caller.argument)
    lines = rows.lines.numbers if isinstance(rows.lines, RowNumbers) else rows.lines
    data = {
        "response": rows.response_name,
        "predictors": list(rows.predictor_names),
        "weighting": next(name for name, code in _WEIGHTINGS.items() if code == rows.weighting),
        "shape": list(rows.shape),
        "rows": packed(np.array([rows.in_input_order(row) for row in rows.data[:n_columns]])),
        "root": packed(noise.root),
        "places": packed(None if lines is None else np.asarray(lines)),
        "places_are_lines": not isinstance(rows.lines, RowNumbers),
        "origins": posed.reading.origins,
    }
    limits = {"fixed": list(parameters.fixed), "bounds": written(parameters.bounds)}
    return {"model": content, **limits, "noise": noise.misfit and [noise.misfit.name, noise.knob], "data": data}


def posed_from(content: dict[str, Any], function: Any) -> Posed:
    saved, data = content["model"], content["data"]
    names, reads = tuple(map(str, saved["names"])), tuple(map(str, saved["reads"]))
    require(len(set(names)) == len(names), "two parameters have one name")
    bounds = {name: tuple(map(float, pair)) for name, pair in content["bounds"].items()}
    parameters = Parameters(names, None, bounds, {name: content["params"][name] for name in content["fixed"]})
    rows, weighting = unpacked(data["rows"], -1, -1), _WEIGHTINGS[data["weighting"]]
    reading, noise = _reading(data["origins"]), _noise(content["noise"])
    if "steps" not in saved:
        model = FunctionModel(_function(function, names), names, reads, str(saved["function"]))
        observations = _observations(data, rows, weighting, 0)
        caller = Caller(model.function, _argument_from(saved["x"]), np.empty(observations.shape), observations.kept)
        return PosedCall(model, parameters, observations, noise, reading, caller)
    givens = [float(value) for value in saved["givens"]]
    places = tuple(range(len(rows))[k] for k in saved["column_rows"])
    listing = _listing(saved["steps"], {"parameter": len(names), "given": len(givens), "column": len(places)})
    curve = curve_for(listing, len(names), parameters.fixed_numbers, len(givens), places, len(rows), bool(weighting))
    observations = _observations(data, rows, weighting, len(curve.derived))
    if "formula" in saved:
        require(len(places) <= len(reads) and not givens, "its formula does not fit its columns")
        spellings = {str(name): str(column) for name, column in saved["spellings"].items()}
        formula = FormulaModel(str(saved["formula"]), Binding(names, reads, listing, (), "", spellings))
        return PosedCurve(formula, parameters, observations, noise, reading, curve, givens)
    is_pointwise = bool(saved["is_pointwise"])
    require(len(places) <= 1 or not is_pointwise, "its function does not fit its columns")
    stand_in = _Traced(listing, givens) if is_pointwise and function is None else _function(function, names)
    model = FunctionModel(stand_in, names, reads, str(saved["function"]), is_pointwise)
    return PosedCurve(model, parameters, observations, noise, reading, curve, givens)


def _reading(origins: dict[str, str]) -> Reading:
    for origin in origins.values():
        datetime.fromisoformat(origin)  # refuses what is no date
    return Reading([], origins)


def _noise(saved: list[Any] | None) -> Noise:
    if saved is None:
        return PLAIN
    noise = Noise(MISFITS[saved[0]], float(saved[1]))
    require(not noise.is_robust or not np.isfinite(noise.knob) or 1e-161 < noise.knob < 1e154, "its loss has no scale")
    return noise


def _observations(data: dict[str, Any], rows: np.ndarray, weighting: int, n_derived: int) -> Observations:
    shape, first = tuple(map(int, data["shape"])), 1 + bool(weighting)
    predictors = {str(name): rows[first + k].reshape(shape) for k, name in enumerate(data["predictors"])}
    places: Any = None if data["places"] is None else unpacked(data["places"], rows.shape[1]).astype(np.int64)
    with np.errstate(all="ignore"):
        spread = (rows[1] ** (-1 if weighting == BY_SIGMA else 2)).reshape(shape) if weighting else None
    observations = Observations(
        rows[0].reshape(shape), str(data["response"]), predictors, weighting, spread,
        places if data["places_are_lines"] else RowNumbers(places), list(rows[first + len(predictors) :]), n_derived,
    )  # fmt: skip
    if weighting:  # to the last digit
        observations.data[1] = rows[1] if observations.kept is None else rows[1, observations.kept]
    if data["root"] is not None:
        observations.root = np.asfortranarray(unpacked(data["root"], observations.n_rows, observations.n_rows))
    return observations


def _listing(steps: list[Any], counts: dict[str, int]) -> Listing:
    """Checked, since the engine trusts it."""
    require(0 < len(steps) <= 2 * MAX_STEPS, "its model has too many steps, or none")
    listing = []
    for place, (kind, *rest) in enumerate(steps):
        if kind == "constant":
            listing.append((kind, float(rest[0])))
            continue
        is_whole = all(type(number) is int and 0 <= number < counts.get(kind, place) for number in rest)
        require(is_whole and len(rest) == (1 if kind in counts else arity_of(kind)), "its model has an unknown step")
        listing.append((kind, *rest))
    return tuple(listing)


@dataclass
class _Traced:
    """Stands in for a function that was proved pointwise."""

    listing: Listing
    givens: list[float]

    def __call__(self, x: Any, *values: float) -> Any:
        return compute(self.listing, {"parameter": np.array(values), "given": np.array(self.givens), "column": [x]})


def _missing(*_: Any) -> Any:
    raise InputError("A saved fit holds no code. Give its function too: tw.load(path, model=function).")


def _function(function: Any, names: tuple[str, ...]) -> Any:
    return _missing if function is None else positional_form(function, len(names), None, None, None)[0]


def _argument_to(x: Any) -> Any:
    if not is_table(x):
        return {"array": packed(x)}
    keys = x.dtype.names if isinstance(x, np.ndarray) else list(x)
    columns = {str(key): np.asarray(x[key]) for key in keys}
    return {"table": {k: packed(v) if v.dtype.kind in "biuf" else v.astype(str).tolist() for k, v in columns.items()}}


def _argument_from(saved: dict[str, Any]) -> Any:
    if "array" in saved:
        return unpacked(saved["array"])
    return {
        key: unpacked(rows) if isinstance(rows, dict) else np.array(rows, str) for key, rows in saved["table"].items()
    }
