"""Step 1: list a corpus's files."""

import re
from dataclasses import replace

from termsets_spark.corpus import manifest
from termsets_spark.corpus.archives import ARCHIVE, members
from termsets_spark.corpus.file import File
from termsets_spark.corpus.layout import arrange
from termsets_spark.corpus.record import Half
from termsets_spark.corpus.storage import find, reading
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings

# What operating systems, editors and unfinished jobs leave lying about.
_LITTER = re.compile(r"(^|/)(\.|~\$|(__MACOSX|_temporary)/|(Thumbs\.db|desktop\.ini)$)")
_NUMBER = re.compile(r"[0-9]+")


def name_order(name: str) -> tuple[str, str]:
    """The order of files, and so the meaning of "later": by name, with 9 before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), name), name


def stored_files(source: str, settings: CorpusSettings) -> list[File]:
    """Every file of a source in order, with archives replaced by what they hold."""
    with reading(source):
        folder, found = find(source)
        names = manifest.committed(folder, found)
    files = []
    for name in names:
        file = File(f"{folder}/{name}", name, found[name].size, found[name].mtime_ns or 0)
        if ARCHIVE.search(name) and (len(names) == 1 or not _LITTER.search(name)):
            files += members(file, "" if len(names) == 1 else f"{name}/", settings)
        else:
            files.append(file)
    if len(files) > 1:
        files = [file for file in files if not _LITTER.search(file.name)]
    if not files:
        raise UserError(f"{source} holds no files.")
    return sorted(files, key=lambda file: name_order(file.name))


def list_files(source: str, settings: CorpusSettings, half: Half | None = None) -> list[File]:
    """The files of a corpus, or of one of its halves, each with what the layout says about it."""
    files = arrange(stored_files(source, settings), settings)
    half = chosen_half(settings, half)
    if half is None or not any(file.half for file in files):
        return files
    return [
        file if file.half or file.omitted else replace(file, omitted="file in neither half")
        for file in files
        if file.half in (half, None)
    ]


def chosen_half(settings: CorpusSettings, half: Half | None) -> Half | None:
    """The half that a command asks for, unless `corpus.split` overrules it."""
    return None if settings.split == "all" else settings.split or half
