"""Settle the settings left on `auto` by cross-validating the shared view on a sample."""

from __future__ import annotations

import dataclasses
from collections import Counter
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
_PLAIN_VIEW = {"shared.enabled": True, "shared.weight": "tfidf", "classifier.kind": "svm"}


def settle(tokens: Shards[Tokens], census: Census, settings: Settings) -> Settings:
    """The settings with every `auto` decided."""
    if settings.classifier.cost == "auto":  # a few documents must each pull harder
        cost = min(max(_TOTAL_COST / census.documents, 0.5), 2.0)
        settings = resolve(settings, {"classifier.cost": cost})
    analyses, focuses = _analyses(settings), _focuses(settings, census)
    if len(analyses) * len(focuses) == 1:
        return resolve(settings, analyses[0] | {"shared.focus": focuses[0]})
    with stage("Choosing settings by validation"):
        budget = Budget.of(settings)
        sample, common = _sample(tokens, census, budget)

        def merits(analysis: dict[str, Any]) -> list[float]:
            corpus = Corpus.of(sample, common, resolve(settings, analysis | _PLAIN_VIEW))
            usable = len(corpus.vocabulary.terms) and corpus.settings.shared.lengths
            return _merits(corpus, focuses) if usable else [-1.0] * len(focuses)

        table = np.array(list(thread_map(merits, analyses, budget.threads)))
    log.debug("  merits by analysis and focus: %s", table.round(4).tolist())
    table[1:] -= _WORTH_THE_TIME * min(census.tokens / _COSTLY_TOKENS, 1)
    row, column = np.unravel_index(table.argmax(), table.shape)
    chosen = analyses[row] | {"shared.focus": focuses[column]}
    log.info("  %s", ", ".join(f"{name}={value}" for name, value in chosen.items()))
    return resolve(settings, chosen)


def _analyses(settings: Settings) -> list[dict[str, Any]]:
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


def _focuses(settings: Settings, census: Census) -> list[float]:
    shared = settings.shared
    if shared.focus != "auto":
        return [shared.focus]
    applies = shared.lengths and shared.weight == "tfidf" and len(census.labels) > 1
    return [0.0, 0.5] if applies else [0.0]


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


def _merits(corpus: Corpus, focuses: list[float]) -> list[float]:
    block = Block.stack(list(corpus.blocks))
    truth, fold_of = block.labels.toarray(), _FOLDS.of(block.keys)
    tallies = Tallies.of(range(truth.shape[1]), _FOLDS, block)
    merits = []
    for focus in focuses:
        scores = np.zeros(truth.shape)
        for fold in range(_FOLDS.held):
            statistics = SharedStatistics(
                corpus.settings.shared.model_copy(update={"focus": focus})
            )
            statistics.add(tallies.without(fold), max(block.labels.nnz, 1))
            vectors = statistics.view().vectors(block.counts)
            duals = np.zeros(truth.shape, np.float32)
            problems = [Problem(vectors, truth, np.flatnonzero(fold_of != fold), duals)]
            weights = fit_svms(problems.copy, (vectors.shape[1], truth.shape[1]), 0.5, rounds=2)
            scores[fold_of == fold] = vectors[fold_of == fold] @ weights[:-1] + weights[-1]
        merits.append(_merit(scores, truth))
    return merits


def _merit(scores: Array, truth: Array) -> float:
    """Micro and macro average precision, which are steadier than F1 on a small sample."""
    scores = scores - standing({"shared": scores})[0] / 2
    each = [average_precision(*column) for column in zip(scores.T, truth.T, strict=True)]
    return float(average_precision(scores.ravel(), truth.ravel()) + np.mean(each)) / 2
