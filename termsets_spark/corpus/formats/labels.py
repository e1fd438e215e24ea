"""The ways in which tables write labels: a list, a delimited string, one value, or flags."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from termsets_spark.corpus.formats.cells import as_text
from termsets_spark.corpus.input import Input

_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "no"), False)


def as_labels(cell: Any, separator: str | None) -> list[str] | None:
    """A cell's labels, or None if it is empty. `separator` is a regular expression."""
    if (items := _as_list(cell)) is not None:
        return [as_text(label) for label in items]
    if not (text := as_text(cell).strip()):
        return None
    return re.split(separator, text) if separator else [text]


def _as_list(cell: Any) -> list[Any] | None:
    """A list, also if it is written out as JSON has it or as a data frame saves it."""
    if isinstance(cell, list):
        return cell
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        with suppress(ValueError):
            return json.loads(text)
        with suppress(ValueError, SyntaxError, TypeError):
            # NumPy prints no commas, and Python would join the strings into one.
            return list(ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1,\2", text)))
    return None


def label_separator(plural: bool, sample: Sequence[Any], source: Input) -> str | None:
    """What separates the labels of a column, judged by its name and its first cells."""
    lists = [items for items in map(_as_list, sample) if items]
    if lists and all(len(items) > 2 and all(item in (0, 1) for item in items) for items in lists):
        raise source.error(
            f"labels such as {lists[0]} are flags without names. "
            "List the labels' names, or give each label a column."
        )
    if source.settings.label_separator is not None:
        return re.escape(source.settings.label_separator) or None
    cells = {cell.strip() for cell in sample if isinstance(cell, str)}
    # Commas come last, since they also occur inside labels, as in "Neoplasms, Experimental".
    if any("|" in cell or ";" in cell for cell in cells):
        return "[|;]"
    if plural:
        return "[|;,]"
    for cell in sorted(cells):
        if "," in cell and all(piece.strip() in cells for piece in cell.split(",")):
            raise source.error(
                f"{cell!r} could be one label or several. "
                'Set corpus.label_separator to "," or to "".'
            )
    return "[|;]"


def as_flag(cell: Any) -> bool | None:
    """Whether a document has a column's label, or None if the cell is empty."""
    text = as_text(cell).strip().lower()
    if text and text not in _FLAGS:
        raise ValueError(f"{text[:60]!r} is neither 0 nor 1.")
    return _FLAGS.get(text)


def evident_flags(columns: dict[str, int], sample: Sequence[Sequence[Any]]) -> dict[str, int]:
    """These columns, if they hold nothing but 0 and 1, and otherwise none."""
    try:
        flags = {as_flag(row[column]) for row in sample for column in columns.values()}
    except ValueError:
        return {}
    return columns if flags - {None} else {}
