"""scikit-learn estimators. They run the Spark job's own functions, on threads and with no JVM."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from termsets_spark.arrays import Array, starts_of
from termsets_spark.engine import LocalEngine, Shards
from termsets_spark.errors import UserError
from termsets_spark.machine import limited_cores, usable_cores
from termsets_spark.progress import log
from termsets_spark.settings.schema import Settings
from termsets_spark.settings.shorthands import resolve_parameters
from termsets_spark.targets import ClassWeight, Targets, label_name, label_names
from termsets_spark.text.batch import WeightedTokens
from termsets_spark.text.strings import Texts, batches
from termsets_spark.text.tokens import Tokens, tokenise_texts
from termsets_spark.train.features import Features
from termsets_spark.train.job import prepared, train


def _texts(X: Any) -> Texts:
    """The texts themselves, if they are the one column of a data frame or an array."""
    if len(getattr(X, "shape", ())) != 2:
        return X
    if X.shape[1] != 1:
        raise UserError(f"X has {X.shape[1]} columns. Give only the one that holds the texts.")
    return np.asarray(X)[:, 0]


class _Termsets(BaseEstimator):
    def __init__(
        self,
        config: str | Path = "default",
        settings: Mapping[str, Any] | None = None,
        *,
        language: str | None = None,
        terms: int | None = None,
        pairs: int | None = None,
        triples: int | None = None,
        quads: int | None = None,
        cost: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        """A preset or settings file, `section.key` overrides, and shorthands for the usual ones."""
        self.config = config
        self.settings = settings
        self.language = language
        self.terms = terms
        self.pairs = pairs
        self.triples = triples
        self.quads = quads
        self.cost = cost
        self.n_jobs = n_jobs

    def _threads(self) -> AbstractContextManager[None]:
        """None and -1 mean every core, and -2 all but one."""
        jobs = -1 if self.n_jobs is None else self.n_jobs
        if not isinstance(jobs, Integral) or not jobs:
            raise UserError(f"n_jobs must be a whole number other than 0, not {jobs!r}.")
        return limited_cores(int(jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1)))

    def _settings(self) -> Settings:
        return resolve_parameters(self.config, self.settings, lambda name: getattr(self, name))

    def _tokens(
        self, X: Texts, targets: Targets, weights: Array, settings: Settings
    ) -> Shards[Tokens]:
        """Only the weights' ratios matter, and a text whose weight is 0 is left out."""
        pieces = list(batches(_texts(X)))
        starts = starts_of(np.array([len(piece) for piece in pieces], np.int64))
        if starts[-1] != len(targets.lists):
            raise UserError(f"There are {starts[-1]} texts but {len(targets.lists)} targets.")
        if unknown := targets.lists.null_count:
            log.warning("Texts whose labels are missing, left out: %s", f"{unknown:,}")
        weights = (weights / weights[weights > 0].mean()).astype(np.float32)

        def tokens(numbered: tuple[int, list[str]]) -> Tokens:
            start, piece = numbered
            rows = start + np.flatnonzero(weights[start : start + len(piece)])
            texts, labels = [piece[at] for at in (rows - start).tolist()], targets.lists.take(rows)
            plain = tokenise_texts(texts, settings.text.splitting, labels)
            return WeightedTokens(**vars(plain), weights=weights[rows])

        return (
            LocalEngine()
            .shards(list(zip(starts.tolist(), pieces, strict=False)))
            .map(tokens)
            .cache()
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.target_tags.required = True
        return tags


class TermsetClassifier(ClassifierMixin, _Termsets):
    """Classifies raw texts. `y` is a class each, a list of labels each, or a 0/1 matrix.

    `predict` answers in the form that `y` had. The fitted `model_` is what `load` returns.
    """

    def __init__(
        self,
        config: str | Path = "default",
        settings: Mapping[str, Any] | None = None,
        *,
        language: str | None = None,
        terms: int | None = None,
        pairs: int | None = None,
        triples: int | None = None,
        quads: int | None = None,
        cost: float | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        """scikit-learn reads the parameters from this signature, so it repeats the shared ones."""
        counts = {"terms": terms, "pairs": pairs, "triples": triples, "quads": quads}
        super().__init__(config, settings, language=language, cost=cost, n_jobs=n_jobs, **counts)
        self.class_weight = class_weight

    def fit(self, X: Texts, y: Any, sample_weight: Any = None) -> Self:
        settings, targets = self._settings(), Targets.of(y)
        weights = targets.weights(sample_weight, self.class_weight)
        if settings.classifier.kind == "knn" and np.ptp(weights[weights > 0]):
            raise UserError("classifier.kind = knn takes no sample_weight or class_weight.")
        with self._threads():
            tokens = self._tokens(X, targets, weights, settings)
            self.model_ = train(LocalEngine(), tokens, settings)
        self.classes_, self.form_ = targets.classes, targets.form
        if settings.labels.vocabulary:  # It renames the classes, and adds its own.
            self.classes_ = np.array(self.model_.labels)
        return self

    def predict(self, X: Texts) -> Any:
        check_is_fitted(self)
        places = {label_name(name): at for at, name in enumerate(self.classes_)}
        # A positive class has a cut of its own. Otherwise the best class is the answer.
        best_only = self.form_ == "classes" and self.model_.decision.positive is None
        with self._threads():
            given = self.model_.predict(_texts(X), top_k=1 if best_only else None)
        rows = [list(map(places.__getitem__, labels)) for labels in given]
        if self.form_ == "classes":
            return self.classes_[[best for (best,) in rows]]
        if self.form_ == "matrix":
            return MultiLabelBinarizer(classes=range(len(places))).fit_transform(rows)
        return [self.classes_[row].tolist() for row in rows]

    @available_if(lambda self: self._calibrates())
    def predict_proba(self, X: Texts) -> Array:
        """(texts, classes) probabilities, in the order of `classes_`.

        With one class a text, each row adds up to 1. What a shortlist leaves is shared evenly.
        """
        found = self._by_class(self._fitted_scores(X), 0.0)
        if self.form_ != "classes":
            return found
        found += (1 - found.sum(axis=1, keepdims=True)).clip(0) / found.shape[1]
        return found / found.sum(axis=1, keepdims=True)

    def decision_function(self, X: Texts) -> Array:
        """Log-odds, or margins if uncalibrated; for two classes, those of the second alone."""
        scores = self._fitted_scores(X)
        if self.model_.calibration:
            scores = np.log(scores + 1e-30) - np.log(1 - scores + 1e-30)
        scores = self._by_class(scores, -70.0)
        binary = self.form_ == "classes" and len(self.classes_) == 2
        return (scores[:, 1] - scores[:, 0]) / 2 if binary else scores

    def score(self, X: Texts, y: Any, sample_weight: Any = None) -> float:
        """Of the texts whose labels are known, the share that get exactly those."""
        truth, given = Targets.of(y), self.predict(X)
        if self.form_ == "matrix":  # whose columns match by name, or else by position
            renamed = truth.form == "matrix" and not set(truth.classes) <= set(self.classes_)
            columns = truth.classes if renamed else self.classes_
            given = [columns[np.flatnonzero(row)] for row in given]
        exact = [a == label_names(b) for a, b in zip(truth.lists.to_pylist(), given, strict=True)]
        return float(np.average(exact, weights=truth.weights(sample_weight, None)))

    def save(self, folder: str | Path) -> None:
        """Write a model folder that `load` and the commands open."""
        check_is_fitted(self)
        self.model_.save(folder)

    def _calibrates(self) -> bool:
        """Once it is fitted, the model knows: a file of settings may be gone, or changed."""
        settings = self.model_.settings if hasattr(self, "model_") else self._settings()
        return settings.decision.calibrate

    def _fitted_scores(self, X: Texts) -> Array:
        check_is_fitted(self)
        with self._threads():
            return self.model_.scores(_texts(X))

    def _by_class(self, values: Array, absent: Any) -> Array:
        """Columns in the order of `classes_`. A column of zeros in `y` is no label of the model."""
        places = {label: at for at, label in enumerate(self.model_.labels)}
        padded = np.pad(values, ((0, 0), (0, 1)), constant_values=absent)
        return padded[:, [places.get(label_name(name), -1) for name in self.classes_]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TermsetVectorizer(TransformerMixin, _Termsets):
    """Turns raw texts into the model's own features, for any other classifier.

    Columns are the shared view and then each label's view; two classes need only the second's.
    """

    def fit(self, X: Texts, y: Any = None) -> Self:
        settings, targets = self._settings(), Targets.of(y)
        with self._threads():
            tokens = self._tokens(X, targets, targets.weights(None, None), settings)
            with prepared(LocalEngine(), tokens, settings) as data:
                self.features_ = Features.of(data)
        return self

    def fit_transform(self, X: Texts, y: Any = None) -> sparse.csr_array:
        texts = list(X) if iter(X) is X else X
        return self.fit(texts, y).transform(texts)

    def transform(self, X: Texts) -> sparse.csr_array:
        check_is_fitted(self)
        parts = [self.features_.vectors(batch) for batch in batches(_texts(X))]
        return sparse.vstack(parts or [self.features_.vectors([])], format="csr")

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.features_.names(), dtype=object)
