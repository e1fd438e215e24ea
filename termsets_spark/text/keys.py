"""Keys drawn from content. They fix documents' order and folds, whatever the partitioning."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, look_up, starts_of
from termsets_spark.kernels import kernel
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import Tokens

# A document's key ends in 20 bits for its labels. The 20 before those decide its fold.
_LABEL_BITS, _GROUP_MASK = np.uint64(20), np.uint64((1 << 20) - 1 << 20)


def hash_strings(strings: pa.Array) -> Array:
    """A stable 64-bit hash of each string."""
    return hash_runs(*Strings.of(strings))


def text_keys(tokens: Tokens) -> Array:
    """Equal for documents with the same words in the same order."""
    return hash_runs(look_up(hash_runs(*tokens.spellings), tokens.stream), tokens.starts)


def document_keys(tokens: Tokens) -> Array:
    """The text's key, with low bits that also tell apart copies labelled differently."""
    # An encoder reads punctuation too, so the same words may have different vectors.
    vectors = [np.square(v, dtype=np.int32).sum(axis=1) for v in tokens.embeddings.values()]
    return labelled_keys(text_keys(tokens), tokens.labels, tokens.leads, *vectors)


def labelled_keys(texts: Array, labels: pa.Array, *more: Array) -> Array:
    """`document_keys`, from the texts' keys and whatever else tells copies apart."""
    lengths = pc.list_value_length(labels).fill_null(0).to_numpy()
    named = hash_runs(hash_strings(labels.flatten()), starts_of(lengths))
    parts = np.column_stack([part.astype(np.uint64) for part in (texts, named, *more)])
    whole = hash_runs(parts.ravel(), np.arange(len(texts) + 1) * parts.shape[1])
    return (texts >> _LABEL_BITS << _LABEL_BITS) | (whole >> np.uint64(64) - _LABEL_BITS)


def group_of(keys: Array, count: int) -> Array:
    """Divide documents evenly into `count` groups. Copies of a text always share a group."""
    return (((keys & _GROUP_MASK) >> _LABEL_BITS) % np.uint64(count)).astype(np.int64)


def with_group(keys: Array, others: Array) -> Array:
    """The keys, changed so that each falls in the same group as the other's."""
    return keys & ~_GROUP_MASK | others & _GROUP_MASK


def text_part(keys: Array) -> Array:
    """What a text's key and its documents' keys have in common."""
    return keys >> _LABEL_BITS


def key_limit(share: float) -> np.uint64:
    """The key that this share of all documents does not exceed: a repeatable random sample."""
    return np.uint64(min(int(share * 2**64), 2**64 - 1))


@kernel
def hash_runs(values: Array | bytes, starts: Array) -> Array:
    hashes = np.empty(len(starts) - 1, np.uint64)
    odd, half = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for run in range(len(hashes)):
        state = odd
        for at in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            state = (state ^ np.uint64(values[at])) * odd
            state ^= state >> half
        state *= odd
        hashes[run] = state ^ (state >> half)
    return hashes
