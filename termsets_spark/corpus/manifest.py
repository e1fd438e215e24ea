"""The list of parts that marks a folder as a finished output of ours."""

from collections.abc import Collection

from termsets_spark.corpus.storage import locate, open_file
from termsets_spark.errors import UserError

NAME = "_termsets_parts"


def save(folder: str, parts: list[str]) -> None:
    system, path = locate(f"{folder}/{NAME}")
    with system.open_output_stream(path) as stream:
        stream.write("".join(f"{part}\n" for part in parts).encode())


def committed(folder: str, names: Collection[str]) -> list[str]:
    """A folder's files. In an output of ours, only those of the last run that finished."""
    if NAME not in names:
        return list(names)
    with open_file(f"{folder}/{NAME}") as stream:
        parts = stream.read().decode().splitlines()
    if missing := set(parts).difference(names):
        raise UserError(f"{folder} lacks its part {min(missing)}.")
    return parts
