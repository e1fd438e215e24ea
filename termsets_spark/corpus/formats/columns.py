"""Which columns of a table hold the id, the title, the text and the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from termsets_spark.corpus.formats.cells import as_text
from termsets_spark.corpus.formats.labels import as_flag, as_labels, evident_flags, label_separator
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Record

# How many of a file's first rows show how its labels are written.
SAMPLE = 1000

_PLURAL = ("labels", "tags", "categories", "topics", "classes")
USUAL = {
    "id": ("id", "docid", "documentid", "pmid"),
    "title": ("title", "headline", "subject"),
    "text": (
        "text", "body", "content", "abstract", "document", "message", "description", "review",
        "comment", "commenttext", "sentence", "tweet",
    ),
    "label": (*_PLURAL, "label", "tag", "category", "topic", "class", "target", "sentiment"),
}  # fmt: skip
# These win over the other usual names.
_OWN = ("id", "title", "text", "labels", "label")

Row = Sequence[Any]


def simple(name: str) -> str:
    """A column's name without letter case, spaces and underscores."""
    return re.sub(r"[\s_-]", "", name).casefold()


def roles(cells: Row, source: Input) -> set[str]:
    """Which of id, title, text and label a row would name, if it were the header."""
    names = {simple(str(cell)) for cell in cells}
    wanted = USUAL | {"text": tuple(map(simple, source.settings.text_columns)) or USUAL["text"]}
    return {role for role, usual in wanted.items() if not names.isdisjoint(usual)}


@dataclass(frozen=True)
class Columns:
    """The positions of a table's columns, and how to read its labels."""

    id: int | None
    title: int | None
    texts: list[int]
    label: int | None
    flags: dict[str, int]
    separator: str | None  # A regular expression.
    blank: tuple[()] | None  # The labels of an empty cell.

    @property
    def has_labels(self) -> bool:
        return self.label is not None or bool(self.flags)

    def record(self, line: int, row: Row) -> Record | Bad:
        try:
            return Record(
                line,
                None if self.id is None else as_text(row[self.id]).strip(),
                "" if self.title is None else as_text(row[self.title]),
                "\n".join(filter(None, [as_text(row[column]) for column in self.texts])),
                self._labels(row),
            )
        except ValueError as error:
            return Bad(line, "unusable value", str(error), repr(row))

    def _labels(self, row: Row) -> Sequence[str] | None:
        if self.label is not None:
            labels = as_labels(row[self.label], self.separator)
            return self.blank if labels is None else labels
        flags = {name: as_flag(row[column]) for name, column in self.flags.items()}
        if all(flag is None for flag in flags.values()):
            return self.blank if flags else None
        return [name for name, flag in flags.items() if flag]


def find_columns(names: Sequence[str], sample: Sequence[Row], source: Input) -> Columns:
    """Match a header with the settings and the usual names. `sample` is the file's first rows."""
    settings, header = source.settings, _Header(names, source)
    texts = [header.named(name, "text_columns") for name in settings.text_columns]
    if not texts:
        if (text := header.usual("text", "text_columns")) is None:
            raise header.lacks("text column", "text_columns")
        texts = [text]
    # A corpus to predict on may lack the label columns that the model's settings name.
    flags = {
        name: header.named(name, "flag_columns")
        for name in settings.flag_columns
        if source.labelled or header.has(name)
    }
    label = None
    if settings.label_column and (source.labelled or header.has(settings.label_column)):
        label = header.named(settings.label_column, "label_column")
    id_ = header.optional("id", settings.id_column)
    title = header.optional("title", settings.title_column)
    if settings.label_column is None and not settings.flag_columns:
        label = header.usual("label", "label_column")
        flags = {} if label is not None else evident_flags(header.unused(), sample)
    if source.labelled and label is None and not flags:
        raise header.lacks("label column", "label_column (or corpus.flag_columns)")
    separator = None
    if label is not None:
        cells = [row[label] for row in sample]
        separator = label_separator(simple(names[label]) in _PLURAL, cells, source)
    blank = () if settings.blank_labels == "none" else None
    return Columns(id_, title, texts, label, flags, separator, blank)


class _Header:
    """A table's names. Each column is given out once."""

    def __init__(self, names: Sequence[str], source: Input) -> None:
        self.names, self.source = [name.strip() for name in names], source
        self.free = {position: simple(name) for position, name in enumerate(self.names) if name}

    def has(self, name: str) -> bool:
        return simple(name) in self.free.values()

    def unused(self) -> dict[str, int]:
        return {self.names[position]: position for position in self.free}

    def lacks(self, what: str, setting: str) -> Exception:
        found = ", ".join(map(repr, self.names[:30]))
        return self.source.error(f"there is no {what} among {found}. Set corpus.{setting}.")

    def named(self, name: str, setting: str) -> int:
        exact = [position for position in self.free if self.names[position] == name]
        position = self._take(exact or self._matching([simple(name)]), setting)
        if position is None:
            raise self.lacks(f"column {name!r}", setting)
        return position

    def usual(self, role: str, setting: str) -> int | None:
        own = (self._matching([name]) for name in _OWN if name in USUAL[role])
        return self._take(next(filter(None, own), self._matching(USUAL[role])), setting)

    def optional(self, role: str, name: str | None) -> int | None:
        if name is None:
            return self.usual(role, f"{role}_column")
        return self.named(name, f"{role}_column") if name else None

    def _matching(self, wanted: Sequence[str]) -> list[int]:
        return [position for position, name in self.free.items() if name in wanted]

    def _take(self, positions: list[int], setting: str) -> int | None:
        if len(positions) > 1:
            rivals = " and ".join(repr(self.names[position]) for position in positions)
            raise self.source.error(f"the columns {rivals} both fit. Set corpus.{setting}.")
        if not positions:
            return None
        del self.free[positions[0]]
        return positions[0]
