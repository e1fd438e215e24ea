"""Which formulas are the same scheme. Comparing values finds what algebra on trees would miss."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from termsets_spark.evolve.fitness import Space
from termsets_spark.settings.formula import Formula

Signer = Callable[[Formula], str]

_ENTRIES = 10_000
_PROJECTIONS = 4


def signer(space: Space) -> Signer:
    """Names a formula by random projections of the vectors that it gives some documents.

    So a constant factor makes no difference, and nor does the sign, to which an SVM is blind.
    """
    head = space.head(int(np.searchsorted(space.counts.indptr, _ENTRIES)))
    directions = np.random.default_rng(0).normal(size=(_PROJECTIONS, head.counts.nnz))
    directions /= np.sqrt(head.counts.shape[0])

    @lru_cache(10_000)
    def signature(formula: Formula) -> str:
        projected = (directions * head.vectors(formula).data).sum(axis=1)
        return " ".join(f"{abs(value):.4f}" for value in projected)

    return signature


def simplified(formula: Formula, signature: Signer) -> Formula:
    """The same scheme, without the parts that do nothing."""
    same = [other for other in _cuts(formula) if signature(other) == signature(formula)]
    return simplified(min(same, key=lambda other: other.size), signature) if same else formula


def _cuts(formula: Formula) -> Iterator[Formula]:
    """Every formula made by replacing one part with something within it."""
    yield from formula.parts[1:]
    for at, operand in enumerate(formula.operands):
        before, after = formula.operands[:at], formula.operands[at + 1 :]
        yield from (Formula(formula.symbol, (*before, cut, *after)) for cut in _cuts(operand))
