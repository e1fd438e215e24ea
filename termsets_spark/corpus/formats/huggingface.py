"""The class names that Hugging Face's `datasets` notes in a Parquet file."""

import json
from contextlib import suppress

import pyarrow as pa

from termsets_spark.corpus.input import Input, advice


def class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names for each column of class numbers."""
    names = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if feature.get("_type") == "ClassLabel":
                names[column] = list(map(str, feature["names"]))
    return names


def with_names(
    batch: pa.RecordBatch, classes: dict[str, list[str]], source: Input
) -> pa.RecordBatch:
    """With lists of names in place of class numbers, of which -1 means unknown."""
    for name in classes.keys() & batch.column_names:
        known = {number: [label] for number, label in enumerate(classes[name])}
        try:
            labels = [
                [known[number][0] for number in cell]
                if isinstance(cell, list)
                else None
                if cell in (None, -1)
                else known[cell]
                for cell in batch[name].to_pylist()
            ]
        except KeyError as error:
            raise source.error(
                f"column {name!r} has the class {error}, which its metadata does not name. "
                f"To read the values as they are, use {advice(class_names=False)}"
            ) from None
        batch = batch.set_column(
            batch.column_names.index(name), name, pa.array(labels, pa.list_(pa.string()))
        )
    return batch
