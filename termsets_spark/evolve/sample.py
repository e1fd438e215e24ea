"""The training documents that formulas are judged on, and their folds."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, best_first
from termsets_spark.errors import UserError
from termsets_spark.learn.data import TrainingData
from termsets_spark.text.batch import Batch
from termsets_spark.text.keys import group_of, key_limit

_BYTES_A_TOKEN = 64


def gather(data: TrainingData) -> Batch:
    """A random sample on the driver, with the commonest labels only."""
    summary, options = data.summary, data.settings.evolve
    common = np.sort(best_first(data.labels.counts, options.labels))
    wanted = max(options.documents, options.final_documents) / summary.documents
    limit = key_limit(min(wanted, data.budget.size / _BYTES_A_TOKEN / summary.tokens))

    def lowest(batch: Batch) -> list[Batch]:
        labels = batch.labels[:, common]
        # A document that lost all its labels would pass for one that has none.
        usable = (labels.sum(axis=1) > 0) | (batch.labels.sum(axis=1) == 0)
        rows = np.flatnonzero(usable & (batch.keys <= limit))
        return [Batch(batch.features, batch.keys, labels).take(rows)]

    sample = Batch.stack(data.batches.map(lowest).reduce(list.__add__) or [])
    if len(np.unique(_texts(sample))) < 2 * options.folds:
        raise UserError(
            f"Evolving needs at least {2 * options.folds} different training documents, "
            "and train.memory enough to hold them."
        )
    return sample


def subset(sample: Batch, size: int, random: np.random.Generator) -> Batch:
    """Some documents, more readily those of rare labels, on which macro F1 turns."""
    positives = np.append(sample.labels.sum(axis=0), len(sample))
    waits = random.exponential(np.sqrt(positives[_rarest_labels(sample.labels)]))
    return sample.take(np.sort(best_first(-waits, size)))


def deal(sample: Batch, folds: int, random: np.random.Generator) -> Array:
    """Each document's fold. Labels are spread evenly, and copies of a text stay together."""
    _, firsts, text_of = np.unique(_texts(sample), return_index=True, return_inverse=True)
    order = np.lexsort((random.random(len(firsts)), _rarest_labels(sample.labels)[firsts]))
    return (np.argsort(order) % folds)[text_of]


def _texts(sample: Batch) -> Array:
    """With so many groups, hardly any but copies and near copies of a text share one."""
    return group_of(sample.keys, 2**62)


def _rarest_labels(labels: csr_array) -> Array:
    """Each document's rarest label; one past the last label if it has none."""
    sizes = np.where(labels.toarray(), labels.sum(axis=0), np.inf)
    return np.column_stack([sizes, np.full(len(sizes), len(sizes) + 1)]).argmin(axis=1)
