"""Decide the settings left on `auto`: by the corpus's size, or by cross-validating on a sample."""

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
from termsets_spark.text.batch import Batch, joined
from termsets_spark.text.keys import key_limit, text_keys
from termsets_spark.text.summary import Summary, summarise
from termsets_spark.text.tokens import Tokens
from termsets_spark.wording import wrapped

# The sample has about this many tokens, within these numbers of documents, and this many labels.
_TOKENS = 300_000
_FEWEST, _MOST = 500, 3000
_LABELS = 32
# Where documents are longer than this on average, it has only so many tokens of each.
_LONGEST = 2000
_THREE_FOLDS = {
    "shared.enabled": True,
    "classifier.kind": "svm",
    "decision.calibrate": True,
    "train.folds": 3,
    "train.slice_above": 10**9,
}
_SVM = ClassifierSettings(cost=0.5, rounds=2)
# The richer analysis doubles the time of everything after it. From this many tokens on, it must
# gain this much to be chosen; below, proportionally less.
_COSTLY_TOKENS, _WORTH_THE_TIME = 2_000_000, 0.0075
_TOTAL_COST, _DOCUMENT_VISITS, _TOKEN_VISITS = 800, 4000, 500_000
# From this many labels on, a shortlist is both faster and as accurate. It has one label in 25.
_MANY_LABELS, _SHORTEST_LIST, _LONGEST_LIST = 300, 40, 80
_TFIDF = {"shared.weight": "tfidf", "shared.focus": 0.0}
_TOPICS = {
    "text.stop_words": "short",
    "text.title_weight": 3,
    "shared.lead": 0.3,
    "shared.bigrams": 0.8,
    "shared.prefixes": 0.5,
    "shared.words": 0,
    "shared.negated": 0,
    "shared.characters": 0,
    "shared.word_pairs": 0,
}
# Style is in the common words and their endings, and no more in the title than elsewhere.
_STYLE = {
    "text.stop_words": "none",
    "text.title_weight": 1,
    "shared.lead": 0,
    "shared.words": 0.6,
    "shared.bigrams": 1.1,
}
# A text of at most so many words has no title, and every part of it counts.
_SHORT_TEXT = 40
_SHORT = {
    "text.stop_words": "none",
    "shared.lead": 0,
    "shared.prefixes": 0,
    "shared.negated": 0.3,
    "shared.characters": 1.2,
    "shared.word_pairs": 0.7,
}
_NEGATED, _NOTICEABLE = {"shared.negated": 0.5}, 0.003
# Naive Bayes picks one label among rivals. It keeps every count, so a large corpus goes without.
_MOST_TOKENS_FOR_BAYES = 10_000_000
_FOCUSED = {"shared.focus": 0.5}
_BOOLEAN = {"shared.weight": "1", "shared.focus": 0.0}

Changes = dict[str, Any]


def choose_settings(
    tokens: Shards[Tokens], summary: Summary, labels: int, settings: Settings
) -> Settings:
    """The settings with every `auto` decided."""
    settings = _by_size(summary, labels, settings)
    if settings.shortlist:  # a sample holds too little of too many labels to judge by
        topics = _analyses(settings, summary)[0]
        if is_short(summary) and "text.stop_words" in topics:
            topics["text.stop_words"] = "none"
        return resolve(settings, topics | _TFIDF)
    weight = "tfidf" if settings.shared.weight == "auto" else settings.shared.weight
    focus = 0.0 if settings.shared.focus == "auto" else settings.shared.focus
    plain = {"shared.weight": weight, "shared.focus": focus}
    analyses = [analysis | plain for analysis in _analyses(settings, summary)]
    if len(analyses) == 1 and not _refinements(settings, summary, analyses[0]):
        return resolve(settings, analyses[0])
    with stage("Choosing settings by validation"), ExitStack() as stack:
        sample, sampled, common = _sample(tokens, summary, Budget.of(settings))

        def judge(analysis: Changes) -> tuple[TrainingData, float]:
            counted = _NEGATED if analysis.get("shared.negated") == 0 else {}
            changed = resolve(settings, analysis | counted | _THREE_FOLDS)
            data = stack.enter_context(encoded(LocalEngine(1), sample, sampled, common, changed))
            return data, _merit(data, analysis)

        samples, merits = zip(
            *thread_map(judge, analyses, Budget.of(settings).threads), strict=True
        )
        log.debug("  merits of the analyses: %s", np.round(merits, 4).tolist())
        price = _WORTH_THE_TIME * min(summary.tokens / _COSTLY_TOKENS, 1)
        at = int(merits[-1] - price > merits[0])
        chosen, best = analyses[at], merits[at]
        for changes, margin in _refinements(settings, summary, chosen):
            merit = _merit(samples[at], chosen | changes)
            log.debug("  merit of %s: %.4f", changes, merit)
            if merit > best + margin:
                chosen, best = chosen | changes, merit
    for line in wrapped(", ".join(f"{name}={value}" for name, value in chosen.items())):
        log.info("  %s", line)
    return resolve(settings, chosen)


def _by_size(summary: Summary, labels: int, settings: Settings) -> Settings:
    """Decide the settings that follow from the corpus's counts alone."""
    if settings.classifier.cost == "auto":  # a few documents must each pull harder
        cost = min(max(_TOTAL_COST / summary.documents, 0.5), 2.0)
        settings = resolve(settings, {"classifier.cost": cost})
    if settings.classifier.rounds == "auto":  # and be visited more often
        rounds = min(
            max(_DOCUMENT_VISITS // summary.documents, _TOKEN_VISITS // summary.tokens, 2), 8
        )
        settings = resolve(settings, {"classifier.rounds": rounds})
    if settings.shared.bayes == "auto":
        pays = summary.exclusive and summary.tokens <= _MOST_TOKENS_FOR_BAYES
        settings = resolve(settings, {"shared.bayes": pays})
    if settings.labels.shortlist == "auto":
        many = settings.can_shortlist and labels >= _MANY_LABELS
        length = min(max(labels // 25, _SHORTEST_LIST), _LONGEST_LIST)
        settings = resolve(settings, {"labels.shortlist": length if many else 0})
    return settings


def _analyses(settings: Settings, summary: Summary) -> list[Changes]:
    """One for topics and, if it differs, one for short texts or for style.

    An analysis changes only what was left on `auto`.
    """
    analyses = [_TOPICS, _TOPICS | (_SHORT if is_short(summary) else _STYLE)]
    tables, free = settings.model_dump(), {}
    for name in _TOPICS:
        section, key = name.split(".")
        if tables[section][key] == "auto":
            free[name] = [analysis[name] for analysis in analyses]
    if "text.stop_words" in free and settings.text.language != "english":
        free["text.stop_words"] = ["none", "none"]
    if "shared.words" in free and settings.text.stemmer == "none":  # the terms are the words
        free["shared.words"] = [0, 0]
    lean, rich = ({name: values[at] for name, values in free.items()} for at in (0, 1))
    differs = {name for name in lean if lean[name] != rich[name]}
    matters = differs if settings.shared.enabled else differs & {"text.stop_words"}
    return [lean, rich] if matters else [lean]


def is_short(summary: Summary) -> bool:
    return summary.tokens <= _SHORT_TEXT * summary.documents


def _refinements(
    settings: Settings, summary: Summary, chosen: Changes
) -> list[tuple[Changes, float]]:
    """Further changes to try one after another, and what each must gain."""
    shared, stop_words = settings.shared, chosen.get("text.stop_words", settings.text.stop_words)
    focusable = shared.focus == "auto" and chosen["shared.weight"] == "tfidf"
    # Where common words are informative, as of an author, idf may weaken the evidence.
    stylistic = shared.weight == "auto" and stop_words == "none" and not is_short(summary)
    tried = (
        (
            focusable and len(summary.labels) > 1 and not chosen.get("shared.characters"),
            _FOCUSED,
            0,
        ),
        (stylistic, _BOOLEAN, 0),
        (chosen.get("shared.negated") == 0, _NEGATED, _NOTICEABLE),
    )
    return [(changes, margin) for applies, changes, margin in tried if applies and shared.in_use]


def _sample(
    tokens: Shards[Tokens], summary: Summary, budget: Budget
) -> tuple[Shards[Tokens], Summary, LabelSpace]:
    """The documents with the lowest keys, their summary, and the corpus's commonest labels."""
    length = summary.tokens / summary.documents
    longest, length = (_LONGEST, _LONGEST) if length > _LONGEST else (None, length)
    wanted = min(max(_TOKENS / length, _FEWEST), _MOST, budget.size / (64 * length))
    limit = key_limit(max(wanted, 30) / summary.documents)

    def lowest(batch: Tokens) -> list[Tokens]:
        known = batch.labelled()
        rows = np.flatnonzero(text_keys(known) <= limit)
        return [known.take(rows, longest)] if len(rows) else []

    pieces = tokens.map(lowest).reduce(list.__add__) or [next(iter(tokens)).labelled()]
    sample = LocalEngine(1).shards([joined(pieces)])
    sampled = summarise(sample)
    common = sorted(summary.labels, key=lambda name: (-summary.labels[name], name))[:_LABELS]
    return sample, sampled, LabelSpace.of({name: sampled.labels[name] for name in common})


def _merit(data: TrainingData, changes: Changes) -> float:
    """Micro and macro average precision, which are steadier than F1 on a small sample."""
    if not (data.vocabulary.width("terms") and data.settings.shared.lengths):
        return -1.0
    batch = data.cache["whole"] = data.cache.get("whole") or Batch.stack(list(data.batches))
    weightings = fit_weightings(dataclasses.replace(data, settings=resolve(data.settings, changes)))
    vectorisers = [weightings[fold].vectors for fold in range(data.folds.held)]
    margins = out_of_fold(batch, data.folds.of(batch.keys), vectorisers, _SVM, data.budget.threads)
    scores, truth = margins - standing([margins])[0] / 2, batch.labels.toarray()
    each = [average_precision(*column) for column in zip(scores.T, truth.T, strict=True)]
    return float(average_precision(scores.ravel(), truth.ravel()) + np.mean(each)) / 2
