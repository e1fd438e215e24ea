"""Explain many texts' scores: choose the labels, and measure a run of texts at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, even_runs, starts_of
from termsets_spark.engine import thread_map
from termsets_spark.explain.effects import Effects, log_odds
from termsets_spark.explain.results import Explanation
from termsets_spark.explain.rows import contributions, unknown_words
from termsets_spark.explain.shares import Shares
from termsets_spark.labels.candidates import Candidates, Scores
from termsets_spark.machine import no_collection
from termsets_spark.text.deletions import Deletions
from termsets_spark.text.spans import token_spans
from termsets_spark.text.tokens import tokenise_texts

if TYPE_CHECKING:
    from termsets_spark.model.model import Model

# For each text, the labels to explain.
Asked = Sequence[Sequence[int]] | None
# With a shortlist, words' effects are measured among so many of a text's likeliest labels.
_RIVALS = 24
# A run of texts has about this many bytes, times the labels among which effects are measured.
_BYTES_AT_ONCE = 12_000_000


def explain_texts(
    model: Model, texts: pa.Array, labels: Asked, top: int | None
) -> list[list[Explanation]]:
    """For each text, explain these labels; by default those given, or else the best one."""

    def of_run(run: range) -> list[list[Explanation]]:
        asked = None if labels is None else labels[run.start : run.stop]
        return _explain(model, texts[run.start : run.stop], asked, top)

    width = _RIVALS if model.shortlist else max(model.candidates, _RIVALS)
    runs = even_runs(pc.binary_length(texts).to_numpy() + 50, _BYTES_AT_ONCE / width)
    with no_collection():
        return [each for run in thread_map(of_run, runs) for each in run]


def _explain(
    model: Model, texts: pa.Array, asked: Asked, top: int | None
) -> list[list[Explanation]]:
    scored = _Scored.of(model, texts)
    if asked is None:
        values, chosen = scored.scores.values, scored.given.copy()
        chosen[np.arange(len(values)), values.argmax(axis=1)] |= ~chosen.any(axis=1)
        starts, labels, _ = scored.scores.ranked(chosen)
    else:
        starts = starts_of(np.array(list(map(len, asked))))
        labels = np.array([label for each in asked for label in each], np.int64)
    documents = np.repeat(np.arange(len(texts)), np.diff(starts))
    listed = scored.scores.candidates.labels[documents] == labels[:, None]
    given = (listed & scored.given[documents]).any(axis=1)
    among = (scored.rivals.labels[documents] == labels[:, None]).any(axis=1)
    found, places = dict[int, Explanation](), np.flatnonzero(among)
    explained = scored.explain(documents[places], labels[places], given[places], top)
    found.update(zip(places.tolist(), explained, strict=True))
    # Any other label is measured as if it had been on the shortlist, and among the likeliest.
    for label in np.unique(labels[~among]).tolist():
        places = np.flatnonzero(~among & (labels == label))
        again = _Scored.of(model, texts.take(documents[places]), label)
        explained = again.explain(np.arange(len(places)), labels[places], given[places], top)
        found.update(zip(places.tolist(), explained, strict=True))
    return [[found[place] for place in range(*run)] for run in pairwise(starts.tolist())]


@dataclass(frozen=True)
class _Scored:
    """Whole texts' scores, and the candidates among which their words' effects are measured."""

    model: Model
    deletions: Deletions
    scores: Scores
    log_odds: Array
    given: Array
    rivals: Candidates
    columns: Array  # (texts, rivals) their places among the scores

    @classmethod
    def of(cls, model: Model, texts: pa.Array, include: int | None = None) -> _Scored:
        splitting, families = model.settings.text.splitting, model.settings.families
        tokens, spans = tokenise_texts(texts, splitting), token_spans(texts, splitting)
        deletions = Deletions.of(texts, model.embedded(tokens), spans, model.vocabulary, families)
        candidates, inputs = model.inputs(deletions.batch, include)
        scores = model.combine(candidates, inputs)
        given, rivals, columns = model.decision.decide(scores), candidates, candidates.labels
        if not candidates.complete:
            merit = scores.values + given + 2 * (candidates.labels == include)
            columns = np.argsort(-merit, axis=1, kind="stable")[:, :_RIVALS]
            rivals = Candidates(np.take_along_axis(candidates.labels, columns, 1), candidates.total)
        odds = log_odds(model.calibration, inputs, candidates)
        return cls(model, deletions, scores, odds, given, rivals, columns)

    def explain(
        self, documents: Array, labels: Array, given: Array, top: int | None
    ) -> Iterator[Explanation]:
        model, deletions, rivals = self.model, self.deletions, self.rivals
        cases = documents, (rivals.labels[documents] == labels[:, None]).argmax(axis=1)
        effects = Effects.measure(model.views, model.calibration, deletions, rivals, cases)
        at = documents, self.columns[cases]
        scores = self.log_odds[at].astype(np.float64)
        rows = contributions(deletions, effects, Shares.of(effects, scores, top))
        names, unknown = model.labels, unknown_words(deletions, model.vocabulary)
        figures = documents, labels, given, self.scores.values[at], scores, scores - effects.of_text
        for own, text, label, is_given, probability, score, baseline in zip(
            rows, *(each.tolist() for each in figures), strict=True
        ):
            yield Explanation(
                label=names[label],
                given=is_given,
                probability=probability if model.calibration else None,
                score=score,
                baseline=baseline,
                contributions=own,
                unknown=unknown[text],
            )
