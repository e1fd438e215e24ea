"""Break one text's score for a label down into parts that add up to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from termsets_spark.text.batch import Batch
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.view import BASELINE, Contribution, Spellings, View


@dataclass(frozen=True)
class Explanation:
    """The contributions add up to `score`: the probability's log-odds, or else the margin."""

    label: str
    given: bool
    probability: float | None
    score: float
    contributions: list[Contribution]  # largest first, whatever the sign


def spell(vocabulary: Vocabulary, words: pa.Array, text: Batch) -> Spellings:
    """The text's own word for each feature, so that a word, its stem and its prefix read as one."""
    spelled = words.to_pylist()[::-1]  # the first of several wins
    spellings = {
        family: dict(zip(columns[::-1].tolist(), spelled, strict=True))
        for family, columns in vocabulary.columns(words).items()
    }
    terms, held = spellings["terms"], text.features.get("bigrams")
    bigrams = [] if held is None else held.indices.tolist()
    phrases = {at: " ".join(terms[term] for term in vocabulary.bigrams[at]) for at in bigrams}
    return spellings | {"lead": terms, "bigrams": phrases}


def contributions(
    views: Mapping[str, View],
    text: Batch,
    spellings: Spellings,
    label: int,
    slopes: Mapping[str, float],
    offset: float = 0,
    log_odds: float | None = None,
) -> list[Contribution]:
    """Each view's parts times its slope. What is left of the log-odds is due to other labels."""
    merged = defaultdict(float, {BASELINE: offset})
    for name, view in views.items():
        for part in view.explain(text, spellings, label):
            merged[part.kind, part.feature] += slopes[name] * float(part.value)
    if log_odds is not None:
        merged["context", "standing among the other labels"] = log_odds - sum(merged.values())
    parts = [Contribution(*key, value) for key, value in merged.items() if value]
    return sorted(parts, key=lambda part: (-abs(part.value), part.kind, part.feature))
