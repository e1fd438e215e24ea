import random

from termsets_spark.evolve.schemes import SEEDS
from termsets_spark.evolve.search import Evolution, Scored, finalists, half_elitism, next_generation
from termsets_spark.evolve.trees import as_tree, founders, offspring
from termsets_spark.settings.evolve import EvolveSettings
from termsets_spark.settings.formula import BINARY, TERMINALS, UNARY, parse_formula

SETTINGS = EvolveSettings()


def scored(**fitnesses):
    return [Scored(parse_formula(text), fitness) for text, fitness in fitnesses.items()]


def run(settings, fitness, generations):
    """A search in which formulas are equivalent if they hold the same symbols."""
    search, asked = Evolution([], {}, []), []

    def signature(formula):
        return str(sorted({part.symbol for part in formula.parts}))

    def score(formulas):
        asked.extend(map(signature, formulas))
        return list(map(fitness, formulas))

    for _ in range(generations):
        search = next_generation(search, score, signature, settings)
    return search, asked


def test_founders_are_ramped_and_use_the_whole_grammar():
    formulas = founders(200, SETTINGS)
    assert {as_tree(formula).height for formula in formulas} == {1, 2, 3, 4}
    symbols = {part.symbol for formula in formulas for part in formula.parts}
    assert symbols == {*TERMINALS, *UNARY, *BINARY.values(), "1"}


def test_offspring_reach_the_depth_limit_and_keep_to_it():
    for crossover in 0, 1:
        settings = EvolveSettings(depth=5, crossover=crossover)
        population, depths = founders(50, settings), set()
        for generation in range(1, 8):
            population = offspring(sorted(population, key=lambda f: -f.size), generation, settings)
            depths |= {as_tree(formula).height for formula in population}
        assert max(depths) == 5


def test_the_seed_alone_decides_and_the_global_generator_is_left_as_it_was():
    random.seed(1)
    state, first = random.getstate(), founders(20, SETTINGS)
    assert random.getstate() == state
    random.seed(2)
    assert founders(20, SETTINGS) == first != founders(20, EvolveSettings(seed=1))


def test_half_elitism_keeps_the_best_half_and_then_only_children():
    parents, children = scored(TF=0.9, DF=0.7, RF=0.6), scored(IG=0.8, TF=0.9, FP=0.1, TP=0.2, N=0)
    survivors = half_elitism(parents, children, EvolveSettings(population=4))
    assert [str(survivor.formula) for survivor in survivors] == ["TF", "IG", "TP", "FP"]


def test_the_shorter_of_near_equals_wins_and_short_formulas_reach_the_final():
    fitnesses = {"TF * RF + DF": 0.9002, "TF * RF": 0.9, "TF * IG": 0.89, "TF": 0.5, "DF": 0.4}
    archive = dict(zip(fitnesses, scored(**fitnesses), strict=True))
    chosen = finalists(Evolution([], archive, []), EvolveSettings(finalists=3))
    assert list(map(str, chosen)) == ["TF * RF", "TF", "TF * RF + DF"]


def test_the_search_climbs_and_scores_each_scheme_once():
    wanted = {"BNS", "MAXTF", "POWER", "FN", "V"}
    search, asked = run(SETTINGS, lambda formula: len(formula.terminals & wanted) / 5, 20)
    assert search.history[0].best < search.history[-1].best == 1
    assert len(asked) == len(set(asked)) == search.history[-1].scored < 20 * 50


def test_the_first_generation_holds_the_standard_schemes_unless_told_not_to():
    for wanted in True, False:
        search, _ = run(EvolveSettings(standard_schemes=wanted), lambda _: 0, 1)
        assert (set(SEEDS) <= set(search.population)) == wanted
