"""Apply a model to batches of documents, on any engine."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array
from termsets_spark.model.model import Model, ranked
from termsets_spark.text.tokens import Tokens, tokenise

PREDICTIONS = pa.schema(
    [
        ("id", pa.string()),
        ("labels", pa.list_(pa.string())),
        ("scores", pa.map_(pa.string(), pa.float64())),
    ]
)
# A row lists the scores of the labels given, and of this many of the best.
LISTED = 100
_CELLS = 4_000_000


def predict_records(
    model: Model, records: pa.Table, threshold: float | None = None, top_k: int | None = None
) -> pa.Table:
    """One row of `PREDICTIONS` for each record, with labels and scores best first."""
    names, labels, listed = pa.array(model.labels, pa.string()), [], []
    for _, scores in score_tokens(model, tokenise(records, model.settings.text.digits)):
        chosen = model.rule.decide(scores, threshold, top_k)
        starts, columns = ranked(scores, chosen)
        labels.append(pa.ListArray.from_arrays(starts, names.take(columns)))
        starts, columns = ranked(scores, chosen | model.rule.decide(scores, top_k=LISTED))
        values = scores[np.repeat(np.arange(len(scores)), np.diff(starts)), columns]
        listed.append(pa.MapArray.from_arrays(starts, names.take(columns), values))
    kinds = PREDICTIONS.types
    outputs = pa.chunked_array(labels, kinds[1]), pa.chunked_array(listed, kinds[2])
    return pa.table([records["id"], *outputs], PREDICTIONS)


def score_tokens(model: Model, tokens: Tokens) -> Iterator[tuple[Tokens, Array]]:
    """Runs of documents with their (documents, labels) scores; short runs if labels are many."""
    step = max(_CELLS // len(model.labels), 1)
    for first in range(0, len(tokens), step):
        run = (
            tokens
            if step >= len(tokens)
            else tokens.take(range(first, min(first + step, len(tokens))))
        )
        yield run, model.score_counts(model.count(run))
