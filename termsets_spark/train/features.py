"""Both views as one vector space, with no classifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import EVERYTHING, Folds
from termsets_spark.termsets.shared import SharedStatistics, SharedView
from termsets_spark.termsets.view import Frequencies, LabelView
from termsets_spark.text.counts import count_features
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.train.corpus import Corpus


@dataclass(frozen=True)
class Features:
    """The shared view, and then the labels' views, scaled to weigh together as much as one."""

    settings: Settings
    vocabulary: Vocabulary
    shared: SharedView
    views: dict[str, LabelView]

    @classmethod
    def of(cls, corpus: Corpus) -> Features:
        settings, census = corpus.settings, corpus.census
        statistics, views, labels = SharedStatistics(settings.shared), {}, census.names
        for tallies in corpus.tallies(Folds()):
            statistics.add(tallies.without(EVERYTHING), census.labels.total())
            selections = corpus.miner(Folds()).select(tallies) if settings.terms.count else {}
            for task, selection in selections.items():
                views[labels[task.label]] = LabelView(selection, settings, tallies.term_usage)
        if census.exclusive and len(views) == 2:
            del views[labels[0]]
        return cls(settings, corpus.vocabulary, statistics.view(), views)

    def vectors(self, texts: pa.Array) -> sparse.csr_array:
        tokens = tokenise_texts(texts, self.settings.text.digits)
        counts = count_features(tokens, self.vocabulary, self.settings.families)
        frequencies = Frequencies.of(counts, self.settings)
        own = [view.vectors(frequencies) * len(self.views) ** -0.5 for view in self.views.values()]
        vectors = sparse.hstack([*self.shared.families(counts).values(), *own], "csr", np.float64)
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
        return names
