"""Settle the settings left on `auto` by cross-validating the shared view on a sample."""

from __future__ import annotations

import dataclasses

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
# Keeping stop words slows everything down, so it has to earn its place.
_WORTH_THE_TIME = 0.003


def settle(tokens: Shards[Tokens], census: Census, settings: Settings) -> Settings:
    """The settings with `shared.focus` and `text.stop_words` decided."""
    english, tfidf = settings.text.language == "english", settings.shared.weight == "tfidf"
    stop_lists = [settings.text.stop_words]
    if stop_lists == ["auto"]:
        stop_lists = ["smart", "none"] if english else ["none"]
    focuses = [settings.shared.focus]
    if focuses == ["auto"]:
        focuses = (
            [0.0, 0.5] if tfidf and settings.shared.lengths and len(census.labels) > 1 else [0.0]
        )
    chosen = {"text.stop_words": stop_lists[0], "shared.focus": focuses[0]}
    if len(stop_lists) * len(focuses) == 1:
        return resolve(settings, chosen)
    with stage("Choosing settings by validation"):
        sample, labels = _sample(tokens, census, Budget.of(settings))
        judge = settings if settings.shared.lengths and tfidf else resolve(settings, _USUAL_VIEW)

        def merits(stop_list: str) -> list[float]:
            corpus = Corpus.of(sample, labels, resolve(judge, {"text.stop_words": stop_list}))
            return (
                _merits(corpus, focuses) if len(corpus.vocabulary.terms) else [-1.0] * len(focuses)
            )

        table = np.array(list(thread_map(merits, stop_lists, Budget.of(settings).threads)))
    table[1:] -= _WORTH_THE_TIME
    row, column = np.unravel_index(table.argmax(), table.shape)
    chosen = {"text.stop_words": stop_lists[row], "shared.focus": focuses[column]}
    log.info("  %s", ", ".join(f"{name}={value}" for name, value in chosen.items()))
    return resolve(settings, chosen)


_USUAL_VIEW = {
    "shared.enabled": True, "shared.terms": 1, "shared.weight": "tfidf", "classifier.kind": "svm",
}  # fmt: skip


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
    labels = type(census.labels)({name: census.labels[name] for name in common})
    return LocalEngine(1).shards(pieces), dataclasses.replace(census, labels=labels)


def _merits(corpus: Corpus, focuses: list) -> list[float]:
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
            weights = fit_svms(problems.copy, (vectors.shape[1], truth.shape[1]), 0.5, rounds=1)
            scores[fold_of == fold] = vectors[fold_of == fold] @ weights[:-1] + weights[-1]
        merits.append(_merit(scores, truth))
    return merits


def _merit(scores: Array, truth: Array) -> float:
    """Micro and macro average precision, which are steadier than F1 on a small sample."""
    scores = scores - standing({"shared": scores})[0] / 2
    each = [average_precision(*column) for column in zip(scores.T, truth.T, strict=True)]
    return float(average_precision(scores.ravel(), truth.ravel()) + np.mean(each)) / 2
