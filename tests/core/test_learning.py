import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.svm import LinearSVC

from termsets_spark.labels.candidates import Candidates, Scores
from termsets_spark.learn.calibration import sigmoid
from termsets_spark.learn.classifiers import fit_linear
from termsets_spark.learn.decision import Decision, learn_decision
from termsets_spark.learn.metrics import Outcomes, average_precision
from termsets_spark.learn.stacking import Validation, fit_calibration
from termsets_spark.learn.svm import Examples, fit_svms
from termsets_spark.settings.method import ClassifierSettings, DecisionSettings


def of_all(values):
    return Scores(Candidates.all(*values.shape), values)


def outcomes(truth, chosen, probabilities=None):
    scores = of_all(chosen * 1.0 if probabilities is None else probabilities)
    return Outcomes.of(sparse.csr_array(truth), scores, chosen, probabilities is not None)


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    x = sparse.random_array((300, 40), density=0.2, rng=random, dtype=np.float32, format="csr")
    return x, x @ random.normal(size=(40, 5)) + random.normal(size=(300, 5)) > 0.5


WEIGHTS = np.random.default_rng(0).uniform(0.2, 2, 300).astype(np.float32)


def chunks(x, y, count=1):
    runs = np.array_split(np.arange(len(y)), count)
    return [
        Examples(x[run], np.ascontiguousarray(y[run]), np.arange(len(run)), WEIGHTS[run])
        for run in runs
    ].copy


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_the_solver_finds_linearsvcs_optimum(problem, loss, count):
    x, y = problem
    weights = fit_svms(chunks(x, y, count), 0.7, loss != "hinge", 1e-4, 5000)
    for label in range(5):
        svm = LinearSVC(C=0.7, loss=loss, tol=1e-7, max_iter=10**6).fit(
            x.astype(float), y[:, label], WEIGHTS
        )
        np.testing.assert_allclose(
            weights[:, label], np.append(svm.coef_, svm.intercept_), atol=5e-3
        )


@pytest.mark.parametrize("count", [1, 3])
def test_a_fit_resumes_from_its_duals(problem, count):
    examples, duals = chunks(*problem, count), []
    optimum = fit_svms(examples, 0.7, tolerance=1e-4, rounds=5000, duals=duals)
    np.testing.assert_allclose(fit_svms(examples, 0.7, rounds=1, duals=duals), optimum, atol=5e-3)
    assert np.abs(fit_svms(examples, 0.7, rounds=1) - optimum).max() > 0.05


def test_a_labels_weights_do_not_depend_on_its_neighbours(problem):
    x, y = problem
    together = fit_svms(chunks(x, y), 1)
    np.testing.assert_array_equal(fit_svms(chunks(x, y[:, 3:4]), 1), together[:, 3:4])


def test_svmlights_cost_is_one_over_the_mean_squared_length(problem):
    x, y = problem
    cost = float(1 / (x.toarray() ** 2).sum(axis=1).mean())
    named, given = (
        fit_linear(chunks(x, y), ClassifierSettings(kind="linearsvc", cost=value))
        for value in ("svmlight", cost)
    )
    np.testing.assert_allclose(named, given, atol=1e-4)


def test_metrics_agree_with_scikit_learn_and_add_up():
    random = np.random.default_rng(1)
    truth, chosen = random.random((2, 80, 4)) < 0.3
    whole = outcomes(truth[:30], chosen[:30]) + outcomes(truth[30:], chosen[30:])
    summary = whole.summary("abcd")
    for mean in ("macro", "micro"):
        expected = metrics.precision_recall_fscore_support(truth, chosen, average=mean)[:3]
        found = [summary[f"{mean}_{rate}"] for rate in ("precision", "recall", "f1")]
        assert found == pytest.approx(expected)
    assert "accuracy" not in summary
    scores = random.random(80)
    expected = metrics.average_precision_score(truth[:, 0], scores)
    assert average_precision(scores, truth[:, 0]) == pytest.approx(expected)


def test_calibration_error_in_a_worked_example():
    probabilities = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    truth = np.array([[1, 0], [0, 1], [0, 1], [0, 1]], bool)
    summary = outcomes(truth, probabilities > 0.5, probabilities).summary("ab")
    assert summary["calibration_error"] == pytest.approx((0.45 + 0.35) / 2)
    assert summary["accuracy"] == 0.75


@pytest.fixture
def known_odds():
    random = np.random.default_rng(2)
    margins = random.normal(-0.5, 0.6, (6000, 4)).astype(np.float32)
    probabilities = sigmoid(margins * [2, 3, 5, 6] + [0, 1, -1, -2])
    return margins, probabilities, random.random(margins.shape) < probabilities


def test_calibration_recovers_known_probabilities(known_odds):
    margins, probabilities, truth = known_odds
    validation = Validation(
        {"shared": margins}, ["shared"], truth, np.ones_like(truth), np.ones(len(truth), np.float32)
    )
    found = fit_calibration(validation, truth.mean(axis=0), False).probabilities(
        validation.scores, None
    )
    assert np.abs(found - probabilities).mean() < 0.012


def test_each_aim_gets_the_cut_that_serves_it():
    random = np.random.default_rng(2)
    probabilities = sigmoid(random.normal([0, -2, -4, -5], [3, 1.5, 1, 1], (20_000, 4)))
    truth = random.random(probabilities.shape) < probabilities

    def scores(**aim):
        known = sparse.csr_array(truth), truth.mean(axis=0), range(5)
        rule = learn_decision(of_all(probabilities), *known, DecisionSettings(**aim))
        return outcomes(truth, rule.decide(of_all(probabilities))).summary("abcd")

    micro, macro = scores(favour="micro"), scores(favour="macro")
    at_half = metrics.f1_score(truth, probabilities > 0.5, average="micro")
    assert micro["micro_f1"] > max(macro["micro_f1"], at_half)
    assert macro["macro_f1"] > micro["macro_f1"]
    assert 0.92 <= scores(favour="precision", precision=0.92)["micro_precision"] < 0.925


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[1, 0, 1], [0, 1, 0]]),
        ({"threshold": 0.6}, [[1, 0, 1], [0, 0, 0]]),
        ({"top_k": 2}, [[1, 0, 1], [0, 1, 1]]),
        ({"top_k": 1, "threshold": 0.5}, [[0, 0, 1], [0, 0, 0]]),
    ],
)
def test_deciding(options, expected):
    scores = np.array([[0.6, 0.1, 0.9], [0.1, 0.3, 0.3]])
    assert Decision(np.full(3, 0.5), True).decide(of_all(scores), **options).tolist() == expected


@pytest.mark.parametrize("width", [1, 2, 3, 14, 200])
def test_chosen_labels_are_ranked_by_score_and_then_by_place(width):
    random = np.random.default_rng(width)
    labels = random.permuted(np.tile(np.arange(300), (20, 1)), axis=1)[:, :width]
    values, chosen = random.integers(5, size=labels.shape) / 4, random.random(labels.shape) < 0.8
    starts, found, scores = Scores(Candidates(labels, 300), values).ranked(chosen)
    for row in range(20):
        places = sorted(np.flatnonzero(chosen[row]), key=lambda at: -values[row, at])
        run = slice(starts[row], starts[row + 1])
        assert found[run].tolist() == labels[row, places].tolist()
        assert scores[run].tolist() == values[row, places].tolist()
