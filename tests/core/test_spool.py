import numpy as np
import pytest
from samples import documents, token_shards

from termsets_spark.settings.resolve import resolve
from termsets_spark.train.job import prepare
from termsets_spark.train.spool import hold, spool


@pytest.mark.parametrize("chunks", [3, 200])
def test_chunks_on_disk_equal_those_in_memory(tmp_path, chunks):
    """From a hundred chunks on, blocks are joined on their way to the disk."""
    settings = resolve("default")
    blocks = prepare(token_shards(documents(), settings, parts=7), settings).blocks
    stored = spool(blocks, chunks, tmp_path, None)
    assert sum(len(chunk()) for chunk in stored) == 240
    for chunk, held in zip(stored, hold(blocks, chunks), strict=True):
        found = chunk()
        np.testing.assert_array_equal(found.keys, held.keys)
        assert not (found.labels != held.labels).nnz
        assert not any((found.counts[name] != held.counts[name]).nnz for name in held.counts)
