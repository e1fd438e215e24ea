"""A file that is one document, labelled by its folder."""

import re
from collections.abc import Iterator

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Record

_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t]+\S.*)*)\n?", re.MULTILINE)


def read(source: Input) -> Iterator[Record]:
    file = source.file
    if source.labelled and file.label is None:
        raise source.error("it has no label. Put the documents of each label in a folder.")
    blocks = source.blocks(None, "latin-1" if file.style == "news" else "utf-8")
    title, text = "", "".join(block for _, block in blocks)
    if file.style == "titled":
        title, _, text = text.partition("\n")
    elif file.style == "news" and (subject := _SUBJECT.search(text)):
        title, text = " ".join(subject[1].split()), text[: subject.start()] + text[subject.end() :]
    # Each newsgroup numbers its own posts, so the same name there is not the same document.
    labels = None if file.label is None else [file.label]
    is_copy = labels and file.style != "news"
    yield Record(1, file.name, title.strip(), text.strip(), labels, "copy" if is_copy else "unique")
