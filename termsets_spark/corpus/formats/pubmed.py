"""PubMed XML: baseline and update files, under the old root element or the new."""

import re
from collections.abc import Iterator

from lxml import etree

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Deletion, Found, LabelIds, Record

_ROOTS = ("PubmedArticleSet", "PubmedBookArticleSet", "BookDocumentSet", "MedlineCitationSet")
_CITATIONS = ("MedlineCitation", "BookDocument")
_DELETIONS = ("DeleteCitation", "DeleteDocument")
_VERSION = re.compile("[0-9]{1,9}")
_NO_TITLE = ("", "[Not Available].", "[Not Available]")

# Compiled paths run in C, where `find` walks the tree in Python.
_TITLES = etree.XPath("Article/ArticleTitle | Article/VernacularTitle | ArticleTitle")
_BOOK_TITLE = etree.XPath("Book/BookTitle")
_SECTIONS = etree.XPath("Article/Abstract/AbstractText | Abstract/AbstractText")
_OTHER_SECTIONS = etree.XPath("OtherAbstract[@Language='eng']/AbstractText")
_ANY_SECTIONS = etree.XPath("OtherAbstract[1]/AbstractText")
_HEADINGS = {
    name: etree.XPath(f"MeshHeadingList/MeshHeading{only}/DescriptorName")
    for name, only in (("all", ""), ("major", "[*/@MajorTopicYN='Y']"))
}


def read(source: Input) -> Iterator[Found]:
    ids: dict[str, str] = {}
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
                yield _citation(element, source.settings.mesh, ids)
            else:
                yield from map(_deletion, element.iter("PMID"))
            _forget_before(element)
    except etree.XMLSyntaxError as error:
        raise source.error(f"broken XML: {error.msg}.", error.lineno) from error
    if events.root.tag not in (*_ROOTS, *_CITATIONS, "PubmedArticle"):
        raise source.error(f"this is not PubMed XML, since its root is <{events.root.tag}>.")
    yield LabelIds({name: ui for name, ui in ids.items() if ui})


def _deletion(pmid: etree._Element) -> Deletion:
    version = pmid.get("Version", "")
    return Deletion(
        pmid.sourceline, _text(pmid), int(version) if _VERSION.fullmatch(version) else 0
    )


def _citation(citation: etree._Element, mesh: str, ids: dict[str, str]) -> Record | Bad:
    pmid = next(citation.iterchildren("PMID"), None)
    version = "" if pmid is None else pmid.get("Version", "1")
    if not _VERSION.fullmatch(version) or not _text(pmid):
        raw = etree.tostring(citation, encoding="unicode")
        return Bad(citation.sourceline, "no PMID", "A citation needs one, with a version.", raw)
    titles = map(_text, _TITLES(citation) or _BOOK_TITLE(citation))
    title = next((title for title in titles if title not in _NO_TITLE), "")
    sections = _SECTIONS(citation) or _OTHER_SECTIONS(citation) or _ANY_SECTIONS(citation)
    text = "\n".join(filter(None, map(_text, sections)))
    labels = []
    for descriptor in _HEADINGS[mesh](citation):
        labels.append(name := descriptor.text or "")
        if name not in ids:
            ids[name] = descriptor.get("UI", "")
    known = labels if labels or _HEADINGS["all"](citation) else None  # Or not indexed yet.
    return Record(citation.sourceline, _text(pmid), title, text, known, "citation", int(version))


def _text(element: etree._Element) -> str:
    """An element's text, with that of its inline markup."""
    return ("".join(element.itertext()) if len(element) else element.text or "").strip()


def _forget_before(element: etree._Element) -> None:
    """Drop the finished articles from the tree, which would otherwise grow to the whole file."""
    for node in (element, *element.iterancestors()):
        parent = node.getparent()
        while parent is not None and node.getprevious() is not None:
            del parent[0]
