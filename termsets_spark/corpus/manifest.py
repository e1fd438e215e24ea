"""The list of parts that marks a folder as a finished output of ours."""

import re
from collections.abc import Collection

from termsets_spark.corpus.storage import locate, open_file
from termsets_spark.errors import UserError

NAME = "_termsets_parts"
PART = re.compile(r"part-\d+-[0-9a-f]{12}\.parquet")


def save(folder: str, parts: list[str]) -> None:
    system, path = locate(f"{folder}/{NAME}")
    with system.open_output_stream(path) as stream:
        stream.write("".join(f"{part}\n" for part in parts).encode())


def committed(folder: str, names: Collection[str]) -> list[str]:
    """A folder's files, less any parts that a run of ours has left unfinished."""
    if NAME not in names:
        return list(names)
    with open_file(f"{folder}/{NAME}") as stream:
        parts = stream.read().decode().splitlines()
    if missing := set(parts).difference(names):
        raise UserError(f"{folder} lacks its part {min(missing)}.")
    return parts + [name for name in names if name != NAME and not PART.fullmatch(name)]
