"""`TopologySearch`: a genetic algorithm whose individuals are networks of different shapes."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import check_random_state, get_tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from thalweg.engine.clock import Clock, bar
from thalweg.errors import InputError
from thalweg.neural import surgery
from thalweg.neural.estimators import MLPRegressor, Perceptron
from thalweg.neural.evidence import FIRST_ALPHA
from thalweg.neural.network import Network, joined
from thalweg.neural.result import Presentable
from thalweg.neural.samples import Samples
from thalweg.neural.training import Recipe, Trained, train

LESSON = {"lm": 25}  # iterations for which a child trains, by method
LONG_LESSON = 150  # for the others
ERROR_FLOOR = 1e-5  # of scaled targets; below it only size counts
SAMPLE = 2000  # rows by which surgery judges a unit
MOST_MEMBERS = 1000


@dataclass
class Individual:
    network: Network
    weights: np.ndarray
    alpha: float = FIRST_ALPHA
    error: float = math.inf  # on the validation set

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.network.sizes[1:-1]


class TopologySearch(Presentable, MetaEstimatorMixin, BaseEstimator):
    """Finds a network's layers, units and weights together.

    Parents win tournaments. A child inherits one's weights, perhaps takes over some units of the other, gains or loses
    units or a layer, and then trains a little. The fittest is trained on all the rows at the end.

    Parameters
    ----------
    estimator
        An `MLPRegressor` (the default) or an `MLPClassifier`. Only its activation, solver, alpha, max_iter and
        tol count.
    max_layers, max_units
        The most hidden layers, and units in each.
    population, generations
        Each generation has as many children as the population has members, and the fittest of both live on.
    size_charge
        An individual's cost is its validation error times exp(size_charge * weights / rows).
    validation_fraction, n_jobs, random_state, progress
        As for the estimators.

    Attributes
    ----------
    best_estimator_, hidden_layer_sizes_
        The network that was chosen, and its shape.
    tradeoff_
        A DataFrame with the best of each shape that was tried, by size: `hidden_layer_sizes`, `n_weights`,
        `validation_loss`, `cost`, and `is_efficient` where no smaller one did as well.
    cost_curve_
        The lowest cost in each generation.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [Perceptron, None],
        "max_layers": [Interval(Integral, 1, 20, closed="both")],
        "max_units": [Interval(Integral, 1, 1000, closed="both")],
        "population": [Interval(Integral, 2, MOST_MEMBERS, closed="both")],
        "generations": [Interval(Integral, 0, None, closed="left")],
        "size_charge": [Interval(Real, 0, None, closed="left")],
        **{
            name: Perceptron._parameter_constraints[name]
            for name in ("validation_fraction", "n_jobs", "random_state", "progress")
        },
    }

    def __init__(
        self,
        estimator: Perceptron | None = None,
        *,
        max_layers: int = 2,
        max_units: int = 20,
        population: int = 12,
        generations: int = 10,
        size_charge: float = 2.0,
        validation_fraction: float = 0.25,
        n_jobs: int | None = None,
        random_state: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator, self.max_layers, self.max_units = estimator, max_layers, max_units
        self.population, self.generations, self.size_charge = population, generations, size_charge
        self.validation_fraction, self.n_jobs = validation_fraction, n_jobs
        self.random_state, self.progress = random_state, progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        model = clone(self._template).set_params(n_init=1, ensemble=False, early_stopping=False)
        recipe, samples = model._prepared(X, y, sample_weight)
        recipe = replace(recipe, progress=False)
        if len(samples) < 2:
            raise InputError(f"A search needs two distinct rows, to hold one back, not n_samples = {len(samples)}.")
        evolution = _Evolution(self, model, recipe, samples, rng)
        best = evolution.run()
        surface = model.set_params(hidden_layer_sizes=best.hidden)._surfaces(best.network, samples)[0]
        model._adopt(
            recipe, surface, [train(recipe, surface, None, int(rng.integers(2**31)), best.weights, best.alpha)]
        )
        self.best_estimator_, self.cost_curve_, self._trials = model, evolution.cost_curve, evolution.trials()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._template)

    @property
    def _template(self) -> Perceptron:
        return self.estimator if isinstance(self.estimator, Perceptron) else MLPRegressor()

    @property
    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    hidden_layer_sizes_ = property(lambda self: self._best.hidden_layer_sizes)
    n_features_in_ = property(lambda self: self._best.n_features_in_)
    feature_names_in_ = property(lambda self: self._best.feature_names_in_)
    classes_ = property(lambda self: self._best.classes_)

    @property
    def tradeoff_(self) -> Any:
        import pandas as pd

        check_is_fitted(self)
        table = pd.DataFrame(self._trials, columns=["hidden_layer_sizes", "n_weights", "validation_loss", "cost"])
        return table.assign(
            is_efficient=table.validation_loss < table.validation_loss.cummin().shift(fill_value=np.inf)
        )

    def predict(self, X: Any) -> np.ndarray:
        return self._best.predict(X)

    @available_if(lambda self: hasattr(self._template, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._best.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._best.score(X, y, sample_weight)


class _Evolution:
    def __init__(
        self, settings: TopologySearch, model: Perceptron, recipe: Recipe, samples: Samples, rng: np.random.Generator
    ) -> None:
        self.settings, self.model, self.recipe, self.rng, self.n_rows = settings, model, recipe, rng, len(samples)
        self.training, self.held = samples.split(settings.validation_fraction, rng)
        self.inputs = self.training.inputs[:, :SAMPLE]
        self.champions: dict[tuple[int, ...], Individual] = {}  # of each shape
        self.cost_curve: list[float] = []

    def run(self) -> Individual:
        settings, clock = self.settings, Clock(None, self.settings.progress)
        members: list[Individual] = []
        with Parallel(settings.n_jobs) as parallel:
            for number in range(settings.generations + 1):
                children = [self._child(members) if members else self._founder(k) for k in range(settings.population)]
                self._teach(children, parallel)
                members = self._survivors(members + children)
                self.cost_curve.append(self.cost(members[0]))
                clock.news = f"{bar(number, settings.generations)} generation {number}; best {members[0].hidden}"
                clock.check()
        clock.clear()
        return members[0]

    def cost(self, one: Individual) -> float:
        return (
            (one.error + ERROR_FLOOR)
            / 2
            * math.exp(min(self.settings.size_charge * one.network.size / self.n_rows, 700))
        )

    def trials(self) -> list[tuple[tuple[int, ...], int, float, float]]:
        champions = sorted(self.champions.values(), key=lambda one: (one.network.size, one.error))
        return [(one.hidden, one.network.size, one.error / 2, self.cost(one)) for one in champions]

    def _founder(self, number: int) -> Individual:
        """Their widths are spread from one unit to the most, and every third has several layers."""
        settings = self.settings
        width = round(settings.max_units ** (number / (settings.population - 1)))
        depth = 1 if number % 3 < 2 else int(self.rng.integers(min(2, settings.max_layers), settings.max_layers + 1))
        network = self.model._network_for(self.training, [math.ceil(width / depth)] * depth)
        return Individual(network, network.draw_weights(self.rng))

    def _child(self, members: list[Individual]) -> Individual:
        rng, activation = self.rng, self.model.activation
        parent, mate = (members[rng.integers(len(members), size=2).min()] for _ in range(2))
        layers = parent.network.layers(parent.weights)
        if mate is not parent and rng.random() < 0.3:
            layers = self._crossed(layers, mate.network.layers(mate.weights))
        return Individual(*joined(self._mutated(layers), activation), parent.alpha)

    def _crossed(self, layers: surgery.Layers, mates: surgery.Layers) -> surgery.Layers:
        """Only the first layers of two shapes have the same inputs. The mate's units displace the least useful."""
        count = 1 + int(self.rng.integers((min(len(layers[0]), len(mates[0])) + 1) // 2))
        for _ in range(count if len(layers[0]) > count else 0):
            layers = surgery.without_unit(layers, 0, self.model.activation, self.inputs)
        room = self.settings.max_units - len(layers[0])
        return surgery.with_units(layers, 0, self.rng.permutation(mates[0])[: min(count, room)], self.rng)

    def _mutated(self, layers: surgery.Layers) -> surgery.Layers:
        rng, activation, settings, depth = self.rng, self.model.activation, self.settings, len(layers) - 1
        dice, k = rng.random(), int(rng.integers(depth))
        count = 1 + int(rng.integers(1 + len(layers[k]) // 4))
        if dice < 0.45:
            for _ in range(min(count, len(layers[k]) - 1)):
                layers = surgery.without_unit(layers, k, activation, self.inputs)
        elif dice < 0.75:
            layers = surgery.with_random_units(
                layers, k, min(count, settings.max_units - len(layers[k])), activation, rng
            )
        elif dice < 0.9 and depth < settings.max_layers and (depth == 1 or rng.random() < 0.5):
            layers = surgery.with_layer(
                layers, min(len(layers[-1]) + count, settings.max_units), activation, self.inputs, rng
            )
        elif dice < 0.9 and depth > 1:
            layers = surgery.without_layer(layers, activation, self.inputs)
        return layers

    def _teach(self, children: list[Individual], parallel: Parallel) -> None:
        pairs = [self.model._surfaces(child.network, self.training, self.held) for child in children]
        lessons = [LESSON.get(self.recipe.method_for(surface).name, LONG_LESSON) for surface, _ in pairs]
        runs: list[Trained] = parallel(
            delayed(train)(
                replace(self.recipe, max_iter=lesson),
                surface,
                None,
                int(self.rng.integers(2**31)),
                child.weights,
                child.alpha,
            )
            for child, (surface, _), lesson in zip(children, pairs, lessons, strict=True)
        )
        for child, (_, held), run in zip(children, pairs, runs, strict=True):
            assert held is not None
            child.weights, child.alpha, child.error = run.weights, run.alpha, held.error(run.weights) / held.count
            self.champions[child.hidden] = min(child, self.champions.get(child.hidden, child), key=self.cost)

    def _survivors(self, candidates: list[Individual]) -> list[Individual]:
        """The fittest first. A shape's second best counts as worse than any shape's best, which keeps variety."""
        candidates = sorted(candidates, key=self.cost)
        shapes = [one.hidden for one in candidates]
        order = sorted(range(len(shapes)), key=lambda k: shapes[:k].count(shapes[k]))
        return [candidates[k] for k in sorted(order[: self.settings.population])]
