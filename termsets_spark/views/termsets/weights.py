"""The weight of each pattern of a term or termset (eqs. 3.2 to 3.10)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark import measures
from termsets_spark.arrays import Array
from termsets_spark.settings.formula import Formula, parse_formula
from termsets_spark.settings.schema import Settings
from termsets_spark.views.termsets.selection import Selection

_FACTORS = {
    "tfidf": measures.idf,
    "rf": measures.relevance_frequency,
    "rf_ind": measures.relevance_frequency,
    "rf_prime": measures.relevance_frequency,
    "mor": measures.multiclass_odds_ratio,
}


@dataclass(frozen=True)
class Weights:
    """A feature's value is its pattern's factor times its frequency, or times the formula."""

    factors: Array  # (termsets, patterns)
    counts: Array  # (termsets, patterns, 2) the documents behind each factor
    formula: Formula | None


def weigh(selection: Selection, kind: str, settings: Settings) -> Weights:
    """Weights for one of a label's groups."""
    options, termsets = settings.termsets, selection.groups[kind]
    scheme, form = {
        "terms": (settings.terms.weight, "pattern"),
        "pairs": (options.weight, options.pair_form),
        "triples": (options.weight, options.triple_form),
        "quads": (options.weight, options.quad_form),
        "bigrams": (options.bigram_weight, "pattern"),
    }[kind]
    counts = termsets.patterns
    if form == "cardinality":
        counts = termsets.cardinalities()[:, termsets.cardinality - 1]
    factor = _FACTORS.get(scheme)
    factors = factor(selection.table(counts)) if factor else np.ones(counts.shape[:2])
    if scheme == "rf_ind":  # eq. 3.4
        factors[:, -1] = 0
    if scheme == "binary" or (kind, scheme) == ("bigrams", "rf"):  # only the whole counts
        factors[:, :-1] = 0
    linear = factor or scheme == "tf"
    formula = None if linear else parse_formula("1" if scheme == "binary" else scheme)
    return Weights(factors.astype(np.float32), counts, formula)
