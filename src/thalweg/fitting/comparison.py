"""`thalweg.compare`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting import criteria
from thalweg.fitting.groups.result import GroupResult
from thalweg.fitting.nesting import Nesting, nesting_of
from thalweg.fitting.result import FitResult

if TYPE_CHECKING:
    import pandas as pd


def compare(*fits: Any) -> "pd.DataFrame":
    """Rank fits of the same data by AICc, and test each against the largest smaller one that it contains.

    Parameters
    ----------
    fits
        Results of `fit`, one by one, as a list, or as a dict by name.

    Returns
    -------
    DataFrame
        A row for each model, the best first. `weight` is Akaike's: the model's share of the evidence. `F` and `p` test
        it against the model in `versus`; a small `p` speaks for the larger one. Where sigma is known or the noise is
        Poisson, the variance is not estimated, and this is the likelihood-ratio test.

    Examples
    --------
    >>> import numpy as np, thalweg as tw
    >>> x = np.linspace(0, 5, 40)
    >>> y = 2 * np.exp(-x) + np.random.default_rng(0).normal(0.5, 0.02, x.size)
    >>> table = tw.compare(tw.fit("a*exp(-k*x)", x, y), tw.fit("a*exp(-k*x) + c", x, y))
    >>> table.index[0], bool(table["p"].iloc[0] < 1e-6)
    ('a*exp(-k*x) + c', True)
    """
    import pandas as pd

    named = _named(fits[0] if len(fits) == 1 and not isinstance(fits[0], (FitResult, GroupResult)) else fits)
    _check_same_data(named)
    rows = {}
    for name, fit in named.items():
        found = _criteria(fit)
        rows[name] = {"n_params": found.n_free, "rss": fit.rss, "aicc": found.aicc, "bic": found.bic}
        rows[name] |= _test(fit, named)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    table = table.sort_values(["aicc", "bic"], kind="stable")
    for place, column in ((3, "aicc"), (5, "bic")):
        least = table[column].min()
        table.insert(place, f"delta_{column}", (table[column] - least).where(table[column] != -np.inf, 0.0))
    evidence = np.exp(-table["delta_aicc"] / 2)
    table.insert(4, "weight", evidence / evidence.sum())
    return table


def _named(fits: Any) -> dict[str, Any]:
    values = list(fits.values() if isinstance(fits, Mapping) else fits if np.iterable(fits) else [fits])
    if len(values) < 2 or not all(isinstance(fit, (FitResult, GroupResult)) for fit in values):
        raise InputError("compare needs two or more results of tw.fit: one by one, as a list, or as a dict by name.")
    names = list(map(str, fits)) if isinstance(fits, Mapping) else list(map(_description, values))
    return {
        f"{name} #{place}" if names.count(name) > 1 else name: fit
        for place, (name, fit) in enumerate(zip(names, values, strict=True), 1)
    }


def _parts(fit: Any) -> list[FitResult]:
    return fit.sound if isinstance(fit, GroupResult) else [fit]


def _description(fit: Any) -> str:
    posed = _parts(fit)[0].estimate.posed
    details = [f"{name} = {value:g}" for name, value in posed.parameters.fixed.items()]
    if isinstance(fit, GroupResult):
        details += [f"by {', '.join(fit.by)}", *(f"{name} shared" for name in fit.shared)]
    return ", ".join([posed.model.describe(), *details])


def _criteria(fit: Any) -> criteria.Criteria:
    return fit.criteria if isinstance(fit, GroupResult) else criteria.of_estimate(fit.estimate)


def _check_same_data(named: dict[str, Any]) -> None:
    def fingerprint(fit: Any) -> tuple[Any, np.ndarray]:
        posed = [part.estimate.posed for part in _parts(fit)]
        rows = np.hstack([one.observations.data[: 1 + bool(one.observations.weighting)] for one in posed])
        noise = posed[0].noise
        kind: Any = noise.misfit and noise.misfit.name, noise.root is None, posed[0].observations.weighting
        roots = [one.noise.root for one in posed if one.noise.root is not None]
        kind += (round(math.fsum(np.log(root.diagonal()).sum() for root in roots), 6),)
        return kind, rows[:, np.lexsort(rows)]

    (first, (kind, rows)), *others = ((name, fingerprint(fit)) for name, fit in named.items())
    for name, (other_kind, other_rows) in others:
        if other_kind != kind:
            raise InputError(f"{first} and {name} differ in noise, loss, sigma or weights. Fit them in the same way.")
        if rows.shape != other_rows.shape or not np.allclose(rows, other_rows, rtol=1e-12, atol=0):
            raise InputError(
                f"{first} ({rows.shape[1]:,} points) and {name} ({other_rows.shape[1]:,}) were not fitted to the same "
                "values of y and sigma, so their figures cannot be compared. Use the same rows, and no transformation."
            )


def _test(fit: Any, named: dict[str, Any]) -> dict[str, Any]:
    from scipy.special import chdtrc, fdtrc

    row: dict[str, Any] = {"versus": "", "F": math.nan, "p": math.nan}
    notes = ["the fit failed"] * (not fit.success)
    notes += ["residuals are correlated, so differences look too large"] * any(
        part.estimate.pattern is not None for part in _parts(fit)
    )
    notes += ["too few points for AICc"] * (_criteria(fit).aicc == math.inf)
    smaller = [name for name, other in named.items() if other.dof > fit.dof > 0 and other.success and fit.success]
    for name in sorted(smaller, key=lambda name: (named[name].dof, named[name].rss)):
        if (nesting := nesting_of(_parts(named[name]), _parts(fit))) is not Nesting.NONE:
            extra, errors = named[name].dof - fit.dof, [part.estimate.errors for part in _parts(fit)]
            dispersion = sum(one.dispersion * one.dof for one in errors if one.dof) / sum(one.dof for one in errors)
            gain = max(_cost_under(named[name], fit) - sum(part.cost for part in _parts(fit)), 0.0)
            ratio = gain / extra / dispersion if dispersion else math.inf if gain else 0.0
            chance = chdtrc(extra, ratio * extra) if errors[0].is_known else fdtrc(extra, fit.dof, ratio)
            row = {"versus": name, "F": ratio, "p": float(chance)}
            notes += ["p is approximate: the smaller model lies at an edge of this one"] * (nesting is Nesting.EDGE)
            break
    return row | {"note": "; ".join(notes)}


def _cost_under(smaller: Any, larger: Any) -> float:
    """Under a robust loss, both must be judged at one scale."""
    noise = _parts(larger)[0].estimate.posed.noise
    if not noise.is_robust:
        return sum(part.cost for part in _parts(smaller))
    estimates = [part.estimate for part in _parts(smaller)]
    if isinstance(smaller, GroupResult):
        return sum(float(np.square(noise.residuals(one.errors.residuals, 0.0, 1.0)).sum()) for one in estimates)
    return estimates[0].problem().under(noise).polish(estimates[0].point, 100, 1e-10).rss
