"""Which documents each fit learns from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.text.keys import lots

EVERYTHING = -1


@dataclass(frozen=True)
class Folds:
    """Documents are dealt to `lots`. Each of the first `held` lots is left out of one fit."""

    lots: int = 1
    held: int = 0

    @property
    def fits(self) -> tuple[int, ...]:
        """The lot that each fit leaves out. The last fit, the model's own, leaves out none."""
        return (*range(self.held), EVERYTHING)

    def of(self, keys: Array) -> Array:
        """Each document's fold; all that are never left out share the fold numbered `held`."""
        return np.minimum(lots(keys, self.lots), self.held)


class Task(NamedTuple):
    """One yes/no problem: a label, learned without one fold."""

    label: int
    left_out: int = EVERYTHING
