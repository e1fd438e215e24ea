"""A Parquet file's rows in batches of bounded size, however well the file packs them."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import BATCH_BYTES, BATCH_ROWS
from termsets_spark.corpus.streams import check_expansion

# What a row and a value take in memory, however few bits they take in the file.
_ROW_BYTES, _VALUE_BYTES = 64, 8
# The most that a batch could take if every row held the longest value.
_WORST_BYTES = 32 << 20
# A buffer makes Arrow stream through a row group instead of loading it whole.
_STREAMED = {"buffer_size": 1 << 20, "pre_buffer": False}


class ParquetRows:
    def __init__(self, source: Input) -> None:
        self.source, self.stream = source, source.seekable()
        self.file = pq.ParquetFile(self.stream, **_STREAMED)
        self.schema, self.count = self.file.schema_arrow, self.file.metadata.num_rows
        groups = list(map(self.file.metadata.row_group, range(self.file.num_row_groups)))
        self.edges = list(accumulate((group.num_rows for group in groups), initial=0))
        self.chunks = [list(map(group.column, range(group.num_columns))) for group in groups]
        values = sum(chunk.num_values for chunks in self.chunks for chunk in chunks)
        stated = sum(group.total_byte_size for group in groups)
        self._check(stated + _VALUE_BYTES * values + _ROW_BYTES * self.count)

    def cuts(self, pieces: int) -> list[int]:
        """Rows at which to cut the file: between row groups, if it has enough of them."""
        cuts = {self.count * piece // pieces for piece in range(pieces + 1)}
        if len(self.edges) > 2 * pieces:
            cuts = {self.edges[bisect_left(self.edges, cut)] for cut in cuts}
        return sorted(cuts)

    def batches(
        self, names: list[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """These columns of these rows, each batch with the position of its first row."""
        unpacked = 0
        for group, (position, end) in enumerate(pairwise(self.edges)):
            if max(position, start) >= min(end, stop):
                continue
            step = min(self._step(group, names, end - position), stop - position)
            for batch in self.file.iter_batches(step, [group], names, use_threads=False):
                self._check(unpacked := unpacked + batch.nbytes)
                first, last = max(start, position), min(stop, position + len(batch))
                if first < last:
                    yield first, batch.slice(first - position, last - first)
                if (position := position + len(batch)) >= stop:
                    return

    def _check(self, unpacked: int) -> None:
        file = self.source.file
        check_expansion(str(file), file.size, unpacked, self.source.settings)

    def _step(self, group: int, names: list[str], rows: int) -> int:
        chunks = [c for c in self.chunks[group] if c.path_in_schema.startswith(tuple(names))]
        usual = sum(chunk.total_uncompressed_size for chunk in chunks) // rows
        worst = sum(self._longest(group, chunk) * chunk.num_values // rows for chunk in chunks)
        self._check(worst)  # Even one row could be too much.
        return max(1, min(BATCH_ROWS, BATCH_BYTES // (usual + 1), _WORST_BYTES // (worst + 1)))

    def _longest(self, group: int, chunk: pq.ColumnChunkMetaData) -> int:
        """A bound on the length of a value that a column stores once and then repeats."""
        size, path = chunk.total_uncompressed_size, chunk.path_in_schema
        if "BYTE_ARRAY" not in chunk.physical_type:
            return 0
        if size * chunk.num_values < _WORST_BYTES:
            return size
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            # Only decoding would tell. Small batches cost little in a small file.
            return size if self.source.file.size < 1 << 20 else min(size, 1 << 16)
        if not chunk.has_dictionary_page:
            return 0
        metadata = self.file.metadata
        encoded = pq.ParquetFile(
            self.stream, metadata=metadata, read_dictionary=[path], **_STREAMED
        )
        values = next(encoded.iter_batches(1, [group], [path], use_threads=False)).column(0)
        while pa.types.is_nested(values.type):
            values = values.field(0) if pa.types.is_struct(values.type) else values.values
        values = values.dictionary if pa.types.is_dictionary(values.type) else values
        is_bytes = "string" in str(values.type) or "binary" in str(values.type)
        return (pc.max(pc.binary_length(values)).as_py() or 0) if is_bytes else 0
