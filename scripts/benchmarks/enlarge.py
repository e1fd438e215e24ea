"""Enlarge real abstracts into a corpus of any size. It serves for time and memory, never accuracy.

A new document takes a real one's labels and length, a title and sentences from documents that share
one of those labels, and a few invented words, so that the vocabulary keeps growing.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FILE_ROWS = 50_000
INVENTED = 3


def enlarge(source: Path, folder: Path, documents: int, seed: int = 0) -> None:
    """Write Parquet files of records. A larger corpus starts as a smaller one does."""
    real = pq.read_table(source).combine_chunks()
    real = real.filter(pc.greater(pc.list_value_length(real["labels"]), 0)).combine_chunks()
    labels, sentences = real["labels"].chunk(0), pc.split_pattern(real["text"].chunk(0), ". ")
    label_of = pc.dictionary_encode(labels.flatten()).indices.to_numpy()
    holders = pc.list_parent_indices(labels).to_numpy()[np.argsort(label_of, kind="stable")]
    holder_starts = np.append(0, np.cumsum(np.bincount(label_of)))
    label_starts, sentence_starts = labels.offsets.to_numpy(), sentences.offsets.to_numpy()
    folder.mkdir(parents=True, exist_ok=True)
    for first in range(0, documents, FILE_ROWS):
        random = np.random.default_rng([seed, first])

        def one_of(starts: np.ndarray, runs: np.ndarray, random=random) -> np.ndarray:
            return random.integers(starts[runs], starts[runs + 1])

        def relatives(models: np.ndarray, one_of=one_of) -> np.ndarray:
            return holders[one_of(holder_starts, label_of[one_of(label_starts, models)])]

        models = random.integers(len(real), size=FILE_ROWS)
        lengths = np.diff(sentence_starts)[models]
        drawn = sentences.values.take(
            one_of(sentence_starts, relatives(np.repeat(models, lengths)))
        )
        texts = pc.binary_join(
            pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)), drawn), ". "
        )
        invented = [_words(random.zipf(1.2, FILE_ROWS)) for _ in range(INVENTED)]
        records = {
            "id": pa.array(np.arange(first, first + FILE_ROWS)).cast(pa.string()),
            "title": real["title"].take(relatives(models)),
            "text": pc.binary_join_element_wise(texts, *invented, " "),
            "labels": labels.take(models),
        }
        table = pa.table(records).slice(0, documents - first)
        pq.write_table(table, folder / f"{first // FILE_ROWS:05}.parquet", row_group_size=10_000)


def _words(numbers: np.ndarray) -> pa.Array:
    letters = str.maketrans("0123456789", "bakedimoru")
    return pa.array([f"x{str(number).translate(letters)}" for number in numbers.tolist()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a Parquet file from `termsets convert`")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", type=int, default=348_566)
    parser.add_argument("--seed", type=int, default=0)
    enlarge(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
