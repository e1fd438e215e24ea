import os
import subprocess
import sys
from pathlib import Path

import pytest

# Whatever starts a JVM or a process, or reads a public corpus.
SLOW_FIXTURES = {"spark", "termsets", "data", "cluster"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if SLOW_FIXTURES & set(item.fixturenames) or parameters.get("engine") == "spark":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora."""
    folder = os.environ.get("TERMSETS_DATA")
    if not folder:
        pytest.skip("TERMSETS_DATA does not name the folder of public corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def spark():
    """A Spark engine with three task slots, started on first use."""
    from termsets_spark.spark.session import spark_engine

    with spark_engine("local[3]") as engine:
        yield engine


@pytest.fixture
def termsets(tmp_path):
    """Run the command in a scratch folder, and check its exit code."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "termsets_spark", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
