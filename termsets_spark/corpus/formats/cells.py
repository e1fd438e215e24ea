"""A table's cell as text, as labels or as a flag, whichever type the format gave it."""

import ast
import math
import re
from contextlib import suppress
from typing import Any

import orjson

FLAGS = dict.fromkeys(("1", "1.0", "true", "yes"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "false", "no"), False)

# A spreadsheet would run a cell that starts so. An apostrophe before it keeps it as text.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):  # Spreadsheets and data frames turn 7 into 7.0, and null into NaN.
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if isinstance(cell, list | tuple | dict):
        raise ValueError(f"{repr(cell)[:60]} stands where one value should.")
    return str(cell)


def as_labels(cell: Any, separator: str | None) -> list[str] | None:
    """A list, a list written out, a delimited string or one value. None if the cell is empty."""
    if not isinstance(cell, list):
        text = as_text(cell).strip()
        if not text:
            return None
        cell = _written_list(text)
        if cell is None:
            return re.split(separator, text) if separator else [text]
    return [as_text(label) for label in cell]


def _written_list(text: str) -> list[Any] | None:
    """`["a", "b"]` as JSON has it, or `['a', 'b']` as a data frame saves it."""
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError):
            return orjson.loads(text)
        with suppress(ValueError, SyntaxError, TypeError):
            # NumPy prints no commas, and Python would join the strings into one.
            return list(ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1,\2", text)))
    return None


def as_flag(cell: Any) -> bool | None:
    text = as_text(cell).strip().lower()
    if text and text not in FLAGS:
        raise ValueError(f"{text[:60]!r} is neither 0 nor 1.")
    return FLAGS.get(text)
