"""Rolling MeSH headings up to a branch and depth of their tree."""

from collections.abc import Iterable, Iterator, Mapping

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.clean import clean_text
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.listing import stored_files
from termsets_spark.corpus.record import Found, LabelIds, Omitted, Record
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

MISSING = "heading that the MeSH tree lacks"
# Check tags, past and present, describe a study and have no tree number.
_CHECK_TAGS = (
    "Male", "Female", "Human", "Animal", "Case Report", "Comparative Study", "English Abstract",
    "In Vitro", "Support, Non-U.S. Gov't", "Support, U.S. Gov't, P.H.S.",
    "Support, U.S. Gov't, Non-P.H.S.",
)  # fmt: skip

Tree = Mapping[str, frozenset[str]]


def rolled_up(found: Iterable[Found], tree: Tree) -> Iterator[Found]:
    """Records with the tree's labels, each after an `Omitted` for any heading that the tree lacks.

    Such a heading may be in the branch, so a record that is left with no label is no negative.
    """
    for item in found:
        if isinstance(item, Record) and item.labels is not None:
            names = [name for label in item.labels if (name := clean_text(label).strip())]
            missing = [name for name in names if name.casefold() not in tree]
            yield from (Omitted(item.line, MISSING, name) for name in missing)
            labels = [label for name in names for label in tree.get(name.casefold(), ())]
            yield item._replace(labels=labels if labels or not missing else None)
        elif not isinstance(item, LabelIds):
            yield item


def read_tree(settings: CorpusSettings) -> Tree | None:
    """Each heading, in lower case, with the labels that it becomes, such as "C04 Neoplasms".

    A heading of another branch has none.
    """
    if settings.mesh_tree is None:
        return None
    headings = _headings(settings.mesh_tree)
    labels = {heading.casefold(): set[str]() for heading in (*_CHECK_TAGS, *headings.values())}
    for number, heading in headings.items():
        if number.startswith(settings.mesh_branch):
            ancestor = ".".join(number.split(".")[: settings.mesh_depth])
            labels[heading.casefold()].add(f"{ancestor} {headings.get(ancestor, '')}".strip())
    if not any(labels.values()):
        raise UserError(
            f"No tree number in {settings.mesh_tree} starts with {settings.mesh_branch!r}. "
            "Check corpus.mesh_branch."
        )
    return {heading: frozenset(rolled) for heading, rolled in labels.items()}


def _headings(tree: str) -> dict[str, str]:
    """The heading at each tree number."""
    settings = CorpusSettings()  # The corpus's encoding is not the tree's.
    headings: dict[str, str] = {}
    for file, raw in open_each(stored_files(tree, settings), settings):
        with reading(str(file)):
            headings |= dict(tree_headings(Input(file, raw, settings)))
    return headings


def tree_headings(source: Input) -> Iterator[tuple[str, str]]:
    """Each line's tree number and heading."""
    for line_number, line in source.filled_lines():
        heading, _, number = line.strip().rpartition(";")
        if not heading:
            raise source.error("a MeSH tree needs `heading;number` here.", line_number)
        yield number.strip(), heading.strip().removesuffix(" (Non MeSH)")
