"""The store's JSON files, and the digests in them."""

import hashlib
import json
from pathlib import Path
from typing import Any

from termsets_spark.errors import UserError


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object, which is empty if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}. Restore it or delete it.") from None


def digest(*values: Any) -> str:
    """A short name for JSON values, equal only if they are."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]
