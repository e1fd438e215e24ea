import pytest
from deliveries import Site
from samples import documents


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def running(site):
    """A site that serves a good model, trained on one delivery."""
    site.deliver("1.jsonl", documents(300, seed=1))
    assert site.refresh().outcome == "promoted"
    return site
