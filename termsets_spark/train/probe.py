"""Settle the settings left on `auto` by cross-validating the shared view on a sample."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.engine import LocalEngine, Shards, thread_map
from termsets_spark.learn.calibration import standing
from termsets_spark.learn.metrics import average_precision
from termsets_spark.learn.svm import Problem, fit_svms
from termsets_spark.progress import log, stage
from termsets_spark.settings.resolve import resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import Folds
from termsets_spark.termsets.shared import SharedStatistics
from termsets_spark.termsets.tallies import Tallies
from termsets_spark.text.block import Block
from termsets_spark.text.keys import key_limit, text_keys
from termsets_spark.text.tokens import Tokens
from termsets_spark.train.budget import Budget
from termsets_spark.train.census import Census
from termsets_spark.train.corpus import Corpus

_TOKENS = 300_000
_FEWEST, _MOST = 500, 6000
_LABELS = 32
_FOLDS = Folds(3, 3)
# The richer analysis doubles the time of everything after it. From this many tokens on, it must
# gain this much to be chosen; below, proportionally less.
_COSTLY_TOKENS, _WORTH_THE_TIME = 2_000_000, 0.0075
_TOTAL_COST = 800
_BOOLEAN = {"shared.weight": "1", "shared.focus": 0.0}

Changes = dict[str, Any]
Judge = Callable[[Changes], float]


def settle(tokens: Shards[Tokens], census: Census, settings: Settings) -> Settings:
    """The settings with every `auto` decided."""
    if settings.classifier.cost == "auto":  # a few documents must each pull harder
        cost = min(max(_TOTAL_COST / census.documents, 0.5), 2.0)
        settings = resolve(settings, {"classifier.cost": cost})
    analyses, weightings = _analyses(settings), _weightings(settings, census)
    boolean = settings.shared.weight == "auto" and bool(settings.shared.lengths)
    if len(analyses) * len(weightings) == 1 and not boolean:
        return resolve(settings, analyses[0] | weightings[0])
    with stage("Choosing settings by validation"):
        budget = Budget.of(settings)
        sample, common = _sample(tokens, census, budget)

        def judged(analysis: Changes) -> tuple[Judge, list[float]]:
            plain = resolve(settings, analysis | {"shared.enabled": True, "classifier.kind": "svm"})
            judge = _judge(Corpus.of(sample, common, plain))
            return judge, list(map(judge, weightings))

        judges, merits = zip(*thread_map(judged, analyses, budget.threads), strict=True)
        log.debug("  merits by analysis and weighting: %s", np.round(merits, 4).tolist())
        table = np.array(merits)
        table[1:] -= _WORTH_THE_TIME * min(census.tokens / _COSTLY_TOKENS, 1)
        row, column = np.unravel_index(table.argmax(), table.shape)
        chosen = analyses[row] | weightings[column]
        # Where common words tell, as they do of an author, idf may be turning down the evidence.
        if boolean and chosen["text.stop_words"] == "none":
            merit = judges[row](chosen | _BOOLEAN)
            log.debug("  merit of Boolean weights: %.4f", merit)
            chosen |= _BOOLEAN if merit > merits[row][column] else {}
    log.info("  %s", ", ".join(f"{name}={value}" for name, value in chosen.items()))
    return resolve(settings, chosen)


def _analyses(settings: Settings) -> list[Changes]:
    """One for topics and, if it differs, one for style, which keeps stop words and endings."""
    text, shared = settings.text, settings.shared
    stop_lists = ["smart" if text.language == "english" else "none", "none"]
    words: list[Any] = [0, 0.6 if shared.enabled and text.stemmer != "none" else 0]
    lean, rich = (
        {
            "text.stop_words": stop_lists[at] if text.stop_words == "auto" else text.stop_words,
            "shared.words": words[at] if shared.words == "auto" else shared.words,
        }
        for at in (0, 1)
    )
    return [lean] if lean == rich else [lean, rich]


def _weightings(settings: Settings, census: Census) -> list[Changes]:
    shared = settings.shared
    weight = "tfidf" if shared.weight == "auto" else shared.weight
    applies = shared.lengths and weight == "tfidf" and len(census.labels) > 1
    focuses = [shared.focus] if shared.focus != "auto" else [0.0, 0.5] if applies else [0.0]
    return [{"shared.weight": weight, "shared.focus": focus} for focus in focuses]


def _sample(
    tokens: Shards[Tokens], census: Census, budget: Budget
) -> tuple[Shards[Tokens], Census]:
    """The documents with the lowest keys, and a census that names only the commonest labels."""
    length = census.tokens / census.documents
    wanted = min(max(_TOKENS / length, _FEWEST), _MOST, budget.size / (64 * length))
    limit = key_limit(max(wanted, 30) / census.documents)

    def lowest(batch: Tokens) -> list[Tokens]:
        known = batch.labelled()
        rows = np.flatnonzero(text_keys(known) <= limit)
        return [known.take(rows)] if len(rows) else []

    pieces = tokens.map(lowest).reduce(list.__add__) or [next(iter(tokens)).labelled()]
    common = sorted(census.names, key=lambda name: -census.labels[name])[:_LABELS]
    labels = Counter({name: census.labels[name] for name in common})
    return LocalEngine(1).shards(pieces), dataclasses.replace(census, labels=labels)


def _judge(corpus: Corpus) -> Judge:
    """What cross-validates the shared view on this sample, under some changes to its weights."""
    if not (len(corpus.vocabulary.terms) and corpus.settings.shared.lengths):
        return lambda _: -1.0
    block = Block.stack(list(corpus.blocks))
    truth, fold_of = block.labels.toarray(), _FOLDS.of(block.keys)
    tallies = Tallies.of(range(truth.shape[1]), _FOLDS, block)

    def judge(changes: Changes) -> float:
        scores, shared = np.zeros(truth.shape), resolve(corpus.settings, changes).shared
        for fold in range(_FOLDS.held):
            statistics = SharedStatistics(shared)
            statistics.add(tallies.without(fold), max(block.labels.nnz, 1))
            vectors = statistics.view().vectors(block.counts)
            duals = np.zeros(truth.shape, np.float32)
            problems = [Problem(vectors, truth, np.flatnonzero(fold_of != fold), duals)]
            weights = fit_svms(problems.copy, (vectors.shape[1], truth.shape[1]), 0.5, rounds=2)
            scores[fold_of == fold] = vectors[fold_of == fold] @ weights[:-1] + weights[-1]
        return _merit(scores, truth)

    return judge


def _merit(scores: Array, truth: Array) -> float:
    """Micro and macro average precision, which are steadier than F1 on a small sample."""
    scores = scores - standing({"shared": scores})[0] / 2
    each = [average_precision(*column) for column in zip(scores.T, truth.T, strict=True)]
    return float(average_precision(scores.ravel(), truth.ravel()) + np.mean(each)) / 2
