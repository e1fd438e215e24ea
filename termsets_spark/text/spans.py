"""Where each token stands in its text."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, ranges, starts_of
from termsets_spark.kernels import kernel
from termsets_spark.settings.method import Splitting
from termsets_spark.text.pieces import cut
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import normalised, unicode_words


def token_spans(texts: pa.Array, splitting: Splitting) -> Array:
    """(tokens, 2) offsets in code points, so that `text[start:end]` is the token as typed."""
    source = Strings.of(texts)
    letters, edges, starts, _ = cut(*source, splitting.digits, splitting.symbols)
    spans = _in_characters(*source, edges, starts).reshape(-1, 2)
    mixed = np.flatnonzero(spans[:, 1] - spans[:, 0] < edges[1::2] - edges[::2])
    if not len(mixed):
        return spans
    pieces_and_gaps = Strings(letters[: edges[-1]].tobytes(), edges).arrow()
    distinct = pc.dictionary_encode(pieces_and_gaps.take(2 * mixed))
    inner = [_within(piece, splitting) for piece in distinct.dictionary.to_pylist()]
    sizes, which = np.array(list(map(len, inner))), distinct.indices.to_numpy()
    offsets = np.array(list(itertools.chain.from_iterable(inner)), np.int32).reshape(-1, 2)
    words = np.ones(len(spans), np.int64)
    words[mixed] = sizes[which]
    spans, split = spans.repeat(words, axis=0), ranges(starts_of(words)[mixed], words[mixed])
    spans[split] = spans[split, :1] + offsets[ranges(starts_of(sizes)[which], words[mixed])]
    return spans


def _within(piece: str, splitting: Splitting) -> list[tuple[int, int]]:
    """The spans of a piece's words. Folding changes lengths, as from ß to ss."""
    import regex

    letters = [
        match.span()
        for match in regex.finditer(r"\X", piece)
        for _ in normalised(match[0], splitting)
    ]
    folded = normalised(piece, splitting)
    if len(letters) != len(folded):  # letters have merged, and no word can be told apart
        letters = [(0, len(piece))] * len(folded)
    words = unicode_words(folded, splitting)
    return [(letters[at][0], letters[at + len(word) - 1][1]) for at, word in words]


@kernel
def _in_characters(source: bytes, bounds: Array, edges: Array, starts: Array) -> Array:
    """The edges, as offsets in their own texts."""
    offsets = np.empty(len(edges), np.int32)
    for document in range(len(starts) - 1):
        at, offset = np.uint64(bounds[document]), 0
        for edge in range(2 * starts[document], 2 * starts[document + 1]):
            while at < edges[edge]:
                offset += source[at] >> 6 != 2  # bytes from 128 to 191 continue a character
                at += np.uint64(1)
            offsets[edge] = offset
    return offsets
