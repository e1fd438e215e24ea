"""Step 3: read a part into batches of clean records, each batch with its inventory."""

import unicodedata
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

import pyarrow as pa

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.file import File
from termsets_spark.corpus.formats.detect import read_file
from termsets_spark.corpus.input import NAME_ENCODING, Input
from termsets_spark.corpus.inventory import INVENTORY, Entry
from termsets_spark.corpus.listing import chosen_half
from termsets_spark.corpus.mesh import read_tree
from termsets_spark.corpus.parts import Part
from termsets_spark.corpus.record import SCHEMA, Bad, Deletion, Found, Half, Omitted, Record
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

T = TypeVar("T")
U = TypeVar("U")

BATCH_ROWS = 8192
BATCH_BYTES = 16 << 20
RAW_KEPT = 100_000

Row = tuple[str, str, str, list[str] | None]
Listed = tuple[Entry, Row | None]  # Only a document has a row.


@dataclass(frozen=True)
class Parsed(Generic[T]):
    """A batch of documents, and the inventory of everything that was found with them."""

    inventory: pa.Table
    documents: T | None  # None if the inventory holds only deletions and skipped records.

    def map(self, transform: Callable[[T], U]) -> "Parsed[U]":
        return Parsed(self.inventory, None if self.documents is None else transform(self.documents))


@dataclass(frozen=True)
class ReadOptions:
    """How to read every part of a corpus. The driver makes it once, with `ReadOptions.of`."""

    settings: CorpusSettings
    half: Half | None
    labelled: bool
    tree: Mapping[str, frozenset[str]] | None

    @staticmethod
    def of(settings: CorpusSettings, half: Half | None, labelled: bool) -> "ReadOptions":
        return ReadOptions(settings, chosen_half(settings, half), labelled, read_tree(settings))


def read_part(part: Part, options: ReadOptions) -> Iterator[Parsed[pa.Table]]:
    """Read a part, holding no more than one batch at a time."""
    entries, rows, size = list[Entry](), list[Row](), 0
    for entry, row in _entries(part, options):
        length = len(row[1]) + len(row[2]) if row else len(entry.raw or "")
        if entries and (len(entries) == BATCH_ROWS or size + length > BATCH_BYTES):
            yield _batch(entries, rows)
            entries, rows, size = [], [], 0
        entries.append(entry)
        size += length
        if row:
            rows.append(row)
    if entries:
        yield _batch(entries, rows)


def _batch(entries: list[Entry], rows: list[Row]) -> Parsed[pa.Table]:
    def table(tuples: list[Any], schema: pa.Schema) -> pa.Table:
        return pa.table(list(zip(*tuples, strict=True)), schema=schema)

    return Parsed(table(entries, INVENTORY), table(rows, SCHEMA) if rows else None)


def _entries(part: Part, options: ReadOptions) -> Iterator[Listed]:
    for file in part.files:
        if file.omitted:
            yield Entry(_printable(file.name), 0, 0, "omitted", reason=file.omitted), None
    wanted = [file for file in part.files if not file.omitted]
    first = 1 + (part.span.records_before if part.span else 0)
    for file, raw in open_each(wanted, options.settings):
        source = Input(file, raw, options.settings, options.half, options.labelled, part.span)
        with reading(str(file)):
            for number, found in enumerate(read_file(source), first):
                yield _entry(found, number, source, options)


def _entry(found: Found, number: int, source: Input, options: ReadOptions) -> Listed:
    if isinstance(found, Record):
        try:
            return _document(found, number, source, options)
        except UnicodeEncodeError:
            found = Bad(found.line, "undecodable bytes", NAME_ENCODING, found.text)
    where = _printable(source.file.name), number, found.line
    if isinstance(found, Deletion):
        return Entry(*where, "deletion", key=found.id), None
    if isinstance(found, Omitted):
        return Entry(*where, "omitted", reason=found.reason), None
    if not options.settings.skip_bad:
        advice = "To set bad records aside, use corpus.skip_bad=true."
        raise source.error(f"{found.reason}. {_printable(found.detail)} {advice}", found.line)
    return Entry(*where, "bad", reason=found.reason, raw=_printable(found.raw[:RAW_KEPT])), None


def _document(record: Record, number: int, source: Input, options: ReadOptions) -> Listed:
    file, title, text = source.file, _clean(record.title), _clean(record.text)
    labels = _labels(record, options.tree)
    content = "\0".join([title, text]).encode()
    if len(content) > options.settings.max_record:
        raise source.too_long(record.line)
    # Digests are only compared between records that share an id, so a checksum is enough.
    digest = zlib.crc32(content) << 31 | len(content)
    id_ = _clean(record.id) if record.id else _made_up_id(file, number, record.id is None)
    "".join([file.name, id_, *(labels or ())]).encode()  # Raises if they hold undecoded bytes.
    policy = record.policy if record.id else "unique"
    key = {"unique": None, "copy": f"{file.half}\0{file.base_name}\0{digest}"}.get(policy, id_)
    entry = Entry(file.name, number, record.line, policy, key, record.version, digest, labels)
    return entry, (id_, title, text, labels)


def _made_up_id(file: File, number: int, none_has_one: bool) -> str:
    """A bare number could be the id of another file's record, or of another record in this one."""
    return str(number) if file.lone and none_has_one else f"{file.name}:{number}"


def _labels(record: Record, tree: Mapping[str, frozenset[str]] | None) -> list[str] | None:
    if record.labels is None:
        return None
    labels = set(map(_clean_label, record.labels))
    if tree is not None:
        labels = {rolled for label in labels for rolled in tree.get(label.casefold(), ())}
    return sorted(labels - {""})


@lru_cache(maxsize=1 << 16)
def _clean_label(label: str) -> str:
    return _clean(label).strip()


def _clean(text: str) -> str:
    """The same text whichever system saved it: composed accents, and line feeds."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def _printable(text: str) -> str:
    """Spell out undecoded bytes, which no file or terminal would take."""
    return text.encode(errors="backslashreplace").decode()
