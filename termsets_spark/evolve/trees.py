"""Random formulas and their offspring. DEAP handles the trees, but never compiles them."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from deap import gp

from termsets_spark.settings.evolve import EvolveSettings
from termsets_spark.settings.formula import BINARY, TERMINALS, UNARY, Formula
from termsets_spark.weighting import OPERATORS

_FIRST_DEPTH = 4
_TOURNAMENT = 3


def primitive_set() -> gp.PrimitiveSet:
    """The paper's operators and terminals, and the number 1."""
    primitives = gp.PrimitiveSet("weight", 0)
    for symbol in (*BINARY.values(), *UNARY):
        primitives.addPrimitive(OPERATORS[symbol], 1 if symbol in UNARY else 2, symbol)
    for symbol in (*TERMINALS, "1"):
        primitives.addTerminal(symbol, symbol)
    return primitives


_PRIMITIVES = primitive_set()
_MUTATIONS = (
    partial(gp.mutUniform, expr=partial(gp.genHalfAndHalf, min_=0, max_=2), pset=_PRIMITIVES),
    partial(gp.mutInsert, pset=_PRIMITIVES),
    partial(gp.mutNodeReplacement, pset=_PRIMITIVES),
    gp.mutShrink,
)


def founders(count: int, settings: EvolveSettings) -> list[Formula]:
    """Ramped half-and-half."""
    deepest = min(_FIRST_DEPTH, settings.depth)
    with _seeded(settings, 0):
        return [as_formula(gp.genHalfAndHalf(_PRIMITIVES, 1, deepest)) for _ in range(count)]


def offspring(
    ranked: Sequence[Formula], generation: int, settings: EvolveSettings
) -> list[Formula]:
    """A population's worth of children within the depth limit. Parents come best first."""

    def parent() -> gp.PrimitiveTree:
        return as_tree(ranked[min(random.choices(range(len(ranked)), k=_TOURNAMENT))])

    children: list[Formula] = []
    with _seeded(settings, generation):
        while len(children) < settings.population:
            if random.random() < settings.crossover:
                child, _ = gp.cxOnePoint(parent(), parent())
            else:
                (child,) = random.choice(_MUTATIONS)(parent())
            if child.height <= settings.depth:
                children.append(as_formula(child))
    return children


def as_tree(formula: Formula) -> gp.PrimitiveTree:
    return gp.PrimitiveTree(_PRIMITIVES.mapping[part.symbol] for part in formula.parts)


def as_formula(tree: Sequence[gp.Primitive | gp.Terminal]) -> Formula:
    stack: list[Formula] = []
    for node in reversed(tree):
        stack.append(Formula(node.name, tuple(stack.pop() for _ in range(node.arity))))
    return stack.pop()


@contextmanager
def _seeded(settings: EvolveSettings, generation: int) -> Iterator[None]:
    """DEAP draws on the global generator. Seeding each generation leaves no state to save."""
    before = random.getstate()
    random.seed(f"{settings.seed} {generation}")
    try:
        yield
    finally:
        random.setstate(before)
