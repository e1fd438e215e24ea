"""All the settings together."""

from typing import Literal, Self

from pydantic import ByteSize, Field, field_validator, model_validator

from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.settings.evolve import EvolveSettings
from termsets_spark.settings.method import (
    ClassifierSettings,
    DecisionSettings,
    LabelSettings,
    SharedSettings,
    TermsetSettings,
    TermSettings,
    TextSettings,
)
from termsets_spark.settings.refresh import RefreshSettings
from termsets_spark.settings.rules import RulesSettings
from termsets_spark.settings.section import Section
from termsets_spark.settings.semantic import SemanticSettings


class TrainSettings(Section):
    """The resources of a training run."""

    memory: ByteSize | None = None
    folds: int = Field(default=3, ge=2, le=20)
    slice_above: int = Field(default=100_000, ge=100)
    fit_on: Literal["auto", "driver", "executors"] = "auto"

    @field_validator("memory", mode="before")
    @classmethod
    def _sizes_as_spark_writes_them(cls, size: object) -> object:
        binary = isinstance(size, str) and size.lower().endswith(tuple("kmgt"))
        return None if size == "auto" else f"{size}ib" if binary else size

    @field_validator("memory")
    @classmethod
    def _enough(cls, size: ByteSize | None) -> ByteSize | None:
        if size is not None and size < 2**20:
            raise ValueError("give at least 1m, with its unit, such as 512m or 2g")
        return size


class Settings(Section):
    """Everything that a run can be told."""

    corpus: CorpusSettings = Field(default_factory=CorpusSettings)
    labels: LabelSettings = Field(default_factory=LabelSettings)
    text: TextSettings = Field(default_factory=TextSettings)
    terms: TermSettings = Field(default_factory=TermSettings)
    termsets: TermsetSettings = Field(default_factory=TermsetSettings)
    shared: SharedSettings = Field(default_factory=SharedSettings)
    semantic: SemanticSettings = Field(default_factory=SemanticSettings)
    classifier: ClassifierSettings = Field(default_factory=ClassifierSettings)
    decision: DecisionSettings = Field(default_factory=DecisionSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    rules: RulesSettings = Field(default_factory=RulesSettings)
    refresh: RefreshSettings = Field(default_factory=RefreshSettings)
    evolve: EvolveSettings = Field(default_factory=EvolveSettings)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.terms.count and not self.shared.in_use:
            raise ValueError("terms.count = 0 without the shared view leaves no features")
        if self.classifier.kind == "knn" and (self.shared.in_use or self.decision.calibrate):
            raise ValueError(
                "classifier.kind = knn needs shared.enabled and decision.calibrate to be false, "
                "as they are in the thesis preset"
            )
        if self.shortlist and not self.can_shortlist:
            raise ValueError(
                "labels.shortlist needs the shared view with plain tf-idf, classifier.kind = svm "
                "and decision.calibrate, as they are in the default preset"
            )
        return self

    @property
    def shortlist(self) -> int:
        """How many labels a document is scored for; 0 if it is scored for all."""
        return 0 if self.labels.shortlist == "auto" else self.labels.shortlist

    @property
    def can_shortlist(self) -> bool:
        plain = self.shared.weight in ("auto", "tfidf") and self.classifier.kind == "svm"
        plain &= self.shared.focus in ("auto", 0) and self.classifier.cost != "svmlight"
        return plain and self.shared.in_use and self.decision.calibrate

    @property
    def families(self) -> tuple[str, ...]:
        """The kinds of feature that must be counted, terms first."""
        bigrams = ["bigrams"] if self.termsets.bigrams else []
        return tuple(dict.fromkeys(["terms", *self.shared.lengths, *bigrams]))
