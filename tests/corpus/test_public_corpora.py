import gzip
import html
import re
import unicodedata

import pubmed_parser
import pytest
from Bio import Medline


@pytest.mark.parametrize(
    ("name", "settings", "train", "test", "labels"),
    [
        ("reuters21578.tar.gz", {}, 6490, 2545, 10),
        ("reuters21578.tar.gz", {"reuters": 90}, 7770, 3019, 90),
        ("reuters21578.tar.gz", {"reuters": "all"}, 9603, 3299, 115),
        ("20news-bydate.tar.gz", {}, 11314, 7532, 20),
        ("ohsumed-first-20000-docs.tar.gz", {}, 6286, 7643, 23),
        ("r8.tar.gz", {}, 5485, 2189, 8),
        ("c10.tar.gz", {}, 500, 500, 10),
        ("cooking", {}, 12404, 3000, 735),
    ],
)
def test_published_counts(data, loaded, name, settings, train, test, labels):
    halves = [loaded(data / name, half, labelled=True, **settings) for half in ("train", "test")]
    assert [half.documents for half in halves] == [train, test]
    assert len(halves[0].labels) == labels


def test_a_post_has_its_subject_as_title_and_one_label(data, read):
    posts = read(data / "20news-bydate.tar.gz", "test")
    assert all(title and len(labels) == 1 for _, title, _, labels in posts)
    assert not any(
        f"Subject: {title}\n" in text.partition("\n\n")[0] for _, title, text, _ in posts
    )
    assert all("From: " in text for _, _, text, _ in posts)


def test_a_vocabulary_keeps_its_case(data, loaded):
    assert {"Windows", "windows"} <= loaded(data / "yso", "train").labels.keys()


def test_ohsumed_without_halves(data, loaded):
    corpus = loaded(data / "ohsumed-all-docs.tar.gz", "train")
    assert (corpus.documents, sum(corpus.labels.values())) == (34389, 56984)
    assert all(title for table in corpus.shards for title in table["title"].to_pylist())


def test_the_full_ohsumed_rolls_up_to_its_disease_categories(data, loaded):
    corpus = loaded(data / "ohsumed-trec", mesh_tree=str(data / "mesh/mtrees1997.bin.gz"))
    assert corpus.documents == 442
    assert corpus.unlabelled < 20  # Most have the check tag Human, which is in no tree.
    assert {label[:3] for label in corpus.labels} <= {f"C{n:02}" for n in range(1, 24)}
    assert "C14 Cardiovascular Diseases" in corpus.labels


def words(text):
    return unicodedata.normalize("NFC", text).split()


# Not 26n1334, since pubmed-parser loses the text of its nested markup.
@pytest.mark.parametrize("name", ["20n0014", "20n1016", "26n1335"])
@pytest.mark.parametrize("most", [3000, pytest.param(-1, marks=pytest.mark.long, id="all")])
def test_pubmed_agrees_with_pubmed_parser(data, read, tmp_path, name, most):
    """That parser takes a millisecond for each citation."""
    content = gzip.decompress((data / f"pubmed/pubmed{name}.xml.gz").read_bytes()).decode()
    *first, rest = content.split("</PubmedArticle>", most)
    content = "</PubmedArticle>".join([*first, rest.rpartition("</PubmedArticle>")[2]])
    (path := tmp_path / "first.xml.gz").write_bytes(gzip.compress(content.encode(), 1))
    articles = [a for a in pubmed_parser.parse_medline_xml(str(path)) if not a["delete"]]
    # It puts the names of a structured abstract's sections on lines of their own.
    sections = set(map(html.unescape, re.findall(r' Label="([^"]*)"', content)))
    others = {
        re.search(r"(\d+)</PMID>", citation)[1]: html.unescape(re.sub("<.*?>", " ", other[1]))
        for citation in content.split("<MedlineCitation ")
        if (other := re.search("(?s)<OtherAbstract.*?>(.*?)</OtherAbstract>", citation))
    }
    for record, article in zip(read(path), articles, strict=True):
        abstract = " ".join(x for x in article["abstract"].split("\n") if x not in sections)
        headings = re.findall(r"(?:^|; )D\d+:([^;]+)", article["mesh_terms"])
        assert record[0] == article["pmid"]
        title = article["title"].removeprefix("[Not Available].") or article["vernacular_title"]
        assert words(record[1]) == words(title)
        assert words(record[2]) == words(abstract or others.get(record[0], ""))
        assert record[3] == (sorted(set(headings)) or None)


@pytest.mark.parametrize(("name", "count"), [("medsamp2014", 161), ("pubmed26n1334", 30)])
def test_the_oldest_and_newest_pubmed_files(data, read, name, count):
    assert len(read(data / f"pubmed/{name}.xml.gz")) == count


def test_a_medline_export_agrees_with_biopython(data, read):
    path = data / "pubmed/pubmed_result2.txt"
    with path.open() as stream:
        for record, entry in zip(read(path), Medline.parse(stream), strict=True):
            headings = {heading.split("/")[0].lstrip("*") for heading in entry.get("MH", [])}
            assert record[:2] == (entry["PMID"], entry["TI"])
            assert words(record[2]) == words(entry["AB"])
            assert record[3] == (sorted(headings) or None)
