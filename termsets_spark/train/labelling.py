"""From the labels that a corpus has to those that a model will."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from termsets_spark.corpus.clean import change_labels, renamer
from termsets_spark.corpus.resolve import Loaded
from termsets_spark.engine import Shards
from termsets_spark.errors import UserError
from termsets_spark.labels.space import LabelSpace
from termsets_spark.progress import log
from termsets_spark.settings.schema import Settings
from termsets_spark.text.summary import Summary, summarise
from termsets_spark.text.tokens import Tokens

T = TypeVar("T")


def label_space(
    tokens: Shards[Tokens], summary: Summary, settings: Settings, ids: Mapping[str, str]
) -> tuple[Shards[Tokens], Summary, LabelSpace]:
    """With a vocabulary, labels take its names, and those that no document has are added."""
    if not settings.labels.vocabulary:
        return tokens, summary, LabelSpace.of(summary.labels, ids)
    vocabulary = vocabulary_space(settings)
    if renames := vocabulary.renames(summary.labels, ids):
        tokens = tokens.map(partial(_renamed, renames))
        summary, ids = summarise(tokens), {renames.get(name, name): ids[name] for name in ids}
    outside = sorted(summary.labels.keys() - vocabulary.names)
    if len(outside) == len(summary.labels):
        raise UserError(
            f"None of the corpus's labels, such as {outside[0]!r}, is a name, an id or a synonym "
            f"in labels.vocabulary, which has such as {vocabulary.names[0]!r}."
        )
    labels = vocabulary.counted(summary.labels, ids)
    if settings.corpus.top_labels:  # which leaves the others out on purpose
        labels = dataclasses.replace(labels, names=()).counted(summary.labels, {})
    log.info(
        "  labels of the vocabulary that no document has: %s", f"{(labels.counts == 0).sum():,}"
    )
    if outside:
        log.info(
            "  labels that it lacks, kept: %s (%s)", f"{len(outside):,}", ", ".join(outside[:5])
        )
    return tokens, summary, labels


def in_vocabulary(corpus: Loaded[T], settings: Settings) -> tuple[Loaded[T], LabelSpace]:
    """A corpus with its labels named as its model's will be, and the labels that it may have."""
    vocabulary, ids = vocabulary_space(settings), corpus.label_ids
    if renames := vocabulary.renames(corpus.labels, ids):
        corpus = corpus.labelled_as(vocabulary.names, "The corpus", renames)
        ids = {renames.get(name, name): id_ for name, id_ in ids.items()}
    return dataclasses.replace(corpus, label_ids=ids), vocabulary.counted(corpus.labels, ids)


def vocabulary_space(settings: Settings) -> LabelSpace:
    """The labels of `labels.vocabulary`, or none."""
    from termsets_spark.labels.vocabulary import read_vocabulary

    place = settings.labels.vocabulary
    return LabelSpace.of_vocabulary(read_vocabulary(place) if place else [])


def _renamed(renames: dict[str, str], tokens: Tokens) -> Tokens:
    return dataclasses.replace(tokens, labels=change_labels(tokens.labels, renamer(renames)))
