"""The forms that scikit-learn's `y` takes, as lists of label names."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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
from termsets_spark.text.batch import label_matrix

ClassWeight = Literal["balanced"] | Mapping[Any, float] | None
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
            columns = _columns(y, len(known[0]))
            return cls("matrix", columns, _named(rows, lambda row: columns[np.flatnonzero(row)]))
        classes = np.unique([label for row in known for label in row if label_name(label)])
        return cls("lists", classes, _named(rows, list))

    def weights(self, sample_weight: Any, class_weight: ClassWeight) -> Array:
        """Each text's own weight, times the mean weight of its classes. 0 if those are unknown."""
        count = len(self.lists)
        try:
            own = np.asarray(1 if sample_weight is None else sample_weight, np.float64)
            weights = np.broadcast_to(own, count) * np.asarray(self.lists.is_valid())
        except (TypeError, ValueError):
            raise UserError(f"sample_weight must be {count} numbers, one for each text.") from None
        if class_weight is not None:
            names = list(map(label_name, self.classes))
            held = label_matrix(self.lists, names)
            by_class = _class_weights(class_weight, names, weights @ held)
            sizes = held.sum(axis=1)
            weights *= np.where(sizes, held @ by_class / np.maximum(sizes, 1), 1)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise UserError("Weights must be finite and not negative, and some must be above 0.")
        return weights


def label_name(value: Any) -> str:
    """The label that a value is in a file too: 1.0 is "1". Empty if the value is missing."""
    if type(value) is str:
        return _cleaned(value)
    value = value.item() if isinstance(value, np.generic) else value
    if (value == value) is not True:  # NaN, or pandas's NA
        return ""
    return _cleaned(as_text(value))


def label_names(cell: Any) -> list[str] | None:
    """The labels of a list or of one value, sorted. None if they are unknown."""
    if isinstance(cell, _COLLECTIONS):
        return sorted(set(map(label_name, cell)) - {""})
    return [name] if (name := label_name(cell)) else None


def _class_weights(given: ClassWeight, names: list[str], totals: Array) -> Array:
    if given == "balanced":
        return totals[totals > 0].mean() / np.where(totals, totals, np.inf)
    if not isinstance(given, Mapping):
        raise UserError(f'class_weight must be "balanced" or a dict by class, not {given!r}.')
    named = {label_name(label): weight for label, weight in given.items()}
    # As in scikit-learn, a dict that covers y may hold more, since a fold can lack a rare class.
    if (unknown := named.keys() - names) and names - named.keys():
        raise UserError(f"class_weight names {min(unknown)!r}, which is no class of y.")
    return np.array([named.get(name, 1) for name in names], np.float64)


def _columns(y: Any, count: int) -> Array:
    """The names of a data frame's columns, or else their numbers."""
    columns = list(getattr(y, "column_names", getattr(y, "columns", range(count))))
    if len(set(map(label_name, columns)) - {""}) < count:
        raise UserError("The columns of y are its labels, so each needs a name of its own.")
    return np.array(columns)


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
