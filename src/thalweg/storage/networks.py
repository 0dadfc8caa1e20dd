"""Networks and topology searches as plain data."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from thalweg.neural import MLPClassifier, MLPRegressor, TopologySearch
from thalweg.neural.estimators import Perceptron
from thalweg.neural.network import ACTIVATIONS, Network
from thalweg.neural.samples import Scaling
from thalweg.search.settings import as_any_method
from thalweg.storage.numbers import require

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (MLPRegressor, MLPClassifier, TopologySearch)}
_FIGURES = ("alpha_", "solver_", "n_iter_", "loss_", "out_activation_")
_CURVES = ("loss_curve_", "validation_loss_curve_")
_LABELS = ("classes_", "feature_names_in_")


def described(estimator: Any) -> dict[str, Any]:
    estimator._validate_params()
    content = _setting(estimator)
    if isinstance(estimator, TopologySearch):
        trials = [[list(hidden), *figures] for hidden, *figures in estimator._trials]
        return content | {
            "best": described(estimator.best_estimator_),
            "trials": trials,
            "cost_curve_": estimator.cost_curve_,
        }
    return content | {
        "sizes": estimator._network.sizes,
        "activation": estimator._network.activation,
        "weight_of_one_row": estimator._unit,
        "weights": estimator._weights.tolist(),
        "inputs": np.array(estimator._inputs).tolist(),
        "targets": np.array(estimator._targets).tolist(),
        **{name: getattr(estimator, name) for name in _FIGURES},
        **{name: [loss if np.isfinite(loss) else None for loss in getattr(estimator, name)] for name in _CURVES},
        **{name: _labels(getattr(estimator, name)) for name in _LABELS if hasattr(estimator, name)},
    }


def _labels(labels: np.ndarray) -> dict[str, Any]:
    values = labels.astype(np.int64) if labels.dtype.kind in "mM" else labels
    return {"dtype": "U" if labels.dtype.kind == "U" else labels.dtype.str, "values": _setting(values)}


def _setting(value: Any) -> Any:
    """A generator or a function of the user's has no form as data, and goes back to the default."""
    if isinstance(value, (Perceptron, TopologySearch)):
        kind = next(name for name, kind in _KINDS.items() if isinstance(value, kind))
        names = _KINDS[kind]().get_params(deep=False)
        return {"kind": kind, "settings": {name: _setting(getattr(value, name)) for name in names}}
    if is_dataclass(value):
        settings = {field.name: _setting(getattr(value, field.name)) for field in fields(value)}
        return {"method": getattr(value, "name", ""), "settings": settings}
    if isinstance(value, (list, tuple, range, np.ndarray)):
        return [_setting(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, (str, int, float)) else None


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        kind = _KINDS[value["kind"]] if "kind" in value else type(as_any_method(str(value["method"])))
        return kind(**{name: _restored(setting) for name, setting in value["settings"].items()})
    return tuple(value) if isinstance(value, list) else value


def rebuilt(content: dict[str, Any], _function: Any = None) -> Any:
    estimator = _restored(content)
    estimator._validate_params()
    if isinstance(estimator, TopologySearch):
        _restore_search(estimator, content)
    else:
        _restore_weights(estimator, content)
        _restore_record(estimator, content)
        _check_ends(estimator)
    return estimator


def _restore_search(search: Any, content: dict[str, Any]) -> None:
    search._trials = [
        (tuple(map(int, hidden)), int(size), float(loss), float(cost)) for hidden, size, loss, cost in content["trials"]
    ]
    search.best_estimator_, search.cost_curve_ = rebuilt(content["best"]), list(map(float, content["cost_curve_"]))
    require(search._trials and isinstance(search.best_estimator_, Perceptron), "its search has found no network")


def _restore_weights(estimator: Any, content: dict[str, Any]) -> None:
    sizes = [int(size) for size in content["sizes"]]
    require(len(sizes) > 1 and min(sizes) > 0 and content["activation"] in ACTIVATIONS, "its layers are unknown")
    network = estimator._network = Network(sizes, content["activation"])
    estimator.n_features_in_, estimator.n_outputs_ = sizes[0], sizes[-1]
    estimator._unit = float(content["weight_of_one_row"])
    estimator._inputs = Scaling(*_numbers(content["inputs"], 2, sizes[0]))
    estimator._targets = Scaling(*_numbers(content["targets"], 2, sizes[-1]))
    estimator._weights = _numbers(content["weights"], max(len(content["weights"]), 1), network.size)


def _restore_record(estimator: Any, content: dict[str, Any]) -> None:
    for name in _FIGURES:
        setattr(estimator, name, content[name])
    for name in _CURVES:
        setattr(estimator, name, np.array(content[name], float).reshape(len(content[name])).tolist())
    for name in set(_LABELS) & set(content):
        require((dtype := np.dtype(content[name]["dtype"])).itemsize <= 16, "its labels are of no known type")
        setattr(estimator, name, np.array(content[name]["values"], dtype))


def _check_ends(estimator: Any) -> None:
    """The names must fit the inputs, and the link and the classes the outputs."""
    n_inputs, n_outputs, link = estimator.n_features_in_, estimator.n_outputs_, estimator.out_activation_
    is_named = not hasattr(estimator, "feature_names_in_") or estimator.feature_names_in_.shape == (n_inputs,)
    require(is_named, "its names do not fit its inputs")
    if isinstance(estimator, MLPClassifier):
        n_classes = {"logistic": max(n_outputs, 2), "softmax": n_outputs}[link]
        require(estimator.classes_.shape == (n_classes,), "its classes do not fit its outputs")
    else:
        require(link == "identity", "its outputs are of no known kind")


def _numbers(rows: Any, *shape: int) -> np.ndarray:
    table = np.array(rows, float)
    require(table.shape == shape and np.isfinite(table).all(), "its numbers do not fit its layers")
    return table
