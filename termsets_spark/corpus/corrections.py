"""Tell a corrected text from another document that happens to have the same id."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any
from zlib import crc32

import numpy as np

from termsets_spark.corpus.inventory import Row, batch_name, id_clash, order
from termsets_spark.corpus.parsed import Parsed
from termsets_spark.engine import Shards

# Each document of a batch as the 64-bit hashes of its words, in order.
Words = Callable[[Any], Sequence[np.ndarray]]
Edit = tuple[Row, Row]
# The file with the later text, the edit's number, whether this is the later text, and its words.
Text = tuple[str, int, bool, np.ndarray]

# From this many words on, an edit leaves some neighbours together and chance does not.
_LONG = 12
# From this many edits in a file on, its texts can be compared with each other's earlier ones.
_MANY = 10


def check_related(batches: Shards[Parsed[Any]], edits: list[Edit], words: Words) -> None:
    """Stop at the first record that would replace an unrelated text."""
    edits = sorted(edits, key=lambda edit: order(edit[1]))
    wanted = defaultdict(list)
    for number, edit in enumerate(edits):
        for is_later, row in enumerate(edit):
            wanted[row["batch"]].append((row["row"], edit[1]["file"], number, bool(is_later)))
    texts = batches.map(partial(_texts, dict(wanted), words))
    if unrelated := texts.regroup(_by_file, _unrelated).reduce(list.__add__):
        earlier, later = edits[min(unrelated)]
        others = f", as do {len(unrelated) - 1:,} other ids" if len(unrelated) > 1 else ""
        where = f"{earlier['file']}, line {earlier['line']}"
        raise id_clash(
            earlier, later, f"the id {later['key']!r} has an unrelated text in {where}{others}."
        )


def _texts(wanted: dict[str, list[Any]], words: Words, batch: Parsed[Any]) -> list[Text]:
    if batch.documents is None or not (rows := wanted.get(batch_name(batch.inventory))):
        return []
    hashes = words(batch.documents.take([row[0] for row in rows]))
    return [
        (file, number, later, each)
        for (_, file, number, later), each in zip(rows, hashes, strict=True)
    ]


def _by_file(texts: list[Text], pieces: int) -> Iterator[list[Text]]:
    return ([t for t in texts if crc32(t[0].encode()) % pieces == piece] for piece in range(pieces))


def _unrelated(pieces: Iterator[list[Text]]) -> list[int]:
    files = defaultdict(list)
    for file, *text in sorted((text for piece in pieces for text in piece), key=lambda t: t[:3]):
        files[file].append(text)
    unrelated = []
    for texts in files.values():
        numbers, _, hashes = zip(*texts, strict=True)
        earlier, later = hashes[::2], hashes[1::2]
        # Texts from one template are all alike, so an edit must be more alike than that.
        own = fmean(map(_shared, earlier, later))
        chance = fmean(map(_shared, earlier, (*later[1:], later[0])))
        templated = len(later) >= _MANY and own - chance < (1 - chance) / 4
        related = map(_are_related, earlier, later)
        unrelated += [
            n for n, is_so in zip(numbers[::2], related, strict=True) if templated or not is_so
        ]
    return unrelated


def _are_related(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether half of the shorter text's words are in the other, and a quarter of its pairs."""
    pairs = (words[:-1] * np.uint64(3) + words[1:] for words in (a, b))
    return _shared(a, b) >= 0.5 and (min(len(a), len(b)) < _LONG or _shared(*pairs) >= 0.25)


def _shared(a: np.ndarray, b: np.ndarray) -> float:
    """The share of the smaller set that is in the other."""
    smaller, larger = sorted((set(a.tolist()), set(b.tolist())), key=len)
    return len(smaller & larger) / len(smaller) if smaller else 1.0
