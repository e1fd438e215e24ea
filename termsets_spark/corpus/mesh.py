"""Rolling MeSH headings up to a branch and depth of their tree."""

from collections import defaultdict

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.listing import stored_files
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading


def read_tree(settings: CorpusSettings) -> dict[str, frozenset[str]] | None:
    """Each heading, in lower case, with the labels that it becomes, such as "C04 Neoplasms"."""
    if settings.mesh_tree is None:
        return None
    headings = _headings(settings.mesh_tree)
    labels = defaultdict(set)
    for number, heading in headings.items():
        if number.startswith(settings.mesh_branch):
            ancestor = ".".join(number.split(".")[: settings.mesh_depth])
            labels[heading.casefold()].add(f"{ancestor} {headings.get(ancestor, '')}".strip())
    if not labels:
        raise UserError(
            f"No tree number in {settings.mesh_tree} starts with {settings.mesh_branch!r}. "
            "Check corpus.mesh_branch."
        )
    return {heading: frozenset(rolled) for heading, rolled in labels.items()}


def _headings(tree: str) -> dict[str, str]:
    """The heading at each tree number."""
    settings = CorpusSettings()  # The corpus's encoding is not the tree's.
    headings = {}
    for file, raw in open_each(stored_files(tree, settings), settings):
        source = Input(file, raw, settings)
        with reading(str(file)):
            for line_number, line in source.filled_lines():
                heading, _, number = line.strip().rpartition(";")
                if not heading:
                    raise source.error("corpus.mesh_tree needs `heading;number`.", line_number)
                headings[number.strip()] = heading.strip().removesuffix(" (Non MeSH)")
    return headings
