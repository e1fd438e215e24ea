from pathlib import Path

import pytest

from termsets_spark.corpus.load import load
from termsets_spark.engine import LocalEngine
from termsets_spark.settings.corpus import CorpusSettings


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save():
    def save(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        return name

    return save


@pytest.fixture(scope="session")
def read():
    """A corpus as a list of (id, title, text, labels)."""

    def read(source):
        tables = load(LocalEngine(2), source, CorpusSettings()).shards
        return [tuple(row.values()) for table in tables for row in table.to_pylist()]

    return read
