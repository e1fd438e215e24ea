"""A table's cell as text, whichever type the format gave it."""

import math
from typing import Any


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
        raise ValueError(f"{repr(cell)[:60]} stands where one value should.")
    return str(cell)
