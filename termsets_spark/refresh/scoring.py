"""Score held-out documents once, however many trials they take part in."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.engine import thread_map
from termsets_spark.labels.candidates import Candidates, Scores
from termsets_spark.learn.metrics import Outcomes
from termsets_spark.model.assessment import judged_labels
from termsets_spark.model.model import PAIRS_AT_ONCE, Model
from termsets_spark.refresh.documents import Documents
from termsets_spark.refresh.files import read_arrays, write_arrays
from termsets_spark.refresh.store import Version
from termsets_spark.text.batch import label_matrix
from termsets_spark.train.validation import OutOfFold, figures

# With more candidates a document, the scores would take too much room, and are computed anew.
_MOST_KEPT = 500
_DOCUMENTS_A_TASK = 2000
_FILE = "scores.npz"


class Scorer:
    """A model, and the scores that it has given so far."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._known: dict[bytes, tuple[Array, Array]] = {}

    @classmethod
    def of(cls, version: Version, model: Model) -> Scorer:
        """With the scores that the version's own run saved."""
        scorer = cls(model)
        if saved := read_arrays(version.folder / _FILE):
            rows = zip(saved["labels"], saved["values"], strict=True)
            scorer._known = dict(zip(map(np.ndarray.tobytes, saved["keys"]), rows, strict=True))
        return scorer

    def save(self, version: Version) -> None:
        if self._known:
            labels, values = map(np.array, zip(*self._known.values(), strict=True))
            keys = np.frombuffer(b"".join(self._known), np.uint8).reshape(len(labels), -1)
            arrays = {"keys": keys, "labels": labels.astype(np.int32), "values": values}
            write_arrays(version.folder / _FILE, arrays, like=version.held_out)

    def runs(self, documents: Documents) -> Iterator[tuple[slice, Scores]]:
        """The scores of one run of the documents after another."""
        model, step = self.model, max(PAIRS_AT_ONCE // self.model.candidates, 1)
        for first in range(0, len(documents), step):
            rows = np.arange(first, min(first + step, len(documents)))
            known = self._known if model.candidates <= _MOST_KEPT else {}
            keys = [hashes.tobytes() for hashes in documents.text_hashes[rows]]
            new = rows[[key not in known for key in keys]]
            tasks = np.split(new, range(_DOCUMENTS_A_TASK, len(new), _DOCUMENTS_A_TASK))
            parts = (documents.take(task) for task in tasks if len(task))
            for found in thread_map(self._score, parts):
                known |= found
            labels, values = map(np.array, zip(*map(known.get, keys), strict=True))
            candidates = Candidates(labels, len(model.labels), complete=not model.shortlist)
            yield slice(first, first + step), Scores(candidates, values)

    def outcomes(self, documents: Documents) -> Outcomes:
        """A label that the model lacks counts as missed."""
        truth, decide = (
            label_matrix(documents.labels, self._labels(documents)),
            self.model.decision.decide,
        )
        each = (Outcomes.of(truth[rows], s, decide(s), False) for rows, s in self.runs(documents))
        return reduce(Outcomes.__add__, each)

    def validation(self, documents: Documents) -> dict[str, Any]:
        """The figures that a model records, from the first run of these documents."""
        labels, held_out = self._labels(documents), None
        for rows, scores in itertools.islice(self.runs(documents), 1):
            truth, keys = label_matrix(documents.labels[rows], labels), documents.hashes[rows, 0]
            held_out = OutOfFold(scores, truth, keys, np.ones(len(keys)))
        return figures(self.model, held_out, labels)

    def _labels(self, documents: Documents) -> tuple[str, ...]:
        return judged_labels(self.model, documents.labels.flatten().unique().to_pylist())

    def _score(self, documents: Documents) -> dict[bytes, tuple[Array, Array]]:
        scores = self.model.score(self.model.encode(documents.tokens()))
        rows = zip(documents.text_hashes, scores.candidates.labels, scores.values, strict=True)
        return {hashes.tobytes(): (labels, values) for hashes, labels, values in rows}
