"""Draw how a network learnt, and what its size bought."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from thalweg.errors import InputError
from thalweg.plot.axes import axes_to_draw_on, finished


def learning_curve(network: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a trained network's loss by iteration, and with early stopping its validation loss and the weights kept."""
    if not hasattr(network, "loss_curve_"):
        raise InputError(f"A learning curve needs a fitted MLPRegressor or MLPClassifier, not {network!r:.80}.")
    axes = axes_to_draw_on(ax)
    axes.plot(network.loss_curve_, label="training")
    if held := network.validation_loss_curve_:
        axes.plot(held, label="validation")
        axes.plot(np.nanargmin(held), np.nanmin(held), "o", color="black", fillstyle="none", label="kept")
    axes.set_yscale("log" if max(network.loss_curve_) > 0 else "linear")
    return finished(axes, "iteration", "loss")


def tradeoff(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each shape that a `TopologySearch` tried: its validation loss against its number of weights."""
    if not hasattr(search, "tradeoff_"):
        raise InputError(f"A trade-off needs a fitted TopologySearch, not {search!r:.80}.")
    axes, table = axes_to_draw_on(ax), search.tradeoff_
    front, chosen = table[table.is_efficient], table.loc[table.cost.idxmin()]
    axes.plot(table.n_weights, table.validation_loss, ".", color="0.6", label="tried")
    axes.plot(front.n_weights, front.validation_loss, "o-", drawstyle="steps-post", ms=4, label="best for its size")
    axes.plot(chosen.n_weights, chosen.validation_loss, "*", ms=14, label=f"chosen: {chosen.hidden_layer_sizes}")
    axes.set_yscale("log" if table.validation_loss.max() > 0 else "linear")
    return finished(axes, "weights", "validation loss")
