"""Cut texts at ASCII punctuation and space. A piece that is all ASCII is a word."""

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.kernels import inlined, kernel
from termsets_spark.simd import lowest_bit, nonzero_bits

LONGEST_LEAD = 40
USUAL_LEAD = 12
# So many letters are read at once, and so there is that much room after the last.
_BLOCK = 64
_PLUS, _HASH, _HYPHEN = b"+#-"


@kernel
def cut(source: bytes, bounds: Array, digits: bool, symbols: bool) -> tuple[Array, ...]:
    """The texts in lower case, their pieces' edges, and each text's first piece and lead.

    Piece i runs from `edges[2 * i]` to `edges[2 * i + 1]`.
    """
    letters = np.empty(len(source) + _BLOCK, np.uint8)
    edges = np.empty(len(source) + len(bounds), np.uint32)
    starts, leads = np.zeros(len(bounds), np.int64), np.empty(len(bounds) - 1, np.int64)
    for at in range(np.uint64(len(source))):
        letters[at] = _letter(source[at], digits)
    for document in range(len(leads)):
        room, end = edges[2 * starts[document] :], bounds[document + 1]
        own = room[: _find_edges(letters, bounds[document], end, room)]
        starts[document + 1] = starts[document] + len(own) // 2
        leads[document] = _lead(source, own, end)
        for edge in range(1, len(own) if symbols else 0, 2):
            after = own[np.uint64(edge)]
            sign = source[after] if after < end else 0
            if (sign == _PLUS) | (sign == _HASH) | (sign == _HYPHEN):
                for _ in range(_sign_length(source, letters, own[edge - 1], after, end)):
                    letters[own[edge]] = sign
                    own[edge] += 1
    return letters, edges[: 2 * starts[-1]], starts, leads


@inlined
def _letter(byte: int, digits: bool) -> np.uint8:
    """In lower case, or 0 if it separates words. Unlike a table, this runs on many at once."""
    lower = np.uint8(byte | 32)
    kept = (byte > 127) | (digits & (byte >= 48) & (byte <= 57))
    return lower if (lower >= 97) & (lower <= 122) else np.uint8(byte * kept)


@inlined
def _find_edges(letters: Array, first: int, end: int, edges: Array) -> int:
    """List where a letter follows none or none follows a letter, and count those places."""
    used, inside, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for block in range(first, end + 1, _BLOCK):
        kept = nonzero_bits(letters, block)
        if end - block < _BLOCK:
            kept &= (one << np.uint64(end - block)) - one
        changes, inside = kept ^ (kept << one | inside), kept >> np.uint64(_BLOCK - 1)
        while changes:
            edges[used], used = block + lowest_bit(changes), used + one
            changes &= changes - one
    return int(used)


@inlined
def _sign_length(text: bytes, letters: Array, first: int, at: int, end: int) -> int:
    """How many bytes from `at` are a sign that belongs to the word that begins at `first`.

    A hyphen is a minus only after a capital or a digit, and not where it joins two words.
    """
    sign, before = text[at], text[at - 1]
    length = 2 if at + 1 < end and text[at + 1] == sign else 1
    last = at + length == end
    marked, ends_word = 48 <= before <= 57 or 65 <= before <= 90, last or not letters[at + length]
    if letters[first] <= 57 or (not last and text[at + length] == sign):  # a number, or a rule
        return 0
    if sign == _PLUS:
        return length * (ends_word or marked or length == 2)
    return int(length == 1 and ends_word and (marked or sign == _HASH))


@inlined
def _lead(text: bytes, edges: Array, end: int) -> int:
    """The length of a short first line, or else of a short first sentence, or else the usual."""
    pieces, sentence = len(edges) // 2, 0
    for words in range(1, min(pieces, LONGEST_LEAD) + 1):
        for at in range(edges[2 * words - 1], edges[2 * words] if words < pieces else end):
            if text[at] == 10:
                return words
            if text[at] == 32 and text[at - 1] in (33, 46, 63) and words > 2 and not sentence:
                sentence = words
    return sentence or min(USUAL_LEAD, pieces)
