"""Strings in the form that kernels read, and Python's strings in batches of a bounded size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array
from termsets_spark.buffers import bytes_of
from termsets_spark.errors import UserError

Texts: TypeAlias = Iterable[str]
_DOCUMENTS = 4096
_CHARACTERS = 16 << 20


class Strings(NamedTuple):
    """Laid out as in Arrow, whose own arrays take longer to make than a lone text takes to cut."""

    letters: bytes  # UTF-8
    bounds: Array  # (strings + 1,) 32-bit positions in `letters`, from 0

    @staticmethod
    def of(strings: list[str] | pa.Array) -> Strings:
        if isinstance(strings, list):
            try:
                encoded = list(map(str.encode, strings))
                bounds = np.array([0, *accumulate(map(len, encoded))], np.int32)
            except UnicodeEncodeError as error:
                raise UserError(f"A text is not valid Unicode: {error}") from None
            except OverflowError:
                raise UserError("A text must be shorter than 2 GB.") from None
            return Strings(b"".join(encoded), bounds)
        if not len(strings):
            return Strings.of([])
        letters, bounds = bytes_of(strings)
        return Strings(letters.tobytes(), bounds)

    def arrow(self) -> pa.Array:
        buffers = pa.py_buffer(self.bounds), pa.py_buffer(self.letters)
        return pa.StringArray.from_buffers(len(self.bounds) - 1, *buffers)


def batches(texts: Texts) -> Iterator[list[str]]:
    """The texts in order, a batch at a time."""
    if isinstance(texts, (str, bytes)) or getattr(texts, "ndim", 1) != 1:
        raise UserError(f"Expected a list of texts, but got one {type(texts).__name__}.")
    batch: list[str] = []
    size = 0
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise UserError(f"Text {position} is a {type(text).__name__}, not a string.")
        batch.append(text)
        size += len(text)
        if len(batch) == _DOCUMENTS or size > _CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
