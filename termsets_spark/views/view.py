"""What a view does. `views.known` lists them, and a model holds its own by name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from scipy.sparse import csr_array

from termsets_spark.arrays import Array, Arrays
from termsets_spark.labels.candidates import Candidates
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.data import TrainingData
from termsets_spark.settings.schema import Settings
from termsets_spark.shortlist.training import Shortlisted
from termsets_spark.text.batch import Batch
from termsets_spark.text.vocabulary import Vocabulary

BASELINE = "baseline", "any document"
STANDING = "context", "standing among the other labels"
NAME = "name", "words of the label's own name"
_KINDS = {"bigrams": "phrase", "negated": "negated", "word_pairs": "together"}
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


class View(Protocol):
    """Gives each candidate one score, which calibration weighs against the other views'."""

    name: ClassVar[str]
    gives_margins: ClassVar[bool] = True  # whether a score above 0 means that the label applies

    @classmethod
    def wanted(cls, settings: Settings) -> bool:
        """Whether these settings use the view."""

    @classmethod
    def fit(cls, data: TrainingData, shortlisted: Shortlisted | None) -> tuple[Self, Array]:
        """The view, and its scores for `data.validation()` from fits that never saw those.

        The scores are for all labels, or else line up with `shortlisted.candidates`.
        """

    def score(self, batch: Batch, candidates: Candidates) -> Array:
        """(documents, candidates) scores."""

    def explain(self, text: Batch, spellings: Spellings, label: int) -> Iterable[Contribution]:
        """The parts of one document's score, which add up to it."""

    def evidence(self, label: int, top: int) -> Iterable[Evidence]:
        """The label's strongest features of each kind."""
        return ()

    def save(self) -> Arrays:
        """All that `load` needs beyond its other arguments."""
        return {}

    @classmethod
    def load(
        cls, arrays: Arrays, settings: Settings, vocabulary: Vocabulary, labels: LabelSpace
    ) -> Self:
        """Raises ValueError or LookupError if the arrays do not fit together."""


def by_word(
    family: str, vector: csr_array, weights: csr_array, spellings: Spellings, label: int
) -> Iterator[Contribution]:
    """The terms of one document's product with a label, given its features' rows of weights."""
    values = vector.data * weights[:, [label]].toarray()[:, 0]
    for column, value in zip(vector.indices.tolist(), values, strict=True):
        yield Contribution(_KINDS.get(family, "term"), spellings[family][column], value)
