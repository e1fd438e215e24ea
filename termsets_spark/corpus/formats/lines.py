"""One document a line: fastText's `__label__` lines, and plain text."""

import re
from collections.abc import Iterator

from termsets_spark.corpus.formats.names import roles
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import EmptyRow, Found, Record

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
# How files that are not plain lines begin. None of these formats is read.
_OTHER_FORMATS = {
    "XML or HTML": r"<(\?xml|!DOCTYPE|html|[\w:-]+( [^<>]*)?>\s*<[\w:-]+[ >])",
    "BibTeX": r"(%.*+\s++)*+@\w+\s*\{",
    "ARFF": r"(%.*+\s++)*+@(?i:relation)\s",
    "EndNote's tagged format": r"%[0A-Z] .*\n%[0-9A-Z] ",
    "a Web of Science export": r"FN .*\nVR |PT [A-Z]\n[A-Z]{2} ",
    "a mailbox": r"From \S+ .*\n[\w-]+: ",
    "YAML": r"(---\s+)?(\w+:\s+)?- \w+:.*\n +\w+:",
    "SQL": r"(--.*+\s++)*+(CREATE TABLE|INSERT INTO) ",
    "JSON without a usable record": r'[\[{]\s*\n|\[\s*[\["].*,|\{\s*["\']\w+["\']\s*:',
    "PDF or RTF": r"%PDF-|\{\\rtf",
}


def read_fasttext(source: Input) -> Iterator[Record]:
    for number, line in source.filled_lines():
        yield Record(number, None, "", _LABEL.sub("", line).strip(), _LABEL.findall(line) or None)


def read_plain(source: Input) -> Iterator[Found]:
    folders = source.file.partitions.items()
    labels = [cell for name, cell in folders if "label_column" in roles([name], source)]
    if not (source.settings.format or source.file.from_spark):
        _check_plain(source)
    for number, line in source.lines():
        if line.isspace():
            yield EmptyRow()
        elif source.labelled and not labels:
            raise source.error("this reads as plain lines of text, which have no labels.")
        else:
            yield Record(number, None, "", line.strip(), list(filter(None, labels)) or None)


def _check_plain(source: Input) -> None:
    """Refuse a structured file, whose every line would otherwise become a document."""
    head = next(source.chunks()).lstrip()
    as_lines = (
        "" if source.labelled else f"\nIf each line is a document, use {advice(format='lines')}"
    )
    for name, opening in _OTHER_FORMATS.items():
        if re.match(opening, head):
            raise source.error(
                f"this looks like {name}, which is not read. Save it as CSV, JSON or RIS.{as_lines}"
            )
    lines = [re.sub(r'"[^"]*"', '""', line) for line in head.split("\n")[:100] if line.strip()]
    if lines and len(roles(re.split("  +", lines[0]), source)) > 1:
        raise source.error(
            f"this looks like a table lined up with spaces. Save it as CSV.{as_lines}"
        )
    for delimiter in ",;|" if len(lines) > 2 else ():
        # In a text, a space follows a comma, and a digit may.
        cut = re.compile(rf"{re.escape(delimiter)}(?! |\d\d\d\b(?![,;|]))")
        if sum(1 for line in lines if cut.search(line)) >= 0.9 * len(lines):
            raise source.error(
                f"this looks like a table with {delimiter!r} between cells. "
                f"If so, use {advice(format='csv')}{as_lines}"
            )
