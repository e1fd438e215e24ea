"""A folder of Parquet parts, which the workers write themselves."""

import operator
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa

from termsets_spark.corpus import manifest
from termsets_spark.corpus.storage import LOCAL, below, info, locate
from termsets_spark.engine import Shards
from termsets_spark.errors import UserError


def check_replaceable(place: str) -> None:
    """Refuse a place that holds anything but an earlier output."""
    names = below(place) if not info(place).is_file else [place]
    if names and [name for name in names if not manifest.PART.fullmatch(name)] != [manifest.NAME]:
        raise UserError(
            f"{place} holds something other than an earlier output. Choose a new place."
        )


def write_folder(tables: Shards[pa.Table], place: str, schema: pa.Schema) -> int:
    """Write one part for each table in a hidden folder, and then put them all in place."""
    run = uuid.uuid4().hex[:12]
    draft = f"{place.rpartition('/')[0]}/.termsets-{run}"
    system, draft_path = locate(draft)
    system.create_dir(f"{draft_path}/attempts")
    # Each attempt of a task writes a file of its own, and only those reported back are kept.
    written = tables.map(partial(_write_part, f"{draft}/attempts")).cache()
    try:
        rows = written.map(operator.itemgetter(1)).reduce(operator.add) or 0
        attempts = list(written) or [_write_part(f"{draft}/attempts", schema.empty_table())]
        parts = {path: f"part-{n:05}-{run}.parquet" for n, (path, _) in enumerate(attempts)}
        check_replaceable(place)
        (_swap_in if system is LOCAL else _copy_in)(parts, draft, place)
        return rows
    finally:
        written.release()
        with suppress(OSError):
            system.delete_dir(draft_path)


def _write_part(folder: str, table: pa.Table) -> tuple[str, int]:
    import pyarrow.parquet as pq

    system, path = locate(f"{folder}/{uuid.uuid4().hex}")
    pq.write_table(table, path, filesystem=system, compression="zstd")
    return path, len(table)


def _swap_in(parts: dict[str, str], draft: str, place: str) -> None:
    """On a disk, a finished folder is renamed."""
    new, old, target = Path(draft, "new"), Path(draft, "old"), Path(place)
    new.mkdir()
    for path, name in parts.items():
        Path(path).rename(new / name)
    manifest.save(str(new), list(parts.values()))
    if target.exists():
        target.rename(old)
    try:
        new.rename(target)
    except BaseException:
        if old.exists():
            old.rename(target)
        raise


def _copy_in(parts: dict[str, str], draft: str, place: str) -> None:
    """An object store renames no folders. There, saving the manifest is the one step."""
    system, folder = locate(place)
    earlier = set(below(place))
    if not earlier:
        manifest.save(place, [])
    for path, name in parts.items():
        system.move(path, f"{folder}/{name}")
    manifest.save(place, list(parts.values()))
    for name in earlier - {manifest.NAME}:
        system.delete_file(f"{folder}/{name}")
