"""What was selected for one label, with the counts that its weights come from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array, Arrays, require, within
from termsets_spark.measures import Contingency

# A term is a termset of one. A bigram's members are its two terms and the bigram itself, whose
# column follows those of the terms.
SIZES = {"terms": 1, "pairs": 2, "triples": 3, "quads": 4, "bigrams": 3}


@dataclass(frozen=True)
class Termsets:
    """Termsets of one size, best first.

    A pattern says which members a document holds: bit i stands for member i.
    """

    members: Array  # (termsets, size) columns
    patterns: Array  # (termsets, 2**size - 1, 2) positive and negative documents, pattern 1 first

    @classmethod
    def none(cls, size: int) -> Termsets:
        return cls(np.empty((0, size), np.int32), np.empty((0, 2**size - 1, 2), np.int32))

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, rows: slice | Array) -> Termsets:
        return Termsets(self.members[rows], self.patterns[rows])

    @property
    def cardinality(self) -> Array:
        """How many members each pattern holds."""
        return np.bitwise_count(np.arange(1, self.patterns.shape[1] + 1))

    def cardinalities(self) -> Array:
        """(termsets, size, 2) documents that hold exactly 1, 2, ... members (Table 3.4)."""
        sizes = range(1, self.members.shape[1] + 1)
        return np.stack(
            [self.patterns[:, self.cardinality == n].sum(axis=1) for n in sizes], axis=1
        )

    def holding(self, members: str) -> Array:
        """(termsets, 2) documents that hold "any" or "all" members (Table 3.1)."""
        return self.patterns.sum(axis=1) if members == "any" else self.patterns[:, -1]


@dataclass(frozen=True)
class Selection:
    """One label's terms and termsets."""

    positives: int
    negatives: int
    groups: dict[str, Termsets]  # keyed and ordered as `SIZES`

    def terms_of(self, kind: str) -> Array:
        """A group's members that are terms."""
        return self.groups[kind].members[:, : 2 if kind == "bigrams" else None]

    def table(self, counts: Array) -> Contingency:
        """The contingency tables of (..., 2) positive and negative counts."""
        return Contingency.of(counts[..., 0], counts[..., 1], self.positives, self.negatives)


def save_selections(selections: list[Selection]) -> Arrays:
    arrays = {"classes": np.array([(s.positives, s.negatives) for s in selections])}
    for kind in SIZES:
        groups = [selection.groups[kind] for selection in selections]
        arrays[f"{kind}.lengths"] = np.array([len(group) for group in groups])
        arrays[f"{kind}.members"] = np.concatenate([group.members for group in groups])
        arrays[f"{kind}.patterns"] = np.concatenate([group.patterns for group in groups])
    return arrays


def load_selections(arrays: Arrays, terms: int, terms_and_bigrams: int) -> list[Selection]:
    groups = {}
    for kind, size in SIZES.items():
        members, patterns = arrays[f"{kind}.members"], arrays[f"{kind}.patterns"]
        require(within(members, terms_and_bigrams if kind == "bigrams" else terms, size), kind)
        require(patterns.shape == (len(members), 2**size - 1, 2), kind)
        cuts = np.cumsum(arrays[f"{kind}.lengths"])[:-1]
        groups[kind] = list(map(Termsets, np.split(members, cuts), np.split(patterns, cuts)))
    return [
        Selection(positives, negatives, {kind: groups[kind][at] for kind in SIZES})
        for at, (positives, negatives) in enumerate(arrays["classes"].tolist())
    ]
