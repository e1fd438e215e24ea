"""The labels that a model knows."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.errors import UserError


@dataclass(frozen=True)
class LabelSpace:
    """Labels in the order of their names. Everywhere else, a label is its position here."""

    names: tuple[str, ...]
    counts: Array  # training documents with each

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> LabelSpace:
        names = tuple(sorted(counts))
        return cls(names, np.array([counts[name] for name in names], np.int64))

    def __len__(self) -> int:
        return len(self.names)

    def position(self, label: str) -> int:
        if label in self._positions:
            return self._positions[label]
        near = difflib.get_close_matches(label, self.names, 5, cutoff=0)
        raise UserError(f"The model has no label {label!r}. The nearest are: {', '.join(near)}.")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}
