"""Both views as one vector space, with no classifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from termsets_spark.learn.data import TrainingData
from termsets_spark.learn.folds import EVERYTHING
from termsets_spark.learn.weights import Weighting, fit_weightings
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch
from termsets_spark.text.counts import count_features
from termsets_spark.text.encoder import Encoder
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import HIDDEN, Vocabulary
from termsets_spark.views.embedding.linear import directions
from termsets_spark.views.termsets.features import LabelFeatures
from termsets_spark.views.termsets.mining import mine


@dataclass(frozen=True)
class Features:
    """The shared view, and then the labels' views, scaled to weigh together as much as one."""

    settings: Settings
    vocabulary: Vocabulary
    shared: Weighting
    views: dict[str, LabelFeatures]
    encoder: Encoder | None  # its vector of the whole text comes last

    @classmethod
    def of(cls, data: TrainingData) -> Features:
        data, names = data.without_folds(), data.labels.names
        mined = mine(data) if data.settings.terms.count else ()
        views = {names[task.label]: found for run in mined for task, found in run.items()}
        if data.summary.exclusive and len(views) == 2:
            del views[names[0]]
        shared = fit_weightings(data)[EVERYTHING]
        return cls(data.settings, data.vocabulary, shared, views, data.encoder)

    def vectors(self, texts: list[str]) -> sparse.csr_array:
        tokens = tokenise_texts(texts, self.settings.text.splitting)
        batch = Batch(count_features(tokens, self.vocabulary, self.settings.families))
        parts = [view.vectors(batch) * len(self.views) ** -0.5 for view in self.views.values()]
        if self.encoder:
            (both,) = self.encoder.embedded(tokens).embeddings.values()
            parts.append(sparse.csr_array(directions(both)[:, : self.encoder.width]))
        vectors = sparse.hstack([*self.shared.families(batch).values(), *parts], "csr", np.float64)
        vectors.sort_indices()
        return vectors

    def names(self) -> list[str]:
        """Such as "bigrams: heart attack" and "C14 pairs: heart + artery"."""
        vocabulary, words = self.vocabulary, self.vocabulary.names
        names = [
            f"{family}: {vocabulary.name(family, column)}"
            for family in self.settings.shared.lengths
            for column in range(vocabulary.width(family))
        ]
        for label, view in self.views.items():
            for kind in view.selection.groups:
                rows = view.selection.terms_of(kind).tolist()
                names += [
                    f"{label} {kind}: {' + '.join(words[term] for term in row)}" for row in rows
                ]
        names += [f"embedding: {at}" for at in range(self.encoder.width if self.encoder else 0)]
        return [f"{name} #{at}" if HIDDEN in name else name for at, name in enumerate(names)]
