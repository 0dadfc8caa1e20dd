"""The classical algorithms do what their definitions say, as seen through the points that they ask for."""

import itertools

import numpy as np
import pytest
from landscapes import BOX, CENTRE, Watched, bowl
from scipy import stats

import thalweg as tw

WIDE = [(-1, 1)] * 6


def first_generations(method, values, seed, count=2, bounds=WIDE):
    """The first population is told these values, and all offspring a worse one."""
    search, generations = tw.AskTell(method, bounds=bounds, rng=seed), []
    for number in range(count):
        generations.append(search.ask())
        search.tell(np.full(len(generations[-1]), 1e9) if number else values)
    return generations


def shared_genes(offspring, population):
    return offspring[:, None] == population


def test_parents_are_selected_by_the_fitness_probability_and_mutate_one_gene():
    fitness = np.arange(1.0, 6)
    method = tw.GeneticAlgorithm.textbook(5, selected=4, crossover_share=0, fitness=lambda j: 1 / j, mutation_size=1e-3)
    counts, changes = np.zeros(5), []
    for seed in range(500):
        population, offspring = first_generations(method, 1 / fitness, seed)
        shared = shared_genes(offspring, population).sum(axis=2)
        assert (shared.max(axis=1) == 5).all()
        np.add.at(counts, shared.argmax(axis=1), 1)
        changes += (offspring - population[shared.argmax(axis=1)]).sum(axis=1).tolist()
    assert stats.chisquare(counts, counts.sum() * fitness / fitness.sum()).pvalue > 0.001
    assert np.std(changes) == pytest.approx(1e-3, rel=0.05)


def test_cross_over_swaps_tails_at_one_cut():
    cuts = set()
    for seed in range(60):
        population, (one, other) = first_generations(
            tw.GeneticAlgorithm.textbook(9, selected=2, crossover_share=1), np.arange(9), seed
        )
        first, second = shared_genes(np.array([one, other]), population).argmax(axis=1)
        cut = int((first == first[0]).sum())
        assert first.tolist() == [first[0]] * cut + [second[0]] * (6 - cut)
        assert second.tolist() == [second[0]] * cut + [first[0]] * (6 - cut)
        cuts.add(cut)
    assert cuts >= {1, 2, 3, 4, 5}


def test_deaths_follow_one_less_the_probability_and_spare_the_fittest():
    fitness, deaths = np.array([10.0, 8, 1, 1]), np.zeros(4)
    seen = Watched(lambda value: fitness[int(value)] if value < 4 else 0.0)
    method = tw.GeneticAlgorithm.textbook(4, selected=1, fitness=seen)
    for seed in range(1500):
        first_generations(method, np.arange(4), seed)
        deaths[np.argmax(seen.points[-4:])] += 1
    odds = (1 - fitness / fitness.sum())[1:]
    assert deaths[0] == 0 and stats.chisquare(deaths[1:], 1500 * odds / odds.sum()).pvalue > 0.001


@pytest.mark.parametrize("fitness", [None, lambda value: 1 / (1 + value)])
def test_it_runs_exactly_its_generations_and_is_not_polished(fitness):
    f = Watched(bowl)
    method = tw.GeneticAlgorithm.textbook(population=30, generations=150, selected=11, fitness=fitness)
    result = tw.minimize(f, bounds=BOX, method=method, history=True, rng=0)
    history = result.history
    assert (result.nit, result.nfev, len(f.values), result.success) == (150, 30 + 150 * 11, 30 + 150 * 11, False)
    assert history.mean[0] == pytest.approx(np.mean(f.values[:30])) and (np.diff(history.best) <= 0).all()
    assert result.fun == history.best[-1] == min(f.values) < 0.01
    if fitness is None:
        assert np.isnan(history.mean_fitness).all()
    else:
        assert history.best_fitness == pytest.approx(1 / (1 + history.best))
        assert history.mean_fitness[0] == pytest.approx(np.mean(1 / (1 + np.array(f.values[:30]))))


def test_the_default_fitness_has_no_units():
    method = tw.GeneticAlgorithm.textbook(generations=20)
    plain, scaled = (tw.minimize(f, bounds=BOX, method=method, rng=0) for f in (bowl, lambda x: 1024 * bowl(x) - 1e4))
    assert plain.x.tolist() == scaled.x.tolist()


def test_operators_of_ones_own():
    method = tw.GeneticAlgorithm(
        population=20,
        selection=lambda values, count, rng: np.resize(np.argsort(values)[:2], count),
        crossover=lambda a, b, rng: (0.5 * (a + b), a + 100),
        mutation=lambda x, rng: np.zeros(6),
    )
    population, offspring = first_generations(method, np.arange(20), 0)
    kinds = np.array([population[:2].mean(axis=0), np.ones(6), np.zeros(6)])
    matches = np.isclose(offspring[:, None], kinds, atol=1e-15).all(axis=2)
    assert matches.any(axis=1).all() and matches[:, :2].any(axis=0).all()
    gaussian = tw.GeneticAlgorithm(mutation=lambda x, rng: x + rng.normal(0, 0.1, 3))
    assert tw.minimize(tw.jit(bowl), bounds=BOX, method=gaussian, rng=0).x == pytest.approx(CENTRE)


@pytest.mark.parametrize(
    "operator",
    [
        {"fitness": lambda value: -value},
        {"selection": lambda *_: [99]},
        {"crossover": lambda a, b, rng: a},
        {"mutation": lambda *_: None},
    ],
)
def test_a_faulty_operator_is_named(operator):
    with pytest.raises(tw.InputError, match=next(iter(operator))):
        tw.minimize(bowl, bounds=BOX, method=tw.GeneticAlgorithm(**operator), rng=0)


@pytest.mark.parametrize("strategy", ["rand/1/bin", "best/1/bin"])
def test_storn_and_prices_mutants(strategy):
    search = tw.AskTell(tw.DifferentialEvolution(strategy, 6, mutation=0.3, crossover=1), np.ones(4), rng=0)
    population = search.ask()
    search.tell([3, 0, 1, 2, 4, 5])
    for i, trial in enumerate(search.ask()):
        others = set(range(6)) - {i}
        triples = (
            itertools.permutations(others, 3)
            if strategy[0] == "r"
            else ((1, *pair) for pair in itertools.permutations(others, 2))
        )
        assert any(np.allclose(trial, population[a] + 0.3 * (population[b] - population[c])) for a, b, c in triples)


@pytest.mark.parametrize(("temperature", "expected"), [(1e-9, 0), (1e9, 1)])
def test_annealing_climbs_only_when_hot(temperature, expected):
    method = tw.SimulatedAnnealing("logarithmic", temperature, proposals=1)
    search = tw.AskTell(method, bounds=[(-1, 1)] * 30, rng=0)
    sample, shares = search.ask(), []
    search.tell(np.arange(len(sample)))
    for _ in range(200):
        shares.append((search.ask() == sample[0]).mean())
        search.tell([1.0])
    kept = max(shares[-20:])
    assert (kept < 0.5) == expected
