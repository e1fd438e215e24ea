import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import ttest_rel
from sklearn.metrics import precision_recall_curve

from termsets_spark.labels.candidates import Candidates
from termsets_spark.learn.comparison import Ranking, paired_t_test


def rank(truth, margins):
    return Ranking.of(csr_array(truth), Candidates.all(*margins.shape), margins)


def column(*values):
    return np.array(values)[:, None]


@pytest.fixture
def scored():
    draw = np.random.default_rng(0)
    truth = draw.random((3000, 4)) < [0.5, 0.2, 0.1, 0.05]
    return truth, draw.normal(2 * truth - 1.0, 0.8)


def precision_at_the_number_of_positives(truth, margins):
    return truth[np.argsort(-margins)[: truth.sum()]].mean()


def test_break_even_of_a_worked_example():
    # Three documents have the label, and two of them are among the best three.
    ranking = rank(column(True, False, True, False, True), column(2.0, 1, 0.5, -1, -2))
    assert ranking.break_even() == pytest.approx([2 / 3])


def test_tied_documents_share_the_places_that_are_left():
    # One place is left for four tied documents, of which one is right.
    ranking = rank(column(True, True, False, False, False), column(1.0, 0, 0, 0, 0))
    assert ranking.break_even() == pytest.approx([(1 + 1 / 4) / 2])


def test_a_label_without_scores_is_never_found():
    ranking = rank(np.array([[True, True], [False, True]]), column(1.0, -1))
    assert ranking.break_even().tolist() == [1, 0]
    assert ranking.curve(1) == ([], [])


def test_batches_add_up_to_what_a_full_sort_gives(scored):
    truth, margins = scored
    ranking = rank(truth[:700], margins[:700]) + rank(truth[700:], margins[700:])
    each = list(map(precision_at_the_number_of_positives, truth.T, margins.T))
    assert ranking.break_even() == pytest.approx(each, abs=0.004)
    pooled = precision_at_the_number_of_positives(truth.ravel(), margins.ravel())
    assert ranking.pooled().break_even() == pytest.approx([pooled], abs=0.001)


def test_the_curve_lies_on_that_of_scikit_learn(scored):
    truth, margins = scored
    precisions, recalls, _ = precision_recall_curve(truth[:, 1], margins[:, 1])
    points = list(zip(*rank(truth, margins).curve(1), strict=True))
    assert len(points) == 100
    for recall, precision in points:
        assert np.hypot(recalls - recall, precisions - precision).min() < 1e-9


@pytest.mark.parametrize("gain", [-0.02, 0, 0.02])
def test_the_t_test_matches_scipy(gain):
    draw = np.random.default_rng(1)
    baseline = draw.random(10)
    system = baseline + draw.normal(gain, 0.02, 10)
    expected = ttest_rel(system, baseline, alternative="greater").pvalue
    assert paired_t_test(system, baseline) == pytest.approx(expected)


@pytest.mark.parametrize("system, baseline", [([], []), ([0.9], [0.1]), ([0.3, 0.7], [0.3, 0.7])])
def test_the_t_test_is_silent_without_variance(system, baseline):
    assert paired_t_test(np.array(system), np.array(baseline)) is None
