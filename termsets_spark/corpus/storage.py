"""Paths, globs and URIs, all through `pyarrow.fs`."""

import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

from termsets_spark.errors import UserError

DAMAGE = (
    OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile,
    UnicodeDecodeError, pa.ArrowException,
)  # fmt: skip
LOCAL = fs.LocalFileSystem()


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Blame a file for what goes wrong with its bytes."""
    try:
        yield
    except DAMAGE as error:
        raise UserError(f"{name} is cut off, damaged or unreadable: {error}") from error


def absolute(place: str) -> str:
    """A path or URI that means the same in a worker with another working directory."""
    place = place.removeprefix("file://")
    if "://" in place:
        return place
    return os.path.abspath(Path(place).expanduser())  # noqa: PTH100 - keeps a link's own name


def locate(place: str) -> tuple[fs.FileSystem, str]:
    """The file system of an absolute path or URI, and the path within it."""
    scheme, is_uri, path = place.partition("://")
    if not is_uri:
        return LOCAL, place
    bucket, _, key = path.partition("/")
    system, root = _connect(f"{scheme}://{bucket}")
    return system, f"{root.rstrip('/')}/{key}".rstrip("/")


@lru_cache
def _connect(bucket: str) -> tuple[fs.FileSystem, str]:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and bucket.startswith("s3://"):
        # `from_uri` would ask Amazon for the region of a bucket that is somewhere else.
        return fs.S3FileSystem(endpoint_override=endpoint), bucket.removeprefix("s3://")
    return fs.FileSystem.from_uri(bucket)


def info(place: str) -> fs.FileInfo:
    """What is at a place."""
    system, path = locate(place)
    return system.get_file_info(path)


def open_file(place: str) -> BinaryIO:
    """A file's bytes, seekable."""
    system, path = locate(place)
    buffer = io.DEFAULT_BUFFER_SIZE if system is LOCAL else 4 << 20
    return io.BufferedReader(system.open_input_file(path), buffer)


def find(source: str) -> tuple[str, dict[str, fs.FileInfo]]:
    """The folder that holds a file, folder or glob, and its files by their names in there."""
    if not source:
        raise UserError("The corpus's path is empty.")
    place = absolute(source).rstrip("/")
    found = info(place)
    if found.is_file:
        folder, _, name = place.rpartition("/")
        return folder, {name: found}
    if found.type == fs.FileType.Directory:
        return place, below(place)
    if found.type == fs.FileType.Unknown:
        raise UserError(f"{source} is a pipe or a device. Save it as a file first.")
    if wildcard := re.search(r"/[^/]*[*?[]", place):
        folder, pattern = place[: wildcard.start()], place[wildcard.start() + 1 :]
        if matches := _glob(folder, pattern.split("/")):
            return folder, matches
        raise UserError(f"No file matches {source}.")
    raise UserError(f"{source} does not exist.")


def below(folder: str) -> dict[str, fs.FileInfo]:
    """All the files under a folder, by their relative names."""
    system, path = locate(folder)
    entries = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
    return {entry.path[len(path) + 1 :]: entry for entry in entries if entry.is_file}


def _glob(folder: str, pattern: list[str]) -> dict[str, fs.FileInfo]:
    """Walk one level at a time, so that `*.csv` does not list everything beneath it."""
    if not pattern:
        return below(folder)
    first, *rest = pattern
    matches = _glob(folder, rest) if first == "**" else {}
    system, path = locate(folder)
    for entry in system.get_file_info(fs.FileSelector(path or "/", allow_not_found=True)):
        name = entry.base_name
        if not fnmatchcase(name, first):
            continue
        if entry.type == fs.FileType.Directory:
            inner = _glob(f"{folder}/{name}", pattern if first == "**" else rest)
            matches |= {f"{name}/{inner_name}": file for inner_name, file in inner.items()}
        elif entry.is_file and not rest:
            matches[name] = entry
    return matches
