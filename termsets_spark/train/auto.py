"""Decide the settings left on `auto`, by cross-validating the shared view on a sample."""

from __future__ import annotations

import dataclasses
from contextlib import ExitStack
from typing import Any

import numpy as np

from termsets_spark.engine import LocalEngine, Shards, thread_map
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.budget import Budget
from termsets_spark.learn.calibration import standing
from termsets_spark.learn.crossval import out_of_fold
from termsets_spark.learn.data import TrainingData, encoded
from termsets_spark.learn.metrics import average_precision
from termsets_spark.learn.weights import fit_weightings
from termsets_spark.progress import log, stage
from termsets_spark.settings.method import ClassifierSettings
from termsets_spark.settings.resolve import resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch
from termsets_spark.text.keys import key_limit, text_keys
from termsets_spark.text.summary import Summary, summarise
from termsets_spark.text.tokens import Tokens

# The sample has about this many tokens, within these numbers of documents, and this many labels.
_TOKENS = 300_000
_FEWEST, _MOST = 500, 6000
_LABELS = 32
_THREE_FOLDS = {
    "shared.enabled": True,
    "classifier.kind": "svm",
    "decision.calibrate": True,
    "train.folds": 3,
    "train.slice_above": 10**9,
}
_SVM = ClassifierSettings(cost=0.5)
# The richer analysis doubles the time of everything after it. From this many tokens on, it must
# gain this much to be chosen; below, proportionally less.
_COSTLY_TOKENS, _WORTH_THE_TIME = 2_000_000, 0.0075
_TOTAL_COST = 800
# From this many labels on, a shortlist is both faster and as accurate. It has one label in 25.
_MANY_LABELS, _SHORTEST_LIST, _LONGEST_LIST = 300, 40, 80
_TFIDF = {"shared.weight": "tfidf", "shared.focus": 0.0}
_BOOLEAN = {"shared.weight": "1", "shared.focus": 0.0}

Changes = dict[str, Any]


def choose_settings(
    tokens: Shards[Tokens], summary: Summary, labels: int, settings: Settings
) -> Settings:
    """The settings with every `auto` decided."""
    if settings.classifier.cost == "auto":  # a few documents must each pull harder
        cost = min(max(_TOTAL_COST / summary.documents, 0.5), 2.0)
        settings = resolve(settings, {"classifier.cost": cost})
    if settings.labels.shortlist == "auto":
        many = settings.can_shortlist and labels >= _MANY_LABELS
        length = min(max(labels // 25, _SHORTEST_LIST), _LONGEST_LIST)
        settings = resolve(settings, {"labels.shortlist": length if many else 0})
    if settings.shortlist:  # a sample holds too little of too many labels to judge by
        return resolve(settings, _analyses(settings)[0] | _TFIDF)
    analyses, weightings = _analyses(settings), _weightings(settings, summary)
    boolean = settings.shared.weight == "auto" and bool(settings.shared.lengths)
    if len(analyses) * len(weightings) == 1 and not boolean:
        return resolve(settings, analyses[0] | weightings[0])
    with stage("Choosing settings by validation"), ExitStack() as stack:
        sample, sampled, common = _sample(tokens, summary, Budget.of(settings))

        def compare(analysis: Changes) -> tuple[TrainingData, list[float]]:
            changed = resolve(settings, analysis | _THREE_FOLDS)
            data = stack.enter_context(encoded(LocalEngine(1), sample, sampled, common, changed))
            return data, [_merit(data, weighting) for weighting in weightings]

        threads = Budget.of(settings).threads
        samples, merits = zip(*thread_map(compare, analyses, threads), strict=True)
        log.debug("  merits by analysis and weighting: %s", np.round(merits, 4).tolist())
        table = np.array(merits)
        table[1:] -= _WORTH_THE_TIME * min(summary.tokens / _COSTLY_TOKENS, 1)
        row, column = np.unravel_index(table.argmax(), table.shape)
        chosen = analyses[row] | weightings[column]
        # Where common words are informative, as of an author, idf may weaken the evidence.
        if boolean and chosen["text.stop_words"] == "none":
            merit = _merit(samples[row], _BOOLEAN)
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


def _weightings(settings: Settings, summary: Summary) -> list[Changes]:
    shared = settings.shared
    weight = "tfidf" if shared.weight == "auto" else shared.weight
    applies = shared.lengths and weight == "tfidf" and len(summary.labels) > 1
    focuses = [shared.focus] if shared.focus != "auto" else [0.0, 0.5] if applies else [0.0]
    return [{"shared.weight": weight, "shared.focus": focus} for focus in focuses]


def _sample(
    tokens: Shards[Tokens], summary: Summary, budget: Budget
) -> tuple[Shards[Tokens], Summary, LabelSpace]:
    """The documents with the lowest keys, their summary, and the corpus's commonest labels."""
    length = summary.tokens / summary.documents
    wanted = min(max(_TOKENS / length, _FEWEST), _MOST, budget.size / (64 * length))
    limit = key_limit(max(wanted, 30) / summary.documents)

    def lowest(batch: Tokens) -> list[Tokens]:
        known = batch.labelled()
        rows = np.flatnonzero(text_keys(known) <= limit)
        return [known.take(rows)] if len(rows) else []

    pieces = tokens.map(lowest).reduce(list.__add__) or [next(iter(tokens)).labelled()]
    sample = LocalEngine(1).shards(pieces)
    sampled = summarise(sample)
    common = sorted(summary.labels, key=lambda name: (-summary.labels[name], name))[:_LABELS]
    return sample, sampled, LabelSpace.of({name: sampled.labels[name] for name in common})


def _merit(data: TrainingData, changes: Changes) -> float:
    """Micro and macro average precision, which are steadier than F1 on a small sample."""
    if not (data.vocabulary.width("terms") and data.settings.shared.lengths):
        return -1.0
    batch = Batch.stack(list(data.batches))
    weightings = fit_weightings(dataclasses.replace(data, settings=resolve(data.settings, changes)))
    vectorisers = [weightings[fold].vectors for fold in range(data.folds.held)]
    margins = out_of_fold(batch, data.folds.of(batch.keys), vectorisers, _SVM)
    scores, truth = margins - standing([margins])[0] / 2, batch.labels.toarray()
    each = [average_precision(*column) for column in zip(scores.T, truth.T, strict=True)]
    return float(average_precision(scores.ravel(), truth.ravel()) + np.mean(each)) / 2
