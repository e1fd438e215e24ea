"""Which columns of a table hold the id, the title, the text and the labels.

A column is the one that the settings name, or else the one that the corpus's reading names, or
else the one with a usual name.
"""

import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from termsets_spark.corpus.formats.cells import Row, Separators, as_flag, as_labels, as_text
from termsets_spark.corpus.formats.labels import BARS, are_flags, label_reading
from termsets_spark.corpus.formats.shape import likely_columns, written
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import Bad, Record
from termsets_spark.errors import UserError

# How many of a file's first rows decide how it is read.
SAMPLE = 1000

_PLURAL = ("labels", "tags", "categories", "topics", "classes", "subjecturis")
# Each setting's usual names, in groups. A name in an earlier group wins.
USUAL = {
    "text_columns": (
        ("text",),
        ("body", "content", "abstract", "document", "message", "description", "review", "comment",
         "commenttext", "sentence", "tweet"),
    ),
    "label_column": (
        ("labels",), ("label",),
        (*_PLURAL, "tag", "category", "topic", "class", "target", "sentiment"),
    ),
    "id_column": (("id",), ("docid", "documentid", "pmid")),
    "title_column": (("title",), ("headline", "subject")),
}  # fmt: skip
_NAMES = {setting: {name for group in USUAL[setting] for name in group} for setting in USUAL}
_ID = re.compile(r"[a-z]I[Dd]$|(?i:[\W_]id$|^(uu|gu|u|record|ticket|pubmed|case|row|item)id$)")
_OTHERS_ID = re.compile(
    "user|customer|author|account|agent|product|parent|project|label|class|categor|topic", re.I
)
_RAW = reprlib.Repr()
_RAW.maxstring = _RAW.maxlist = _RAW.maxtuple = _RAW.maxdict = 100_000


def simple(name: str) -> str:
    """A column's name without letter case, spaces, underscores and quotes."""
    return re.sub(r"""[\s_'"-]""", "", name).casefold()


def roles(cells: Row, source: Input) -> set[str]:
    """The settings whose columns a row would name, if it were the header."""
    names = {simple(cell) for cell in cells if isinstance(cell, str)}
    known = source.like.text_columns if source.like.header is not False else ()
    texts = source.settings.text_columns or (*known, *_NAMES["text_columns"])
    wanted = _NAMES | {"text_columns": set(map(simple, texts))}
    return {setting for setting, usual in wanted.items() if not names.isdisjoint(usual)}


@dataclass(frozen=True)
class Columns:
    """The positions of a table's columns, and how to read its labels."""

    id: int | None
    title: int | None
    texts: list[int]
    labels: list[int]
    flags: dict[str, int]
    folders: dict[str, str]  # Columns that follow the file's own, each with its only value.
    separators: Separators
    brackets: bool  # Whether most label cells are not lists, so that `[draft]` is a name.
    blank: tuple[()] | None  # The labels of an empty cell.
    reading: dict[str, Any]

    def record(self, line: int, row: Row) -> Record | Bad:
        if self.folders:
            row = (*row, *self.folders.values())
        try:
            return Record(
                line,
                None if self.id is None else as_text(row[self.id]),
                "" if self.title is None else as_text(row[self.title]),
                "\n".join(filter(None, [as_text(row[column]) for column in self.texts])),
                self._labels(row),
            )
        except ValueError as error:
            return Bad(line, "unusable value", str(error), _RAW.repr(row))

    def cell_labels(self, cell: Any) -> Sequence[str] | None:
        labels = as_labels(cell, self.separators, self.brackets)
        return self.blank if labels is None else labels

    def _labels(self, row: Row) -> Sequence[str] | None:
        if len(self.labels) == 1:
            return self.cell_labels(row[self.labels[0]])
        cells = [as_labels(row[column], self.separators, self.brackets) for column in self.labels]
        for name, column in self.flags.items():
            cells.append(None if (flag := as_flag(row[column])) is None else [name] * flag)
        if all(cell is None for cell in cells):
            return self.blank if cells else None
        return [label for cell in cells for label in cell or ()]


def find_columns(names: Sequence[str], sample: Sequence[Row], source: Input) -> Columns:
    """Choose a table's columns, given its header and its first rows."""
    wanted = {*_NAMES["label_column"], simple(source.setting("label_column") or "")}
    wanted -= set(map(simple, names))
    folders = {key: cell for key, cell in source.file.partitions.items() if simple(key) in wanted}
    table = _Table([*names, *folders], [(*row, *folders.values()) for row in sample], source)
    chosen = table.choose()
    id_, title = (next(iter(chosen.get(f"{role}_column", ())), None) for role in ("id", "title"))
    texts, labels = chosen["text_columns"], chosen.get("label_column", [])
    flags = {table.names[column]: column for column in chosen.get("flag_columns", [])}
    reading: dict[str, Any] = {
        "id_column": None if id_ is None else table.names[id_],
        "title_column": None if title is None else table.names[title],
        "text_columns": tuple(table.names[column] for column in texts),
        "flag_columns": tuple(flags) or None,
    }
    separators: str | Separators = ()
    cells = [row[column] for row in table.sample for column in labels]
    if labels:
        name = table.names[labels[0]]
        name = _unnumbered(name) if len(labels) > 1 else name
        plural = simple(name) in _PLURAL and len(labels) == 1
        reading |= {"label_column": name, **label_reading(cells, plural, source)}
        if (separators := reading["label_separator"]) is None:
            separators = (*BARS, ",") if plural else BARS
    separators = (separators,) if isinstance(separators, str) else separators
    blank = () if source.settings.blank_labels == "none" else None
    starts = [text[0] for cell in cells if (text := written(cell))]
    brackets = 2 * starts.count("[") <= len(starts) > 0
    columns = Columns(
        id_, title, texts, labels, flags, folders, separators, brackets, blank, reading
    )
    if labels and source.half != "test" and (source.labelled or not source.like.text_columns):
        _check_labels(columns, sample, source)
    return columns


def _check_labels(columns: Columns, sample: Sequence[Row], source: Input) -> None:
    """Refuse labels that hardly repeat, and are sentences or belong to shorter texts that do."""
    records = [r for row in sample if isinstance(r := columns.record(0, row), Record) and r.labels]
    labels = [max(record.labels or (), key=len) for record in records]
    texts = [record.title + record.text for record in records]
    if len(labels) < 4 or len(set(labels)) < 0.8 * len(labels):
        return
    label, text = columns.reading["label_column"], columns.reading["text_columns"][0]
    problem = f"the labels in column {label!r} look like texts, such as {labels[0][:60]!r}."
    longer = sum(map(len, labels)) > max(sum(map(len, texts)), 5 * len(labels))
    if longer and len(set(texts)) <= len(texts) / 2:
        swapped = advice(text_columns=label, label_column=text)
        raise source.error(f"{problem} The columns seem swapped: use {swapped}")
    words = median(len(label.split()) for label in labels)
    if words >= (5 if longer else 10) and not source.settings.label_column:
        raise source.error(
            f"{problem} Name the column that holds the labels in corpus.label_column."
        )


def _unnumbered(name: str) -> str:
    return re.sub(r"[\s._-]*\d+$", "", name) or name


class _Table:
    """A header and its first rows. Each column is given to one setting at most."""

    def __init__(self, names: Sequence[str], sample: Sequence[Row], source: Input) -> None:
        self.names, self.sample, self.source = [name.strip() for name in names], sample, source
        self.free = {
            column: simple(name)
            for column, name in enumerate(self.names)
            if name and not name.startswith("Unnamed: ")  # An index that pandas has read back.
        }
        self.chosen: dict[str, list[int]] = {}

    def choose(self) -> dict[str, list[int]]:
        """The columns of each setting that has any."""
        for settings in (self.source.settings, self.source.like):
            for setting in (*USUAL, "flag_columns"):
                self._follow(setting, getattr(settings, setting), settings is self.source.settings)
        for setting, groups in USUAL.items():
            for group in groups:
                self._take(setting, [c for c, name in self.free.items() if name in group])
        self._take("id_column", [column for column in self.free if self._is_id(column)][:1])
        if are_flags(list(self.free), self.sample):
            self._take("flag_columns", list(self.free))
        for name in sorted(_NAMES["label_column"]):
            if len(numbered := self._named(name, "label_column")) > 1:
                self._take("label_column", numbered)
        if "text_columns" not in self.chosen:
            raise self._lacks("text column")
        if self.source.labelled and not self._labels_chosen():
            raise self._lacks("label column")
        return self.chosen

    def _follow(self, setting: str, value: str | tuple[str, ...] | None, binding: bool) -> None:
        """Take the columns that a setting names, if all are there."""
        if value == "" and (binding or setting == "title_column"):
            self.chosen.setdefault(setting, [])
        names = [value] if isinstance(value, str) and value else value or ()
        found = {name: self._named(name, setting) for name in names}
        if all(found.values()):
            if any(len(columns) > 1 for columns in found.values()) and setting != "label_column":
                raise self.source.error(f"two columns are both named {value!r}. Rename one.")
            self._take(setting, [column for each in found.values() for column in each], named=True)
        # A corpus to predict on may lack the label columns that the settings name.
        elif binding and (self.source.labelled or setting not in ("label_column", "flag_columns")):
            raise self._lacks(f"column {next(name for name in found if not found[name])!r}")
        elif binding:
            self.chosen[setting] = []

    def _named(self, name: str, setting: str) -> list[int]:
        columns = [column for column in self.free if self.names[column] == name]
        columns = columns or [c for c, other in self.free.items() if other == simple(name)]
        if columns or setting != "label_column":
            return columns
        return [c for c, other in self.free.items() if _unnumbered(other) == simple(name)]

    def _take(self, setting: str, columns: list[int], named: bool = False) -> None:
        is_label = setting in ("label_column", "flag_columns")
        taken = self.chosen.keys() & ({"label_column", "flag_columns"} if is_label else {setting})
        if taken or not columns:
            return
        names = [self.names[column] for column in columns]
        if setting == "label_column" and len({simple(_unnumbered(name)) for name in names}) == 1:
            # Jira repeats the column for each label, and pandas then numbers the repeats.
            again = re.compile(rf"{re.escape(names[0])}\.\d+")
            columns = columns + [
                c for c in self.free if c not in columns and again.fullmatch(self.names[c])
            ]
        elif len(columns) > 1 and not named and setting != "flag_columns":
            if len(set(names)) == 1:
                raise self.source.error(f"two columns are both named {names[0]!r}. Rename one.")
            rivals, first = " and ".join(map(repr, names)), advice(**{setting: names[0]})
            raise self.source.error(f"the columns {rivals} both fit. Choose one, as in {first}")
        self.chosen[setting] = columns
        self.free = {column: name for column, name in self.free.items() if column not in columns}

    def _labels_chosen(self) -> bool:
        return bool(self.chosen.get("label_column") or self.chosen.get("flag_columns"))

    def _is_id(self, column: int) -> bool:
        """Whether a column is named like `ticket_id`, and has another value in each row."""
        if not _ID.search(name := self.names[column]) or _OTHERS_ID.search(name):
            return False
        rows = {tuple(map(written, row)) for row in self.sample if written(row[column])}
        return len({row[column] for row in rows}) == len(rows) > 0

    def _lacks(self, what: str) -> UserError:
        likely = likely_columns(self.names, self.sample, list(self.free), self.chosen)
        wanted = ["text_columns", "label_column"]
        if not self.source.labelled and self.source.like.text_columns:  # It is only predicted on.
            wanted.pop()
        named = {key: self.names[likely[key]] for key in wanted if key in likely}
        found = ", ".join(map(repr, self.names[:30]))
        remedy = f" Name the columns, as in {advice(**named)}" if named else ""
        return self.source.error(f"there is no {what} among {found}.{remedy}")
