"""Make the small store that every later release must open and refresh.

    PYTHONPATH=tests python tests/refresh/old_store.py

Run it only before a first release, or into a new folder for a new store format.
"""

import shutil
import tempfile
from pathlib import Path

from deliveries import Site
from samples import documents

FIXTURE = Path(__file__).parent / "format-1"


def make(folder):
    """A corpus of made-up text and its store, less what names this machine's paths."""
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch))
        site.deliver("1.jsonl", documents(80, seed=1))
        site.refresh()
        shutil.rmtree(folder, ignore_errors=True)
        left_out = shutil.ignore_patterns("inputs.json", "runs", ".lock")
        shutil.copytree(scratch, folder, symlinks=True, ignore=left_out)


if __name__ == "__main__":
    make(FIXTURE)
