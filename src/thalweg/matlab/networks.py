"""MATLAB's shallow networks. Samples are columns."""

import copy
import math
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import as_floats, listed
from thalweg.local.terms import as_count
from thalweg.matlab.options import next_seed
from thalweg.matlab.structs import Struct, check_nargout, not_honoured
from thalweg.matlab.trainers import TRAINERS, run_trainer
from thalweg.neural.network import Network
from thalweg.neural.samples import Samples, Scaling

_TRANSFERS = {"tansig": "tanh", "logsig": "logistic", "poslin": "relu", "purelin": "identity"}


class Net:
    """A network, which is called with its inputs. Set the fields of `trainParam`, `divideParam` and `layers`.

    `IW`, `LW` and `b` are the trained weights, for inputs mapped to [-1, 1].
    """

    trainFcn: str
    divideFcn: str
    trainParam: Struct
    divideParam: Struct
    layers: tuple[Struct, ...]
    _trained: tuple[Network, np.ndarray, Scaling, Scaling] | None

    def __init__(self, hiddenSizes: Any, trainFcn: str) -> None:
        sizes = [as_count(size, "Each of hiddenSizes", 1) for size in np.ravel(hiddenSizes).tolist()]
        layers = tuple(Struct(size=size, transferFcn="tansig") for size in sizes)
        vars(self).update(
            layers=layers, divideParam=Struct(trainRatio=0.7, valRatio=0.15, testRatio=0.15), _trained=None
        )
        self.trainFcn, self.divideFcn = trainFcn, "dividerand"

    def __setattr__(self, name: str, value: Any) -> None:
        choices = {
            "trainFcn": list(TRAINERS),
            "divideFcn": ["dividerand", "divideblock", "dividetrain", ""],
            "performFcn": ["mse"],
        }
        if name not in choices:
            raise not_honoured(name, [*choices, "trainParam.*", "divideParam.*", "layers[k].*"], "for a network")
        if value not in choices[name]:
            raise InputError(f"{name} can be {listed([repr(choice) for choice in choices[name]])}, not {value!r}.")
        vars(self).update({name: value, **({"trainParam": Struct(TRAINERS[value])} if name == "trainFcn" else {})})

    def __call__(self, x: Any) -> np.ndarray:
        network, weights, inputs, targets = self._parts()
        table = _as_samples(x, "x")
        table = table.T if np.ndim(x) == 1 and network.sizes[0] > 1 else table
        if table.shape[1] != network.sizes[0]:
            raise InputError(f"x needs a row for each of the {network.sizes[0]} inputs, and a column for each sample.")
        outputs = network.signals(weights, inputs.signal(table))[-1] * targets.spread[:, None] + targets.centre[:, None]
        return outputs.squeeze() if np.ndim(x) < 2 and 1 in outputs.shape else outputs

    def _parts(self) -> tuple[Network, np.ndarray, Scaling, Scaling]:
        if self._trained is None:
            raise InputError(
                "The network has not been trained. Use the one that train returns: net = train(net, x, t)."
            )
        return self._trained

    @property
    def IW(self) -> np.ndarray:
        return self._matrices()[0][:, :-1]

    @property
    def LW(self) -> list[np.ndarray]:
        return [matrix[:, :-1] for matrix in self._matrices()[1:]]

    @property
    def b(self) -> list[np.ndarray]:
        return [matrix[:, -1] for matrix in self._matrices()]

    def _matrices(self) -> list[np.ndarray]:
        network, weights, *_ = self._parts()
        return network.layers(np.frombuffer(weights.tobytes()))  # which cannot be written to

    def __repr__(self) -> str:
        state = "untrained" if self._trained is None else f"{self._trained[0].size:,} weights"
        return f"Network with hidden layers {[layer.size for layer in self.layers]}, {self.trainFcn}, {state}"


def feedforwardnet(hiddenSizes: Any = 10, trainFcn: str = "trainlm") -> Net:
    """A network with tansig hidden layers of these sizes, and a linear output."""
    return Net(hiddenSizes, trainFcn)


def fitnet(hiddenSizes: Any = 10, trainFcn: str = "trainlm") -> Net:
    """The same as `feedforwardnet`."""
    return Net(hiddenSizes, trainFcn)


def sim(net: Net, x: Any) -> np.ndarray:
    """The same as ``net(x)``."""
    return net(x)


def perform(net: Net, t: Any, y: Any) -> float:
    """The mean squared error, over the targets that are not NaN."""
    return float(np.nanmean(np.square(_as_samples(t, "t") - _as_samples(y, "y"))))


def train(net: Net, x: Any, t: Any, *, nargout: int = 1) -> Any:
    """``net, tr``: a trained copy, and the record of its training. A network that was trained goes on from there.

    Examples
    --------
    >>> x = np.linspace(-3, 3, 100)
    >>> net = train(fitnet(8), x, np.sin(x))
    >>> round(float(net(1.0)), 2)
    0.84
    """
    check_nargout(nargout, 2)
    inputs, targets, rng = _as_samples(x, "x"), _as_samples(t, "t"), np.random.default_rng(next_seed())
    if len(inputs) != len(targets):
        raise InputError(
            f"x has {len(inputs):,} samples and t {len(targets):,}. Samples are columns: transpose a table."
        )
    table = np.hstack((inputs, targets))
    if np.isinf(table).any() or not (known := np.flatnonzero(~np.isnan(table).any(axis=1))).size:
        raise InputError("x and t must be finite, but for NaN, which leaves a sample out; and one must be left.")
    net, network = copy.deepcopy(net), _network(net, inputs.shape[1], targets.shape[1])
    if net._trained is None or net._trained[0].sizes != network.sizes:
        weights, (of_inputs, of_targets) = network.draw_weights(rng), _scalings(inputs[known], targets[known])
    else:
        _, weights, of_inputs, of_targets = net._trained
    samples = Samples(of_inputs.signal(inputs), of_targets.signal(targets)[:-1], np.ones(len(table)))
    parts = _divided(net, known, rng)
    weights, record = run_trainer(
        net.trainFcn, net.trainParam, network, weights, [samples[part] for part in parts], of_targets.spread[0]
    )
    vars(net)["_trained"] = network, weights, of_inputs, of_targets
    indices = dict(zip(("trainInd", "valInd", "testInd"), parts, strict=True))
    return net if nargout == 1 else (net, Struct(record, trainFcn=net.trainFcn, **indices))


def _as_samples(values: Any, name: str) -> np.ndarray:
    """With a row for each sample."""
    if (array := as_floats(values, name)).ndim > 2:
        raise InputError(f"{name} must be a vector, or a matrix with a column for each sample.")
    return np.atleast_2d(array).T


def _scalings(inputs: np.ndarray, targets: np.ndarray) -> tuple[Scaling, Scaling]:
    """One range for all the targets keeps the error in proportion to the mean square in their own units."""
    centre, spread = _to_unit_range(targets)
    return _to_unit_range(inputs), Scaling(centre, np.full(len(centre), spread.max() or 1.0))


def _to_unit_range(table: np.ndarray) -> Scaling:
    low, high = table.min(axis=0) / 2, table.max(axis=0) / 2
    return Scaling(high + low, high - low)


def _network(net: Net, n_inputs: int, n_outputs: int) -> Network:
    transfers = {layer.transferFcn for layer in net.layers} or {"purelin"}
    if len(transfers) > 1 or not transfers <= set(_TRANSFERS):
        raise InputError(f"All hidden layers must have the same transferFcn, one of {listed(list(_TRANSFERS))}.")
    sizes = [as_count(layer.size, "A layer's size", 1) for layer in net.layers]
    return Network([n_inputs, *sizes, n_outputs], _TRANSFERS[transfers.pop()])


def _divided(net: Net, known: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The samples for training, validation and test. With no validation stop, training gets those samples too."""
    ratios = np.array(
        list(net.divideParam.values()) if net.divideFcn in ("dividerand", "divideblock") else [1, 0, 0], float
    )
    if not (ratios[0] > 0 and (ratios >= 0).all()):
        raise InputError("trainRatio must be positive, and valRatio and testRatio not negative.")
    _, n_held, n_tested = np.rint(ratios / ratios.sum() * len(known)).astype(int).tolist()
    n_held *= 0 < net.trainParam.max_fail < math.inf
    first = max(len(known) - n_held - n_tested, 1)
    order = rng.permutation(known) if net.divideFcn == "dividerand" else known
    return [np.sort(part) for part in np.split(order, [first, first + n_held])]
