"""A linear model on the vectors that a pretrained encoder gives whole texts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields

from termsets_spark.arrays import Array, Arrays, require
from termsets_spark.labels.candidates import Candidates
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.data import TrainingData
from termsets_spark.progress import stage
from termsets_spark.settings.schema import Settings
from termsets_spark.shortlist.training import Shortlisted
from termsets_spark.text.batch import Batch
from termsets_spark.text.encoder import Encoder
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.embedding.fitting import fit_every_label, fit_listed, vectors_of
from termsets_spark.views.embedding.linear import Linear
from termsets_spark.views.view import BASELINE, Contribution, Spellings, View


@dataclass(frozen=True)
class EmbeddingView(View):
    """It carries its encoder, and no document's vector."""

    name = "embedding"

    encoder: Encoder
    linear: Linear

    @classmethod
    def wanted(cls, settings: Settings) -> bool:
        return bool(settings.text.encoder)

    @classmethod
    def fit(
        cls, data: TrainingData, shortlisted: Shortlisted | None
    ) -> tuple[EmbeddingView, Array]:
        encoder = data.encoder
        assert encoder
        with stage("Fitting the encoder's view"):
            names = encoder.vectors([name.replace("_", " ") for name in data.labels.names])
            if shortlisted:
                linear, margins = fit_listed(data, names, shortlisted)
            else:
                linear, margins = fit_every_label(data, names)
        return cls(encoder, linear), margins

    def score(self, batch: Batch, candidates: Candidates) -> Array:
        return self.linear.margins(vectors_of(batch), candidates)

    def explain(self, text: Batch, spellings: Spellings, label: int) -> Iterator[Contribution]:
        """Every word changes every other's vector, so no share can be put down to one of them."""
        baselines = self.linear.baselines()
        margin = self.score(text, Candidates.all(1, len(baselines)))[0, label]
        yield Contribution("meaning", "the whole text, to the encoder", margin - baselines[label])
        yield Contribution(*BASELINE, baselines[label])

    def save(self) -> Arrays:
        return self.encoder.save() | vars(self.linear)

    @classmethod
    def load(
        cls, arrays: Arrays, settings: Settings, vocabulary: Vocabulary, labels: LabelSpace
    ) -> EmbeddingView:
        linear = Linear(*(arrays[field.name] for field in fields(Linear)))
        width = len(linear.centre)
        shapes = [(width,), (width, width), (len(labels), width), (len(labels),), ()]
        require([array.shape for array in vars(linear).values()] == shapes, "encoder's weights")
        return cls(Encoder.load(arrays, settings.semantic), linear)
