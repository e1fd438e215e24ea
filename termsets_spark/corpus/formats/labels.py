"""What a table's first rows show about its labels, and whether they are labels at all."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import median
from typing import Any

from termsets_spark.corpus.formats.cells import Row, as_flag, as_list, split_labels
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import Record

BARS = ("|", ";")


def label_reading(cells: Sequence[Any], plural: bool, source: Input) -> dict[str, Any]:
    """The `label_separator` and `fold_case` of a column, each None if nothing shows it."""
    lists, typed = [], set()
    for cell in cells:
        with suppress(ValueError):  # Reading its row will report it.
            if (listed := as_list(cell)) is not None:
                lists.append(listed)
            elif isinstance(cell, str):
                typed.add(cell.strip())
    flags = [items for items in lists if len(items) > 2 and set(items) <= {"0", "1"}]
    if flags and len(flags) == sum(map(bool, lists)):
        raise source.error(
            f"labels such as [{', '.join(flags[0])}] are flags without names. "
            "List the labels' names, or give each label a column."
        )
    separator, fold = source.setting("label_separator"), source.setting("fold_case")
    return {
        "label_separator": _separators(typed, plural, source) if separator is None else separator,
        "fold_case": not lists if fold is None else fold,
    }


def _separators(cells: set[str], plural: bool, source: Input) -> tuple[str, ...] | None:
    # Commas come last, since they also occur inside labels, as in "Neoplasms, Experimental".
    if any(len(split_labels(cell, BARS)) > 1 for cell in cells):
        return BARS
    with_commas = sorted(cell for cell in cells if "," in cell)
    if plural:
        return (*BARS, ",") if with_commas else None
    for cell in with_commas:
        if all(piece.strip() in cells for piece in cell.split(",")):
            raise source.error(
                f"{cell!r} could be one label or several.\n"
                f"If commas separate labels, use {advice(label_separator=',')}\n"
                f"If they do not, use {advice(label_separator='')}"
            )
    return BARS if with_commas else None


class MixedSeparators(ValueError):
    """Commas were taken to separate labels, but a bar does too. Its argument is that bar."""


class SeparatorsSeen:
    """Watches a column that is split at commas only because its first rows had no bar."""

    def __init__(self) -> None:
        self.comma, self.bar = False, ""

    def add(self, cell: Any) -> None:
        if isinstance(cell, str) and as_list(cell) is None:
            self.comma |= "," in cell
            self.bar = next((bar for bar in BARS if len(split_labels(cell, (bar,))) > 1), self.bar)
            if self.comma and self.bar:
                raise MixedSeparators(self.bar)


def are_flags(columns: Sequence[int], sample: Sequence[Row]) -> bool:
    """Whether these columns hold nothing but 0 and 1."""
    with suppress(ValueError):
        return bool({as_flag(row[column]) for row in sample for column in columns} - {None})
    return False


def check_labels(records: Sequence[Record], reading: dict[str, Any], source: Input) -> None:
    """Refuse labels that hardly repeat, and are sentences or belong to shorter texts that do."""
    labels = [max(record.labels or (), key=len) for record in records]
    texts = [record.title + record.text for record in records]
    if len(labels) < 4 or len(set(labels)) < 0.8 * len(labels):
        return
    label, text = reading["label_column"], reading["text_columns"][0]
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
