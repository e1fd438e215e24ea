"""A table's cell as text or as labels, whichever type the format gave it."""

import ast
import json
import math
import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from html.entities import html5
from typing import Any

Row = Sequence[Any]
Separators = tuple[str, ...]

URIS = re.compile(r"(<\w+:[^<>\s]+>\s*)+")  # Annif's way of writing labels.
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "no"), False)
_BRACKETED = re.compile(r"""\[[^\d,'"][^,]*\]""")
_ENTITY = re.compile(r"&(#\w+;|\w+;)")
# Python's parser needs hundreds of bytes for each that it reads.
_LONGEST_LITERAL = 100_000


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):  # Spreadsheets and data frames turn 7 into 7.0, and null into NaN.
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if isinstance(cell, list | tuple | dict):
        raise ValueError(f"{reprlib.repr(cell)} stands where one value should.")
    return str(cell)


def written(cell: Any) -> str:
    """A cell as text, to compare and measure. Anything nested counts as empty."""
    return "" if cell is None or isinstance(cell, list | dict) else str(cell).strip()


def as_flag(cell: Any) -> bool | None:
    """Whether a document has a column's label, or None if the cell is empty."""
    text = as_text(cell).strip().lower()
    if text and text not in _FLAGS:
        raise ValueError(f"{text[:60]!r} is neither 0 nor 1.")
    return _FLAGS.get(text)


def as_labels(cell: Any, separators: Separators, brackets: bool) -> Sequence[str] | None:
    """A cell's labels, or None if it is empty. With `brackets`, `[draft]` is a name, not a list."""
    if isinstance(cell, str):
        return _written_labels(cell.strip(), separators, brackets)
    if (listed := as_list(cell)) is not None:
        return listed
    return [text] if (text := as_text(cell)) else None


@lru_cache(maxsize=4096)
def _written_labels(text: str, separators: Separators, brackets: bool) -> Sequence[str] | None:
    if not (brackets and _BRACKETED.fullmatch(text)) and (listed := as_list(text)) is not None:
        return listed
    return split_labels(text, separators) if text else None


def split_labels(text: str, separators: Separators) -> list[str]:
    """Split at any of the separators, but not at the semicolon of an entity such as `&amp;`."""
    if "&" in text:
        text = _ENTITY.sub(
            lambda m: f"{m[0][:-1]}\0" if m[1] in html5 or "#" in m[1] else m[0], text
        )
    labels = [text]
    for separator in separators:
        if separator and separator in text:
            labels = [piece for label in labels for piece in label.split(separator)]
    return [label.replace("\0", ";") for label in labels] if "\0" in text else labels


def as_list(cell: Any) -> list[str] | None:
    """The labels of a list or of a label-to-flag object, written out or not. Otherwise None."""
    if isinstance(cell, str):
        cell = _parsed(cell.strip())
    if isinstance(cell, list) and cell and isinstance(cell[0], tuple):  # A map in Parquet.
        cell = dict(cell)
    if isinstance(cell, dict):
        if cell.keys() != {"choices"}:  # Label Studio wraps a list so.
            return [str(label) for label, flag in cell.items() if as_flag(flag)]
        cell = cell["choices"]
    return list(map(as_text, cell)) if isinstance(cell, list | set) else None


def _parsed(text: str) -> Any:
    """A list or object as JSON, Python, NumPy, Spark, PostgreSQL or Annif writes it."""
    if URIS.fullmatch(text):
        return re.findall("<(.*?)>", text)
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if text[1] in "'\"" and len(text) < _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # NumPy prints no commas, and Python would join the strings into one.
            return ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1,\2", text))
    if re.search(r"[][{}]", inner := text[1:-1]):
        return None
    if re.fullmatch(r"[\d\s]+", inner):
        return inner.split()
    return [item.strip().strip('"') for item in re.findall(r'\s*"[^"]*"|[^,]+', inner)]
