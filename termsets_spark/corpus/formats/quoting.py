"""How a CSV or TSV file quotes its cells, and its lines split into rows accordingly."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from termsets_spark.corpus.formats.columns import SAMPLE
from termsets_spark.corpus.formats.grid import Item, sound
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad

# How many chunks of 64 kB are searched for a backslash before a quote.
_SEARCHED = 256
_DOUBLED_CELL = re.compile(r'"[^"]*(""[^"]*)*"')

Lines = Iterable[tuple[int, str]]


class Quoting(NamedTuple):
    """The settings of the same names."""

    quoted: bool = True
    quote: str = '"'
    escape: str = "double"

    def under(self, settings: object) -> "Quoting":
        """With whichever of the three the settings give."""
        given = {name: getattr(settings, name) for name in self._fields}
        return self._replace(**{name: value for name, value in given.items() if value is not None})


def find_quoting(source: Input, delimiter: str) -> Quoting:
    """What the file shows, or else the corpus's quoting, unless the usual one fits better."""
    choices = (_shown(source, delimiter), Quoting().under(source.like), Quoting())
    candidates = [*dict.fromkeys(choice.under(source.settings) for choice in choices if choice)]
    if len(candidates) == 1 or choices[0] == Quoting(quoted=False):
        return candidates[0]
    return min(candidates, key=lambda quoting: misfits(source, delimiter, quoting))


def misfits(source: Input, delimiter: str, quoting: Quoting, rows: int = SAMPLE) -> int:
    """How many of the first rows are broken, or not as long as most."""
    items = list(islice(split_rows(source.lines(), source, delimiter, quoting), rows))
    lengths = sorted(Counter(len(row) for _, row in sound(items)).values())
    return sum(isinstance(item, Bad) for item in items) + sum(lengths[:-1])


def _shown(source: Input, delimiter: str) -> Quoting | None:
    end = re.escape(delimiter) + r"\n"
    for chunk in islice(source.chunks(), _SEARCHED):
        if '\\"' in chunk:
            escaped = re.search(rf'(?<![^{end}])"([^"\\]|\\\\)*\\"[^{end}]', chunk)
            if escaped and not re.search(rf'""[^{end}]', chunk):
                return Quoting(escape="backslash")
            break
    head = next(source.chunks()).lstrip()
    if source.file.from_spark and not re.search(rf'""[^{end}]', head):
        return Quoting(escape="backslash")
    if re.match(rf"'[^'\n]*'{re.escape(delimiter)}'", head):  # Even the header is quoted so.
        return Quoting(quote="'")
    return _shown_by_tabs(source.filled_lines()) if delimiter == "\t" else None


def _shown_by_tabs(lines: Iterator[tuple[int, str]]) -> Quoting | None:
    """Spreadsheets quote a TSV's cells and most programs do not. The first telling cell decides."""
    for _, line in lines:
        for cell in line.rstrip("\n").split("\t") if '"' in line else ():
            if _DOUBLED_CELL.fullmatch(cell):
                if '""' in cell[1:-1]:
                    return Quoting()
            elif _DOUBLED_CELL.fullmatch(cell + '"'):
                # It never closes. That is a bare quote only if the next line is as whole a row.
                tabs = {each.rstrip().count("\t") for each in (line, next(lines, (0, line))[1])}
                return Quoting(quoted=len(tabs) > 1 or tabs == {0})
            elif '"' in cell:
                return Quoting(quoted=False)
    return None


def split_rows(
    lines: Lines, source: Input, delimiter: str, quoting: Quoting, padded: bool = False
) -> Iterator[Item]:
    """Rows with the line that each starts on. A broken quote costs only its own line."""
    if not quoting.quoted:
        yield from ((number, line[:-1].split(delimiter)) for number, line in lines)
        return
    csv.field_size_limit(2**31 - 1)  # `corpus.max_record_mb` is the limit.
    rest, limit = iter(lines), source.settings.max_record
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        size = 0
        while item := again.popleft() if again else next(rest, None):
            size = len(item[1]) + (size if taken else 0)
            taken.append(item)
            if size > limit:
                raise csv.Error
            if quoting.escape == "backslash" and "\\" in item[1]:
                yield _doubled(item[1], quoting.quote, inside=len(taken) > 1)
            else:
                yield item[1]

    dialect = {"delimiter": delimiter, "quotechar": quoting.quote, "skipinitialspace": padded}
    while True:
        try:
            for row in csv.reader(feed(), strict=True, **dialect):  # type: ignore[arg-type]
                yield taken[0][0], row
                taken.clear()
            return
        except csv.Error:
            detail = "A cell's opening quote does not close just before a delimiter."
            yield Bad(taken[0][0], "unclosed quote", detail, taken[0][1])
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _doubled(line: str, quote: str, inside: bool) -> str:
    """Undo the escapes in quoted cells. `csv` would also drop the backslashes outside them."""
    mark = re.escape(quote)

    def undo(cell: re.Match[str]) -> str:
        return re.sub(rf"\\([\\{mark}])", lambda m: m[1] * (2 if m[1] == quote else 1), cell[0])

    quoted_cell = rf"(?s){mark}(?:[^\\{mark}]++|\\.)*+{mark}?"
    return re.sub(quoted_cell, undo, quote * inside + line)[inside:]
