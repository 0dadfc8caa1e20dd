"""Other fitters, each used as its documentation advises.

Every function here takes a case, does whatever can be prepared once, and returns a call that makes one whole
fit, standard errors included.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize


class Answer(NamedTuple):
    params: dict[str, float]
    stderr: dict[str, float]
    status: str = "returned"


def _answer(case, values, errors):
    return Answer(dict(zip(case.params, values, strict=True)), dict(zip(case.params, errors, strict=True)))


def _in_order(case, named):
    return np.array([named[name] for name in case.params], dtype=float)


def _degrees_of_freedom(case):
    return len(case.y) - len(case.params)


def curve_fit(case, start=None, **options):
    """SciPy's `curve_fit` with its default settings. With no start it takes ones, within any bounds."""
    model, x, y = case.function(), case.x, case.y
    if start is not None:
        options["p0"] = _in_order(case, start)
    if case.bounds:
        options["bounds"] = case.limits()
    if case.sigma is not None:
        options |= {"sigma": case.sigma, "absolute_sigma": True}

    def fit():
        values, covariance = optimize.curve_fit(model, x, y, **options)
        return _answer(case, values, np.sqrt(np.diag(covariance)))

    return fit


def lmfit(case, start):
    from lmfit import Model

    model = Model(case.function())
    parameters = model.make_params(**start)

    def fit():
        fitted = model.fit(case.y, parameters, x=case.x).params.values()
        return _answer(case, [p.value for p in fitted], [p.stderr or np.nan for p in fitted])

    return fit


def iminuit(case, start):
    from iminuit import Minuit
    from iminuit.cost import LeastSquares

    # Minuit's tolerance is in units of chi-squared, so it needs the size of the noise.
    noise = np.sqrt(case.rss / _degrees_of_freedom(case))
    cost = LeastSquares(case.x, case.y, noise, case.function())

    def fit():
        minuit = Minuit(cost, **start).migrad().hesse()
        return _answer(case, minuit.values, minuit.errors)

    return fit


def optimistix(case, start):
    """Levenberg-Marquardt and the covariance in one jitted function, in float64. The first call compiles."""
    import jax
    import jax.numpy as jnp
    import optimistix as optx

    jax.config.update("jax_enable_x64", True)
    model, dof = case.function(jnp), _degrees_of_freedom(case)
    solver = optx.LevenbergMarquardt(rtol=1e-6, atol=1e-6)

    def residuals(values, data):
        return model(data[0], *values) - data[1]

    @jax.jit
    def solve(values, data):
        values = optx.least_squares(residuals, solver, values, data, throw=False).value
        jacobian = jax.jacfwd(residuals)(values, data)
        variance = jnp.sum(residuals(values, data) ** 2) / dof
        return values, jnp.sqrt(variance * jnp.diag(jnp.linalg.inv(jacobian.T @ jacobian)))

    arguments = jax.device_put((_in_order(case, start), (case.x, case.y)))
    return lambda: _answer(case, *map(np.asarray, solve(*arguments)))


def differential_evolution(case):
    """SciPy's, vectorized, in a box of 0.1 to 10 times the answer; `curve_fit` polishes and gives errors."""
    best = _in_order(case, case.params)
    box = np.clip(np.sort([0.1 * best, 10 * best], axis=0), *case.limits()).T

    def rss(population):
        totals = np.sum(case.residuals(population[..., None]) ** 2, axis=-1)
        return np.where(np.isnan(totals), np.inf, totals)

    def fit():
        found = optimize.differential_evolution(rss, box, vectorized=True, updating="deferred", polish=False, rng=0)
        return curve_fit(case, dict(zip(case.params, found.x, strict=True)))()

    return fit


def scaled_qr(case):
    """LAPACK's Householder QR on columns of unit length, for a model that is linear in its parameters."""
    design = np.transpose([case.function()(case.x, *unit) for unit in np.eye(len(case.params))])

    def fit():
        lengths = np.linalg.norm(design, axis=0)
        q, r = linalg.qr(design / lengths, mode="economic")
        values = linalg.solve_triangular(r, q.T @ case.y) / lengths
        scatter = np.linalg.norm(design @ values - case.y) / np.sqrt(_degrees_of_freedom(case))
        inverse = linalg.solve_triangular(r, np.eye(len(r)))
        return _answer(case, values, scatter * np.linalg.norm(inverse, axis=1) / lengths)

    return fit
