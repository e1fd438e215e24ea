"""Rows out, as one file or as a folder of Parquet parts. Either appears whole or not at all."""

import csv
import gzip
import io
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
from pyarrow import fs

from termsets_spark.corpus import folder
from termsets_spark.corpus.formats.cells import FORMULA
from termsets_spark.corpus.storage import LOCAL, absolute, find, info, locate, reading
from termsets_spark.engine import Shards
from termsets_spark.errors import UserError

SUFFIXES = (".jsonl", ".csv", ".parquet", ".jsonl.gz", ".csv.gz")


def write(shards: Shards[pa.Table], out: str, schema: pa.Schema) -> int:
    """Write tables of `schema` in order, and return the number of rows."""
    place = absolute(out).rstrip("/")
    tables = shards.map(lambda table: table.select(schema.names).cast(schema))
    with writing(out):
        _check_kind(out, place)
        if out.endswith("/"):
            return folder.write_folder(tables, place, schema)
        with _replacing(place) as stream:
            if _suffix(out) == ".parquet":
                return _write_parquet(tables, stream, schema)
            packed = _suffix(out).endswith(".gz")
            with gzip.GzipFile("", "wb", 6, stream, 0) if packed else nullcontext(stream) as text:
                if _suffix(out).startswith(".jsonl"):
                    return _write_encoded(tables, text, _json_lines)
                text.write(_csv_lines([schema.names]))
                return _write_encoded(tables, text, _csv_table)


def write_file(out: str | Path, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the old one."""
    with writing(str(out)), _replacing(absolute(str(out))) as stream:
        stream.write(content)


def check_output(out: str, source: str) -> None:
    """Refuse now what `write` would refuse after the work, and an output that is input."""
    place = absolute(out).rstrip("/")
    with reading(source):
        root, names = find(source)
    target = _real(place)
    # Resolving each of a million names is slow, so only a lone file is followed as a link.
    real_root = _real(root)
    for name in names:
        file = _real(f"{root}/{name}") if len(names) == 1 else f"{real_root}/{name}"
        if file == target or file.startswith(f"{target}/"):
            raise UserError(f"Writing {out} would overwrite the input. Choose another place.")
    with writing(out):
        _check_kind(out, place)
        system, probe = _beside(place)
        system.open_output_stream(probe).close()
        system.delete_file(probe)


def _real(place: str) -> str:
    return place if "://" in place else os.path.realpath(place)


def _suffix(out: str) -> str:
    for suffix in SUFFIXES:
        if out.lower().endswith(suffix):
            return suffix
    raise UserError(f"{out} must end in {', '.join(SUFFIXES)}, or in / for a folder of Parquet.")


def _check_kind(out: str, place: str) -> None:
    if out.endswith("/"):
        folder.check_replaceable(place)
    elif _suffix(out) and info(place).type == fs.FileType.Directory:
        raise UserError(f"{out} is a folder. End it with / to write Parquet parts into it.")


@contextmanager
def writing(out: str) -> Iterator[None]:
    """Report a failure to write as the user's to mend."""
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise UserError(f"Cannot write {out}: {error}") from error


def _beside(place: str) -> tuple[fs.FileSystem, str]:
    """A hidden, unused name in the same folder, from which a move is one step."""
    system, path = locate(place)
    if system is LOCAL:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    return system, f"{path.rpartition('/')[0]}/.termsets-{uuid.uuid4().hex}"


@contextmanager
def _replacing(place: str) -> Iterator[pa.NativeFile]:
    system, draft = _beside(place)
    try:
        with system.open_output_stream(draft) as stream:
            yield stream
        system.move(draft, locate(place)[1])
    except BaseException:
        with suppress(OSError):
            system.delete_file(draft)
        raise


def _write_parquet(tables: Iterable[pa.Table], stream: pa.NativeFile, schema: pa.Schema) -> int:
    import pyarrow.parquet as pq

    rows = 0
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table)
            rows += len(table)
    return rows


def _write_encoded(
    tables: Shards[pa.Table], stream: Any, encode: Callable[[pa.Table], bytes]
) -> int:
    """The workers encode, and the driver only copies bytes."""
    rows = 0
    for count, data in tables.map(lambda table: (len(table), encode(table))):
        stream.write(data)
        rows += count
    return rows


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(_values(column.combine_chunks()) for column in table.columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    """A column as Python values. Maps and lists are converted flat, which is many times faster."""
    is_map = pa.types.is_map(column.type)
    if is_map:
        flat = list(zip(column.keys.to_pylist(), column.items.to_pylist(), strict=True))
    elif pa.types.is_list(column.type):
        flat = column.values.to_pylist()
    else:
        return column.to_pylist()
    container = dict if is_map else list
    spans = zip(pairwise(column.offsets.to_pylist()), column.is_valid().to_pylist(), strict=True)
    return [container(flat[start:stop]) if valid else None for (start, stop), valid in spans]


def _json_lines(table: pa.Table) -> bytes:
    names, dump = table.column_names, partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE)
    return b"".join(dump(dict(zip(names, row, strict=True))) for row in _rows(table))


def _csv_table(table: pa.Table) -> bytes:
    return _csv_lines(map(_csv_cell, row) for row in _rows(table))


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return orjson.dumps(value).decode()
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
