"""Reuters-21578's SGML, with its ModApte halves and their standard subsets."""

import html
import re
from collections.abc import Iterator

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Found, Omitted, Record

# The ten most frequent topics, and the others that occur in both halves.
_TOP_10 = "acq corn crude earn grain interest money-fx ship trade wheat"
_NEXT_80 = """
    alum barley bop carcass castor-oil cocoa coconut coconut-oil coffee copper copra-cake cotton
    cotton-oil cpi cpu dfl dlr dmk fuel gas gnp gold groundnut groundnut-oil heat hog housing
    income instal-debt ipi iron-steel jet jobs l-cattle lead lei lin-oil livestock lumber
    meal-feed money-supply naphtha nat-gas nickel nkr nzdlr oat oilseed orange palladium palm-oil
    palmkernel pet-chem platinum potato propane rand rape-oil rapeseed reserves retail rice rubber
    rye silver sorghum soy-meal soy-oil soybean strategic-metal sugar sun-meal sun-oil sunseed tea
    tin veg-oil wpi yen zinc
"""
SUBSETS = {10: set(_TOP_10.split()), 90: set((_TOP_10 + _NEXT_80).split())}

_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_CONTROL = re.compile(r"&#([12]?\d|3[01]|127);")


def read(source: Input) -> Iterator[Found]:
    for line, story in source.blocks("<REUTERS", "latin-1"):
        if not story.startswith("<REUTERS"):
            continue
        attributes = dict(_ATTRIBUTE.findall(story.partition(">")[0]))
        if "</REUTERS>" not in story or "NEWID" not in attributes:
            yield Bad(line, "cut-off story", "It lacks its NEWID or </REUTERS>.", story)
            continue
        indexed = attributes.get("TOPICS") == "YES"
        topics = set(re.findall("<D>(.*?)</D>", _element("TOPICS", story)))
        if source.half:
            if not indexed or attributes.get("LEWISSPLIT") != source.half.upper():
                continue
            if source.settings.reuters != "all":
                topics &= SUBSETS[source.settings.reuters]
                if not topics:
                    yield Omitted(line, "outside the subset that corpus.reuters names")
                    continue
        body = _element("TEXT" if '<TEXT TYPE="UNPROC"' in story else "BODY", story)
        title, labels = _element("TITLE", story), topics if indexed or topics else None
        yield Record(line, attributes["NEWID"], _plain(title), _plain(body), labels)


def _element(tag: str, story: str) -> str:
    start = story.find(f"<{tag}")
    return "" if start < 0 else story[story.find(">", start) + 1 : story.find(f"</{tag}>", start)]


def _plain(text: str) -> str:
    return html.unescape(_CONTROL.sub("", text)).strip()
