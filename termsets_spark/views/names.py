"""How much of each label's own name a document holds: the squared share of the name's terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array, Arrays, with_values
from termsets_spark.labels.candidates import Candidates
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.data import TrainingData
from termsets_spark.learn.products import Multiplier
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch
from termsets_spark.text.counts import count_features
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.view import Contribution, Evidence, Spellings, View


@dataclass(frozen=True)
class NameView(View):
    """It learns nothing, and so saves nothing."""

    name = "names"
    gives_margins = False

    shares: Multiplier  # (terms, labels)

    @classmethod
    def wanted(cls, settings: Settings) -> bool:
        return settings.decision.calibrate and settings.decision.label_names

    @classmethod
    def fit(cls, data: TrainingData) -> tuple[NameView, Array]:
        view = cls.load({}, data.settings, data.vocabulary, data.labels)
        return view, np.concatenate([view._scores(batch) for batch in data.validation()])

    def score(self, batch: Batch, candidates: Candidates) -> Array:
        return self._scores(batch)

    def explain(self, text: Batch, spellings: Spellings, label: int) -> Iterator[Contribution]:
        yield Contribution("name", "words of the label's own name", self._scores(text)[0, label])

    def evidence(self, label: int, top: int) -> list[Evidence]:
        return []

    def save(self) -> Arrays:
        return {}

    @classmethod
    def load(
        cls, arrays: Arrays, settings: Settings, vocabulary: Vocabulary, labels: LabelSpace
    ) -> NameView:
        tokens = tokenise_texts(pa.array(labels.names, pa.string()), settings.text.digits)
        names = count_features(tokens, vocabulary, ["terms"])["terms"]
        lengths = np.diff(names.indptr)
        shares = (1 / np.repeat(lengths, lengths)).astype(np.float32)
        return cls(Multiplier(with_values(names, shares).T.tocsr()))

    def _scores(self, batch: Batch) -> Array:
        terms = batch.features["terms"]
        scores = np.zeros((len(batch), self.shares.weights.shape[1]), np.float32)
        self.shares.add(with_values(terms, np.ones(terms.nnz, np.float32)), scores)
        return scores**2
