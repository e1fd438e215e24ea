"""The model folder. docs/model-format.md describes it.

Data files are named after their checksums, and `model.json`, which names them, is replaced last and
in one step. So a folder always holds a whole model: the old one, or the new.
"""

from __future__ import annotations

import io
import json
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from termsets_spark.errors import UserError
from termsets_spark.model.model import Model
from termsets_spark.model.packing import pack, unpack
from termsets_spark.storage.atomic import DRAFT, check_writable, write_files
from termsets_spark.storage.places import (
    absolute,
    entries,
    exists,
    info,
    is_folder,
    is_uri,
    read_bytes,
    reading,
    writing,
)

PRODUCT, FORMAT = "termsets-spark", 1
MANIFEST = "model.json"
# In a store, the link to the version that is being served.
CURRENT = "current"
_DATA_FILE = re.compile(r"(vocabulary|arrays)-([0-9a-f]{8})\.(arrow|npz)")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def check_destination(folder: str | Path) -> None:
    """Refuse a place that holds anything but a model, or that cannot be written."""
    place = absolute(folder)
    with writing(folder):
        if not is_uri(place) and Path(place).name == CURRENT and Path(place).is_symlink():
            raise UserError(f"{folder} belongs to a store, which only `termsets refresh` changes.")
        if exists(place) and not (is_folder(place) and _is_model_or_empty(place)):
            raise UserError(f"{folder} exists and is not a model, so it will not be replaced.")
        check_writable(place)


def save(model: Model, folder: str | Path) -> None:
    """Write a model to a path or URI, whole or not at all."""
    check_destination(folder)
    files = _serialise(model)
    with writing(folder):
        write_files(absolute(folder), files, replaces=_DATA_FILE)


def load(folder: str | Path) -> Model:
    """Open a model, or the current version in a store. No code in the folder is run."""
    while True:
        with reading(str(folder)):
            place = _served(folder)
            if not info(f"{place}/{MANIFEST}").is_file:
                why = f"it has no {MANIFEST}" if is_folder(place) else "there is no such folder"
                raise UserError(f"{folder} is not a model: {why}.")
        manifest = b""
        try:
            manifest = read_bytes(f"{place}/{MANIFEST}")
            return _deserialise(json.loads(manifest), place)
        except UserError:
            raise
        except (OSError, *_MALFORMED) as error:
            if not (isinstance(error, FileNotFoundError) and _moved_on(folder, manifest)):
                raise UserError(
                    f"The model in {folder} is damaged: {error}. Train it again."
                ) from None


def _served(folder: str | Path) -> str:
    """The folder itself, or a store's current version."""
    place = absolute(folder)
    return f"{place}/{CURRENT}" if exists(f"{place}/{CURRENT}/{MANIFEST}") else place


def _moved_on(folder: str | Path, manifest: bytes) -> bool:
    """Whether a writer has put another model there while this one was being read."""
    with suppress(OSError):
        return read_bytes(f"{_served(folder)}/{MANIFEST}") != manifest
    return False


def _is_model_or_empty(place: str) -> bool:
    names = {name for name in entries(place) if name != ".lock" and not name.startswith(DRAFT)}
    try:
        return bool(json.loads(read_bytes(f"{place}/{MANIFEST}"))["product"] == PRODUCT)
    except (FileNotFoundError, *_MALFORMED):
        data = names - {MANIFEST}  # A damaged model has some.
        return names != {MANIFEST} and all(map(_DATA_FILE.fullmatch, data))


def _serialise(model: Model) -> dict[str, bytes]:
    """Each file's content, with the manifest last."""
    header, vocabulary, arrays = pack(model)
    table, archive = io.BytesIO(), io.BytesIO()
    with pa.ipc.new_file(table, vocabulary.schema) as writer:
        writer.write_table(vocabulary)
    np.savez(archive, allow_pickle=False, **arrays)
    parts = {"vocabulary-{:08x}.arrow": table.getvalue(), "arrays-{:08x}.npz": archive.getvalue()}
    files = {name.format(zlib.crc32(content)): content for name, content in parts.items()}
    manifest = {"product": PRODUCT, "format": FORMAT, "files": list(files), **header}
    return files | {MANIFEST: json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"}


def _deserialise(manifest: dict[str, Any], folder: str) -> Model:
    if manifest.get("product") != PRODUCT:
        raise UserError(f"{folder} is not a model: its {MANIFEST} is another program's.")
    if manifest["format"] != FORMAT:
        raise UserError(
            f"The model in {folder} has format {manifest['format']}, and this version reads "
            f"format {FORMAT}. Upgrade termsets-spark."
        )
    table, archive = (_checked(folder, name) for name in manifest["files"])
    vocabulary = pa.ipc.open_file(table).read_all()
    vocabulary.validate(full=True)
    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        return unpack(manifest, vocabulary, dict(arrays))


def _checked(folder: str, name: str) -> bytes:
    match = _DATA_FILE.fullmatch(name)
    if not match:
        raise ValueError(f"{name!r} is not one of a model's files")
    content = read_bytes(f"{folder}/{name}")
    if zlib.crc32(content) != int(match[2], 16):
        raise ValueError(f"{name} does not match its checksum")
    return content
