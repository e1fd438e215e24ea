import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from termsets_spark.learn.knn import knn_margins


def margins(train, truth, test, k):
    matrices = (sparse.csr_array(np.array(dense, np.float32)) for dense in (train, test))
    return knn_margins(next(matrices), np.array(truth), next(matrices), k)


def brute_force(train, truth, test, k):
    k, lengths = min(k, len(train)), np.maximum(np.linalg.norm(train, axis=1), 1e-9)
    for document in test:
        cosines = train @ document / lengths
        nearest = sorted(range(len(train)), key=lambda at: -cosines[at])[:k]
        yield sum(1 if truth[at] and cosines[at] > 0 else -1 for at in nearest) / k


@pytest.mark.parametrize("k", [1, 5, 30, 500])
@pytest.mark.parametrize("documents", [1, 64, 201])
def test_votes_match_brute_force_among_ties_and_empty_documents(k, documents):
    draw = np.random.default_rng(documents + k)
    # Rows of 1, 4 or 16 ones have exact cosines, so that ties are true ties.
    rows = [np.arange(24) < draw.choice([0, 1, 4, 16]) for _ in range(documents + 60)]
    dense = draw.permuted(np.array(rows, float), axis=1)
    train, test, truth = dense[:documents], dense[documents:], draw.random(documents) < 0.4
    assert margins(train, truth, test, k) == pytest.approx(list(brute_force(train, truth, test, k)))


def test_votes_match_scikit_learn():
    draw = np.random.default_rng(0)
    train, test, truth = draw.random((300, 8)) ** 4, draw.random((80, 8)), draw.random(300) < 0.5
    reference = KNeighborsClassifier(7, metric="cosine").fit(train, truth)
    expected = 2 * reference.predict_proba(test)[:, 1] - 1
    assert margins(train, truth, test, 7) == pytest.approx(expected)
