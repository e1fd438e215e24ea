"""Fit the linear classifier that the settings name."""

import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array
from termsets_spark.learn.svm import Examples, fit_svms
from termsets_spark.progress import log
from termsets_spark.settings.method import ClassifierSettings

# Dual fits in liblinear draw on one random generator, so only one at a time is repeatable.
_DUAL = threading.Lock()
_ROUNDS_OVER_CHUNKS = 6


def fit_linear(
    chunks: Callable[[], Iterable[Examples]],
    count: int,
    settings: ClassifierSettings,
) -> Array:
    """Weights of shape (features + 1, labels); the last row is the intercept."""
    cost = _svmlight_cost(chunks()) if settings.cost == "svmlight" else float(settings.cost)
    squared = settings.loss == "squared_hinge"
    if count > 1 or settings.kind == "svm":
        rounds = settings.rounds if count == 1 else min(settings.rounds, _ROUNDS_OVER_CHUNKS)
        return fit_svms(chunks, cost, squared, rounds=rounds)
    (whole,) = chunks()
    vectors = whole.vectors[whole.rows].astype(np.float64)
    fitted = [_linear_svc(vectors, truth, cost, squared) for truth in whole.truth[whole.rows].T]
    return np.column_stack(fitted).astype(np.float32)


def _svmlight_cost(chunks: Iterable[Examples]) -> float:
    """C = 1 / mean(x·x)."""
    documents, squares = 0, 0.0
    for chunk in chunks:
        documents += len(chunk.rows)
        squares += np.square(chunk.vectors[chunk.rows].data, dtype=np.float64).sum()
    return float(documents / squares) if squares else 1.0


def _linear_svc(vectors: csr_array, truth: Array, cost: float, squared: bool) -> Array:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    if truth.all() or not truth.any() or not vectors.nnz:  # LinearSVC refuses these
        mean_sign = (2 * truth.sum() - len(truth)) / max(len(truth), 1)
        return np.append(np.zeros(vectors.shape[1]), mean_sign)
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module=r"sklearn\.svm")
    loss = "squared_hinge" if squared else "hinge"
    classifier = LinearSVC(C=cost, loss=loss, dual=not squared, tol=1e-3, random_state=0)
    with nullcontext() if squared else _DUAL:
        classifier.fit(vectors, truth)
    if classifier.n_iter_ >= classifier.max_iter:
        log.warning("LinearSVC had not converged for a label; a lower classifier.cost would help")
    return np.append(classifier.coef_[0], classifier.intercept_)
