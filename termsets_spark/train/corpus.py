"""A training corpus as cached blocks over its own vocabulary."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from termsets_spark.engine import Shards
from termsets_spark.errors import UserError
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import Folds
from termsets_spark.termsets.mining import Miner
from termsets_spark.termsets.tallies import Tallies
from termsets_spark.text.block import Block
from termsets_spark.text.lexicon import frequent_words, learn_vocabulary
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.train.budget import Budget
from termsets_spark.train.census import Census


@dataclass(frozen=True)
class Corpus:
    """Everything that is learned without looking at which document has which label."""

    settings: Settings
    census: Census
    vocabulary: Vocabulary
    blocks: Shards[Block]

    @classmethod
    def of(cls, tokens: Shards[Tokens], census: Census, settings: Settings) -> Corpus:
        budget = Budget.of(settings)
        known = tokens.flat_map(lambda batch: filter(len, [batch.labelled()]))
        bigrams = budget.bigrams if "bigrams" in settings.families else 0
        words = frequent_words(known, budget.words)
        vocabulary = learn_vocabulary(known, words, settings.text, bigrams)
        encode = partial(
            Block.of, vocabulary=vocabulary, families=settings.families, labels=census.names
        )
        return cls(settings, census, vocabulary, known.map(encode).cache())

    def check(self) -> None:
        if not len(self.vocabulary.terms):
            raise UserError(
                "The training documents hold only stop words. Set text.stop_words=none."
            )

    def miner(self, folds: Folds) -> Miner:
        budget = Budget.of(self.settings)
        return Miner(
            self.blocks, self.vocabulary, self.settings, folds, budget.candidates, budget.threads
        )

    def tallies(self, folds: Folds) -> Iterator[Tallies]:
        """Single-feature counts for one run of labels after another, each within the budget."""
        families, census = self.settings.families, self.census
        per_document = len(families) * census.tokens / census.documents
        width = sum(map(self.vocabulary.width, families)) * (folds.held + 1)
        entries = np.minimum(census.positives * per_document, width)
        return map(self.miner(folds).tally, Budget.of(self.settings).runs(entries, len(folds.fits)))
