"""Citations as tagged text: MEDLINE exports (`.nbib`) and the full OHSUMED collection."""

import re
from collections import defaultdict
from collections.abc import Iterator

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Found, Record

_MEDLINE_TAG = re.compile(r"^([A-Z][A-Z ]{3})- ?", re.MULTILINE)
_OHSUMED_TAG = re.compile(r"^\.([A-Z])(?: +\d+)? *$", re.MULTILINE)


def read_medline(source: Input) -> Iterator[Found]:
    for line, block in source.blocks("PMID-"):
        fields = _fields(_MEDLINE_TAG, block)
        if fields["PMID"] and fields["PMID"][0].isdecimal():
            title = next(iter(fields["TI"] or fields["TT"] or fields["BTI"]), "")
            labels = _headings(fields["MH"], source)
            yield Record(
                line, fields["PMID"][0], title, "\n".join(fields["AB"]), labels, "citation", 1
            )
        elif not block.isspace():
            yield Bad(line, "no PMID", "A citation must start with `PMID- ` and a number.", block)


def read_ohsumed(source: Input) -> Iterator[Found]:
    for line, block in source.blocks(".I "):
        fields = {tag: values[0] for tag, values in _fields(_OHSUMED_TAG, block).items()}
        if fields.get("U"):
            headings = fields["M"].removesuffix(".").split(";") if fields.get("M") else []
            labels = _headings(headings, source)
            yield Record(line, fields["U"], fields.get("T", ""), fields.get("W", ""), labels)
        elif not block.isspace():
            yield Bad(line, "no identifier", "A citation needs a .U field.", block)


def _fields(tag: re.Pattern[str], block: str) -> defaultdict[str, list[str]]:
    """Each tag's values, with wrapped lines joined."""
    _, *pieces = tag.split(block)
    fields = defaultdict(list)
    for name, value in zip(pieces[::2], pieces[1::2], strict=True):
        fields[name.strip()].append(" ".join(value.split()))
    return fields


def _headings(entries: list[str], source: Input) -> list[str] | None:
    """The headings of entries like `Heading/*qualifier`, where a star marks a major topic."""
    if not entries:
        return None  # It is not indexed yet.
    wanted = (entry for entry in entries if source.settings.mesh == "all" or "*" in entry)
    return [entry.partition("/")[0].strip("* ") for entry in wanted]
