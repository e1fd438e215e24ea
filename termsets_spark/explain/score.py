"""Break one text's score for a label down into parts that add up to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from termsets_spark.arrays import Array
from termsets_spark.learn.calibration import Inputs
from termsets_spark.shortlist.shortlist import Shortlist
from termsets_spark.text.batch import Batch
from termsets_spark.text.grams import Grams
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.view import (
    BASELINE,
    NAME,
    STANDING,
    Contribution,
    Spellings,
    View,
    by_word,
)


@dataclass(frozen=True)
class Explanation:
    """The contributions add up to `score`: the probability's log-odds, or else the margin."""

    label: str
    given: bool
    probability: float | None
    score: float
    contributions: list[Contribution]  # largest first, whatever the sign


def spell(vocabulary: Vocabulary, tokens: Tokens, text: Batch) -> Spellings:
    """The text's own word for each feature, so that a word, its stem and its prefix read as one."""
    words, columns = tokens.words.to_pylist(), vocabulary.columns(tokens.words)
    spellings = {family: _first(found, words) for family, found in columns.items()}
    terms, held = spellings["terms"], text.features.get("bigrams")
    bigrams = [] if held is None else held.indices.tolist()
    phrases = {at: " ".join(terms[term] for term in vocabulary.bigrams[at]) for at in bigrams}
    for family in vocabulary.grams:
        grams = Grams.of(family, tokens, columns["terms"])
        members = tokens.stream[grams.tokens].T.tolist()
        named = [" + ".join(words[word] for word in each) for each in members]
        spellings[family] = _first(vocabulary.tables[family].find(grams.keys)[grams.stream], named)
    return spellings | {"lead": terms, "bigrams": phrases}


def _first(columns: Array, names: list[str]) -> dict[int, str]:
    return dict(zip(columns[::-1].tolist(), names[::-1], strict=True))


def parts_of_inputs(
    views: Mapping[str, View],
    shortlist: Shortlist | None,
    inputs: Inputs,
    text: Batch,
    spellings: Spellings,
    place: tuple[int, int],
) -> dict[str, Iterable[Contribution]]:
    """What makes up each input of one candidate, given its column and its label."""
    column, label = place
    parts = {name: view.explain(text, spellings, label) for name, view in views.items()}
    if shortlist:
        rows = shortlist.rows(text)
        parts["association"] = [part for row in rows for part in by_word(*row, spellings, label)]
    if "name" in inputs:
        parts["name"] = [Contribution(*NAME, inputs["name"][0, column])]
    return parts


def contributions(
    parts: Mapping[str, Iterable[Contribution]],
    slopes: Mapping[str, float],
    offset: float = 0,
    log_odds: float | None = None,
) -> list[Contribution]:
    """Each input's parts times its slope. What is left of the log-odds is due to other labels."""
    merged = defaultdict[tuple[str, str], float](float, {BASELINE: offset, STANDING: 0})
    for name, slope in sorted(slopes.items()):
        for part in parts[name]:
            merged[part.kind, part.feature] += slope * float(part.value)
    if log_odds is not None:
        merged[STANDING] += log_odds - sum(merged.values())
    found = [Contribution(*key, value) for key, value in merged.items() if value]
    return sorted(found, key=lambda part: (-abs(part.value), part.kind, part.feature))
