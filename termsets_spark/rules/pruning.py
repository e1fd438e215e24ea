"""Choose by cross-validation how long and how strict each label's query is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.learn.metrics import f1
from termsets_spark.rules.query import Termset, matches
from termsets_spark.rules.search import PRICES, Fold, Problem
from termsets_spark.settings.schema import Settings

# With fewer documents than this, validation cannot tell one price from another.
_FEW = 10
_USUAL_PRICE = PRICES.index(1.3)
# The range of log₂ strictness, and how many times it is halved in search of a target.
_STRICTNESS, _HALVINGS = (-9.0, 5.0), 5


def learn_query(
    truth: Array, folds: Sequence[Fold], whole: Fold, settings: Settings
) -> list[Termset]:
    """Learn from `whole` at the price and strictness that did best outside each of the folds."""
    words, decision = settings.rules.words, settings.decision
    final, strictness, price = whole.problem(truth), None, _USUAL_PRICE
    if not len(final.terms):
        return []
    if truth.sum() >= _FEW or decision.target:
        trials = [(fold.problem(truth), whole.weights - fold.weights) for fold in folds]
        validate = partial(_validate, trials, truth, words)
        if decision.target:
            strictness, price = _reach(validate, decision.favour == "recall", decision.target)
        else:
            # A broad peak is more likely to hold on new documents than a sharp one.
            merit = np.pad(f1(*validate(None)), 1, mode="edge")
            price = int(np.convolve(merit, [1, 2, 1], "valid").argmax())
    for at, query in enumerate(final.queries(words, strictness)):
        if query and at >= price:
            return [termset.renumbered(final.terms) for termset in query]
    return []


def _validate(
    trials: Sequence[tuple[Problem, Array]], truth: Array, words: int, strictness: float | None
) -> Array:
    """(3, prices) out-of-fold counts: right matches, all matches, and the label's documents."""
    counts = np.zeros((3, len(PRICES)))
    for problem, held_out in trials:
        right = held_out * truth
        for at, query in enumerate(problem.queries(words, strictness)):
            found = matches(query, problem.holders)
            counts[:, at] += right[found].sum(), held_out[found].sum(), right.sum()
    return counts


def _reach(validate: Callable[[float], Array], sensitive: bool, target: float) -> tuple[float, int]:
    """The strictness and price that reach a recall or precision, and do best at the other."""
    (low, high), tried = _STRICTNESS, []
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        right, given, positives = validate(2**middle)
        precision, recall = right / np.maximum(given, 1), right / np.maximum(positives, 1)
        aimed, other = (recall, precision) if sensitive else (precision, recall)
        # The best of many trials is partly lucky, so it must pass by a standard error.
        error = np.sqrt(target * (1 - target) / np.maximum(positives if sensitive else given, 1))
        short = np.maximum(np.minimum(target + error, 1) - aimed, 0)
        tried += [(short[at], -other[at], at, 2**middle) for at in range(len(PRICES))]
        stricter = (short.min() == 0) == sensitive
        low, high = (middle, high) if stricter else (low, middle)
    *_, price, strictness = min(tried)
    return strictness, price
