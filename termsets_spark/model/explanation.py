"""Why a label is given: in general, and to one text."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array, best_first
from termsets_spark.errors import UserError
from termsets_spark.learn.calibration import standing
from termsets_spark.model.fitted import TermsetFit
from termsets_spark.model.model import Model, ranked
from termsets_spark.termsets.selection import SIZES
from termsets_spark.termsets.view import Frequencies, LabelView
from termsets_spark.text.counts import Counts
from termsets_spark.text.strings import batches
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary

_OWN_KINDS = {
    "terms": "term",
    "pairs": "pair",
    "triples": "triple",
    "quads": "quadruple",
    "bigrams": "bigram",
}
_BASELINE = "baseline", "any document"
# Per family, each column's word in the text being explained.
Spellings = dict[str, dict[int, str]]


@dataclass(frozen=True)
class Evidence:
    """A feature's pull on a label for each unit of its frequency, before vectors are scaled."""

    kind: str
    feature: str
    weight: float
    # Training documents that show this pattern, with and without the label, where they are kept.
    positives: int | None = None
    negatives: int | None = None


@dataclass(frozen=True)
class Contribution:
    """One feature's part of a score."""

    kind: str
    feature: str
    value: float


@dataclass(frozen=True)
class Explanation:
    """The contributions add up to `score`: the probability's log-odds, or else the margin."""

    label: str
    given: bool
    probability: float | None
    score: float
    contributions: list[Contribution]  # largest first, whatever the sign


def explain_label(model: Model, label: str, top: int) -> list[Evidence]:
    """The `top` strongest terms, and patterns of each kind of termset, and a few terms against."""
    column, evidence = _column(model, label), []
    if model.own:
        view = model.own.views[column]
        pulls = view.factors.astype(np.float64)
        if isinstance(model.own, TermsetFit):
            pulls *= np.repeat(model.own.weights[column][:-1], np.diff(view.first_cells))
        first = 0
        for kind, weights in view.weights.items():
            counts = view.selection.groups[kind].patterns.reshape(-1, 2)
            own = pulls[first : first + weights.factors.size]
            # Evidence for a label must have been seen with it, and more of it counts for more.
            cells = _leaders(own * np.log1p(counts[:, 0]), top)
            if kind == "terms":
                cells = np.append(cells, _leaders(-own, max(top // 3, 1)))
            for cell in cells[np.argsort(-own[cells], kind="stable")]:
                named = _name_cell(view, model.vocabulary, first + cell)
                evidence.append(Evidence(*named, float(own[cell]), *counts[cell].tolist()))
            first += weights.factors.size
    for family, matrix in model.shared.weights.items() if model.shared else ():
        if family == "bigrams" or (family == "terms" and not model.own):
            kind = "term" if family == "terms" else "phrase"
            own = matrix[:, [column]].toarray()[:, 0]
            evidence += [
                Evidence(kind, model.vocabulary.name(family, at), float(own[at]))
                for at in _leaders(own, top)
            ]
    return evidence


def explain_text(model: Model, text: str, labels: Iterable[str] | None) -> list[Explanation]:
    """Break each label's score down into what the text holds, the other labels and a baseline."""
    (batch,) = batches([text])
    tokens = tokenise_texts(batch, model.settings.text.digits)
    counts, spellings = model.count(tokens), _spellings(model.vocabulary, tokens.words)
    scores = model.score_counts(counts)
    given = model.rule.decide(scores)
    if labels is None:
        columns = ranked(scores, given)[1].tolist() or [int(scores.argmax())]
    else:
        columns = [
            _column(model, label) for label in ([labels] if isinstance(labels, str) else labels)
        ]
    explanations = []
    for column in columns:
        merged: dict[tuple[str, str], float] = {}
        for part in _contributions(model, counts, spellings, column):
            merged[part.kind, part.feature] = merged.get((part.kind, part.feature), 0) + float(
                part.value
            )
        parts = [Contribution(*key, value) for key, value in merged.items() if value]
        parts.sort(key=lambda part: (-abs(part.value), part.kind, part.feature))
        probability = float(scores[0, column]) if model.calibration else None
        total = sum(part.value for part in parts)
        explanations.append(
            Explanation(model.labels[column], bool(given[0, column]), probability, total, parts)
        )
    return explanations


def _spellings(vocabulary: Vocabulary, words: pa.Array) -> Spellings:
    """The text's own word for each feature, so that a word, its stem and its prefix read as one."""
    spelled = words.to_pylist()[::-1]  # the first of several wins
    return {
        family: dict(zip(columns[::-1].tolist(), spelled, strict=True))
        for family, columns in vocabulary.columns(words).items()
    }


def _contributions(
    model: Model, counts: Counts, spellings: Spellings, column: int
) -> Iterator[Contribution]:
    scores, calibration = model.view_scores(counts), model.calibration
    slopes = (
        calibration.second.slopes[:, column] if calibration else [1 / len(scores)] * len(scores)
    )
    for (view, values), slope in zip(scores.items(), slopes, strict=True):
        for kind, feature, value in _parts(
            model, view, counts, spellings, column, values[0, column]
        ):
            yield Contribution(kind, feature, slope * value)
    if calibration:
        layer, logits = calibration.second, calibration.logits(scores)[0].astype(np.float64)
        context = np.concatenate(standing(scores))[:, column] @ layer.rivalry[:, column]
        context += calibration.coupled(scores, standing(scores))[0, column]
        if calibration.exclusive:  # the log-odds are against all other labels together
            context -= np.logaddexp.reduce(np.delete(logits, column))
        yield Contribution("context", "standing among the other labels", context)
        yield Contribution(*_BASELINE, layer.offsets[column])


def _parts(
    model: Model, view: str, counts: Counts, spellings: Spellings, column: int, score: float
) -> Iterator[tuple[str, str, float]]:
    """One view's score, term by term."""
    if view == "shared" and model.shared:
        for family, vector in model.shared.view.families(counts).items():
            weights = model.shared.weights[family][vector.indices][:, [column]].toarray()[:, 0]
            for at, value in zip(vector.indices.tolist(), vector.data * weights, strict=True):
                if family == "bigrams":
                    yield "phrase", model.vocabulary.name(family, at), value
                else:
                    yield "term", spellings["terms" if family == "lead" else family][at], value
        yield *_BASELINE, model.shared.intercepts[column]
    elif view == "own" and isinstance(model.own, TermsetFit):
        own, weights = model.own.views[column], model.own.weights[column]
        terms = own.selection.terms_of("terms")[:, 0]
        vector, cells = own.occurrences(Frequencies.of(counts, model.settings))
        for cell, value in zip(cells, vector.data * weights[vector.indices], strict=True):
            kind, feature = _name_cell(own, model.vocabulary, cell)
            yield kind, spellings["terms"][terms[cell]] if kind == "term" else feature, value
        yield *_BASELINE, weights[-1]
    elif view == "own":
        yield "neighbours", "votes of the nearest training documents", score
    else:
        yield "name", "words of the label's own name", score


def _name_cell(view: LabelView, vocabulary: Vocabulary, cell: int) -> tuple[str, str]:
    """A pattern's kind and its words, such as "tennis without court"."""
    row = int(np.searchsorted(view.first_cells, cell, "right")) - 1
    pattern = cell - view.first_cells[row] + 1
    for kind in SIZES:
        if row < len(view.selection.groups[kind]):
            break
        row -= len(view.selection.groups[kind])
    words = [vocabulary.names[term] for term in view.selection.terms_of(kind)[row]]
    if kind == "bigrams" and pattern & 3 == 3:
        return "bigram", " ".join(words) if pattern & 4 else " apart from ".join(words)
    held = " and ".join(word for at, word in enumerate(words) if pattern >> at & 1)
    lacked = " or ".join(word for at, word in enumerate(words) if not pattern >> at & 1)
    return _OWN_KINDS[kind], f"{held} without {lacked}" if lacked else held


def _leaders(strengths: Array, top: int) -> Array:
    best = best_first(strengths, top)
    return best[strengths[best] > 0]


def _column(model: Model, label: str) -> int:
    if label in model.labels:
        return model.labels.index(label)
    near = difflib.get_close_matches(label, model.labels, 5, cutoff=0)
    raise UserError(f"The model has no label {label!r}. The nearest are: {', '.join(near)}.")
