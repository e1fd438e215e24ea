"""The training documents that formulas are judged on, and their folds."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, best_first
from termsets_spark.errors import UserError
from termsets_spark.text.block import Block
from termsets_spark.text.keys import key_limit, lots
from termsets_spark.train.budget import Budget
from termsets_spark.train.corpus import Corpus

_BYTES_A_TOKEN = 64


def gather(corpus: Corpus) -> Block:
    """A fair sample on the driver, with the commonest labels only."""
    census, options = corpus.census, corpus.settings.evolve
    common = np.sort(best_first(census.positives, options.labels))
    wanted = max(options.documents, options.final_documents) / census.documents
    limit = key_limit(min(wanted, Budget.of(corpus.settings).size / _BYTES_A_TOKEN / census.tokens))

    def lowest(block: Block) -> list[Block]:
        labels = block.labels[:, common]
        # A document that lost all its labels would pass for one that has none.
        fair = (labels.sum(axis=1) > 0) | (block.labels.sum(axis=1) == 0)
        rows = np.flatnonzero(fair & (block.keys <= limit))
        return [Block(block.keys, labels, block.counts).take(rows)]

    sample = Block.stack(corpus.blocks.map(lowest).reduce(list.__add__) or [])
    if len(np.unique(_texts(sample))) < 2 * options.folds:
        raise UserError(
            f"Evolving needs at least {2 * options.folds} different training documents, "
            "and train.memory enough to hold them."
        )
    return sample


def subset(sample: Block, size: int, random: np.random.Generator) -> Block:
    """Some documents, more readily those of rare labels, on which macro F1 turns."""
    positives = np.append(sample.labels.sum(axis=0), len(sample))
    waits = random.exponential(np.sqrt(positives[_rarest_labels(sample.labels)]))
    return sample.take(np.sort(best_first(-waits, size)))


def deal(sample: Block, folds: int, random: np.random.Generator) -> Array:
    """Each document's fold. Labels are spread evenly, and copies of a text stay together."""
    _, firsts, text_of = np.unique(_texts(sample), return_index=True, return_inverse=True)
    order = np.lexsort((random.random(len(firsts)), _rarest_labels(sample.labels)[firsts]))
    return (np.argsort(order) % folds)[text_of]


def _texts(sample: Block) -> Array:
    """With so many lots, only copies of a text share one."""
    return lots(sample.keys, 2**62)


def _rarest_labels(labels: csr_array) -> Array:
    """Each document's rarest label; one past the last label if it has none."""
    sizes = np.where(labels.toarray(), labels.sum(axis=0), np.inf)
    return np.column_stack([sizes, np.full(len(sizes), len(sizes) + 1)]).argmin(axis=1)
