"""Arrow's strings as NumPy's arrays. Unlike `arrays`, this loads no compiler."""

import numpy as np
import pyarrow as pa


def bytes_of(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all the strings, and where each starts and the last ends."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]
