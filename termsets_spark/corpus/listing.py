"""Step 1: list a corpus's files."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from termsets_spark.corpus.archives import is_archive, members, open_each
from termsets_spark.corpus.file import File
from termsets_spark.corpus.layout import arrange
from termsets_spark.corpus.record import Half
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.outputs import outputs_among
from termsets_spark.storage.parts import committed
from termsets_spark.storage.places import absolute, find, reading

# What operating systems, editors and unfinished jobs leave lying about.
_HIDDEN = re.compile(
    r"(^|/)(\.|~\$|(__MACOSX|_temporary|_spark_metadata)/|(Thumbs\.db|desktop\.ini)$)"
)
_ARCHIVE = re.compile(r"\.(zip|tgz|tbz2?|txz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
# These tables keep files that no longer count, which only their logs tell apart.
_TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
_NUMBER = re.compile(r"[0-9]+")


def name_order(name: str) -> tuple[str, str]:
    """The order of files, and so the meaning of "later": by name, with 9 before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), name), name


def stored_files(source: str, settings: CorpusSettings) -> list[File]:
    """Every file of a source in order, with archives replaced by what they hold."""
    with reading(source):
        folder, found = find(source)
        names = committed(folder, found)
        outputs = outputs_among(source, folder, found)
    files, alone = [], len(names) - len(outputs) == 1
    for name in names:
        file = File(f"{folder}/{name}", name, found[name].size, found[name].mtime_ns or 0)
        if name in outputs:
            files.append(replace(file, omitted="file of a model or an earlier output"))
        elif alone and (_ARCHIVE.search(name) or is_archive(file, settings)):
            files += members(file, "", settings)
        elif _ARCHIVE.search(name) and not _HIDDEN.search(name):
            files += members(file, f"{name}/", settings)
        else:
            files.append(file)
    return sorted(files, key=lambda file: name_order(file.name))


def list_files(source: str, settings: CorpusSettings, half: Half | None = None) -> list[File]:
    """The files of a corpus, or of one of its halves, each with what the layout says about it."""
    visible, hidden, named = [], [], absolute(source)
    for file in _less_overwritten(stored_files(source, settings), settings):
        if _TABLE_LOG.search(file.name):
            raise UserError(
                f"{source} is a Delta, Iceberg or Hudi table (it has {file.name}), whose files "
                "include deleted rows. Load it in Spark and save it as plain Parquet."
            )
        if file.omitted:
            hidden.append(file)
        elif _HIDDEN.search(file.name) and (file.member or file.place != named):
            hidden.append(replace(file, omitted="hidden file"))
        else:
            visible.append(file)
    if not visible:
        raise UserError(f"{source} holds no files.")
    if len(visible) == 1 and visible[0].place == named and settings.format != "documents":
        files = [replace(visible[0], lone=True), *hidden]
    else:
        files = arrange(visible, settings) + hidden
    half = chosen_half(settings, half)
    if half is None or not any(file.half for file in files):
        return files
    return [
        file if file.half or file.omitted else replace(file, omitted="file in neither half")
        for file in files
        if file.half in (half, None)
    ]


def _less_overwritten(files: list[File], settings: CorpusSettings) -> list[File]:
    """Omit the parts that a Databricks `_committed_*` marker lists as removed."""
    markers = [file for file in files if re.fullmatch(r"_committed_\w+", file.base_name)]
    removed: set[str] = set()
    for marker, raw in open_each(markers, settings):
        folder = marker.name.removesuffix(marker.base_name)
        with suppress(ValueError, LookupError, TypeError):
            removed.update(folder + name for name in json.load(raw())["removed"])
    return [replace(f, omitted="overwritten file") if f.name in removed else f for f in files]


def chosen_half(settings: CorpusSettings, half: Half | None) -> Half | None:
    """The half that a command asks for, unless `corpus.split` overrules it."""
    return None if settings.split == "all" else settings.split or half
