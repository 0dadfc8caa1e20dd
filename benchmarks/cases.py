"""Fitting problems with known answers, and loaders for the reference data.

Models are evaluated and answers are judged with NumPy alone, so that Thalweg never marks its own work.
`python benchmarks/cases.py` lists the reference sets and checks each stated answer against its data.
"""

import json
import math
import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from harness import DEFAULT_DATA, data_parser, print_table
from scipy import special

INTERFACES = ("formula", "function", "black box")
RSS_TOLERANCE = 1e-5
MOST_DIGITS = 15.0

_WORD = re.compile(r"\b[A-Za-z_]\w*")


@dataclass(frozen=True, eq=False)
class Case:
    """A model, its data, and the best fit known. `formula` is the right-hand side alone."""

    name: str
    formula: str
    predictors: dict[str, np.ndarray]
    y: np.ndarray
    params: dict[str, float]
    rss: float
    sigma: np.ndarray | None = None
    bounds: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    stderr: dict[str, float] | None = None
    starts: tuple[dict[str, float], ...] = ()
    rss_floor: float = 0.0  # where the best rss is mere rounding, anything below this ties with it
    seed: int | None = None

    @property
    def x(self):
        """The predictor, or a (k, n) array of several."""
        return stack_predictors(self.predictors)

    def function(self, numpy=np):
        """The model as a plain function `f(x, a, b, ...)`, with parameters in the order of `params`."""
        return model_function(self.formula, tuple(self.predictors), tuple(self.params), numpy)

    def fit(self, interface="formula", **options):
        """Fit with Thalweg through one of `INTERFACES`. The options go to `thalweg.fit`."""
        import thalweg as tw

        options = {"sigma": self.sigma, "bounds": self.bounds or None} | options
        if interface == "formula" and list(self.predictors) == ["x"]:
            return tw.fit(self.formula, self.x, self.y, **options)
        if interface == "formula":
            return tw.fit(f"y ~ {self.formula}", data=self.predictors | {"y": self.y}, **options)
        if interface == "function":
            return tw.fit(self.function(), self.x, self.y, **options)
        if interface == "black box":
            return tw.fit(self.function(), self.x, self.y, jit=False, **options)
        raise ValueError(f"The interface is one of {INTERFACES}, not {interface!r}.")

    def limits(self):
        """The lower and the upper bounds as two arrays in the order of `params`, infinite where absent."""
        pairs = [self.bounds.get(name, (None, None)) for name in self.params]
        lower = [-np.inf if low is None else low for low, _ in pairs]
        upper = [np.inf if high is None else high for _, high in pairs]
        return np.array(lower, dtype=float), np.array(upper, dtype=float)

    def residuals(self, values):
        """Weighted residuals at a sequence of parameter values. Columns of values give rows of residuals."""
        with np.errstate(all="ignore"):
            residuals = self.function()(self.x.astype(float, copy=False), *values) - self.y
            return residuals if self.sigma is None else residuals / self.sigma

    def rss_at(self, params):
        """The weighted sum of squares at named parameters; infinite out of bounds or where undefined."""
        values = np.array([params[name] for name in self.params], dtype=float)
        lower, upper = self.limits()
        if np.any(values < lower) or np.any(values > upper):
            return math.inf
        with np.errstate(over="ignore"):
            rss = float(np.sum(self.residuals(values) ** 2))
        return math.inf if math.isnan(rss) else rss

    def solved(self, result):
        """Whether `result.params` reach the best known rss, at which signs, aliases and term order tie."""
        return self.rss_at(result.params) <= max(self.rss * (1 + RSS_TOLERANCE), self.rss_floor)


def stack_predictors(predictors):
    columns = list(predictors.values())
    return columns[0] if len(columns) == 1 else np.array(columns)


@cache
def model_function(formula, predictors, parameters, numpy=np):
    """Turn a trusted formula into the function that a user would have written for it."""
    lines = [f"def model(x, {', '.join(parameters)}):"]
    if predictors != ("x",):
        lines.append(f"    {', '.join(predictors)} = x")
    lines.append(f"    return {formula.replace('^', '**')}")
    library_names = set(_WORD.findall(formula)) - {*predictors, *parameters}
    namespace = {name: getattr(numpy if hasattr(numpy, name) else special, name) for name in library_names}
    exec("\n".join(lines), namespace)
    return namespace["model"]


def digits(value, certified):
    """Correct significant digits, from 0 to 15: NIST's log relative error, absolute for a certified zero."""
    error = abs(value - certified) / (abs(certified) or 1.0)
    if not error < 1:
        return 0.0
    return -math.log10(max(error, 10**-MOST_DIGITS))


def least_digits(values, certified):
    """The fewest correct digits among named values."""
    return min(digits(values[name], certified[name]) for name in certified)


def nist(folder=DEFAULT_DATA):
    """NIST's 27 nonlinear regression sets, with certified values and both official starts."""
    cases = _load_json(Path(folder) / "nist.json")
    # Lanczos1's residuals are at the limit of float64, and so are its certified rss and errors.
    return [replace(c, rss_floor=1e-20, stderr=None) if c.name == "Lanczos1" else c for c in cases]


def real(folder=DEFAULT_DATA):
    """20 measured or published data sets."""
    return _load_json(Path(folder) / "real.json")


def traps(folder=DEFAULT_DATA):
    """18 synthetic inputs, one for each way in which fitters are reported to fail."""
    return _load_json(Path(folder) / "traps.json")


def nist_linear(folder=DEFAULT_DATA):
    """NIST's 11 linear regression sets, with certified values."""
    paths = sorted(path for path in (Path(folder) / "nist_linear").iterdir() if path.suffix == ".dat")
    return [_read_linear(path) for path in paths]


def _load_json(path):
    return [_case_from_record(record) for record in json.loads(path.read_text(encoding="utf-8"))]


def _case_from_record(record):
    columns = record.get("data") or {"x": record["x"], "y": record["y"]}
    arrays = {name: np.array(column, dtype=record.get("dtype", float)) for name, column in columns.items()}
    y = arrays.pop("y")
    return Case(
        name=record["name"],
        formula=record["formula"],
        predictors=arrays,
        y=y,
        params=record["params"],
        rss=record["rss"],
        sigma=np.array(record["sigma"], dtype=float) if "sigma" in record else None,
        bounds={name: tuple(pair) for name, pair in record.get("bounds", {}).items()},
        stderr=record.get("stderr"),
        starts=tuple(record[key] for key in ("start1", "start2") if key in record),
    )


def _read_linear(path):
    header, _, table = path.read_text(encoding="ascii").rpartition("Data:")
    heading, *rows = table.strip().splitlines()
    columns = dict(zip(heading.split(), np.loadtxt(rows).T.copy(), strict=True))
    y = columns.pop("y")
    certified = re.findall(r"^ *(B\d+) +(\S+) +(\S+) *$", header, re.MULTILINE)
    params = {name: float(value) for name, value, _ in certified}
    return Case(
        name=path.stem,
        formula=" + ".join(_linear_term(name, list(columns)) for name in params),
        predictors=columns,
        y=y,
        params=params,
        rss=float(re.search(r"^Residual +\d+ +(\S+)", header, re.MULTILINE)[1]),
        stderr={name: float(error) for name, _, error in certified},
        rss_floor=1e-24 * float(y @ y),  # Wampler1 and Wampler2 are exact polynomials
    )


def _linear_term(parameter, predictors):
    """Bk multiplies the k-th predictor, or the k-th power of the only one."""
    k = int(parameter[1:])
    if k == 0:
        return parameter
    if k == 1 or len(predictors) > 1:
        return f"{parameter}*{predictors[k - 1]}"
    return f"{parameter}*{predictors[0]}**{k}"


def main():
    folder = data_parser(__doc__).parse_args().data
    for load in (nist, real, traps, nist_linear):
        rows = [(c.name, len(c.y), len(c.params), f"{c.rss:.8g}", f"{c.rss_at(c.params):.8g}") for c in load(folder)]
        print_table(load.__name__, ("Case", "Points", "Parameters", "Stated rss", "Recomputed rss"), rows)


if __name__ == "__main__":
    main()
