import math

import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

from termsets_spark import measures
from termsets_spark.measures import Contingency

TABLE = Contingency.of(30, 20, 40, 160)  # A = 30, B = 10, C = 20, D = 140


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (measures.chi2, chi2_contingency([[30, 10], [20, 140]], correction=False).statistic),
        (measures.mutual_information, math.log2(3)),
        (measures.gini, 0.75**2 * 0.6**2 + 0.125**2 * 0.4**2),
        (measures.odds_ratio, 21),
        (measures.document_frequency, 50),
        (measures.idf, 2),
        (measures.relevance_frequency, math.log2(3.5)),
        (measures.multiclass_odds_ratio, math.log2(23)),
    ],
)
def test_worked_example(measure, expected):
    assert measure(TABLE) == pytest.approx(expected)


def test_information_gain_is_the_mutual_information_of_the_table():
    truth, held = [1] * 40 + [0] * 160, [1] * 30 + [0] * 10 + [1] * 20 + [0] * 140
    nats = mutual_info_score(truth, held)
    assert measures.information_gain(TABLE) == pytest.approx(nats / math.log(2))


def test_mor_treats_both_classes_alike():
    assert measures.multiclass_odds_ratio(Contingency.of(20, 30, 160, 40)) == pytest.approx(
        math.log2(23)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "counts", [(0, 0, 0, 0), (0, 0, 5, 5), (5, 5, 5, 5), (5, 0, 5, 0), (5, 0, 5, 5)]
)
def test_empty_cells_give_finite_values(counts):
    others = measures.idf, measures.relevance_frequency, measures.multiclass_odds_ratio
    for measure in (*measures.SELECTION.values(), *others):
        assert math.isfinite(measure(Contingency.of(*counts)))
