"""Parquet, whole or as a range of rows."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from termsets_spark.corpus.formats.columns import SAMPLE, Row, find_columns
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Found
from termsets_spark.corpus.streams import check_expansion

BATCH_BYTES = 4 << 20


def read(source: Input) -> Iterator[Found]:
    file = _open(source)
    edges = _edges(file)
    if not edges[-1]:
        return
    unpacked = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
    check_expansion(str(source.file), source.file.size, unpacked, source.settings)
    step = max(1, min(SAMPLE, BATCH_BYTES * edges[-1] // max(1, unpacked)))
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    columns = find_columns(names, _sample(file, names, step), source)
    used = {columns.id, columns.title, columns.label, *columns.texts, *columns.flags.values()}
    wanted = [name for position, name in enumerate(names) if position in used]

    start, stop = (source.span.start, source.span.stop) if source.span else (0, edges[-1])
    groups = [group for group, (a, b) in enumerate(pairwise(edges)) if a < stop and b > start]
    position = edges[groups[0]]
    for batch in file.iter_batches(step, groups, wanted, use_threads=False):
        first, last = max(start, position), min(stop, position + len(batch))
        if first < last:
            rows = _rows(batch.slice(first - position, last - first), names)
            yield from (columns.record(line, row) for line, row in enumerate(rows, first + 1))
        position += len(batch)
        if position >= stop:
            return


def _sample(file: pq.ParquetFile, names: list[str], rows: int) -> list[Row]:
    """The file's first rows, whatever the span, so that all spans read their labels alike."""
    # Times hold no labels, and Python has no type for the most precise of them.
    plain = [field.name for field in file.schema_arrow if "[ns" not in str(field.type)]
    return list(_rows(next(file.iter_batches(rows, columns=plain, use_threads=False)), names))


def row_cuts(source: Input, pieces: int) -> list[int]:
    """Rows at which to cut a file: between row groups, if it has enough of them."""
    edges = _edges(_open(source))
    cuts = {edges[-1] * piece // pieces for piece in range(pieces + 1)}
    if len(edges) > 2 * pieces:
        cuts = {edges[bisect_left(edges, cut)] for cut in cuts}
    return sorted(cuts)


def _open(source: Input) -> pq.ParquetFile:
    # A buffer makes it stream through a row group instead of loading the group whole.
    return pq.ParquetFile(source.seekable(), buffer_size=1 << 20, pre_buffer=False)


def _edges(file: pq.ParquetFile) -> list[int]:
    """The first row of each row group, and then the number of rows."""
    sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
    return list(accumulate(sizes, initial=0))


def _rows(batch: pa.RecordBatch, names: list[str]) -> Iterator[Row]:
    """Rows with a cell for each name. Columns that were not read give `...`."""
    read = set(batch.column_names)
    cells = (batch[name].to_pylist() if name in read else [...] * len(batch) for name in names)
    return zip(*cells, strict=True)
