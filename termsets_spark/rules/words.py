"""Words as a search engine indexes them: those of SQLite FTS5's default tokeniser, unicode61.

ASCII text is cut here. SQLite itself splits the distinct pieces that hold anything else.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import flat, look_up, ranges, starts_of
from termsets_spark.errors import UserError
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import Tokens, concatenate

# ASCII letters in lower case, and a space for whatever separates words.
_BYTES = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256)).lower()
# Bytes of text. Splitting takes ten times as many.
_AT_ONCE = 2 << 20


def search_tokens(records: pa.Table) -> Tokens:
    """Tokenise records. A lead is the real title, and words keep their accents."""
    step = max(len(records) * _AT_ONCE // max(records.nbytes, 1), 1)
    firsts = range(0, max(len(records), 1), step)
    return concatenate([_tokenise(records.slice(first, step)) for first in firsts])


def _tokenise(records: pa.Table) -> Tokens:
    count = len(records)
    fields = pa.concat_arrays([flat(records["title"]), flat(records["text"])])
    source, bounds = Strings.of(fields.take(np.arange(2 * count).reshape(2, -1).T.ravel()))
    split = pc.ascii_split_whitespace(Strings(source.translate(_BYTES), bounds).arrow())
    pieces = pc.dictionary_encode(split.flatten())
    parts = _split(pieces.dictionary.to_pylist(), "unicode61 remove_diacritics 0")
    lists, stream = pa.array(parts, pa.list_(pa.string())), pieces.indices.to_numpy()
    words, firsts = pc.dictionary_encode(lists.flatten()), lists.offsets.to_numpy()
    lengths = look_up(np.diff(firsts), stream)
    stream = look_up(words.indices.to_numpy(), ranges(look_up(firsts, stream), lengths))
    edges = starts_of(lengths)[split.offsets.to_numpy()]
    leads = edges[1::2] - edges[:-1:2]
    spellings = Strings.of(words.dictionary)
    return Tokens(flat(records["labels"]), spellings, stream, edges[::2].copy(), leads)


def indexed(words: Sequence[str]) -> list[str]:
    """Each word as the index holds it, which is without the accents of Latin letters."""
    return ["".join(parts) for parts in _split(words, "unicode61")]


def _split(pieces: Sequence[str], tokeniser: str) -> list[list[str]]:
    parts = [[piece] if piece and piece.isascii() else [] for piece in pieces]
    if others := [(at, piece) for at, piece in enumerate(pieces) if not piece.isascii()]:
        with closing(sqlite3.connect(":memory:")) as db:
            if not db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]:
                raise UserError("Queries for text that is not ASCII need a SQLite with FTS5.")
            # SQLite cuts a word at 32 KB, even in the middle of a character.
            db.text_factory = lambda word: word.decode(errors="ignore")
            db.execute(f"CREATE VIRTUAL TABLE d USING fts5(piece, tokenize='{tokeniser}')")
            db.execute("CREATE VIRTUAL TABLE words USING fts5vocab(d, instance)")
            db.executemany("INSERT INTO d(rowid, piece) VALUES (?, ?)", others)
            for at, word in db.execute("SELECT doc, term FROM words ORDER BY doc, offset"):
                parts[at].append(word)
    return parts
