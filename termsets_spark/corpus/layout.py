"""What the arrangement of a corpus's files says: halves, labels, and which files to read."""

import re
from dataclasses import replace

from termsets_spark.corpus.archives import open_each
from termsets_spark.corpus.file import File, Style
from termsets_spark.corpus.formats.detect import SUFFIXES, evident_format
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Half
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import reading

NOT_CORPUS = "file that is not part of the corpus"
SAMPLE = 8

_TRAIN, _TEST, _VALID = (
    re.compile(rf"(?<![a-z])({words})(set|data)?(?![a-z])", re.IGNORECASE)
    for words in ("train|training", "test|testing", "valid|validate|validation|val|dev")
)
_NOTES = re.compile(
    r"(readme[\w-]*|licen[cs]e|copying)(\.(txt|md|rst))?|.*\.(md5|sha256)|dataset_infos?\.json"
    r"|_(SUCCESS|(committed|started)_\w+|(common_)?metadata)",  # Spark's markers
    re.IGNORECASE,
)
_STYLES: dict[Style, re.Pattern[str]] = {
    "news": re.compile(r"/(alt|comp|misc|rec|sci|soc|talk)\.[a-z.-]+/\d+$"),
    "titled": re.compile(r"/C[012]\d/\d{7}$"),  # OHSUMED
}


# Each file's name, cut at the slashes, below the folders that only wrap the corpus.
Paths = dict[str, list[str]]


def arrange(files: list[File], settings: CorpusSettings) -> list[File]:
    """Fill in what the layout says about each file."""
    content = [file for file in files if not _NOTES.fullmatch(file.base_name)]
    if paired := _with_label_files(content, settings):
        return _as_documents(paired)
    if not _hold_records(content, settings):
        return _as_documents(files)
    paths = {file.name: file.name.split("/") for file in content}
    while len(_folders(paths)) == 1 and _below_top(paths).keys() == paths.keys():
        paths = _below_top(paths)
    halves = _halves({path[0] for path in paths.values()})
    return [
        replace(file, half=halves.get(paths[file.name][0]), lone=len(content) == 1)
        if file.name in paths
        else replace(file, omitted=NOT_CORPUS)
        for file in files
    ]


def _with_label_files(files: list[File], settings: CorpusSettings) -> list[File]:
    """The documents of an Annif corpus, where `1.tsv` or `1.key` has the labels of `1.txt`."""
    beside = {file.name[:-4]: file for file in files if file.name.endswith((".tsv", ".key"))}
    texts = [file for file in files if file.name.endswith(".txt")] if beside else []
    paired = [beside[file.name[:-4]] for file in texts if file.name[:-4] in beside]
    if settings.format not in (None, "documents") or 2 * len(paired) <= len(beside):
        return []
    for file, raw in open_each([file for file in paired if file.size][:1], settings):
        with reading(str(file)):
            head = next(Input(file, raw, settings).chunks()).lstrip()
        if file.suffix == "tsv" and head[:1] not in "<":
            return []
    return [replace(f, style="annif", label_file=beside.get(f.name[:-4])) for f in texts]


def _folders(paths: Paths) -> set[str]:
    return {path[0] for path in paths.values() if len(path) > 1}


def _below_top(paths: Paths) -> Paths:
    """The files that are in folders, with their paths from inside those."""
    return {name: path[1:] for name, path in paths.items() if len(path) > 1}


def _mostly_in_folders(paths: Paths) -> bool:
    return 2 * len(_below_top(paths)) >= len(paths) > 0


def _halves(names: set[str]) -> dict[str, Half]:
    """The half of each top-level name that has one, provided that both halves are there."""
    train, test, valid = (set(filter(word.search, names)) for word in (_TRAIN, _TEST, _VALID))
    train, test = train - test - valid, (test or valid) - train
    if not (train and test):
        return {}
    return {name: "train" if name in train else "test" for name in train | test}


def _hold_records(files: list[File], settings: CorpusSettings) -> bool:
    """Whether these are files of many records each, and not one document each."""
    if settings.format:
        return settings.format != "documents"
    plain = [file for file in files if file.suffix not in SUFFIXES and file.size]
    size = sum(file.size for file in files)
    if size and 2 * sum(file.size for file in plain) <= size:
        return True
    if not plain:
        return False
    for file, raw in open_each(plain[:SAMPLE], settings):
        with reading(str(file)):
            if not evident_format(Input(file, raw, settings), among_documents=True):
                return False
    return True


def _as_documents(files: list[File]) -> list[File]:
    """Each file is a document, and the folder that it is in, below any half, is its label."""
    paths = {file.name: file.name.split("/") for file in files}
    while len(_folders(paths)) == 1 and _mostly_in_folders(_below_top(paths)):
        paths = _below_top(paths)
    tops, folders = paths, _folders(paths)
    halves = _halves(folders)
    # Beside "bus" and "car", "train" is a label.
    if halves and all(name in halves or _VALID.search(name) for name in folders):
        paths = _below_top(paths)
    else:
        halves = {}
    annif = any(file.style for file in files)
    labelled = not annif and len(_folders(paths)) > 1 and _mostly_in_folders(paths)
    documents = {
        name
        for name, path in paths.items()
        if len(path) > 1 or not (labelled or _NOTES.fullmatch(path[-1]))
    }
    style = "annif" if annif else _style([file for file in files if file.name in documents])

    def place(file: File) -> File:
        if file.name not in documents:
            return replace(file, omitted=NOT_CORPUS)
        label = paths[file.name][0] if labelled else None
        return replace(file, half=halves.get(tops[file.name][0]), style=style, label=label)

    return list(map(place, files))


def _style(files: list[File]) -> Style:
    """Recognise 20 Newsgroups and OHSUMED by the names of their folders and files."""
    for style, pattern in _STYLES.items():
        if all(pattern.search(f"/{file.name}" if file.member else file.place) for file in files):
            return style
    return "plain"
