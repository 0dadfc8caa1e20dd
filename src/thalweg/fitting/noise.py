"""Kinds of noise, each as a residual whose square is what a point costs. So every fit stays a sum of squares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.expr.derivatives import derivatives
from thalweg.expr.graph import Graph, Interpreter, Node
from thalweg.local.differences import quantile_of

LEAST_MEAN = 1e-10  # counts; below about this, the cost of an empty bin goes on as a parabola
SOFTER_MEANS = (0.1, 1e-3, 1e-7)  # least means that lead a descent to where the model is positive


class Terms(NamedTuple):
    residual: Node
    gain: Node  # by how much the residual falls as the model rises
    weight: Node  # that the point has in the ordinary fit with the same solution, relative to its factor's square


@dataclass(frozen=True)
class Misfit:
    """`terms` takes y, the model, the row's factor and a knob: the scale of a loss, or the least mean of counts."""

    name: str
    terms: Callable[[Node, Node, Node, Node], Terms]
    corner: float = 0.0  # of a robust loss, in units of its scale

    def __reduce__(self) -> tuple[Any, ...]:
        return _misfit_named, (self.name,)

    def compute(self, part: str, y: Any, model: Any, factors: Any, knob: float) -> np.ndarray:
        """One of the terms by NumPy, or "bend": the curvature of half the cost, relative to the factor's square."""
        values = (y, model, factors, knob)
        with np.errstate(all="ignore"):
            return _interpreter(self, part)(lambda leaf: values[leaf.label])


@cache
def _interpreter(misfit: Misfit, part: str) -> Interpreter:
    graph = Graph()
    y, model, factor = graph.column(0), graph.parameter(1), graph.column(2)
    terms = misfit.terms(y, model, factor, graph.given(3))
    return Interpreter(derivatives(terms.weight * (model - y), [model])[0] if part == "bend" else getattr(terms, part))


def _larger(u: Node, v: Node | float) -> Node:
    return u.apply("less", v).apply("where", v, u)


def _deviance(y: Node, model: Node, _: Node, least: Node) -> Terms:
    """The signed root of 2 (y log(y/m) - y + m), which goes on in a straight line below the least mean."""
    is_empty = y.apply("equal", 0)
    least = is_empty.apply("where", _larger(least, LEAST_MEAN), least)
    mean, level = (
        _larger(model - is_empty * least, least),
        model - is_empty * least,
    )  # so the parabola's foot is at zero
    gap, inverse_sum = y - mean, 1 / (y + mean)
    v = gap * inverse_sum
    # Near y = m the closed form cancels, and the series of atanh(v) takes over (Loader, 2000).
    series: Any = 1 / 15
    for odd in range(13, 1, -2):
        series = series * (v * v) + 1 / odd
    closed = (y * is_empty.apply("where", 1, y / mean).apply("log") - gap) / (gap * gap)
    ratio = (v * v).apply("less", 0.01).apply("where", inverse_sum * (1 + 2 * y * inverse_sum * v * series), closed)
    root = (2 * ratio).apply("sqrt")
    gain = 1 / (mean * root)
    return Terms(gap * root + gain * (mean - level), gain, 1 / _larger(model, LEAST_MEAN))


def _pearson(y: Node, model: Node, _: Node, least: Node) -> Terms:
    weight = 1 / _larger(model, least)
    return Terms((y - model) * weight.apply("sqrt"), weight.apply("sqrt"), weight)


def _loss(name: str, corner: float, shape: Callable[[Node], tuple[Node, Node]]) -> Misfit:
    """`shape` takes z, the squared residual in units of the corner. It gives the loss over z, and its slope in z."""

    def terms(y: Node, model: Node, factor: Node, scale: Node) -> Terms:
        plain = (y - model) * factor
        share, weight = shape((plain * (1 / (corner * scale))) ** 2)
        root = share.apply("sqrt")
        return Terms(plain * root, factor * weight / root, weight)

    return Misfit(name, terms, corner)


def _huber(z: Node) -> tuple[Node, Node]:
    weight = 1 / _larger(z, 1).apply("sqrt")
    return weight * (2 - weight), weight


def _soft_l1(z: Node) -> tuple[Node, Node]:
    root = (1 + z).apply("sqrt")
    return 2 / (1 + root), 1 / root


def _cauchy(z: Node) -> tuple[Node, Node]:
    return (z + 1e-100).apply("log1p") / (z + 1e-100), 1 / (1 + z)


def _arctan(z: Node) -> tuple[Node, Node]:
    return (z + 1e-100).apply("arctan") / (z + 1e-100), 1 / (1 + z * z)


POISSON = Misfit("poisson", _deviance)
PEARSON = Misfit("pearson", _pearson)  # its J gives Fisher's information; it is never minimized
# Each corner, in standard deviations, keeps 95% of the efficiency of least squares under Gaussian noise.
LOSSES = {
    loss.name: loss
    for loss in (_loss("huber", 1.345, _huber), _loss("soft_l1", 1.287, _soft_l1), _loss("cauchy", 2.385, _cauchy))
}
MISFITS = {"poisson": POISSON, "arctan": _loss("arctan", 1.0, _arctan), **LOSSES}


def _misfit_named(name: str) -> Misfit:
    return MISFITS[name]


@dataclass(frozen=True, eq=False)
class Noise:
    """`root` is the lower Cholesky factor of the rows' correlation, where a covariance matrix was given."""

    misfit: Misfit | None = None
    knob: float = 0.0
    root: np.ndarray | None = None
    is_scale_given: bool = False

    def __reduce__(self) -> str | tuple[Any, ...]:
        """`PLAIN` is known by its identity."""
        return "PLAIN" if self is PLAIN else (Noise, (self.misfit, self.knob, self.root, self.is_scale_given))

    @property
    def is_robust(self) -> bool:
        return self.misfit is not None and self.misfit.corner > 0

    @property
    def is_poisson(self) -> bool:
        return self.misfit is not None and self.misfit.name == "poisson"

    def at(self, knob: float) -> "Noise":
        return replace(self, knob=knob)

    def whitened(self, rows: np.ndarray) -> np.ndarray:
        """Each row of weighted values, as independent ones."""
        from scipy.linalg import blas

        return blas.dtrsv(self.root, rows, lower=1) if rows.ndim == 1 else blas.dtrsm(1.0, self.root, rows.T, lower=1).T

    def residuals(self, y: np.ndarray, model: Any, factors: Any) -> np.ndarray:
        if self.misfit is not None:
            return self.misfit.compute("residual", y, model, factors, self.knob)
        return (y - model) * factors if self.root is None else self.whitened((y - model) * factors)

    def response_norm(self, y: np.ndarray, factors: Any) -> float:
        """The size of y as the residuals feel its rounding."""
        if self.is_poisson:
            return float(np.sqrt(y.sum() + 1))
        if self.is_robust:  # no outlier may set it
            return len(y) ** 0.5 * (quantile_of(np.abs(y * factors)[:: 1 + len(y) // 1000], 0.5) + self.knob)
        assert self.root is not None
        return float(np.linalg.norm(y * factors / self.root.diagonal()))

    def scatter(self, y: np.ndarray, factors: Any) -> float:
        """What the best constant would cost, or for a robust loss the median."""
        if self.root is None:
            return float(
                np.square(self.residuals(y, quantile_of(y, 0.5) if self.is_robust else y.mean(), factors)).sum()
            )
        values, ones = self.whitened(np.array([y * factors, factors]))
        return float(np.square(values - ones * (values @ ones) / (ones @ ones)).sum())


PLAIN = Noise()


def chosen_noise(noise: Any, loss: Any, is_weighted: bool) -> Noise:
    """From the arguments of `fit`."""
    kind, name = (str(word).lower() for word in (noise, loss))
    if kind not in ("gaussian", "poisson"):
        raise InputError(f'noise must be "gaussian" or "poisson", not {noise!r}.')
    if name != "squared" and name not in LOSSES:
        raise InputError(f'loss must be "squared", "huber", "soft_l1" or "cauchy", not {loss!r}.')
    if kind == "gaussian":
        return PLAIN if name == "squared" else Noise(LOSSES[name])
    if name != "squared":
        raise InputError("Poisson noise has its own likelihood, so it takes no loss. Leave one of them out.")
    if is_weighted:
        raise InputError("Poisson noise sets its own variance, so it takes neither sigma nor weights.")
    return Noise(POISSON)


def noise_at_corner(loss: Any, corner: Any) -> Noise:
    """A robust loss that bends at a residual of this size, as SciPy's do."""
    misfit = MISFITS.get(loss) if isinstance(loss, str) else None
    if misfit is None or not misfit.corner or not 0 < corner < np.inf:
        raise InputError(
            "`loss` must be 'linear', 'huber', 'soft_l1', 'cauchy' or 'arctan', with a positive `f_scale`."
        )
    return Noise(misfit, corner / misfit.corner, is_scale_given=True)
