"""`optimoptions`. A setting that would not be honoured is an error."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import listed
from thalweg.local.terms import check_rng
from thalweg.matlab.structs import Struct, is_empty, not_honoured

_LOCAL = ("Display", "OutputFcn", "MaxIterations", "MaxFunctionEvaluations", "StepTolerance", "FunctionTolerance")
_SMOOTH = (*_LOCAL, "Algorithm", "OptimalityTolerance", "SpecifyObjectiveGradient")
SETTINGS = {
    "fminunc": (*_SMOOTH, "ObjectiveLimit", "HessianApproximation", "UseParallel"),
    "fminsearch": _LOCAL,
    "lsqcurvefit": _SMOOTH,
    "lsqnonlin": _SMOOTH,
    "ga": (
        "Display", "OutputFcn", "PopulationSize", "MaxGenerations", "MaxStallGenerations", "FunctionTolerance",
        "FitnessLimit", "MaxTime", "CrossoverFraction", "InitialPopulationRange", "ConstraintTolerance", "UseParallel",
        "UseVectorized",
    ),
    "simulannealbnd": (
        "Display", "OutputFcn", "MaxIterations", "MaxFunctionEvaluations", "MaxStallIterations", "FunctionTolerance",
        "ObjectiveLimit", "MaxTime", "InitialTemperature", "TemperatureFcn",
    ),
}  # fmt: skip
_OLDER_NAMES = {
    "maxiter": "MaxIterations", "maxfunevals": "MaxFunctionEvaluations", "tolx": "StepTolerance",
    "tolfun": "FunctionTolerance", "gradobj": "SpecifyObjectiveGradient", "jacobian": "SpecifyObjectiveGradient",
    "generations": "MaxGenerations", "stallgenlimit": "MaxStallGenerations", "timelimit": "MaxTime",
    "popinitrange": "InitialPopulationRange", "tolcon": "ConstraintTolerance", "vectorized": "UseVectorized",
    "outputfcns": "OutputFcn", "stalliterlimit": "MaxStallIterations",
}  # fmt: skip
_CHOICES = {
    "Display": ("off", "none", "final", "final-detailed", "notify", "notify-detailed", "iter", "iter-detailed"),
    "HessianApproximation": ("bfgs", "lbfgs"),
    "TemperatureFcn": ("temperatureexp", "temperaturefast", "temperatureboltz"),
}
_ALGORITHMS = {"fminunc": ("quasi-newton", "trust-region"), "lsq": ("levenberg-marquardt", "trust-region-reflective")}
_SWITCHES = ("SpecifyObjectiveGradient", "UseParallel", "UseVectorized")
_generator = [np.random.default_rng()]


class Options(Struct):
    """The settings of one solver. One that is None is left to Thalweg."""

    solver: str

    def __init__(self, solver: str, settings: Any = ()) -> None:
        super().__init__(dict.fromkeys(SETTINGS[solver]))
        object.__setattr__(self, "solver", solver)
        for name, value in dict(settings).items():
            if not is_empty(value):
                self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        spellings = _OLDER_NAMES | {known.lower(): known for known in self}
        if (known := spellings.get(str(name).lower(), "")) not in self:
            raise not_honoured(str(name), list(self), f"for {self.solver}")
        super().__setitem__(known, None if is_empty(value) else self._checked(known, value))

    def __reduce__(self) -> tuple[Any, ...]:
        return Options, (self.solver, dict(self))

    def _checked(self, name: str, value: Any) -> Any:
        choices = _ALGORITHMS.get(self.solver, _ALGORITHMS["lsq"]) if name == "Algorithm" else _CHOICES.get(name)
        if choices is not None:
            if str(value).lower() not in choices:
                raise InputError(f"{name} can be {listed([repr(choice) for choice in choices])} here, not {value!r}.")
            return value.lower()
        if name in _SWITCHES:
            if value not in (True, False, "on", "off"):
                raise InputError(f"{name} must be True or False, not {value!r}.")
            return value in (True, "on")
        if name == "OutputFcn" and not all(map(callable, value if isinstance(value, (list, tuple)) else [value])):
            raise InputError("OutputFcn must be a function, or a list of them.")
        if name not in ("OutputFcn", "InitialPopulationRange"):
            _check_number(name, value)
        return value


def _check_number(name: str, value: Any) -> None:
    number = float(value) if isinstance(value, Real) else np.nan
    if name.endswith("Limit"):
        if not number < np.inf:
            raise InputError(f"{name} must be a number below infinity, not {value!r}.")
    elif not number >= (least := int(name.startswith("MaxStall"))):
        raise InputError(f"{name} must be a number from {least}, not {value!r}.")


def optimoptions(solver: Any, *pairs: Any, **settings: Any) -> Options:
    """Settings for a solver, or changes to earlier ones, as names and values in turn or as keywords."""
    name = solver.solver if isinstance(solver, Options) else str(getattr(solver, "__name__", solver)).lower()
    if name not in SETTINGS:
        raise InputError(f"optimoptions knows {listed(list(SETTINGS))}, not {solver!r}.")
    options = Options(name, solver if isinstance(solver, Options) else ())
    for key, value in optimset(*pairs, **settings).items():
        options[key] = value
    return options


def optimset(*pairs: Any, **settings: Any) -> dict[str, Any]:
    """Settings for any solver, which checks them when it gets them."""
    earlier, pairs = (pairs[0], pairs[1:]) if pairs and isinstance(pairs[0], Mapping) else ({}, pairs)
    if len(pairs) % 2 or not all(isinstance(name, str) for name in pairs[::2]):
        raise InputError("Give the settings as names and values in turn, such as 'MaxIterations', 100.")
    return {**earlier, **dict(zip(pairs[::2], pairs[1::2], strict=True)), **settings}


def as_options(solver: str, options: Any) -> Options:
    if not (is_empty(options) or isinstance(options, Mapping)):
        raise InputError(f"options must come from optimoptions, not {options!r:.80}.")
    return Options(solver, () if is_empty(options) else options)


def rng(seed: Any = "default") -> None:
    """Seeds `ga`, `simulannealbnd` and `train`: with a number, "default" or "shuffle"."""
    seed = {"default": 0, "shuffle": None}.get(seed, seed) if isinstance(seed, str) else seed
    check_rng(seed)
    _generator[0] = np.random.default_rng(seed)


def next_seed() -> int:
    return int(_generator[0].integers(2**63))
