import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora."""
    folder = os.environ.get("TERMSETS_DATA")
    if not folder:
        pytest.skip("TERMSETS_DATA does not name the folder of public corpora")
    return Path(folder)
