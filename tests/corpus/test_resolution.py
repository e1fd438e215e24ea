import json
import random
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from termsets_spark.corpus import read as reading
from termsets_spark.corpus.listing import list_files
from termsets_spark.corpus.load import load
from termsets_spark.corpus.options import ReadOptions
from termsets_spark.corpus.parsed import Parsed
from termsets_spark.corpus.parts import plan_parts
from termsets_spark.corpus.read import read_part
from termsets_spark.corpus.resolve import resolve
from termsets_spark.engine import LocalEngine
from termsets_spark.settings.corpus import CorpusSettings


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def through_disk(table):
    pq.write_table(table, "kept.parquet")
    return pq.read_table("kept.parquet")


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize("seed", range(15))
def test_files_read_one_by_one_resolve_as_a_dictionary_would(save, monkeypatch, seed, small):
    rng = random.Random(seed)
    monkeypatch.setattr(reading, "BATCH_ROWS", rng.randint(1, 6))
    expected = {}
    for number in range(4):
        records = [
            {"id": str(id_), "title": "", "text": rng.choice("xy"), "labels": labels}
            for id_ in rng.sample(range(15), 8)
            for labels in [rng.choice([None, sorted(rng.sample("abcd", rng.randint(0, 3)))])]
        ]
        save(f"c/{number}.jsonl", json_lines(records + records[:1]))
        expected |= {record["id"]: record for record in records}
    counts = Counter(label for record in expected.values() for label in record["labels"] or [])
    top = sorted(counts, key=lambda label: (-counts[label], label))[:2]
    for record in expected.values():
        record["labels"] = record["labels"] and [x for x in record["labels"] if x in top]

    engine, settings = LocalEngine(rng.randint(1, 4)), CorpusSettings(later_wins=True, top_labels=2)
    batches = [
        Parsed(through_disk(batch.inventory), batch.documents)
        for file in list_files("c", settings)
        for part in plan_parts(engine, [file], settings)
        for batch in read_part(part, ReadOptions.of([], settings, None, True))
    ]
    rng.shuffle(batches)
    corpus = resolve(engine.shards(batches), settings, small=small)

    rows = [row for table in corpus.shards for row in table.to_pylist()]
    assert {row["id"]: row for row in rows} == expected
    assert len(rows) == corpus.documents == 36 - sum(corpus.skipped.values())
    assert corpus.labels == {label: counts[label] for label in top}
    assert corpus.unlabelled == sum(row["labels"] is None for row in rows)
    assert all(map(len, corpus.shards))


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("cores", [1, 2, 3, 7])
@pytest.mark.parametrize("name", ["a.jsonl", "one-group.parquet", "groups.parquet"])
def test_a_file_is_cut_for_every_core_and_keeps_its_numbering(save, loaded, name, cores, threads):
    texts = [f"text {n} " + "é" * (n % 17) for n in range(100)]
    save("a.jsonl", "\ufeff" + "\r\n \n".join(json.dumps({"text": text}) for text in texts))
    pq.write_table(pa.table({"text": texts}), "one-group.parquet")
    pq.write_table(pa.table({"text": texts}), "groups.parquet", row_group_size=6)
    batches = list(loaded(name, cores=cores, threads=threads).shards)
    rows = [tuple(row.values()) for batch in batches for row in batch.to_pylist()]
    assert rows == [(str(n), "", text, None) for n, text in enumerate(texts, 1)]
    settings, engine = CorpusSettings(), SimpleNamespace(cores=cores)
    cut = batches if threads else plan_parts(engine, list_files(name, settings), settings)
    assert len(cut) == cores


def test_batches_are_bounded_by_rows_and_by_text(save, loaded):
    assert list(map(len, loaded(save("a.txt", "x\n" * 9000)).shards)) == [8192, 808]
    assert list(map(len, loaded(save("b.txt", ("x" * 7_000_000 + "\n") * 3)).shards)) == [2, 1]


@dataclass(frozen=True)
class Lengths:
    lengths: pa.Array
    labels: pa.Array

    def take(self, rows):
        return Lengths(self.lengths.take(rows), self.labels.take(rows))


def test_a_transform_has_its_labels_merged_but_not_its_predictions(save):
    for name, text in {"a/1": "both", "b/1": "both", "b/2": "b", "c/3": "cc"}.items():
        save(f"c/{name}", text)
    engine, settings = LocalEngine(1), CorpusSettings(top_labels=2)

    def measure(table):
        lengths = pa.array(map(len, table["text"].to_pylist()))
        return Lengths(lengths, table["labels"].combine_chunks())

    (block,) = load(engine, "c", settings, transform=measure, labelled=True).shards
    assert block.lengths.to_pylist() == [4, 1, 2]
    assert block.labels.to_pylist() == [["a", "b"], ["b"], []]

    def predict(table):
        return pa.table({"labels": [["guess"]] * len(table)})

    (table,) = load(engine, "c", settings, transform=predict).shards
    assert table["labels"].to_pylist() == [["guess"]] * 3


def test_test_data_is_not_cut_to_its_own_top_labels(save, read):
    save("a.csv", "text,label\nx,a\ny,a\nz,b\n")
    assert read("a.csv", "train", top_labels=1)[2][3] == []
    assert read("a.csv", "test", top_labels=1)[2][3] == ["b"]
