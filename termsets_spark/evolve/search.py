"""The generations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from termsets_spark.evolve.equivalence import Signer
from termsets_spark.evolve.fitness import Fitness
from termsets_spark.evolve.schemes import SEEDS
from termsets_spark.evolve.trees import as_tree, founders, offspring
from termsets_spark.settings.evolve import EvolveSettings
from termsets_spark.settings.formula import Formula


class Scored(NamedTuple):
    """A formula and its macro F1."""

    formula: Formula
    fitness: float


class Generation(NamedTuple):
    """The fitness of a population's leader and of its median, and the schemes scored so far."""

    best: float
    median: float
    scored: int


@dataclass(frozen=True)
class Evolution:
    """All that the next generation depends on."""

    population: list[Formula]  # best first
    archive: dict[str, Scored]  # by signature: every scheme so far, in its shortest form
    history: list[Generation]


def next_generation(
    search: Evolution, score: Fitness, signature: Signer, settings: EvolveSettings
) -> Evolution:
    """Breed, score and select. An empty search gets generation 0."""
    number = len(search.history)
    children = offspring(search.population, number, settings) if number else _first(settings)
    archive = _extended(search.archive, [*search.population, *children], score, signature)
    old, new = ([archive[signature(f)] for f in each] for each in (search.population, children))
    survivors = half_elitism(old, new, settings)
    fitnesses = [survivor.fitness for survivor in survivors]
    history = [*search.history, Generation(fitnesses[0], median(fitnesses), len(archive))]
    return Evolution([survivor.formula for survivor in survivors], archive, history)


def half_elitism(
    parents: Sequence[Scored], children: Sequence[Scored], settings: EvolveSettings
) -> list[Scored]:
    """The best of all take half the places, and the best other children the rest. No clones."""
    elite = ranked([*parents, *children], settings)[: settings.population // 2]
    rest = [child for child in ranked(children, settings) if child not in elite]
    return [*elite, *rest][: settings.population]


def ranked(candidates: Iterable[Scored], settings: EvolveSettings) -> list[Scored]:
    """Best first, once each. Among near equals, the shorter formula is the better."""

    def order(scored: Scored) -> tuple[float, int]:
        size = scored.formula.size
        return settings.parsimony * size - scored.fitness, size

    return sorted(dict.fromkeys(candidates), key=order)


def finalists(search: Evolution, settings: EvolveSettings) -> list[Formula]:
    """Formulas that no shorter one outranks, and then the best others.

    The best alone would be near copies that share one stroke of luck.
    """
    front: list[Formula] = []
    everything = [scored.formula for scored in ranked(search.archive.values(), settings)]
    for formula in everything:
        if not front or formula.size < front[-1].size:
            front.append(formula)
    return list(dict.fromkeys([*front, *everything]))[: settings.finalists]


def _first(settings: EvolveSettings) -> list[Formula]:
    seeds = [seed for seed in SEEDS if as_tree(seed).height <= settings.depth]
    seeds = seeds[: settings.population // 2] if settings.standard_schemes else []
    return [*seeds, *founders(settings.population - len(seeds), settings)]


def _extended(
    archive: dict[str, Scored], formulas: list[Formula], score: Fitness, signature: Signer
) -> dict[str, Scored]:
    """Score the schemes that are new, and note shorter forms of the others."""
    new = {key: formula for formula in formulas if (key := signature(formula)) not in archive}
    archive = archive | dict(
        zip(new, map(Scored, new.values(), score([*new.values()])), strict=True)
    )
    for formula in formulas:
        known = archive[signature(formula)]
        if formula.size < known.formula.size:
            archive[signature(formula)] = Scored(formula, known.fitness)
    return archive
