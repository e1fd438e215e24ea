"""Split documents into lower-case words.

Kernels cut them into pieces, and find the distinct ones. Only those that hold other characters than
ASCII reach Python, once each.
"""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, flat, look_up, ranges, starts_of
from termsets_spark.kernels import kernel
from termsets_spark.settings.method import Splitting
from termsets_spark.text.distinct import distinct
from termsets_spark.text.pieces import cut
from termsets_spark.text.strings import Strings

_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
)


@dataclass(frozen=True)
class Tokens:
    """A batch of documents as runs of words. It depends on no vocabulary."""

    labels: pa.Array  # a list of names per document; null where they are unknown
    spellings: Strings  # the batch's distinct words
    stream: Array  # every token, as a position among those
    starts: Array  # (documents + 1,) each document's run in `stream`
    leads: Array  # (documents,) how many tokens form the title, or stand in for one
    # With `text.encoder`: the texts until it has read them, and then their vectors, by its digest.
    texts: pa.Array | None = field(default=None, kw_only=True)
    embeddings: dict[str, Array] = field(default_factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.leads)

    @property
    def words(self) -> pa.Array:
        return self.spellings.arrow()

    def joined(self) -> Array:
        """For each token, whether the next one continues the same title or body."""
        joined = np.ones(len(self.stream) + 1, np.bool_)
        joined[self.starts - 1] = joined[self.starts[:-1] + self.leads - 1] = False
        return joined[:-1]

    def labelled(self) -> Tokens:
        """The documents whose labels are known."""
        return self.take(np.flatnonzero(self.labels.is_valid())) if self.labels.null_count else self

    def take(self, rows: Any, longest: int | None = None) -> Tokens:
        """These documents alone, or their first tokens."""
        rows = np.asarray(rows, np.int64)
        lengths = np.diff(self.starts)[rows].clip(0, longest)
        stream = self.stream[ranges(self.starts[rows], lengths)]
        used = np.bincount(stream, minlength=len(self.words)) > 0
        renumber = np.cumsum(used, dtype=np.int32) - 1
        return Tokens(
            self.labels.take(rows),
            Strings.of(self.words.filter(used)),
            renumber[stream],
            starts_of(lengths),
            np.minimum(self.leads[rows], lengths),
            texts=None if self.texts is None else self.texts.take(rows),
            embeddings={digest: vectors[rows] for digest, vectors in self.embeddings.items()},
        )


def concatenate(batches: Sequence[Tokens]) -> Tokens:
    """One batch of all these documents' words and labels, without an encoder's texts or vectors."""
    words = pc.dictionary_encode(pa.concat_arrays([batch.words for batch in batches]))
    renumber, firsts = (
        words.indices.to_numpy(),
        starts_of(np.array([len(b.words) for b in batches])),
    )
    streams = [look_up(renumber[at:], b.stream) for at, b in zip(firsts, batches, strict=False)]
    return Tokens(
        pa.concat_arrays([batch.labels for batch in batches]),
        Strings.of(words.dictionary),
        np.concatenate(streams),
        starts_of(np.concatenate([np.diff(batch.starts) for batch in batches])),
        np.concatenate([batch.leads for batch in batches]),
    )


def tokenise(records: pa.Table, splitting: Splitting) -> Tokens:
    return tokenise_texts(texts_of(records), splitting, flat(records["labels"]))


def texts_of(records: pa.Table) -> pa.Array:
    """The title becomes the document's first line."""
    titles = pc.replace_substring(records["title"], "\n", " ")
    return flat(pc.binary_join_element_wise(titles, records["text"], "\n"))


def tokenise_texts(
    texts: list[str] | pa.Array, splitting: Splitting, labels: pa.Array | None = None
) -> Tokens:
    """Tokenise plain strings. Without `digits`, a digit separates words as punctuation does.

    With `symbols`, a sign stays with the word that it ends, as in C++, C# and HER2−.
    """
    source = Strings.of(texts)
    letters, bounds, stream, starts, leads = _numbered_pieces(*source, *splitting[:2])
    words = Strings(letters.tobytes(), bounds)
    if not words.letters.isascii():
        words, stream, moved = _split_further(words.arrow(), stream, splitting)
        starts, leads = moved[starts], moved[starts[:-1] + leads] - moved[starts[:-1]]
    labels = _no_labels(len(texts)) if labels is None else labels
    unread = source.arrow() if splitting.encoder else None
    return Tokens(labels, words, stream, starts, leads, texts=unread)


@kernel
def _numbered_pieces(
    source: bytes, bounds: Array, digits: bool, symbols: bool
) -> tuple[Array, ...]:
    letters, edges, starts, leads = cut(source, bounds, digits, symbols)
    spelt, ends, stream = distinct(letters, edges)
    return spelt, ends, stream, starts, leads


@functools.lru_cache(8)
def _no_labels(documents: int) -> pa.Array:
    return pa.nulls(documents, pa.list_(pa.string()))


def _split_further(
    pieces: pa.Array, stream: Array, splitting: Splitting
) -> tuple[Strings, Array, Array]:
    """Replace pieces by their words. Also gives each old position's place in the new stream."""
    plain = pc.string_is_ascii(pieces).to_numpy(zero_copy_only=False)
    folded = [normalised(piece, splitting) for piece in pieces.filter(~plain).to_pylist()]
    parts = [unicode_words(piece, splitting) for piece in folded]
    found = pa.array([word for part in parts for _, word in part], pa.string())
    encoded = pc.dictionary_encode(pa.concat_arrays([pieces.filter(plain), found]))
    lengths, firsts = np.ones(len(pieces), np.int32), np.cumsum(plain, dtype=np.int32) - 1
    lengths[~plain] = [len(part) for part in parts]
    firsts[~plain] = plain.sum() + starts_of(lengths[~plain])[:-1]
    grown = look_up(lengths, stream)
    positions = ranges(look_up(firsts, stream), grown)
    stream = look_up(encoded.indices.to_numpy(), positions)
    return Strings.of(encoded.dictionary), stream, starts_of(grown)


def normalised(piece: str, splitting: Splitting) -> str:
    """In one case and one spelling, without the characters that do not show."""
    shown = _patterns(splitting.digits, splitting.symbols)[0].sub("", piece)
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKC", shown).casefold())


def unicode_words(folded: str, splitting: Splitting) -> list[tuple[int, str]]:
    """Runs of letters and single emoji, each with its offset.

    Scripts without spaces give characters and their pairs.
    """
    words: list[tuple[int, str]] = []
    for match in _patterns(splitting.digits, splitting.symbols)[1].finditer(folded):
        at, (unspaced, spaced) = match.start(), match.groups("")
        if spaced:
            words.append((at, spaced.replace("−", "-")))
        for first in range(len(unspaced)):
            grams = dict.fromkeys([unspaced[first], unspaced[first : first + 2]])
            words += ((at + first, gram) for gram in grams)
    return words


@functools.cache
def _patterns(digits: bool, symbols: bool) -> tuple[Any, Any]:
    import regex

    letter = r"[\p{L}\p{M}\p{N}]" if digits else r"[\p{L}\p{M}]"
    unspaced = rf"[[{_UNSPACED}]--[\p{{P}}\p{{S}}\p{{Z}}\p{{N}}\p{{scx=Latin}}]]"
    run = f"[{letter}--{unspaced}]+"
    signed = rf"(?=\p{{L}}){run}+(?:\+\+?|[#−-](?!{letter}))|" * symbols
    word = rf"({unspaced}+)|({signed}{run}|\p{{Extended_Pictographic}})"
    # Normalising sorts accents in quadratic time. No language puts 30 on a letter (UAX #15).
    unseen, accent = r"\u00ad\u2060\ufe0f\u2122", r"\p{M}\uff9e\uff9f"
    ignored = f"[{unseen}]|[{accent}](?<=[{accent}{unseen}]{{31}})"
    return regex.compile(ignored), regex.compile(word, regex.VERSION1)
