"""Clean columns of text and labels, so that a record is the same whichever system saved it."""

import re
import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.buffers import bytes_of

# Composing a run of accents takes quadratic time, so a longer one than any language has is cut up.
_LONG_RUN = re.compile(r"([^\w\s]{64})")


def clean_text(text: str) -> str:
    """With composed accents, and line feeds."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if unicodedata.is_normalized("NFC", text):
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _LONG_RUN.split(text))


def clean_texts(texts: pa.StringArray) -> pa.StringArray:
    """`clean_text` for a column. Only the cells that could change reach Python."""
    data, bounds = bytes_of(texts)
    # In UTF-8, the characters that can change start with a byte of 0xCC or more.
    suspects = np.flatnonzero((data >= 0xCC) | (data == ord("\r")))
    if not len(suspects):
        return texts
    suspect = np.diff(np.searchsorted(suspects, bounds)) > 0
    cleaned = pa.array(map(clean_text, texts.filter(suspect).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, pa.array(suspect), cleaned)


def clean_names(labels: pa.StringArray) -> pa.StringArray:
    """Label names without spaces around, a byte-order mark, or the `.0` of a data frame."""
    labels = pc.utf8_trim_whitespace(pc.replace_substring(clean_texts(labels), "\ufeff", ""))
    is_float = pc.ends_with(labels, ".0")
    if not pc.any(is_float).as_py():
        return labels
    return pc.replace_substring_regex(labels, r"^(-?(?:0|[1-9][0-9]*))\.0$", r"\1")


def change_labels(lists: pa.ListArray, change: Callable[[pa.Array], pa.Array]) -> pa.ListArray:
    """Each list sorted and distinct, after a change to its labels. Empty and null ones go."""
    encoded = pc.list_flatten(lists).fill_null("").dictionary_encode()
    changed = change(encoded.dictionary)
    names = pc.unique(changed.filter(pc.not_equal(changed, ""))).sort()
    codes = pc.index_in(changed, names).fill_null(-1).to_numpy()[encoded.indices.to_numpy()]
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    pairs = np.sort((rows << 32 | codes)[codes >= 0])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    offsets = np.searchsorted(pairs >> 32, np.arange(len(lists) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, names.take(pairs & 0xFFFFFFFF), mask=lists.is_null())


def renamer(
    renames: dict[str, str], kept: Collection[str] | None = None
) -> Callable[[pa.Array], pa.Array]:
    """A change for `change_labels`: rename, and then drop the labels that are not kept."""
    old, new = (pa.array(list(names), pa.string()) for names in (renames, renames.values()))
    wanted = None if kept is None else pa.array(list(kept), pa.string())

    def change(labels: pa.Array) -> pa.Array:
        labels = pc.coalesce(new.take(pc.index_in(labels, old)), labels)
        return labels if wanted is None else pc.if_else(pc.is_in(labels, wanted), labels, "")

    return change
