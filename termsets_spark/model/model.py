"""A trained model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from termsets_spark.arrays import Array, prefixed, require, under
from termsets_spark.engine import thread_map
from termsets_spark.errors import UserError
from termsets_spark.explain.evidence import evidence
from termsets_spark.explain.results import Evidence
from termsets_spark.explain.texts import explain_texts
from termsets_spark.explain.usage import Usage, load_usage
from termsets_spark.labels.candidates import Candidates, Scores
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.calibration import Calibration, Inputs
from termsets_spark.learn.decision import Decision, check_choice
from termsets_spark.model import storage
from termsets_spark.model.training import Training
from termsets_spark.settings.method import Splitting
from termsets_spark.settings.schema import Settings
from termsets_spark.shortlist.calibration import PairCalibration
from termsets_spark.shortlist.shortlist import Shortlist
from termsets_spark.text.batch import Batch
from termsets_spark.text.strings import Strings, Texts, batches
from termsets_spark.text.tokens import Tokens, tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.embedding.view import EmbeddingView
from termsets_spark.views.known import views_for
from termsets_spark.views.tfidf import TfidfView
from termsets_spark.views.view import View

# Documents are scored in runs of about this many (document, candidate) pairs.
PAIRS_AT_ONCE = 4_000_000
# The rows that an explanation lists.
TOP = 10


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Labels texts with no JVM. A short first line of a text counts as its title."""

    settings: Settings
    label_space: LabelSpace
    documents: int  # how many it was trained on
    vocabulary: Vocabulary
    views: dict[str, View]
    calibration: Calibration | PairCalibration | None
    decision: Decision
    training: Training | None = None
    usage: dict[str, Usage] = field(default_factory=dict)  # by family, for `explain_label`

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels' names, sorted. This is the order of every score matrix's columns."""
        return self.label_space.names

    @cached_property
    def label_ids(self) -> tuple[str, ...]:
        """Each label's stable id, or its name if it has none."""
        return tuple(self.label_space.ids.get(name, name) for name in self.labels)

    @property
    def positive(self) -> int | None:
        """The position of the label that is screened for, if there is one."""
        name = self.settings.decision.positive
        return None if name is None else self.label_space.position(name)

    @cached_property
    def shortlist(self) -> Shortlist | None:
        return self.calibration.shortlist if isinstance(self.calibration, PairCalibration) else None

    @cached_property
    def candidates(self) -> int:
        """How many labels each document is scored for."""
        return min(self.settings.shortlist or len(self.labels), len(self.labels))

    def check_choice(self, threshold: float | None, top_k: int | None) -> None:
        """Refuse a threshold or a top-k that this model's scores make senseless."""
        check_choice(threshold, top_k)
        if self.calibration and threshold is not None and not 0 <= threshold <= 1:
            meant = f" For {threshold:g}%, use {threshold / 100:g}." * (1 < threshold <= 100)
            raise UserError(
                f"The threshold must be a probability, from 0 to 1, not {threshold:g}.{meant}"
            )

    def predict(
        self, texts: Texts, threshold: float | None = None, top_k: int | None = None
    ) -> list[list[str]]:
        """Each text's labels, best first. A threshold or a top-k replaces the learned cuts."""
        self.check_choice(threshold, top_k)
        predicted: list[list[str]] = []
        for scores in self.score_texts(texts):
            starts, labels, _ = scores.ranked(self.decision.decide(scores, threshold, top_k))
            names = list(map(self.labels.__getitem__, labels.tolist()))
            predicted += [names[start:stop] for start, stop in pairwise(starts.tolist())]
        return predicted

    def scores(self, texts: Texts) -> Array:
        """(texts, labels) probabilities, or margins if the model is not calibrated.

        A label that is not on a text's shortlist has 0. With thousands, `suggest` takes less room.
        """
        parts = map(Scores.dense, self.score_texts(texts))
        return np.concatenate([np.empty((0, len(self.labels))), *parts])

    def suggest(self, texts: Texts, top_k: int = 20) -> list[dict[str, float]]:
        """Each text's best labels with their scores, best first."""
        found: list[dict[str, float]] = []
        for scores in self.score_texts(texts):
            starts, labels, values = scores.ranked(self.decision.decide(scores, top_k=top_k))
            pairs = list(
                zip(map(self.labels.__getitem__, labels.tolist()), values.tolist(), strict=True)
            )
            found += (dict(pairs[start:stop]) for start, stop in pairwise(starts.tolist()))
        return found

    def predict_proba(self, texts: Texts) -> Array:
        """(texts, labels) calibrated probabilities."""
        if not self.calibration:
            raise UserError(
                "This model gives margins, through `scores`. "
                "For probabilities, train with decision.calibrate = true."
            )
        return self.scores(texts)

    def explain(self, text: Texts, labels: Any = None, top: int | None = TOP) -> list[Any]:
        """Explain these labels' scores; by default those given, or else the best one.

        For one text it gives an explanation a label, and for several texts a list of such lists.
        With `top=None` every word that has an effect is listed.
        """
        if isinstance(text, str):
            return self.explain([text], labels, top)[0]
        if labels is not None:
            several = isinstance(labels, Iterable) and not isinstance(labels, str)
            labels = list(map(self.label_space.position, labels if several else [labels]))
        explained = []
        for batch in batches(text):
            asked = None if labels is None else [labels] * len(batch)
            explained += explain_texts(self, Strings.of(batch).arrow(), asked, top)
        return explained

    def explain_label(self, label: str, top: int = 15) -> list[Evidence]:
        """A label's features of each kind, those that did most for its documents first."""
        return evidence(self.views, self.usage, self.label_space.position(label), top)

    def save(self, folder: str | Path) -> None:
        """Write the model to a path or URI, whole or not at all."""
        header = self.label_space.save() | {
            "documents": self.documents,
            "at_least_one": self.decision.at_least_one,
            "at_most_one": self.decision.at_most_one,
            "positive": self.decision.positive,
            "settings": self.settings.model_dump(
                mode="json", exclude={"refresh", "evolve", "rules"}
            ),
        }
        words, arrays = self.vocabulary.save()
        arrays |= {"cuts": self.decision.cuts, "counts": self.label_space.counts}
        if self.training:
            header |= self.training.header()
            arrays["fingerprints"] = self.training.fingerprints.hashes
        parts = {**self.views, "shortlist": self.shortlist, "calibration": self.calibration}
        for family, usage in self.usage.items():
            arrays |= prefixed(f"usage.{family}", usage.save())
        for name, part in parts.items():
            arrays |= prefixed(name, part.save()) if part else {}
        storage.write(folder, storage.Saved(header, words, arrays))

    def encode(self, tokens: Tokens) -> Batch:
        return Batch.of(self.embedded(tokens), self.vocabulary, self._families)

    def embedded(self, tokens: Tokens) -> Tokens:
        view = self.views.get("embedding")
        return view.encoder.embedded(tokens) if view and isinstance(view, EmbeddingView) else tokens

    def score(self, batch: Batch) -> Scores:
        return self.combine(*self.inputs(batch))

    def combine(self, candidates: Candidates, inputs: Inputs) -> Scores:
        """Probabilities, or else the mean of the views' margins."""
        if self.calibration:
            return Scores(
                candidates, self.calibration.probabilities(inputs, candidates).astype(np.float64)
            )
        return Scores(candidates, np.array(list(inputs.values()), np.float64).mean(axis=0))

    def score_tokens(self, tokens: Tokens) -> Iterator[tuple[Tokens, Scores]]:
        """Runs of documents with their scores; short runs if there are many candidates."""
        step, rows = max(PAIRS_AT_ONCE // self.candidates, 1), range(len(tokens))
        for first in rows[::step]:
            run = tokens if step >= len(tokens) else tokens.take(rows[first : first + step])
            yield run, self.score(self.encode(run))

    def score_texts(self, texts: Texts) -> Iterator[Scores]:
        """The scores of one run of the texts after another, on all cores."""
        return chain.from_iterable(thread_map(self._score_batch, batches(texts)))

    def inputs(self, batch: Batch, include: int | None = None) -> tuple[Candidates, Inputs]:
        if self.shortlist:
            candidates, inputs = self.shortlist.choose(batch, include)
        else:
            candidates, inputs = Candidates.all(len(batch), len(self.labels)), {}
        scores = {name: view.score(batch, candidates) for name, view in self.views.items()}
        return candidates, scores | inputs

    def _score_batch(self, texts: list[str]) -> list[Scores]:
        return [scores for _, scores in self.score_tokens(tokenise_texts(texts, self._splitting))]

    @cached_property
    def _splitting(self) -> Splitting:
        return self.settings.text.splitting

    @cached_property
    def _families(self) -> tuple[str, ...]:
        return self.settings.families

    def __repr__(self) -> str:
        return f"<Model of {len(self.labels):,} labels, trained on {self.documents:,} documents>"


def load(folder: str | Path) -> Model:
    """Open a model, or the current version in a store. No code in the folder is run."""
    return storage.read(folder, _restore)


def _restore(saved: storage.Saved) -> Model:
    header, words, arrays = saved
    settings, labels = (
        Settings.model_validate(header["settings"]),
        LabelSpace.load(header, arrays["counts"]),
    )
    require(arrays["cuts"].shape == (len(labels),), "labels")
    vocabulary = Vocabulary.load(words, arrays, settings.text)
    views = {
        view.name: view.load(under(arrays, view.name), settings, vocabulary, labels)
        for view in views_for(settings)
    }
    calibration: Calibration | PairCalibration | None = None
    if isinstance(shared := views.get("shared"), TfidfView) and settings.shortlist:
        known = under(arrays, "shortlist"), settings, vocabulary, labels
        shortlist = Shortlist.load(*known, shared.weighting)
        calibration = PairCalibration.load(under(arrays, "calibration"), shortlist, views)
    elif settings.decision.calibrate:
        kinds = {name: view.gives_margins for name, view in views.items()}
        calibration = Calibration.load(under(arrays, "calibration"), kinds, len(labels))
    rule = header["at_least_one"], header["at_most_one"], header.get("positive")
    decision = Decision(arrays["cuts"], *rule)
    fitted = vocabulary, views, calibration, decision
    records = (
        Training.load(header, arrays),
        load_usage(under(arrays, "usage"), vocabulary, len(labels)),
    )
    return Model(settings, labels, header["documents"], *fitted, *records)
