"""`MLPRegressor` and `MLPClassifier`."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from thalweg.errors import InputError
from thalweg.local.settings import LevenbergMarquardt, Method
from thalweg.local.terms import as_count
from thalweg.neural.losses import LOSSES
from thalweg.neural.network import ACTIVATIONS, Network
from thalweg.neural.result import Presentable
from thalweg.neural.samples import LEAST_TO_SPLIT, Samples, Scaling, merged
from thalweg.neural.surface import SIGNAL_WORDS, Surface
from thalweg.neural.training import Recipe, Trained, train
from thalweg.search.settings import GlobalMethod, as_any_method, local_method_of

MOST_WEIGHTS, MOST_LAYERS = 10_000_000, 100


class Perceptron(Presentable, BaseEstimator):
    """A multilayer perceptron. Inputs and targets are scaled inside.

    Parameters
    ----------
    hidden_layer_sizes
        The units in each hidden layer.
    activation
        "tanh", "logistic", "relu" or "identity".
    solver
        "auto" is Levenberg-Marquardt ("lm") up to 2,500 weights times outputs, and "lbfgs" above. Any other
        method of `thalweg.minimize` serves too, by its name or its settings.
    alpha
        The penalty on the squares of the scaled network's weights and biases. None estimates it (Bayesian
        regularization), or with `early_stopping` leaves it out.
    max_iter
        Iterations or generations; by default 1,000 for "lm" and 2,000 for the others.
    tol
        Training ends when ten iterations of "lm" together lower the loss by less than this share.
    early_stopping, validation_fraction, n_iter_no_change
        Hold this share of the rows back, keep the weights that do best on them, and stop after so many
        iterations without a new best: by default 10 for "lm" and 200 for the others.
    n_init, ensemble, n_jobs
        Train from so many starts, on so many processes. Keep the best, or average all of them.
    random_state
        A seed for the weights and the split.
    progress
        Whether to show a progress bar. By default a long run shows one in a terminal or notebook.

    Attributes
    ----------
    coefs_, intercepts_
        The best start's layers, as in scikit-learn, for inputs and targets in your own units.
    loss_curve_, validation_loss_curve_
        Half the mean squared error of the scaled targets, or the log loss, from the start on and without the penalty.
    alpha_, solver_, n_iter_, loss_
        The penalty and the method that were used, the iterations, and the loss of the weights kept.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", Interval(Integral, 1, None, closed="left")],
        "activation": [StrOptions(set(ACTIVATIONS))],
        "solver": [str, Method],
        "alpha": [Interval(Real, 0, None, closed="left"), None],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left"), None],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "ensemble": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "progress": ["boolean", None],
    }
    out_activation_: str

    def __init__(
        self,
        hidden_layer_sizes: Any = (10,),
        activation: str = "tanh",
        *,
        solver: str | Method = "auto",
        alpha: float | None = None,
        max_iter: int | None = None,
        tol: float = 0.02,
        early_stopping: bool = False,
        validation_fraction: float = 0.15,
        n_iter_no_change: int | None = None,
        n_init: int = 1,
        ensemble: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.hidden_layer_sizes, self.activation, self.solver, self.alpha = (
            hidden_layer_sizes,
            activation,
            solver,
            alpha,
        )
        self.max_iter, self.tol, self.random_state, self.progress = max_iter, tol, random_state, progress
        self.early_stopping, self.validation_fraction = early_stopping, validation_fraction
        self.n_iter_no_change, self.n_init, self.ensemble, self.n_jobs = n_iter_no_change, n_init, ensemble, n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A sample weight of two is the same as the row twice."""
        recipe, samples = self._prepared(X, y, sample_weight)
        split_seed, *seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_init + 1).tolist()
        parts: tuple[Samples, ...] = (samples,)
        if self.early_stopping and len(samples) >= LEAST_TO_SPLIT:
            parts = samples.split(self.validation_fraction, np.random.default_rng(split_seed))
        network = self._network_for(samples, self.hidden_layer_sizes)
        tasks = (delayed(train)(recipe, *self._surfaces(network, *parts), seed) for seed in seeds)
        self._adopt(recipe, self._surfaces(network, *parts)[0], Parallel(self.n_jobs if self.n_init > 1 else 1)(tasks))
        return self

    @property
    def coefs_(self) -> list[np.ndarray]:
        return [layer[:, :-1].T for layer in self._unscaled_layers()]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return [layer[:, -1] for layer in self._unscaled_layers()]

    def _prepared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Recipe, Samples]:
        self._validate_params()
        method, samples = self._method(), self._samples(X, y, sample_weight)
        alpha = None if self.alpha is None else self.alpha / self._unit
        return Recipe(method, alpha, self.max_iter, self.tol, self.n_iter_no_change, self.progress), samples

    def _method(self) -> Method | None:
        try:
            method = None if self.solver == "auto" else as_any_method(self.solver)
        except InputError as error:
            raise InputError(f'solver is "auto" or a method of tw.minimize, whose {error}') from None
        if isinstance(method, GlobalMethod) and isinstance(local_method_of(method), LevenbergMarquardt):
            raise InputError('For Levenberg-Marquardt from several starts, use solver="lm" and n_init.')
        return method

    def _samples(self, X: Any, y: Any, sample_weight: Any) -> Samples:
        self.__dict__.pop("_weights", None)  # the scalings change, so a failed fit must not leave the old network
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        inputs, targets, counts, self._unit = merged(X, self._encode(y), weights)
        self._inputs = Scaling.of(inputs, counts)
        is_scaled = LOSSES[self.out_activation_].has_scale
        self._targets = Scaling.of(targets, counts) if is_scaled else Scaling.none(targets.shape[1])
        return Samples(self._inputs.signal(inputs), self._targets.signal(targets)[:-1], counts)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        """The targets as a table of numbers. It also sets `out_activation_`."""
        raise NotImplementedError

    def _network_for(self, samples: Samples, hidden: Any) -> Network:
        sizes = [as_count(size, "Each of hidden_layer_sizes", 1) for size in np.ravel(hidden).tolist()]
        network = Network([len(samples.inputs) - 1, *sizes, len(samples.targets)], self.activation)
        if network.size > MOST_WEIGHTS or len(sizes) > MOST_LAYERS:
            raise InputError(
                f"A network can have {MOST_WEIGHTS:,} weights and {MOST_LAYERS} hidden layers, not {network.size:,} "
                f"and {len(sizes):,}. Choose smaller hidden_layer_sizes."
            )
        return network

    def _surfaces(
        self, network: Network, training: Samples, held: Samples | None = None
    ) -> tuple[Surface, Surface | None]:
        loss = LOSSES[self.out_activation_]
        return Surface(network, loss, training), None if held is None else Surface(network, loss, held)

    def _adopt(self, recipe: Recipe, surface: Surface, runs: list[Trained]) -> None:
        runs = sorted(runs, key=lambda run: run.error)[: None if self.ensemble else 1]
        best = runs[0]
        self._network, self._weights = surface.network, np.array([run.weights for run in runs])
        self.alpha_, self.solver_, self.n_iter_ = (
            float(best.alpha * self._unit),
            recipe.method_for(surface).name,
            len(best.errors) - 1,
        )
        self.loss_curve_ = [float(error) / 2 for error in best.errors]
        self.validation_loss_curve_ = [float(error) / 2 for error in best.validation_errors]
        self.loss_, self.n_outputs_ = self.loss_curve_[best.kept_at], surface.network.sizes[-1]
        if best.warning:
            warnings.warn(best.warning, ConvergenceWarning, stacklevel=3)

    def _outputs(self, X: Any) -> np.ndarray:
        """Predictions, by member of the ensemble, row and output."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        network, link = self._network, LOSSES[self.out_activation_].link
        outputs, length = (
            np.empty((len(self._weights), len(X), self.n_outputs_)),
            256 + SIGNAL_WORDS // sum(network.sizes),
        )
        for first in range(0, len(X), length):
            signal = self._inputs.signal(X[first : first + length])
            for member, weights in zip(outputs, self._weights, strict=True):
                member[first : first + length] = link(network.signals(weights, signal)[-1]).T
        return outputs

    def _summarized(self, outputs: np.ndarray, return_std: bool, centre: Any = 0.0, unit: Any = 1.0) -> Any:
        if return_std and len(outputs) < 2:
            raise InputError("The spread is that of an ensemble: fit with ensemble=True and n_init of 2 or more.")
        mean = centre + unit * outputs.mean(axis=0)
        return (mean, unit * outputs.std(axis=0, ddof=1)) if return_std else mean

    def _unscaled_layers(self) -> list[np.ndarray]:
        check_is_fitted(self)
        layers = self._network.layers(self._weights[0].copy())
        layers[0][:, :-1] /= self._inputs.divisor
        layers[0][:, -1] -= layers[0][:, :-1] @ self._inputs.centre
        layers[-1] *= self._targets.spread[:, None]
        layers[-1][:, -1] += self._targets.centre
        return layers


class MLPRegressor(RegressorMixin, Perceptron):
    __doc__ = Perceptron.__doc__

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the standard deviation among the ensemble's members."""
        outputs = self._outputs(X)
        return self._summarized(outputs[..., 0] if self.n_outputs_ == 1 else outputs, return_std, *self._targets)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        self.out_activation_ = "identity"
        return check_array(y, dtype=np.float64, ensure_2d=False, input_name="y").reshape(len(y), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MLPClassifier(ClassifierMixin, Perceptron):
    __doc__ = Perceptron.__doc__

    def predict_proba(self, X: Any, return_std: bool = False) -> Any:
        """A column for each of `classes_`. With `return_std`, also the spread among the ensemble's members."""
        outputs = self._outputs(X)
        is_binary = self.n_outputs_ < len(self.classes_)
        return self._summarized(np.concatenate([1 - outputs, outputs], axis=-1) if is_binary else outputs, return_std)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        if self.out_activation_ == "logistic" and self.n_outputs_ > 1:
            return (probabilities > 0.5).astype(int)
        return self.classes_[probabilities.argmax(axis=1)]

    def _encode(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            table = check_array(y, dtype=np.float64, input_name="y")
            self.classes_, self.out_activation_ = np.arange(y.shape[1]), "logistic"
            if not np.isin(table, (0, 1)).all():
                raise InputError("With several labels, y must be a table of 0 and 1, with a column for each label.")
            return table
        self.classes_, labels = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        self.out_activation_ = "logistic" if len(self.classes_) == 2 else "softmax"
        return (labels[:, None] == np.arange(len(self.classes_) == 2, len(self.classes_))).astype(float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
