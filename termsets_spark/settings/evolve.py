"""The `[evolve]` table."""

from pydantic import Field

from termsets_spark.settings.section import Section


class EvolveSettings(Section):
    """The search for a weighting formula."""

    population: int = Field(default=50, ge=2, le=10_000)
    generations: int = Field(default=50, ge=0, le=10_000)
    seed: int = Field(default=0, ge=0)
    # The most levels of operators. A deeper tree might print longer than a setting may be.
    depth: int = Field(default=6, ge=2, le=8)
    # The share of children that come from crossover; the rest come from mutation.
    crossover: float = Field(default=0.6, ge=0, le=1)
    # Whether the first generation includes the standard schemes.
    standard_schemes: bool = True
    # The macro F1, from 0 to 1, that each symbol of a formula has to earn.
    parsimony: float = Field(default=0.0003, ge=0, le=1)

    # Fitness is cross-validated on this many documents, and on this many of the commonest labels.
    documents: int = Field(default=2000, ge=20)
    labels: int = Field(default=50, ge=2)
    folds: int = Field(default=3, ge=2, le=10)
    # This many formulas are scored again on fresh folds of this many documents.
    finalists: int = Field(default=16, ge=1, le=1000)
    final_documents: int = Field(default=15_000, ge=20)
