import math
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import documents, texts, trained
from scipy.sparse import csr_array

from termsets_spark import load, weighting
from termsets_spark.errors import UserError
from termsets_spark.evolve.fitness import Space
from termsets_spark.evolve.trees import as_formula, as_tree
from termsets_spark.settings.formula import BINARY, TERMINALS, UNARY, Formula, parse_formula
from termsets_spark.settings.resolve import resolve
from termsets_spark.text.batch import Batch

# Ten documents and three terms. The first four have one label, and the other six another.
COUNTS = np.array([[2, 5, 1, 0, 1, 0, 0, 0, 0, 0], [1] * 10, [0] * 9 + [300]], np.uint16).T
LABELS = np.repeat([[True, False], [False, True]], [4, 6], axis=0)
BLOCK = Batch({"terms": csr_array(COUNTS)}, np.arange(10, dtype=np.uint64), csr_array(LABELS))
SPACE = Space.of(BLOCK, np.arange(10))


def entropy(p):
    return -p * math.log2(p) - (1 - p) * math.log2(1 - p)


# Term 0 in document 0. The first label's table is TP 3, FN 1, FP 1, TN 5, and the second's is
# TP 1, FN 5, FP 3, TN 1. A terminal takes the larger of its two values.
WORKED = {
    "N": 10,
    "V": 3,
    "CHI2": 10 * (3 * 5 - 1 * 1) ** 2 / (4 * 6 * 4 * 6),
    "IG": entropy(0.4) - 0.4 * entropy(3 / 4) - 0.6 * entropy(1 / 6),
    "TFIDF": 2 * math.log2(10 / 4),
    "TF": 2,
    "FGT": 9,
    "TP": 3,
    "FP": 3,
    "TN": 5,
    "FN": 5,
    "ACC": 3 - 1,
    "BACC": 3 / 4 - 1 / 6,
    "BNS": NormalDist().inv_cdf(3 / 4) - NormalDist().inv_cdf(1 / 6),
    "DF": 4,
    "F1": 2 * 3 / (4 + 3 + 1),
    "ODDS": 3 * 5 / (1 * 1),
    "POWER": (5 / 6) ** 5 - (1 / 4) ** 5,
    "PR": (3 / 4) / (1 / 6),
    "MAXTF": 5,
    "RF": math.log2(2 + 3 / 1),
    "TFRF": 2 * math.log2(2 + 3 / 1),
}


def formulas(numbers):
    def grown(operand):
        unary = st.builds(Formula, st.sampled_from(UNARY), st.tuples(operand))
        binary = st.builds(
            Formula, st.sampled_from([*BINARY.values()]), st.tuples(operand, operand)
        )
        return unary | binary

    leaves = st.sampled_from(TERMINALS) | numbers.map(repr)
    return st.recursive(leaves.map(parse_formula), grown, max_leaves=20)


def values(formula):
    counts = SPACE.counts
    return weighting.evaluate(formula, counts.data, counts.indices, SPACE.statistics)


@pytest.mark.parametrize("terminal", TERMINALS)
def test_each_terminal_against_a_worked_example(terminal):
    assert len(TERMINALS) == len(WORKED) == 22
    assert values(Formula(terminal))[0] == pytest.approx(WORKED[terminal], rel=1e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("N - DF - TF", 4),
        ("N - (DF - TF)", 8),
        ("1 + N / DF * TF", 6),
        ("square(TF + 1) * sqrt(DF) + log2(8)", 21),
        ("TF / (N - N)", 2),
        ("log2(N - N)", 0),
        ("log2(TF - N)", 3),
        ("sqrt(1 - N)", 3),
        ("square(square(square(square(square(N)))))", weighting.LARGEST),
    ],
)
def test_operators_and_their_protection(text, expected):
    assert values(parse_formula(text))[0] == pytest.approx(expected)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(formulas(st.floats(0, allow_infinity=False).map(abs)))
def test_any_formula_is_finite_and_survives_printing(formula):
    assert parse_formula(str(formula)) == formula
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        vectors = SPACE.vectors(formula).toarray()
    assert np.isfinite(vectors).all()
    assert not vectors[COUNTS == 0].any()
    lengths = np.linalg.norm(vectors, axis=1)
    assert (np.isclose(lengths, 1) | np.isclose(lengths, 0)).all()


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(formulas(st.just(1)))
def test_a_formula_survives_being_a_tree(formula):
    assert as_formula(as_tree(formula)) == formula


@pytest.mark.parametrize(
    "text",
    ["", "tf *", "IDF", "TF ** 2", "exp(TF)", "sqrt(TF, DF)", "TF.real", "print('x')", "1e999",
     "sqrt(" * 60 + "TF" + ")" * 60, "+".join(["(" + "*".join("N" * 40) + ")"] * 30)],
)  # fmt: skip
def test_what_is_not_a_formula_is_refused(text):
    with pytest.raises(UserError, match=r"shared\.weight"):
        resolve("default", {"shared.weight": text})


@pytest.mark.parametrize("key", ["shared.weight", "terms.weight", "termsets.weight"])
def test_a_formula_as_a_setting_survives_saving_and_is_explained(key, tmp_path):
    records, held_out = documents(120), documents(30, seed=1)
    fast = {"termsets.pairs": 20, "text.stop_words": "smart", "shared.focus": 0}
    model = trained(records, overrides=fast | {key: "sqrt(TF)*(BNS+1)/log2(FGT+MAXTF)"})
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    section, name = key.split(".")
    assert loaded.settings.model_dump()[section][name] == "sqrt(TF) * (BNS + 1) / log2(FGT + MAXTF)"
    scores = loaded.scores(texts(held_out))
    np.testing.assert_allclose(scores, model.scores(texts(held_out)), atol=1e-6)
    assert not np.allclose(scores, trained(records, overrides=fast).scores(texts(held_out)))
    (explanation,) = loaded.explain("the rocket and the comet in orbit")
    assert explanation.label == "space"
    assert 1 / (1 + math.exp(-explanation.score)) == pytest.approx(explanation.probability, 1e-3)
    assert loaded.explain_label("space")
