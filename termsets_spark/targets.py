"""The forms that scikit-learn's `y` takes, as lists of label names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils.multiclass import type_of_target

from termsets_spark.arrays import Array
from termsets_spark.corpus.clean import clean_names
from termsets_spark.corpus.formats.cells import as_text
from termsets_spark.errors import UserError

_COLLECTIONS = list | tuple | set | frozenset | np.ndarray


@dataclass(frozen=True)
class Targets:
    """A missing value, such as None or NaN, means that a text's labels are unknown."""

    form: Literal["classes", "lists", "matrix"]
    classes: Array
    lists: pa.Array

    @classmethod
    def of(cls, y: Any) -> Targets:
        rows = _rows(y)
        known = [row for row in rows if row is not None]
        if not known:
            raise UserError("y holds no labels.")
        if not any(isinstance(row, _COLLECTIONS) for row in known):
            if type_of_target(np.asarray(known)) not in ("binary", "multiclass"):
                raise UserError(f"y must hold classes, but holds values such as {known[0]!r}.")
            return cls("classes", np.unique(known), _named(rows, lambda row: [row]))
        if not all(isinstance(row, _COLLECTIONS) for row in known):
            raise UserError("y mixes lists of labels with single values. Give every text a list.")
        if _is_indicator(known):
            return cls("matrix", np.arange(len(known[0])), _named(rows, np.flatnonzero))
        classes = np.unique([label for row in known for label in row if label_name(label)])
        return cls("lists", classes, _named(rows, list))


def label_name(value: Any) -> str:
    """The label that a value is in a file too: 1.0 is "1". Empty if the value is missing."""
    value = value.item() if isinstance(value, np.generic) else value
    if (value == value) is not True:  # NaN, or pandas's NA
        return ""
    return _cleaned(as_text(value))


def label_names(cell: Any) -> list[str] | None:
    """The labels of a list or of one value, sorted. None if they are unknown."""
    if isinstance(cell, _COLLECTIONS):
        return sorted(set(map(label_name, cell)) - {""})
    return [name] if (name := label_name(cell)) else None


@lru_cache(1 << 17)
def _cleaned(name: str) -> str:
    return str(clean_names(pa.array([name], pa.string()))[0])


def _rows(y: Any) -> list[Any]:
    if y is None:
        raise UserError("Termsets are chosen by label, so fit needs y.")
    if hasattr(y, "shape"):
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        y = y[:, 0] if y.shape[1:] == (1,) else y  # One column is one class a text.
    return [row if _is_known(row) else None for row in y]


def _is_known(row: Any) -> bool:
    if not isinstance(row, _COLLECTIONS):
        return bool(label_name(row))
    return not len(row) or any(map(label_name, row))


def _is_indicator(rows: list[Any]) -> bool:
    """Rows of one length that hold only 0 and 1. Lists of one number each are labels."""
    widths = {len(row) for row in rows}
    if len(widths) > 1 or widths.pop() < 2 or isinstance(rows[0], set | frozenset):
        return False
    values = np.asarray(rows)
    if values.dtype.kind in "biu":
        return bool(np.isin(values, (0, 1)).all())
    distinct = set(values.ravel().tolist())
    given = {value for value in distinct if label_name(value)}
    if given <= {0, 1} and len(given) < len(distinct):
        raise UserError("y is a 0/1 matrix with missing values. Fill them, or drop those rows.")
    return given <= {0, 1}


def _named(rows: list[Any], labels: Callable[[Any], Any]) -> pa.Array:
    lists = [None if row is None else label_names(labels(row)) for row in rows]
    return pa.array(lists, pa.list_(pa.string()))
