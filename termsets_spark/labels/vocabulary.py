"""A controlled vocabulary: `id TAB name` lines, MeSH's descriptor XML, or a MeSH tree file."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.listing import stored_files
from termsets_spark.corpus.mesh import tree_headings
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

_HEADER = re.compile(r"(id|uri|ui|code)\t(name|label|term|heading)", re.IGNORECASE)


@dataclass
class Concept:
    """One label of a vocabulary."""

    id: str  # "" in a tree file, which has none
    name: str
    synonyms: list[str] = field(default_factory=list)
    tree_numbers: list[str] = field(default_factory=list)


def read_vocabulary(place: str) -> list[Concept]:
    """An id that comes again with another name gains a synonym."""
    settings, concepts = CorpusSettings(), dict[str, Concept]()  # The corpus's encoding is its own.
    for file, raw in open_each(stored_files(place, settings), settings):
        with reading(str(file)):
            for found in _concepts(Input(file, raw, settings)):
                concept = concepts.setdefault(found.id or found.name, Concept(found.id, found.name))
                concept.synonyms += [found.name, *found.synonyms]
                concept.tree_numbers += found.tree_numbers
    if not concepts:
        raise UserError(f"labels.vocabulary is {place}, which holds no labels.")
    for concept in concepts.values():
        concept.synonyms = [
            name for name in dict.fromkeys(concept.synonyms) if name != concept.name
        ]
    return list(concepts.values())


def _concepts(source: Input) -> Iterator[Concept]:
    _, first = next(source.filled_lines(), (0, "\t"))
    if "\t" in first:
        return _lines(source)
    if first.lstrip().startswith("<"):
        return _descriptors(source)
    if re.search(r";\s*[A-Z]\d\d[\d.]*$", first.strip()):
        return (Concept("", name, [], [number]) for number, name in tree_headings(source))
    raise source.error(
        "labels.vocabulary needs lines of `id TAB name` or of `heading;tree number`, "
        "or MeSH's descriptor XML."
    )


def _lines(source: Input) -> Iterator[Concept]:
    """Annif writes an id as `<uri>`, and may add a notation, which is passed over."""
    for position, (number, line) in enumerate(source.filled_lines()):
        id_, name, *_ = (*map(_cell, line.split("\t")), "")
        if bool(id_) != bool(name):
            raise source.error("labels.vocabulary needs `id TAB name` here.", number)
        if id_ and (position or not _HEADER.match(line)):
            yield Concept(id_.removeprefix("<").removesuffix(">"), name)


def _cell(text: str) -> str:
    """As a label of a corpus is written. A spreadsheet quotes a name that has a comma."""
    text = unicodedata.normalize("NFC", text.strip())
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', text)
    return quoted[1].replace('""', '"') if quoted else text


def _descriptors(source: Input) -> Iterator[Concept]:
    from lxml import etree

    # A permuted term is another one's words in a new order, or in the plural.
    terms = etree.XPath("ConceptList/Concept/TermList/Term[not(@IsPermutedTermYN='Y')]/String")
    records = etree.iterparse(
        source.open(), tag="DescriptorRecord", no_network=True, resolve_entities="internal"
    )
    try:
        for _, record in records:
            id_, name = (
                record.findtext(path) for path in ("DescriptorUI", "DescriptorName/String")
            )
            if not (id_ and name):
                raise source.error("a descriptor needs its UI and its name.", record.sourceline)
            numbers = [number.text for number in record.iterfind("TreeNumberList/TreeNumber")]
            synonyms = [_cell(term.text) for term in terms(record) if term.text]
            yield Concept(id_.strip(), _cell(name), synonyms, list(filter(None, numbers)))
            record.clear()
    except etree.XMLSyntaxError as error:
        raise source.error(f"broken XML: {error.msg}.", error.lineno) from error
