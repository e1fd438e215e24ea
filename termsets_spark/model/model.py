"""A trained model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array, starts_of
from termsets_spark.engine import thread_map
from termsets_spark.errors import UserError
from termsets_spark.learn.calibration import Calibration, Scores
from termsets_spark.learn.decision import Rule
from termsets_spark.machine import usable_cores
from termsets_spark.model.fitted import NameMatch, NeighbourFit, SharedFit, TermsetFit
from termsets_spark.settings.schema import Settings
from termsets_spark.text.counts import Counts, count_features
from termsets_spark.text.strings import Texts, batches
from termsets_spark.text.tokens import Tokens, tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from termsets_spark.model.explanation import Evidence, Explanation


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Labels texts with no JVM. A short first line of a text counts as its title."""

    settings: Settings
    labels: tuple[str, ...]  # sorted; the order of every score matrix's columns
    documents: int  # how many it was trained on
    vocabulary: Vocabulary
    shared: SharedFit | None
    own: TermsetFit | NeighbourFit | None
    calibration: Calibration | None
    rule: Rule

    def predict(
        self, texts: Texts, threshold: float | None = None, top_k: int | None = None
    ) -> list[list[str]]:
        """Each text's labels, best first. A threshold or a top-k replaces the learned rule."""
        predicted: list[list[str]] = []
        for scores in self._score_texts(texts):
            starts, columns = ranked(scores, self.rule.decide(scores, threshold, top_k))
            names = [self.labels[column] for column in columns.tolist()]
            predicted += map(
                names.__getitem__, map(slice, starts[:-1].tolist(), starts[1:].tolist())
            )
        return predicted

    def scores(self, texts: Texts) -> Array:
        """(texts, labels) probabilities, or margins if the model is not calibrated."""
        return np.concatenate([np.empty((0, len(self.labels))), *self._score_texts(texts)])

    def predict_proba(self, texts: Texts) -> Array:
        """(texts, labels) calibrated probabilities."""
        if not self.calibration:
            raise UserError(
                "This model gives margins, through `scores`. "
                "For probabilities, train with decision.calibrate = true."
            )
        return self.scores(texts)

    def explain(self, text: str, labels: Iterable[str] | None = None) -> list[Explanation]:
        """Explain these labels' scores; by default those given, or else the best one."""
        from termsets_spark.model.explanation import explain_text

        return explain_text(self, text, labels)

    def explain_label(self, label: str, top: int = 15) -> list[Evidence]:
        """A label's strongest features of each kind."""
        from termsets_spark.model.explanation import explain_label

        return explain_label(self, label, top)

    def save(self, folder: str | Path) -> None:
        from termsets_spark.model.storage import save

        save(self, folder)

    def count(self, tokens: Tokens) -> Counts:
        return count_features(tokens, self.vocabulary, self.settings.families)

    def view_scores(self, counts: Counts) -> Scores:
        views = {"shared": self.shared, "own": self.own, "names": self.names}
        return {name: view.scores(counts) for name, view in views.items() if view}

    def score_counts(self, counts: Counts) -> Array:
        """(documents, labels) probabilities, or else the mean of the views' margins."""
        scores = self.view_scores(counts)
        if self.calibration:
            return self.calibration.probabilities(scores).astype(np.float64)
        return np.array(list(scores.values()), np.float64).mean(axis=0)

    @cached_property
    def names(self) -> NameMatch | None:
        used = self.calibration and self.settings.decision.label_names
        return NameMatch.of(self.labels, self.vocabulary) if used else None

    def _score_texts(self, texts: Texts) -> Iterator[Array]:
        def score(batch: pa.Array) -> Array:
            return self.score_counts(self.count(tokenise_texts(batch, self.settings.text.digits)))

        return thread_map(score, batches(texts), usable_cores())

    def __repr__(self) -> str:
        return f"<Model of {len(self.labels):,} labels, trained on {self.documents:,} documents>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def ranked(scores: Array, chosen: Array) -> tuple[Array, Array]:
    """Where each document's run starts, and the chosen labels' columns, best first."""
    rows, columns = np.nonzero(chosen)
    order = np.lexsort((-scores[rows, columns], rows))
    return starts_of(chosen.sum(axis=1)), columns[order]
