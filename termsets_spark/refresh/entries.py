"""Documents without their words: enough to resolve, split and compare a corpus in little memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array, starts_of
from termsets_spark.corpus.inventory import label_counts
from termsets_spark.corpus.parsed import Parsed
from termsets_spark.refresh.documents import Documents
from termsets_spark.text.copies import Signed, signatures_of
from termsets_spark.text.keys import hash_runs, labelled_keys
from termsets_spark.text.summary import Summary
from termsets_spark.text.tokens import Tokens


@dataclass(frozen=True)
class Entries:
    """Some rows of one pack, with the labels that they have in the corpus."""

    pack: Callable[[], Parsed[Documents]]  # reads it
    labels: pa.Array
    rows: Array
    hashes: Array  # as in `Documents`
    signatures: Array  # to find near copies by
    leads: Array
    lengths: Array

    @classmethod
    def of(cls, pack: Callable[[], Parsed[Documents]], documents: Documents) -> Entries:
        rows, lengths = np.arange(len(documents)), np.diff(documents.starts)
        hashes, signatures = documents.hashes, signatures_of(documents)
        labels = documents.labels.take(rows)  # A copy, so that the pack's bytes can be freed.
        return cls(pack, labels, rows, hashes, signatures, documents.leads, lengths)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def texts(self) -> Array:
        """Their `text_keys`."""
        return self.hashes[:, 0].byteswap()

    def keys(self) -> Array:
        """Equal for documents that teach a model the same."""
        return labelled_keys(self.texts, self.labels, self.leads)

    def take(self, rows: Any) -> Entries:
        pack, labels, *arrays = vars(self).values()
        return Entries(pack, labels.take(rows), *(array[rows] for array in arrays))

    def only(self, wanted: Array) -> Entries:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def documents(self) -> Documents:
        """Read them."""
        whole = self.pack().documents
        assert whole is not None
        if 2 * len(self) < len(whole) or (np.diff(self.rows) <= 0).any():
            return replace(whole.take(self.rows), labels=self.labels)
        # Most of a pack is far quicker to cut out if the words that it does not use may stay.
        wanted = np.repeat(np.bincount(self.rows, minlength=len(whole)) > 0, np.diff(whole.starts))
        runs = whole.stream[wanted], starts_of(self.lengths), self.leads
        vectors = {digest: rows[self.rows] for digest, rows in whole.embeddings.items()}
        return Documents(self.labels, whole.spellings, *runs, self.hashes, embeddings=vectors)

    def tokens(self) -> Tokens:
        return self.documents().tokens()

    def word_hashes(self) -> list[Array]:
        """Each document as the hashes of its words."""
        tokens = self.tokens()
        return np.split(hash_runs(*tokens.spellings)[tokens.stream], tokens.starts[1:-1])

    def signed(self) -> Signed:
        return self.texts, self.signatures


def summary_of(labelled: Sequence[Entries]) -> Summary:
    """Counted at once, since adding up thousands of labels batch by batch is slow."""
    labels = pa.concat_arrays([batch.labels for batch in labelled])
    lengths = np.concatenate([batch.lengths for batch in labelled])
    sizes, empty = Counter(labels.value_lengths().to_numpy().tolist()), int((lengths == 0).sum())
    return Summary(len(labels), 0, empty, int(lengths.sum()), label_counts(labels), sizes)
