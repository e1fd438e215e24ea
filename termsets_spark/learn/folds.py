"""Which documents each fit learns from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.text.keys import group_of

EVERYTHING = -1


@dataclass(frozen=True)
class Folds:
    """Documents are divided into `groups`. Each of the first `held` is left out of one fit."""

    groups: int = 1
    held: int = 0

    @property
    def fits(self) -> tuple[int, ...]:
        """The group that each fit leaves out. The last fit, the model's own, leaves out none."""
        return (*range(self.held), EVERYTHING)

    def of(self, keys: Array) -> Array:
        """Each document's fold; all that are never left out share the fold numbered `held`."""
        return np.minimum(group_of(keys, self.groups), self.held)


class Task(NamedTuple):
    """One yes/no problem: a label, learned without one fold."""

    label: int
    left_out: int = EVERYTHING
