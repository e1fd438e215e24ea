"""For Spark users: train from a DataFrame in your own session, and apply a model to one."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.ml import Estimator, Transformer
from pyspark.sql import Column, DataFrame, functions

from termsets_spark.errors import UserError
from termsets_spark.model.model import Model, load
from termsets_spark.model.predictions import predict_records
from termsets_spark.settings.resolve import resolve
from termsets_spark.spark.engine import SparkEngine, SparkShards
from termsets_spark.spark.session import hide_blocks
from termsets_spark.targets import label_names
from termsets_spark.text.tokens import tokenise
from termsets_spark.train.job import train

_RECORD = pa.schema({"title": pa.string(), "text": pa.string(), "labels": pa.list_(pa.string())})
_RESULT = "labels array<string>, scores map<string, double>"
_BATCH = 4096


class TermsetEstimator(Estimator):
    """Trains on a text column, a label column (an array, or one value) and any title."""

    def __init__(
        self,
        config: str | Path = "default",
        settings: Mapping[str, Any] | None = None,
        *,
        text_col: str = "text",
        title_col: str | None = None,
        labels_col: str = "labels",
    ) -> None:
        super().__init__()
        self.settings = resolve(config, settings)
        self.text_col, self.title_col, self.labels_col = text_col, title_col, labels_col

    def _fit(self, dataset: DataFrame) -> TermsetTransformer:
        title, text = _texts(dataset, self.title_col, self.text_col)
        labels = _column(dataset, self.labels_col)
        rows = dataset.where(_has_text(title, text)).select(title, text, labels).rdd
        hide_blocks(rows.context)
        tables = SparkShards[pa.Table](rows.mapPartitions(_tables))
        tokens = tables.map(partial(tokenise, splitting=self.settings.text.splitting)).cache()
        try:
            model = train(SparkEngine(lambda: rows.context), tokens, self.settings)
        finally:
            tokens.release()
        return TermsetTransformer(model, text_col=self.text_col, title_col=self.title_col)


class TermsetTransformer(Transformer):
    """Adds a column of predicted labels and one of scores, and keeps all other columns."""

    def __init__(
        self,
        model: Model | str | Path,
        *,
        text_col: str = "text",
        title_col: str | None = None,
        prediction_col: str = "prediction",
        scores_col: str = "scores",
        threshold: float | None = None,
        top_k: int | None = None,
    ) -> None:
        super().__init__()
        self.model = model if isinstance(model, Model) else load(model)
        self.text_col, self.title_col = text_col, title_col
        self.prediction_col, self.scores_col = prediction_col, scores_col
        self.threshold, self.top_k = threshold, top_k

    def _transform(self, dataset: DataFrame) -> DataFrame:
        names = [self.prediction_col, self.scores_col]
        if _matching(dataset, self.scores_col, names[:1]):
            raise UserError("prediction_col and scores_col must differ.")
        if taken := [found for name in names for found in _matching(dataset, name)]:
            raise UserError(
                f"The DataFrame already has a column {taken[0]!r}. "
                "Set prediction_col or scores_col to another name."
            )
        model = dataset.sparkSession.sparkContext.broadcast(self.model)
        threshold, top_k = self.threshold, self.top_k

        def predict(titles: pa.Array, texts: pa.Array) -> pa.Array:
            unknown = pa.nulls(len(texts), _RECORD.field("labels").type)
            records = pa.table([titles, texts, unknown], _RECORD.names).cast(_RECORD)
            records = records.append_column("id", pa.nulls(len(texts), pa.string()))
            rows = predict_records(model.value, records, threshold, top_k)
            return rows.select(["labels", "scores"]).to_struct_array().combine_chunks()

        udf = functions.arrow_udf(predict, _RESULT)  # type: ignore[call-overload]
        title, text = _texts(dataset, self.title_col, self.text_col)
        result = udf(*(functions.coalesce(column, functions.lit("")) for column in (title, text)))
        answers = (functions.when(_has_text(title, text), result[f]) for f in ("labels", "scores"))
        return dataset.withColumns(dict(zip(names, answers, strict=True)))


def _texts(dataset: DataFrame, title: str | None, text: str) -> list[Column]:
    title = title or ("title" if _matching(dataset, "title") and text.lower() != "title" else None)
    columns = _column(dataset, title) if title else functions.lit(""), _column(dataset, text)
    return [column.cast("string") for column in columns]


def _has_text(title: Column, text: Column) -> Column:
    return text.isNotNull() | (title != "")


def _matching(dataset: DataFrame, name: str, among: list[str] | None = None) -> list[str]:
    """The columns that Spark takes this name for. By default it ignores case."""
    exact = dataset.sparkSession.conf.get("spark.sql.caseSensitive") == "true"
    fold = str if exact else str.lower
    return [column for column in among or dataset.columns if fold(column) == fold(name)]


def _column(dataset: DataFrame, name: str) -> Column:
    if not _matching(dataset, name):
        raise UserError(
            f"The DataFrame has no column {name!r}, only: {', '.join(dataset.columns)}."
        )
    return dataset[f"`{name.replace('`', '``')}`"]


def _tables(rows: Iterable[Any]) -> Iterator[pa.Table]:
    records = ((title or "", text or "", label_names(labels)) for title, text, labels in rows)
    while batch := list(itertools.islice(records, _BATCH)):
        yield pa.table([list(column) for column in zip(*batch, strict=True)], _RECORD)
