"""Tar and zip archives, as the files in them.

fsspec takes a cut-off tar archive for whole, and decompresses one again for each step back: on
20 Newsgroups it read 200 files in more time than this module takes for all 18,846.
"""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from termsets_spark.corpus.file import File
from termsets_spark.corpus.streams import (
    CHUNK,
    check_expansion,
    decompress,
    is_compressed,
    peek,
    stretch,
)
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.places import open_file, reading

SMALL_FILE = 64 << 10
_WORKBOOKS = ("xlsx", "xlsm", "ods")
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)

Opener = Callable[[], BinaryIO]


def is_archive(file: File, settings: CorpusSettings) -> bool:
    """Whether a file's first bytes are those of a tar or zip archive."""
    with reading(str(file)), open_file(file.place) as stream:
        head = decompress(stream, str(file), settings).read(tarfile.BLOCKSIZE)
        if head.startswith(b"PK\3\4") and file.suffix not in _WORKBOOKS:
            return "xl/workbook.xml" not in zipfile.ZipFile(stream).namelist()
    return head[257:263] in (b"ustar\0", b"ustar ")


# Listing a tar archive means decompressing it, and one command asks several times.
@lru_cache(maxsize=8)
def members(archive: File, prefix: str, settings: CorpusSettings) -> list[File]:
    """The files in an archive, with `prefix` before their names."""
    files, total = {}, 0
    with reading(str(archive)), open_file(archive.place) as stream:
        is_zip = peek(stream, 4) in (b"PK\3\4", b"PK\5\6")
        entries = _zip_entries(stream) if is_zip else _tar_entries(archive, stream, settings)
        for member, size, offset in entries:
            total += size
            check_expansion(str(archive), archive.size, total, settings)
            name = prefix + member.replace("\\", "/").removeprefix("./").lstrip("/")
            files[name] = File(archive.place, name, size, archive.modified, member, offset)
    return list(files.values())


def _zip_entries(stream: BinaryIO) -> Iterator[tuple[str, int, int | None]]:
    for entry in zipfile.ZipFile(stream).infolist():
        if entry.flag_bits & 1 or entry.compress_type not in _ZIP_METHODS:
            raise OSError("it needs a password or an unusual method; unpack it first")
        if not entry.is_dir():
            yield entry.filename, entry.file_size, None


def _tar_entries(
    archive: File, stream: BinaryIO, settings: CorpusSettings
) -> Iterator[tuple[str, int, int | None]]:
    plain = decompress(stream, str(archive), settings)
    seen: dict[str, tarfile.TarInfo] = {}
    with tarfile.open(fileobj=plain, mode="r:" if plain is stream else "r|") as tar:
        for entry in tar:
            # A document under several labels may be stored once, with links to it.
            content = seen.get(entry.linkname) if entry.islnk() else entry
            if content and content.isreg():
                seen[entry.name] = content
                yield entry.name, content.size, content.offset_data
            elif not entry.isdir():
                raise OSError(f"{entry.name} is not a plain file; unpack it first")
        # `tarfile` takes a cut between two files for the end, which is a block of zeros.
        if tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("it has no end marker")
    while plain.read(CHUNK):  # The checksum comes last.
        pass


def open_each(files: Sequence[File], settings: CorpusSettings) -> Iterator[tuple[File, Opener]]:
    """Each file with a way to open it, which lasts until the next is asked for."""
    for place, group in groupby(files, lambda file: file.place):
        together = list(group)
        with (
            reading(place),
            open_file(place) as stream,
            _unpacked(stream, together, settings) as open_member,
        ):
            for file in together:
                if file.size > SMALL_FILE:
                    yield file, partial(open_member, file)
                else:  # Readers open a file several times, which is free once it is in memory.
                    yield file, partial(io.BytesIO, open_member(file).read())


@contextmanager
def _unpacked(
    stream: BinaryIO, files: list[File], settings: CorpusSettings
) -> Iterator[Callable[[File], BinaryIO]]:
    """Random access to files that lie in one stream."""
    first = files[0]
    if first.member is None:
        size = stream.seek(0, io.SEEK_END)
        yield lambda _: stretch(stream, 0, size)
    elif first.offset is None:
        with zipfile.ZipFile(stream) as archive:
            yield lambda file: cast(BinaryIO, archive.open(file.member or ""))
    elif not is_compressed(stream):
        yield lambda file: stretch(stream, file.offset or 0, file.size)
    else:
        # Files are read in the order of their names, and a compressed stream cannot go back.
        start = min(file.offset or 0 for file in files)
        end = max((file.offset or 0) + file.size for file in files)
        plain = decompress(stream, first.place, settings)
        with SpooledTemporaryFile(128 << 20) as copy:
            for position in range(0, end, CHUNK):
                copy.write(plain.read(min(CHUNK, end - position))[max(0, start - position) :])
            yield lambda file: stretch(cast(BinaryIO, copy), (file.offset or 0) - start, file.size)
