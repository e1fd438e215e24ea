"""Keep documents out of training, and remember which ones a version has seen."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.corpus.inventory import INVENTORY
from termsets_spark.corpus.read import Parsed
from termsets_spark.corpus.resolve import Loaded
from termsets_spark.engine import Shards
from termsets_spark.errors import UserError
from termsets_spark.progress import log
from termsets_spark.refresh.documents import Documents, decode, encode
from termsets_spark.refresh.store import Version
from termsets_spark.storage.atomic import replacing, write_file
from termsets_spark.text.keys import key_limit
from termsets_spark.train.census import Census

# A smaller corpus has no documents to spare.
FEWEST = 30
# Models are compared on about this many documents at most.
MOST_JUDGED = 20_000
_SAMPLE, _TRAINED = "held-out.arrows", "trained.u64"
_MARKS_AT_ONCE = 1 << 22


def split(corpus: Loaded[Documents], share: float) -> tuple[Shards[Documents], Documents]:
    """The training documents, cached, and a sample of the others.

    A document's words alone decide its side, so it keeps that side in every run, as its copies do.
    If none can be spared, all are trained on and the sample is taken from them.
    """
    labelled = corpus.documents - corpus.unlabelled
    most = MOST_JUDGED / labelled
    if labelled >= FEWEST and (sample := _sample(corpus.shards, min(share, most))):
        training = corpus.shards.flat_map(partial(_drawn, key_limit(share), key_limit(1))).cache()
        if _can_be_learned(training):
            return training, sample
        training.release()
    log.warning("Too few distinct documents to hold any out, so the scores are optimistic")
    sample = _sample(corpus.shards, most) or _sample(corpus.shards, 1)
    assert sample
    return corpus.shards.flat_map(partial(_drawn, key_limit(0), key_limit(1))).cache(), sample


def remember(version: Version, training: Shards[Documents], sample: Documents) -> None:
    """Save the sample as it is labelled now, and the marks of the training documents."""
    write_file(version.folder / _SAMPLE, encode(Parsed(INVENTORY.empty_table(), sample)))
    with replacing(version.folder / _TRAINED) as file:
        for marks in training.map(operator.attrgetter("marks")):
            file.write(marks.astype("<u8").tobytes())


def saved_sample(version: Version) -> Documents:
    try:
        sample = decode((version.folder / _SAMPLE).read_bytes()).documents
    except (FileNotFoundError, ValueError) as error:
        raise UserError(
            f"{version.folder / _SAMPLE} is damaged: {error}. Roll back, or use --force."
        ) from None
    assert sample
    return sample


def trained_on(version: Version, documents: Documents) -> Array:
    """For each document, whether a version was trained on its text or on another with its id."""
    seen = np.zeros(documents.marks.shape, np.bool_)
    with (version.folder / _TRAINED).open("rb") as file:
        while len(marks := np.sort(np.fromfile(file, "<u8", _MARKS_AT_ONCE))):
            seen |= marks[np.searchsorted(marks, documents.marks) % len(marks)] == documents.marks
    return seen.sum(axis=1) > 0


def _drawn(low: np.uint64, high: np.uint64, batch: Documents) -> Iterator[Documents]:
    known = batch.labels.is_valid().to_numpy(zero_copy_only=False)
    return filter(len, [batch.only(known & (low <= batch.lottery) & (batch.lottery < high))])


def _sample(corpus: Shards[Documents], share: float) -> Documents | None:
    draw = partial(_drawn, key_limit(0), key_limit(share))
    parts = corpus.map(lambda batch: list(draw(batch))).reduce(operator.add)
    if not parts:
        return None
    sample = Documents.join(parts)
    return sample.take(np.lexsort(sample.marks.T))  # The same order under any partitioning.


def _can_be_learned(training: Shards[Documents]) -> bool:
    census = training.map(Census.of).reduce(Census.__add__)
    return bool(census and census.labels and min(census.labels.values()) < census.documents)
