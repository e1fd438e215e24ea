"""How much of each label's own name a document holds: the squared share of the name's terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array, Arrays
from termsets_spark.labels.candidates import Candidates
from termsets_spark.labels.names import Names, name_tokens
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.data import TrainingData
from termsets_spark.settings.schema import Settings
from termsets_spark.shortlist.training import Shortlisted
from termsets_spark.text.batch import Batch
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.view import NAME, Contribution, Spellings, View


@dataclass(frozen=True)
class NameView(View):
    """It learns nothing, and so saves nothing."""

    name = "names"
    gives_margins = False

    names: Names

    @classmethod
    def wanted(cls, settings: Settings) -> bool:
        """A shortlist looks for the names itself."""
        decision = settings.decision
        return decision.calibrate and decision.label_names and not settings.shortlist

    @classmethod
    def fit(cls, data: TrainingData, shortlisted: Shortlisted | None) -> tuple[NameView, Array]:
        view = cls.load({}, data.settings, data.vocabulary, data.labels)
        scores = [view.score(b, Candidates.all(*b.labels.shape)) for b in data.validation()]
        return view, np.concatenate(scores)

    def score(self, batch: Batch, candidates: Candidates) -> Array:
        return self.names.shares(batch.features["terms"], candidates) ** 2

    def explain(self, text: Batch, spellings: Spellings, label: int) -> Iterator[Contribution]:
        scores = self.score(text, Candidates.all(1, len(self.names.starts) - 1))
        yield Contribution(*NAME, scores[0, label])

    @classmethod
    def load(
        cls, arrays: Arrays, settings: Settings, vocabulary: Vocabulary, labels: LabelSpace
    ) -> NameView:
        return cls(Names.of(name_tokens(labels, settings.text.splitting), vocabulary, "terms"))
