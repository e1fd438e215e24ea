"""One file of a corpus, on its own or inside an archive."""

import re
from dataclasses import dataclass
from typing import Literal

from termsets_spark.corpus.record import Half
from termsets_spark.corpus.streams import COMPRESSED_SUFFIX

# How a file that is one document holds its title: not at all, in line 1, or as a Subject header.
Style = Literal["plain", "titled", "news"]

_PACKED = re.compile(r"\.(gz|bz2|xz|zip|tgz|tbz2?|txz|parquet|pq|xlsx)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class File:
    """A small description, enough for a worker to read the file. Equal until the file changes."""

    place: str  # The absolute path or URI, of the archive if it is in one.
    name: str  # Relative to the corpus, and unique in it.
    size: int
    modified: int  # In nanoseconds.
    member: str | None = None  # Its name in the archive.
    offset: int | None = None  # Where it starts in a tar archive, once that is decompressed.

    # What the corpus's layout says about it.
    lone: bool = False
    half: Half | None = None
    style: Style | None = None  # None for a file of many records.
    label: str | None = None
    omitted: str | None = None  # Why it is not to be read.

    def __str__(self) -> str:
        return self.place if self.member is None else f"{self.member} in {self.place}"

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """The suffix that names the format: `csv` for `A.CSV.gz`."""
        _, dot, suffix = COMPRESSED_SUFFIX.sub("", self.base_name).rpartition(".")
        return suffix.lower() if dot else ""


def text_size(name: str, size: int) -> int:
    """An estimate of the bytes of text in a file."""
    return size * (3 if _PACKED.search(name) else 1)
