import numpy as np
import pytest
from samples import documents, token_shards, training_data

from termsets_spark.learn.chunks import in_memory, on_disk
from termsets_spark.settings.resolve import resolve


@pytest.mark.parametrize("chunks", [3, 200])
def test_chunks_on_disk_equal_those_in_memory(tmp_path, chunks):
    """From a hundred chunks on, batches are joined on their way to the disk."""
    settings = resolve("default")
    batches = training_data(token_shards(documents(), settings, parts=7), settings).batches
    stored = on_disk(batches, chunks, tmp_path, None)
    assert sum(len(chunk()) for chunk in stored) == 240
    for chunk, held in zip(stored, in_memory(batches, chunks), strict=True):
        found = chunk()
        np.testing.assert_array_equal(found.keys, held.keys)
        assert not (found.labels != held.labels).nnz
        assert not any((found.features[name] != held.features[name]).nnz for name in held.features)
