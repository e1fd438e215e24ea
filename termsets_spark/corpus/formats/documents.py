"""A file that is one document, labelled by its folder or by a file beside it."""

import re
from collections.abc import Iterator, Sequence

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Found, LabelIds, Record

_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t]+\S.*)*)\n?", re.MULTILINE)


def read(source: Input) -> Iterator[Found]:
    file = source.file
    if source.labelled and file.label is None and file.style != "annif":
        raise source.error("it has no label. Put the documents of each label in a folder.")
    title, text = "", source.text("latin-1" if file.style == "news" else "utf-8")
    if file.style == "titled":
        title, _, text = text.partition("\n")
    elif file.style == "news" and (subject := _SUBJECT.search(text)):
        title, text = " ".join(subject[1].split()), text[: subject.start()] + text[subject.end() :]
    # Each newsgroup numbers its own posts, so the same name there is not the same document.
    labels = None if file.label is None else [file.label]
    is_copy = labels and file.style != "news"
    if source.label_lines is not None:
        ids = _subjects(source.label_lines)
        labels = list(ids)
        yield LabelIds({name: uri for name, uri in ids.items() if uri})
    yield Record(1, file.name, title.strip(), text.strip(), labels, "copy" if is_copy else "unique")


def _subjects(lines: Sequence[str]) -> dict[str, str]:
    """The name and URI in each of Annif's lines: `<uri> TAB name`, or one of the two."""
    subjects = {}
    for line in lines:
        first, name, *_ = (*map(str.strip, line.split("\t")), "")
        uri = first[1:-1] if first.startswith("<") else ""
        subjects[(name or uri) if uri else first] = uri
    return subjects
