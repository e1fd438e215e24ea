"""Keep a command's outputs from destroying other files, and from being read as its input."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from pyarrow import fs

from termsets_spark.errors import UserError
from termsets_spark.storage.atomic import check_writable, write_file
from termsets_spark.storage.places import (
    absolute,
    entries,
    exists,
    find,
    glob_finds,
    info,
    is_uri,
    read_bytes,
    reading,
    split_glob,
    writing,
)

FORCE = "Choose another place, or add --force to replace it."
# An empty file `.NAME.termsets-output` says that NAME, beside it, is no part of the corpus.
_MARK = ".termsets-output"
_MARK_NAME = re.compile(rf"(.*/|)\.([^/]+){re.escape(_MARK)}")
_MODEL_DATA = re.compile(r"(.*/|)[a-z_]+-[0-9a-f]{8}\.(arrow|npz)")


def check_replaceable(
    out: str, sources: Collection[str], is_ours: Callable[[str], bool] | None, remedy: str = FORCE
) -> None:
    """Refuse now, before the work, a place that is input, is someone else's, or is read-only.

    `is_ours` says whether the command could have written a file. With None, any file may go.
    """
    place = absolute(out)
    with writing(out):
        found = info(place)
        if found.is_file and any(_is_input(source, place) for source in sources):
            raise UserError(f"Writing {out} would overwrite the input. Choose another place.")
        if found.type == fs.FileType.Unknown:
            raise UserError(f"{out} is a pipe or a device. Name a file.")
        if is_ours and found.is_file and found.size and not is_ours(place):
            raise UserError(f"{out} exists, and is not an earlier output of this command. {remedy}")
        # An object store's folder is drafted inside itself, and all else beside itself.
        inside = is_uri(place) and out.endswith("/")
        check_writable(place if inside else place.rpartition("/")[0] or "/")


def starts_with(beginning: bytes) -> Callable[[str], bool]:
    """An `is_ours` for files that always begin the same."""
    return lambda place: read_bytes(place, len(beginning)) == beginning


def reserve_file(
    out: str | Path, sources: Collection[str], is_ours: Callable[[str], bool] | None
) -> None:
    """`check_replaceable`, and then keep the file out of the corpora."""
    check_replaceable(str(out), sources, is_ours)
    if any(takes_in(source, absolute(out)) for source in sources):
        mark(out)


def mark(out: str | Path) -> None:
    """Say that a file or folder is an output, so that no corpus around it takes it in."""
    write_file(_mark_of(absolute(out)), b"")


def takes_in(source: str, place: str) -> bool:
    """Whether a corpus would read a file at this place."""
    with reading(source):
        folder, pattern = split_glob(absolute(source))
    for root, file in ((folder, place), (_real(folder), _real(place))):
        levels = file[len(root) + 1 :].split("/")
        if f"{file}/".startswith(f"{root}/") and glob_finds(pattern, levels):
            return True
    return False


def check_holds_no_input(out: str, source: str) -> None:
    """Refuse a folder whose files a corpus reads, since writing the folder replaces them."""
    with reading(source):
        folder, found = find(source)
        names = found.keys() - outputs_among(source, folder, found)
    root, inside = _real(folder), f"{_real(absolute(out))}/"
    if any(f"{root}/{name}".startswith(inside) for name in names):
        raise UserError(f"Writing {out} would overwrite the input. Choose another place.")


def outputs_among(source: str, folder: str, names: Collection[str]) -> set[str]:
    """Which of a corpus's files are models or marked outputs. A file that is named is neither."""
    root, pattern = split_glob(absolute(source))
    if root != folder:
        return set()
    seen = set(names)
    if pattern:  # It may match an output and not its mark, so those folders are listed whole.
        levels = {name[: cut.end()] for name in names for cut in re.finditer("^|/", name)}
        seen |= {level + name for level in levels for name in entries(f"{folder}/{level}"[:-1])}
    outputs, marked = set(), []
    for name in seen:
        if name.endswith(_MARK) and (found := _MARK_NAME.fullmatch(name)):
            marked.append(f"{found[1]}{found[2]}/")
        elif name.endswith((".npz", ".arrow")) and (found := _MODEL_DATA.fullmatch(name)):
            manifest = f"{found[1]}model.json"
            outputs |= {name, manifest} if manifest in seen else set()
    prefixes = tuple(marked)
    return {name for name in names if name in outputs or f"{name}/".startswith(prefixes)}


def _is_input(source: str, place: str) -> bool:
    if _real(absolute(source)) == _real(place):
        return True
    return takes_in(source, place) and not exists(_mark_of(place))


def _mark_of(place: str) -> str:
    folder, _, name = place.rpartition("/")
    return f"{folder}/.{name}{_MARK}"


def _real(place: str) -> str:
    return place if is_uri(place) else os.path.realpath(place)
