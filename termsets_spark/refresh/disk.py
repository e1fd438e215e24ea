"""Files that survive a crash whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from termsets_spark.errors import UserError

# Whatever has this prefix is unfinished or on its way out, and the next run deletes it.
DRAFT = ".draft-"


def draft_in(folder: Path) -> Path:
    return folder / f"{DRAFT}{uuid.uuid4().hex}"


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def commit(draft: Path, path: Path) -> None:
    """Give a finished file, folder or link its name, in one step."""
    draft.replace(path)
    sync(path.parent)


def write_file(path: Path, content: bytes) -> None:
    draft = draft_in(path.parent)
    draft.write_bytes(content)
    sync(draft)
    commit(draft, path)


def write_json(path: Path, value: Any) -> None:
    write_file(path, json.dumps(value, indent=1).encode() + b"\n")


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object, which is empty if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}. Restore it or delete it.") from None


def remove(path: Path) -> None:
    """Delete a file, or a folder so that a crash cannot leave half of it under its name."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path if path.name.startswith(DRAFT) else path.rename(draft_in(path.parent)))
    else:
        path.unlink(missing_ok=True)


def digest(*values: Any) -> str:
    """A short name for JSON values, equal only if they are."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]
