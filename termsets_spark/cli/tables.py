"""Results on standard output."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any


def print_json(value: Any) -> None:
    """JSON escapes the controls below a space. This escapes the other characters that act."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    print(
        re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text)
    )


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    """Text to the left and numbers to the right. Labels cannot send codes to the terminal."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def printable(text: str) -> str:
    """The text with escapes for whatever a terminal would obey or hide."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
