"""Step 4: read a part into batches of clean records, each batch with its inventory."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa

from termsets_spark.corpus.formats.detect import read_file
from termsets_spark.corpus.input import UNDECODED, Input, advice
from termsets_spark.corpus.kept import kept_cells
from termsets_spark.corpus.mesh import rolled_up
from termsets_spark.corpus.options import ReadOptions
from termsets_spark.corpus.parsed import FOUND, Parsed, parsed
from termsets_spark.corpus.parts import Part
from termsets_spark.corpus.record import (
    BATCH_BYTES,
    BATCH_ROWS,
    SCHEMA,
    Bad,
    Deletion,
    EmptyRow,
    Found,
    LabelIds,
    Omitted,
    Reading,
    Record,
    Records,
)
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

RAW_KEPT = 100_000


def read_part(part: Part, options: ReadOptions) -> Iterator[Parsed[pa.Table]]:
    """Read a part, holding no more than one batch at a time."""
    lone, settings = any(file.lone for file in part.files), options.settings
    for table in _tables(part, options):
        step = math.ceil(len(table) / part.shares)
        for first in range(0, len(table), step):
            yield parsed(table.slice(first, step), lone, settings)


def _tables(part: Part, options: ReadOptions) -> Iterator[pa.Table]:
    held, count, size = list[Any](), 0, 0
    for rows, documents, length in _found(part, options):
        if held and (count + documents > BATCH_ROWS or size + length > BATCH_BYTES):
            yield _table(held, options.settings)
            held, count, size = [], 0, 0
        held.append(rows)
        count, size = count + documents, size + length
    if held:
        yield _table(held, options.settings)


def _found(part: Part, options: ReadOptions) -> Iterator[tuple[Any, int, int]]:
    """Rows of `FOUND`, as a tuple or as a table, each time with their documents and size."""
    for file in part.files:
        if file.omitted:
            yield _other(_printable(file.name), 0, Omitted(0, file.omitted))
    last = None
    for source in options.inputs([file for file in part.files if not file.omitted], part.span):
        file, number = source.file, 1 + (part.span.records_before if part.span else 0)
        name, copy_key = _printable(file.name), f"{file.half}\0{file.base_name}\0"
        with reading(str(file)):
            items = read_file(source)
            for item in rolled_up(items, options.tree) if options.tree else items:
                if isinstance(item, Record):
                    line, id_, title, text, labels, policy, version, _ = item
                    key = copy_key if policy == "copy" else None
                    row = name, number, line, policy, version, id_, title, text, labels, key
                    kept = _kept(item, source) if options.settings.keep else None
                    size = len(title) + len(text) + sum(map(len, filter(None, kept or ())))
                    yield (*row, None, None, kept), 1, size
                    number += 1
                elif isinstance(item, Records):
                    yield _numbered(name, number, item), len(item.table), item.table.nbytes
                    number += len(item.table)
                elif isinstance(item, EmptyRow):
                    number += 1
                elif isinstance(item, Bad) and not options.settings.skip_bad:
                    raise _refusal(item, items, number - 1, source)
                elif not (file.style and isinstance(item, Reading) and item == last):
                    yield _other(name, number, item)
                    last = item if isinstance(item, Reading) else last
                    number += isinstance(item, Bad | Deletion | Omitted) and not _is_heading(item)


def _kept(record: Record, source: Input) -> list[str | None]:
    try:
        return kept_cells(record, source.settings.keep)
    except KeyError as name:
        raise source.error(
            f"there is no column {name} to keep. This format has {', '.join(SCHEMA.names)}."
        ) from None


def _is_heading(item: Found) -> bool:
    return isinstance(item, Omitted) and item.name is not None


def _other(file: str, number: int, item: Found) -> tuple[tuple[Any, ...], int, int]:
    """What is not a document. Skipped records count towards a batch's rows, and notes do not."""
    row: dict[str, Any] = {"file": file, "number": number, "line": 0, "version": 0}
    match item:
        case Deletion(line, id_, version):
            row |= {"kind": "deletion", "line": line, "key": id_, "version": version}
        case Omitted(line, reason, name):
            row |= {"kind": "omitted", "line": line, "reason": reason, "raw": name}
        case Bad(line, reason, _, raw):
            row |= {
                "kind": "bad",
                "line": line,
                "reason": reason,
                "raw": _printable(raw[:RAW_KEPT]),
            }
        case Reading(settings):
            row |= {"kind": "reading", "raw": json.dumps(settings)}
        case LabelIds(ids):
            row |= {"kind": "label ids", "raw": json.dumps(ids)}
    is_note = isinstance(item, Reading | LabelIds)
    return tuple(map(row.get, FOUND.names)), not is_note, len(row.get("raw") or "")


def _numbered(file: str, number: int, records: Records) -> pa.Table:
    steps = np.arange(len(records.table))
    same = {"file": file, "kind": "same", "version": 0} | dict.fromkeys(
        ("key", "reason", "raw", "kept")
    )
    columns = {name: pa.repeat(cell, len(steps)) for name, cell in same.items()}
    columns |= {"number": number + steps, "line": records.line + steps}
    columns |= dict(zip(SCHEMA.names, records.table.columns, strict=True))
    return pa.table(columns).select(FOUND.names).cast(FOUND)


def _refusal(bad: Bad, rest: Iterable[Found], before: int, source: Input) -> UserError:
    """Setting bad records aside is advised only where most records are sound."""
    after: list[Found] = []
    with suppress(UserError):
        after.extend(islice(rest, 100))
    balance = before + sum(isinstance(x, Record | Records) - isinstance(x, Bad) for x in after)
    remedy = f" The rows fit with {bad.remedy}" if bad.remedy else ""
    if not remedy and balance >= 1:
        remedy = f" To set such records aside, use {advice(skip_bad=True)}"
    return source.error(f"{bad.reason}. {_printable(bad.detail)}{remedy}", bad.line)


def _table(held: list[Any], settings: CorpusSettings) -> pa.Table:
    tables = []
    for kind, group in groupby(held, type):
        run = list(group)
        try:
            tables += [_from_rows(run)] if kind is tuple else run
        except UnicodeEncodeError:
            tables.append(_from_rows([_decodable(row, settings) for row in run]))
    return pa.concat_tables(tables)


def _from_rows(rows: list[tuple[Any, ...]]) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), schema=FOUND)


def _decodable(row: tuple[Any, ...], settings: CorpusSettings) -> tuple[Any, ...]:
    """The row, or a bad record in its place if it holds bytes that its encoding does not have."""
    cells = dict(zip(FOUND.names, row, strict=True))
    listed = *(cells["labels"] or ()), *(cells["kept"] or ())
    if not any(UNDECODED.search(str(cell)) for cell in (*row, *listed)):
        return row
    bad = Bad(cells["line"], "undecodable bytes", "", cells["text"] or "")
    if not settings.skip_bad:
        where = f"{cells['file']}, line {bad.line}"
        raise UserError(f"{where}: a cell or the file's name is not UTF-8. Save it as UTF-8.")
    return _other(cells["file"], cells["number"], bad)[0]


def _printable(text: str) -> str:
    """Spell out undecoded bytes, which no file or terminal would take."""
    return text.encode(errors="backslashreplace").decode()
