import pytest

from termsets_spark.errors import UserError


def citation(pmid, title, version=1, rest="", mesh=""):
    return (
        f'<PubmedArticle><MedlineCitation><PMID Version="{version}">{pmid}</PMID>'
        f"<Article><ArticleTitle>{title}</ArticleTitle>{rest}</Article>{mesh}"
        "</MedlineCitation></PubmedArticle>"
    )


def deletion(pmid, version=1):
    return f'<DeleteCitation><PMID Version="{version}">{pmid}</PMID></DeleteCitation>'


def xml(*items, doctype=""):
    return f"{doctype}<PubmedArticleSet>{''.join(items)}</PubmedArticleSet>"


def test_sections_and_inline_markup_are_kept(save, read):
    abstract = (
        '<Abstract><AbstractText Label="AIM">CO<sub><i>2</i></sub> <i>in</i> <i>vivo</i>'
        "</AbstractText><AbstractText>p &lt; 0.05</AbstractText></Abstract>"
    )
    cited = "<CommentsCorrectionsList><PMID>9</PMID></CommentsCorrectionsList>"
    save(
        "a.xml", xml(citation(1, "<b>Bold</b> claim", rest=abstract, mesh=cited), citation(2, "B"))
    )
    assert read("a.xml") == [
        ("1", "Bold claim", "CO2 in vivo\np < 0.05", None),
        ("2", "B", "", None),
    ]


def test_versions_updates_and_deletions(save, read, loaded):
    save("p/9.xml", xml(citation(1, "v2", 2), *(citation(pmid, "old") for pmid in (1, 2, 3, 4))))
    save("p/10.xml", xml(citation(1, "v1"), citation(2, "new"), deletion(3), deletion(4)))
    save("p/11.xml", xml(citation(4, "back"), deletion(99)))
    assert [row[:2] for row in read("p")] == [("1", "v2"), ("2", "new"), ("4", "back")]
    assert loaded("p").skipped == {"deleted": 2, "replaced": 3}


def test_deleting_the_newest_version_leaves_the_one_before(save, read):
    save("a.xml", xml(citation(1, "v1"), citation(1, "v2", 2), deletion(1, 2)))
    assert read("a.xml") == [("1", "v1", "", None)]


def test_a_set_of_books(save, read):
    book = "<BookDocument><PMID>1</PMID><Book><BookTitle>B</BookTitle></Book></BookDocument>"
    assert read(save("a", f"<BookDocumentSet>{book}</BookDocumentSet>")) == [("1", "B", "", None)]


def test_the_dtd_is_not_read(save, read, tmp_path):
    save("broken.dtd", "<!not a DTD")
    doctype = f'<!DOCTYPE PubmedArticleSet SYSTEM "{tmp_path}/broken.dtd">'
    assert read(save("a.xml", xml(citation(1, "A"), doctype=doctype))) == [("1", "A", "", None)]


SAME_CITATION = {
    "a.xml": xml(
        citation(
            1,
            "A long title",
            mesh="<MeshHeadingList>"
            '<MeshHeading><DescriptorName MajorTopicYN="Y">Asthma</DescriptorName></MeshHeading>'
            "<MeshHeading><DescriptorName>Humans</DescriptorName></MeshHeading>"
            "<MeshHeading><DescriptorName>Tumor, Lung</DescriptorName>"
            '<QualifierName MajorTopicYN="Y">surgery</QualifierName></MeshHeading>'
            "</MeshHeadingList>",
        )
    ),
    "a.nbib": "\nPMID- 1\nTI  - A long\n      title\nMH  - *Asthma\nMH  - Humans\n"
    "MH  - Tumor, Lung/blood/*surgery\n",
    "ohsumed.87": ".I 1\n.U\n1\n.M\nAsthma/*; Humans; Tumor, Lung/BL/*SU.\n.T\nA long title\n",
}
TREE = """Neoplasms;C04
By Site;C04.5
Tumor, Lung;C04.5.1
Airways (Non MeSH);C08
Asthma;C08.1
Tumor, Lung;C08.2
Humans;B01
"""


@pytest.mark.parametrize("name", SAME_CITATION)
@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({}, ["Asthma", "Humans", "Tumor, Lung"]),
        ({"mesh": "major"}, ["Asthma", "Tumor, Lung"]),
        ({"mesh_tree": "tree"}, ["C04 Neoplasms", "C08 Airways"]),
        ({"mesh_tree": "tree", "mesh_branch": "C04", "mesh_depth": 2}, ["C04.5 By Site"]),
    ],
)
def test_mesh_labels(save, read, name, settings, labels):
    save("tree", TREE)
    assert read(save(name, SAME_CITATION[name]), **settings) == [("1", "A long title", "", labels)]


def test_a_branch_that_the_tree_lacks(save, read):
    with pytest.raises(UserError, match=r"corpus\.mesh_branch"):
        read(save("a.xml", xml()), mesh_tree=save("tree", TREE), mesh_branch="Z")
