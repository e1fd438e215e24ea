"""PubMed XML: baseline and update files, under the old root element or the new."""

from collections.abc import Iterator

from lxml import etree

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Deletion, Found, Record

_ROOTS = ("PubmedArticleSet", "PubmedBookArticleSet", "MedlineCitationSet")
_CITATIONS = ("MedlineCitation", "BookDocument")
_DELETIONS = ("DeleteCitation", "DeleteDocument")

# Compiled paths run in C, where `find` walks the tree in Python.
_TITLES = etree.XPath("Article/ArticleTitle | Article/VernacularTitle | ArticleTitle")
_BOOK_TITLE = etree.XPath("Book/BookTitle")
_SECTIONS = etree.XPath("Article/Abstract/AbstractText | Abstract/AbstractText")
_HEADINGS = {
    name: etree.XPath(
        f"MeshHeadingList/MeshHeading{only}/DescriptorName/text()", smart_strings=False
    )
    for name, only in (("all", ""), ("major", "[*/@MajorTopicYN='Y']"))
}


def read(source: Input) -> Iterator[Found]:
    events = etree.iterparse(
        source.open(),
        tag=_CITATIONS + _DELETIONS,
        load_dtd=False,
        no_network=True,
        resolve_entities="internal",
        collect_ids=False,
    )
    try:
        for _, element in events:
            if element.tag in _CITATIONS:
                yield _citation(element, source.settings.mesh)
            else:
                yield from (Deletion(pmid.sourceline, _text(pmid)) for pmid in element.iter("PMID"))
            _forget_before(element)
    except etree.XMLSyntaxError as error:
        raise source.error(f"broken XML: {error.msg}.", error.lineno) from error
    if events.root.tag not in (*_ROOTS, *_CITATIONS, "PubmedArticle"):
        raise source.error(f"this is not PubMed XML, since its root is <{events.root.tag}>.")


def _citation(citation: etree._Element, mesh: str) -> Record | Bad:
    pmid = next(citation.iterchildren("PMID"), None)
    version = "" if pmid is None else pmid.get("Version", "1")
    if not version.isdecimal() or not _text(pmid):
        raw = etree.tostring(citation, encoding="unicode")
        return Bad(citation.sourceline, "no PMID", "A citation needs one, with a version.", raw)
    title = next(filter(None, map(_text, _TITLES(citation) or _BOOK_TITLE(citation))), "")
    text = "\n".join(filter(None, map(_text, _SECTIONS(citation))))
    labels = _HEADINGS[mesh](citation)
    if not labels and not _HEADINGS["all"](citation):
        labels = None  # It is not indexed yet.
    return Record(citation.sourceline, _text(pmid), title, text, labels, "citation", int(version))


def _text(element: etree._Element) -> str:
    """An element's text, with that of its inline markup."""
    return ("".join(element.itertext()) if len(element) else element.text or "").strip()


def _forget_before(element: etree._Element) -> None:
    """Drop the finished articles from the tree, which would otherwise grow to the whole file."""
    for node in (element, *element.iterancestors()):
        parent = node.getparent()
        while parent is not None and node.getprevious() is not None:
            del parent[0]
