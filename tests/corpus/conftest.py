from types import SimpleNamespace

import pytest

from termsets_spark.corpus.load import load
from termsets_spark.engine import LocalEngine
from termsets_spark.settings.corpus import CorpusSettings


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    """Write a file under the working directory, and give back its name."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture(scope="session")
def loaded():
    """`load`, with the settings as keywords. Unless on `threads`, files are cut as for Spark."""

    def loaded(source, half=None, labelled=False, cores=2, threads=False, **settings):
        engine = LocalEngine(cores)
        engine = engine if threads else SimpleNamespace(cores=cores, shards=engine.shards)
        return load(engine, str(source), CorpusSettings(**settings), half, labelled=labelled)

    return loaded


@pytest.fixture(scope="session")
def read(loaded):
    """A corpus as a list of (id, title, text, labels)."""

    def read(*args, **keywords):
        corpus = loaded(*args, **keywords)
        rows = [tuple(row.values()) for table in corpus.shards for row in table.to_pylist()]
        assert len(rows) == corpus.documents
        return rows

    return read
