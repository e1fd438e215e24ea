"""Array types and helpers that every layer uses."""

import ctypes
import itertools
import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from scipy.sparse import csr_array

from termsets_spark.kernels import inlined, kernel

Array: TypeAlias = npt.NDArray[Any]
# What a part of a model saves, under dotted names.
Arrays: TypeAlias = dict[str, Array]
_MAXPRINT = csr_array((0, 0)).maxprint


def sparse_rows(starts: Array, columns: Array, values: Array, width: int) -> csr_array:
    """A CSR matrix over these arrays, with the 32-bit indices that the kernels are compiled for."""
    used = int(starts[-1])
    starts, columns = (each.astype(np.int32, copy=False) for each in (starts, columns[:used]))
    return as_csr(starts, columns, values[:used], int(width))


def as_csr(starts: Array, columns: Array, values: Array, width: int) -> csr_array:
    """The same, of arrays that have the right types and lengths already.

    SciPy's constructor would check them, which takes longer than scoring a lone document does.
    """
    matrix = object.__new__(csr_array)
    matrix.maxprint, matrix._shape = _MAXPRINT, (len(starts) - 1, width)
    matrix.indptr, matrix.indices, matrix.data = starts, columns, values
    return matrix


def with_values(matrix: csr_array, values: Array) -> csr_array:
    """A matrix with other values in the same places, which need not be checked again."""
    return as_csr(matrix.indptr, matrix.indices, values, matrix.shape[1])


def starts_of(lengths: Array) -> Array:
    """Where consecutive runs of these lengths start, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


class Blank(threading.local):
    """An array for each thread, all of one value. A kernel must leave it as it found it."""

    def __init__(self, value: np.generic) -> None:
        self._value, self._array = value, np.full(0, value)

    def at_least(self, size: int) -> Array:
        if len(self._array) < size:
            self._array = np.full(size, self._value)
        return self._array


ZEROS = Blank(np.int32(0))


def ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each run, end to end."""
    found = np.empty(lengths.sum(), np.int64)
    _count_up(starts, lengths, found)
    return found


@kernel
def _count_up(starts: Array, lengths: Array, found: Array) -> None:
    used = 0
    for run in range(len(starts)):
        for step in range(lengths[run]):
            found[np.uint64(used + step)] = starts[run] + step
        used += lengths[run]


def even_runs(costs: Array, most: float) -> list[range]:
    """Cut positions into runs that each cost about `most`, or that hold one costlier position."""
    before = np.cumsum(costs) - costs
    cuts = np.flatnonzero(np.diff(before // max(most, 1))) + 1
    return [range(*run) for run in itertools.pairwise([0, *cuts.tolist(), len(costs)])]


@kernel
def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, without NumPy's copy of the codes at 64 bits. They must be in range."""
    found = np.empty(len(codes), table.dtype)
    for at, code in enumerate(codes):
        found[at] = table[np.uint32(code)]
    return found


def best_first(scores: Array, count: int) -> Array:
    """Positions of the `count` highest scores, best first. Ties go to the earlier position."""
    if 0 < count < len(scores):
        contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]
    return np.argsort(-scores, kind="stable")[:count]


def leaders(strengths: Array, count: int) -> Array:
    """`best_first`, of the positive ones only."""
    best = best_first(strengths, count)
    return best[strengths[best] > 0]


def flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """An Arrow column in one piece."""
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def scale_rows(vectors: csr_array, length: float) -> None:
    """Scale each row to this length, in place. Zeros stay zeros."""
    scale_runs(vectors.indptr, vectors.data, float(length))


@kernel
def scale_runs(starts: Array, values: Array, length: float) -> None:
    for row in range(len(starts) - 1):
        scale_run(values, np.uint64(starts[row]), np.uint64(starts[row + 1]), length)


@inlined
def scale_run(values: Array, first: np.uint64, end: np.uint64, length: float) -> None:
    squares = 0.0
    for entry in range(first, end):
        squares += np.float64(values[entry]) ** 2
    if squares > 1e-60:
        factor = np.float32(length / np.sqrt(squares))
        for entry in range(first, end):
            values[entry] *= factor


def side_by_side(parts: Sequence[csr_array]) -> csr_array:
    """`sparse.hstack` in one pass, which lets other threads run."""
    if len(parts) == 1:
        return parts[0]
    starts = np.sum([part.indptr for part in parts], axis=0)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], parts[0].dtype)
    ends, width = starts[:-1].copy(), 0
    for part in parts:
        _append(part.indptr, part.indices, part.data, width, ends, columns, values)
        width += part.shape[1]
    return sparse_rows(starts, columns, values, width)


@kernel
def _append(
    starts: Array, own: Array, data: Array, shift: int, ends: Array, columns: Array, values: Array
) -> None:
    for row in range(len(ends)):
        first, end = np.uint64(starts[row]), np.uint64(ends[row])
        for step in range(np.uint64(starts[row + 1] - starts[row])):
            columns[end + step], values[end + step] = own[first + step] + shift, data[first + step]
        ends[row] += starts[row + 1] - starts[row]


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(arrays: Arrays, prefix: str) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def save_sparse(name: str, matrix: csr_array) -> Arrays:
    return {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def load_sparse(arrays: Arrays, name: str, shape: tuple[int, int], check: bool = True) -> csr_array:
    """The kernels trust their indices, so these are checked against the shape."""
    parts = under(arrays, name)
    matrix = csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=shape)
    if check:
        matrix.check_format(full_check=True)
    return matrix


def within(columns: Array, width: int, size: int) -> bool:
    """Whether these are rows of `size` columns of a matrix that is so wide."""
    shaped = columns.dtype == np.int32 and columns.shape[1:] == (size,)
    return shaped and bool(((columns >= 0) & (columns < width)).all())


def require(condition: bool, part: str) -> None:
    """Refuse a saved model that does not hold together."""
    if not condition:
        raise ValueError(f"its {part} do not fit the rest")


def return_freed_memory() -> None:
    """Arrow's allocator and glibc's each keep what one stage has freed, and the other needs."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def warm_up() -> None:
    """Pay now, while there is time to spare, for Numba's first call in this process."""
    scale_rows(csr_array((1, 1), dtype=np.float32), 1)
