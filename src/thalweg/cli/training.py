"""From a table to a trained network and its scores, for ``thalweg train``."""

from typing import Any

import numpy as np
import pandas as pd

from thalweg.errors import InputError
from thalweg.fitting.exports import plain
from thalweg.fitting.report import printable
from thalweg.fitting.tables import Table, listed
from thalweg.neural import MLPClassifier, MLPRegressor

LEAST_HELD_OUT = 3  # rows


def trained(
    file: str, target: str, inputs: list[str], classify: bool, share: float, settings: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    table = Table(file, origins={})  # a network keeps no origin, so it takes no dates
    target = table.find(target, "TARGET")
    x, (y, has_classes) = _inputs(table, inputs, target), _targets(table, target, classify)
    is_kept = x.notna().all(axis=1) & y.notna()
    x, y, kind = x[is_kept], y[is_kept].to_numpy(), MLPClassifier if has_classes else MLPRegressor
    try:
        network = kind(**settings).fit(x, y)
        trial = _trial(kind(**settings), x, y, round(share * len(x)))
    except ValueError as error:  # scikit-learn's checks of the data and the settings
        raise InputError(str(error)) from None
    figures = {"target": target, "inputs": list(x), "n_rows": len(x), "n_left_out": int((~is_kept).sum())}
    figures |= {"hidden": settings["hidden_layer_sizes"], "solver": network.solver_, "n_iter": network.n_iter_}
    figures |= {"measure": "accuracy" if has_classes else "R^2", "score": float(network.score(x, y))}
    return network, plain(figures | trial)


def _inputs(table: Table, given: list[str], target: str) -> pd.DataFrame:
    names = [table.find(name, "--inputs") for name in given] or [name for name in table.keys if name != target]
    if not names or target in names:
        raise InputError(f"The network needs inputs, and {target!r} cannot be one of them.")
    try:
        return pd.DataFrame({name: table.column(name) for name in names})
    except InputError as error:
        raise InputError(f"{error} To leave a column out, name the others with --inputs.") from None


def _targets(table: Table, target: str, classify: bool) -> tuple[pd.Series, bool]:
    """And whether they are classes."""
    y = pd.Series(list(table.labels(target)))
    if classify or pd.to_numeric(y.dropna().astype(str).str.replace(",", "."), errors="coerce").isna().mean() > 0.5:
        return y.map(str, na_action="ignore"), True
    return pd.Series(table.column(target)), False


def _trial(network: Any, x: pd.DataFrame, y: np.ndarray, n_held: int) -> dict[str, Any]:
    if n_held < LEAST_HELD_OUT:
        return {"held_out_score": None, "n_held_out": 0}
    held, rest = np.split(np.random.default_rng(network.random_state).permutation(len(x)), [n_held])
    score = network.fit(x.iloc[rest], y[rest]).score(x.iloc[held], y[held])
    return {"held_out_score": float(score), "n_held_out": n_held}


def as_text(figures: dict[str, Any]) -> str:
    lines = [
        f"Network for {figures['target']} from {listed(figures['inputs'])}, with hidden layers {figures['hidden']}",
        f"Trained by {figures['solver']} in {figures['n_iter']:,} iterations on {figures['n_rows']:,} rows"
        + f"; {figures['n_left_out']:,} with a missing value left out" * bool(figures["n_left_out"]),
        f"  {figures['measure']} on those rows: {figures['score']:.4f}",
    ]
    if figures["held_out_score"] is not None:
        trial = f"of a trial on {figures['n_held_out']:,} rows held out"
        lines.append(f"  {figures['measure']} {trial}: {figures['held_out_score']:.4f}")
    return "\n".join(map(printable, lines))
