"""The forms that scikit-learn's `y` takes, as lists of label names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets

from termsets_spark.arrays import Array
from termsets_spark.errors import UserError


@dataclass(frozen=True)
class Targets:
    """A class's label is its `str`."""

    form: Literal["classes", "lists", "matrix"]
    classes: Array
    lists: pa.Array

    @classmethod
    def of(cls, y: Any) -> Targets:
        if y is None:
            raise UserError("Termsets are chosen by label, so fit needs y.")
        y = y.toarray() if sparse.issparse(y) else y
        rows = list(np.asarray(y) if hasattr(y, "shape") else y)
        if not any(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows):
            values = np.asarray(rows)
            check_classification_targets(values)
            return cls("classes", np.unique(values), _named([value] for value in values))
        if any(isinstance(row, str) or not hasattr(row, "__len__") for row in rows):
            raise UserError("y mixes lists of labels with single values. Give every text a list.")
        if _is_indicator(rows, array=getattr(y, "ndim", 1) == 2):
            return cls("matrix", np.arange(len(rows[0])), _named(map(np.flatnonzero, rows)))
        return cls("lists", np.unique([label for row in rows for label in row]), _named(rows))


def _is_indicator(rows: list[Any], array: bool) -> bool:
    """Rows of one length that hold only 0 and 1. Lists of one number each are labels."""
    widths = {len(row) for row in rows}
    if len(widths) > 1 or (widths.pop() < 2 and not array) or isinstance(rows[0], set | frozenset):
        return False
    values = np.asarray(rows)
    return values.dtype.kind in "biuf" and bool(np.isin(values, (0, 1)).all())


def _named(rows: Any) -> pa.Array:
    return pa.array([sorted(set(map(str, row))) for row in rows], pa.list_(pa.string()))
