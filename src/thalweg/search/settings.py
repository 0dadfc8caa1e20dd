"""The global methods, each as a frozen set of its settings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from thalweg.errors import InputError
from thalweg.local import settings as local
from thalweg.local.settings import Method
from thalweg.local.terms import as_count

MOST_MEMBERS = 1_000_000
STRATEGIES = ("l-shade", "rand/1/bin", "best/1/bin")
SCHEDULES = ("geometric", "linear", "fast", "logarithmic")


class GlobalMethod(Method):
    def _check_count(self, name: str, least: int, most: float = MOST_MEMBERS) -> None:
        if (count := getattr(self, name)) is not None:
            object.__setattr__(self, name, as_count(count, name, least))
            if count > most:
                raise InputError(f"{name} can be at most {most:,}, not {count:,}.")

    def _check_share(self, name: str, most: float = 1.0) -> None:
        if not (isinstance(share := getattr(self, name), Real) and 0 <= float(share) <= most):
            raise InputError(f"{name} must be from 0 to {most:g}, not {share!r}.")

    def _check_positive(self, name: str) -> None:
        if (size := getattr(self, name)) is not None and not (isinstance(size, Real) and 0 < float(size) < math.inf):
            raise InputError(f"{name} must be a positive number, or None, not {size!r}.")

    def _check_choice(self, name: str, choices: Sequence[str]) -> None:
        choice = getattr(self, name)
        for known in choices:
            if isinstance(choice, str) and choice.lower() in (known, known.replace("/", "").replace("-", "")):
                return object.__setattr__(self, name, known)
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {choice!r}.")


@dataclass(frozen=True)
class Portfolio(GlobalMethod):
    """The default global search, named "global"."""

    name = "global"


@dataclass(frozen=True)
class MultiStart(GlobalMethod):
    """Local descents from well-spread points, named "multistart". The result's `minima` count where they ended.

    Parameters
    ----------
    method
        Any local method; by default the one that a start would get.
    starts
        Their number. By default they go on until further minima are unlikely, or the budget is spent.
    """

    method: str | Method | None = None
    starts: int | None = None
    name = "multistart"

    def __post_init__(self) -> None:
        self._check_count("starts", 1, math.inf)
        if self.method is not None:
            object.__setattr__(self, "method", local.as_method(self.method))
        if isinstance(self.method, GlobalMethod):
            raise InputError(f'MultiStart needs a local method, such as "bfgs", not "{self.method.name}".')


@dataclass(frozen=True)
class SimulatedAnnealing(GlobalMethod):
    """Simulated annealing with self-adapting steps, named "annealing". Each restart cools more slowly.

    Parameters
    ----------
    schedule
        After k of K steps the temperature has fallen by a factor: 1e-5**(k/K) for "geometric", 1 - k/K for
        "linear", 1/(1 + k) for "fast", and 1/log(e + k) for "logarithmic".
    temperature
        The first one, in the objective's units. By default it is the spread of the objective over a sample.
    proposals
        The moves that are drawn at once, and so can be evaluated in parallel. With 1 it is the classical chain.
    """

    schedule: str = "geometric"
    temperature: float | None = None
    proposals: int = 8
    name = "annealing"

    def __post_init__(self) -> None:
        self._check_choice("schedule", SCHEDULES)
        self._check_positive("temperature")
        object.__setattr__(self, "proposals", as_count(self.proposals, "proposals", 1))
        self._check_count("proposals", 1)


@dataclass(frozen=True)
class GeneticAlgorithm(GlobalMethod):
    """The genetic algorithm, named "ga": tournaments, blending cross-over, adaptive mutation, restarts and a polish.

    `GeneticAlgorithm.textbook` gives the classical one.

    Parameters
    ----------
    population
        By default it grows with the variables, and with each restart.
    generations
        Make one run of exactly this length.
    selected
        The parents that are chosen in each generation, each of which has one offspring. By default, half of all.
    crossover_share
        The chance that two parents are crossed over. Otherwise each of them is mutated.
    mutation_size
        The standard deviation of the change to one gene, in the variables' own units. By default mutations
        adapt, and in the textbook setting they are a tenth of the gene's range.
    fitness
        A function of an individual's objective value that is positive, and higher for a lower value. Parents are then
        chosen in proportion to it.
    selection, crossover, mutation
        Operators of your own, which get a NumPy generator: ``selection(values, count, rng)`` returns the indices of
        the parents, ``crossover(a, b, rng)`` two offspring, and ``mutation(x, rng)`` one. Points are flat.
    """

    population: int | None = None
    generations: int | None = None
    selected: int | None = None
    crossover_share: float = 0.8
    mutation_size: float | None = None
    fitness: Callable[[float], float] | None = None
    selection: Callable[..., Any] | None = None
    crossover: Callable[..., Any] | None = None
    mutation: Callable[..., Any] | None = None
    is_textbook: bool = False
    name = "ga"

    def __post_init__(self) -> None:
        self._check_count("population", 2)
        self._check_count("generations", 0, math.inf)
        self._check_count("selected", 1)
        self._check_share("crossover_share")
        self._check_positive("mutation_size")
        if self.selected and self.population and self.selected >= self.population:
            raise InputError(
                f"selected is {self.selected}, but must be below the population of {self.population}: "
                "each offspring replaces an individual, and the fittest never dies."
            )
        for name in ("fitness", "selection", "crossover", "mutation"):
            if not ((operator := getattr(self, name)) is None or callable(operator)):
                raise InputError(f"{name} must be a function, not {operator!r}.")

    @classmethod
    def textbook(
        cls, population: int = 50, generations: int = 200, *, crossover_share: float = 0.5, **settings: Any
    ) -> "GeneticAlgorithm":
        """The algorithm as it is taught, with no restart and no polish.

        Individuals are selected with the probability P = fitness / sum(fitness). Their copies swap tails at one cut,
        or have one gene changed. The offspring replace individuals that die by the probability 1 - P, and the fittest
        never dies. The default fitness of a value J is 1 / (1 + (J - best) / spread), where the spread is the
        median of J - best in that generation. Other settings are as for the class.
        """
        return cls(population, generations, crossover_share=crossover_share, is_textbook=True, **settings)


@dataclass(frozen=True)
class DifferentialEvolution(GlobalMethod):
    """Differential evolution with restarts, named "de".

    Parameters
    ----------
    strategy
        "l-shade" (Tanabe and Fukunaga) learns its own rates and shrinks its population. "rand/1/bin" and
        "best/1/bin" are Storn and Price's.
    population
        The number of individuals at first. By default it grows with the variables, and with each restart.
    mutation, crossover
        Storn and Price's F and CR. L-SHADE only starts from them.
    """

    strategy: str = "l-shade"
    population: int | None = None
    mutation: float = 0.6
    crossover: float = 0.8
    name = "de"

    def __post_init__(self) -> None:
        self._check_choice("strategy", STRATEGIES)
        self._check_count("population", 4)
        self._check_share("mutation", 2.0)
        self._check_share("crossover")


@dataclass(frozen=True)
class CMAES(GlobalMethod):
    """The evolution strategy that learns a covariance matrix, with BIPOP restarts, named "cmaes".

    Parameters
    ----------
    population
        That of the first run; by default about 4 + 3 log(n).
    sigma
        The first standard deviation, as a share of each variable's range.
    """

    population: int | None = None
    sigma: float = 0.2
    name = "cmaes"

    def __post_init__(self) -> None:
        self._check_count("population", 4)
        self._check_share("sigma")
        self._check_positive("sigma")


_BY_NAME = local.BY_NAME | {kind.name: kind() for kind in GlobalMethod.__subclasses__()} | {"cma-es": CMAES()}


def as_any_method(method: Any) -> Method:
    return local.as_method(method, _BY_NAME)


def local_method_of(method: Method) -> Method | None:
    """The one that makes its descents, or None for the default."""
    if isinstance(method, MultiStart) and isinstance(method.method, Method):
        return method.method
    return None if isinstance(method, GlobalMethod) else method
