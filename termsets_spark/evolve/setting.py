"""The paper's setting as an ordinary model: one vector space of terms, shared by all labels."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import pyarrow.compute as pc

from termsets_spark.arrays import Array, best_first
from termsets_spark.learn.data import TrainingData
from termsets_spark.model.model import Model
from termsets_spark.progress import log
from termsets_spark.settings.formula import Formula
from termsets_spark.settings.method import GRAMS
from termsets_spark.settings.resolve import resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.train.job import fit

_FIXED = {
    "labels.shortlist": 0,
    "terms.count": 0,
    "termsets.bigrams": 0,
    "shared.enabled": True,
    "shared.terms": 1,
    "shared.lead": 0,
    "shared.bigrams": 0,
    "shared.words": 0,
    "shared.prefixes": 0,
    **{f"shared.{family}": 0 for family in GRAMS},
    "shared.bayes": False,
    "shared.focus": 0,
    "shared.weight": "tfidf",  # what `text.stop_words = auto` is decided with
    "classifier.kind": "svm",
    "text.encoder": None,
}
_UNLESS_GIVEN = {
    "text.title_weight": 1,
    "classifier.cost": 1.0,
    "classifier.rounds": 30,  # some schemes converge slowly, and must not lose for that
    "decision.label_names": False,
}


def terms_only(settings: Settings) -> Settings:
    """The user's analyser, classifier and decision, on that one space."""
    given = {
        f"{section}.{key}": value
        for section, table in settings.model_dump(exclude_unset=True).items()
        for key, value in table.items()
    }
    if overruled := [key for key, value in _FIXED.items() if given.get(key, value) != value]:
        log.warning("evolve weights all terms in one space, and ignores %s", ", ".join(overruled))
    defaults = {key: value for key, value in _UNLESS_GIVEN.items() if key not in given}
    return resolve(settings, defaults | _FIXED)


def changes(settings: Settings) -> dict[str, Any]:
    """The overrides with which `train` makes a model of these settings."""
    tables, usual = settings.model_dump(mode="json"), Settings().model_dump(mode="json")
    return {
        f"{section}.{key}": value
        for section, table in tables.items()
        for key, value in table.items()
        if value != usual[section][key] and section not in ("evolve", "refresh")
    }


def weighted_model(data: TrainingData, formula: Formula) -> Model:
    """What `train` gives with the formula as `shared.weight`."""
    settings = resolve(data.settings, {"shared.weight": str(formula)})
    return fit(dataclasses.replace(data, settings=settings))


def most_frequent(data: TrainingData, count: int) -> TrainingData:
    """The corpus as if it had no other terms than the readable ones that occur most."""

    def occurrences(batch: Batch) -> Array:
        counts = batch.features["terms"]
        return np.bincount(counts.indices, counts.data, counts.shape[1])

    def narrowed(batch: Batch) -> Batch:
        return Batch({"terms": batch.features["terms"][:, kept]}, batch.keys, batch.labels)

    whole, totals = data.vocabulary, np.asarray(data.batches.map(occurrences).reduce(np.add))
    kept = np.sort(best_first(totals[: len(whole.terms)], count))
    words = whole.words.filter(pc.is_in(whole.stems, whole.terms.take(kept)))
    vocabulary = Vocabulary.of(words, whole.settings)
    batches = data.batches.map(narrowed)
    return dataclasses.replace(data, vocabulary=vocabulary, batches=batches, cache={})
