"""The model folder. docs/model-format.md describes it.

Data files are named after their checksums, and `model.json`, which names them, is replaced last and
in one step. So a folder always holds a whole model: the old one, or the new.
"""

from __future__ import annotations

import io
import json
import os
import re
import shutil
import uuid
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from termsets_spark.errors import UserError
from termsets_spark.model.model import Model
from termsets_spark.model.packing import pack, unpack

PRODUCT, FORMAT = "termsets-spark", 1
MANIFEST = "model.json"
# In a store, the link to the version that is being served.
CURRENT = "current"
_DATA_FILE = re.compile(r"(vocabulary|arrays)-([0-9a-f]{8})\.(arrow|npz)")


def check_destination(folder: Path) -> None:
    """Refuse a place that holds anything but a model, or that cannot be written."""
    try:
        if folder.is_symlink() and folder.name == CURRENT:
            raise UserError(f"{folder} belongs to a store, which only `termsets refresh` changes.")
        if folder.exists() and not (
            folder.is_dir() and (_is_model(folder) or not any(folder.iterdir()))
        ):
            raise UserError(f"{folder} exists and is not a model, so it will not be replaced.")
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    except OSError as error:
        raise UserError(f"Cannot write {folder}: {error}") from None
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"Cannot write {folder}: {nearest} is not a folder that you can write to.")


def save(model: Model, folder: Path) -> None:
    """Write a model, whole or not at all."""
    from filelock import FileLock

    check_destination(folder)
    files = _serialise(model)
    replacing = folder.is_dir() and any(folder.iterdir())
    draft = (folder if replacing else folder.resolve().parent) / f".termsets-{uuid.uuid4().hex}"
    try:
        draft.mkdir(parents=True)
        for name, content in files.items():
            with (draft / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if not replacing:
            draft.replace(folder.resolve())
            return
        with FileLock(folder / ".lock"):  # or one writer could delete another's files
            for name in files:
                (draft / name).replace(folder / name)
            for old in folder.iterdir():
                if _DATA_FILE.fullmatch(old.name) and old.name not in files:
                    old.unlink()
    except OSError as error:
        raise UserError(f"Cannot write {folder}: {error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def load(folder: str | Path) -> Model:
    """Open a model, or the current version in a store. No code in the folder is run."""
    folder = Path(folder)
    while True:
        place = (folder / CURRENT).resolve() if (folder / CURRENT).exists() else folder
        if not (place / MANIFEST).is_file():
            why = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise UserError(f"{folder} is not a model: {why}.")
        manifest = b""
        try:
            manifest = (place / MANIFEST).read_bytes()
            return _deserialise(json.loads(manifest), place)
        except UserError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            replaced = isinstance(error, FileNotFoundError) and _moved_on(folder, manifest)
            if not replaced:
                raise UserError(
                    f"The model in {folder} is damaged: {error}. Train it again."
                ) from None


def _moved_on(folder: Path, manifest: bytes) -> bool:
    """Whether a writer has put another model there while this one was being read."""
    now = (folder / CURRENT if (folder / CURRENT).exists() else folder) / MANIFEST
    return now.is_file() and now.read_bytes() != manifest


def _is_model(folder: Path) -> bool:
    try:
        return json.loads((folder / MANIFEST).read_bytes())["product"] == PRODUCT
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        names = [file.name for file in folder.iterdir() if file.name not in (MANIFEST, ".lock")]
        return bool(names) and all(map(_DATA_FILE.fullmatch, names))  # a damaged model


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


def _deserialise(manifest: dict[str, Any], folder: Path) -> Model:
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


def _checked(folder: Path, name: str) -> bytes:
    match = _DATA_FILE.fullmatch(name)
    if not match:
        raise ValueError(f"{name!r} is not one of a model's files")
    content = (folder / name).read_bytes()
    if zlib.crc32(content) != int(match[2], 16):
        raise ValueError(f"{name} does not match its checksum")
    return content
