import itertools
import random
from collections import Counter

import brute
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import token_shards, training_data

from termsets_spark.engine import LocalEngine
from termsets_spark.learn.folds import Folds, Task
from termsets_spark.measures import SELECTION
from termsets_spark.settings.resolve import resolve
from termsets_spark.text.batch import Batch
from termsets_spark.text.counts import count_features
from termsets_spark.text.keys import document_keys
from termsets_spark.train.mine import mine
from termsets_spark.views.termsets import mining
from termsets_spark.views.termsets.bounds import Boxes, Criterion

PLAIN = {"text.stop_words": "none", "text.stemmer": "none"}


def random_documents(seed, words, count=90):
    """Each word has a rate of its own with each label, so some mark the negative class."""
    draw = random.Random(seed)
    vocabulary = ["".join(pair) for pair in itertools.product("bcdfghjklm", repeat=2)][:words]
    rates = {(word, label): draw.random() ** 4 for word in vocabulary for label in "xyz"}
    documents = []
    for _ in range(count):
        labels = draw.sample("xyz", draw.choice([1, 1, 2]))
        held = [word for word in vocabulary if draw.random() < rates[word, labels[0]]]
        held += draw.choices(held or vocabulary, k=4)
        documents.append((draw.sample(held, len(held)), sorted(labels)))
    holders = Counter(word for words, _ in documents for word in set(words))
    # A word of one document alone is hidden, and so in no termset.
    return [([word for word in words if holders[word] > 1], labels) for words, labels in documents]


def shards(documents, overrides, engine=None, parts=3):
    config = resolve("thesis", PLAIN | overrides)
    records = [{"title": "", "text": " ".join(words), "labels": own} for words, own in documents]
    return token_shards(records, config, engine, parts), config


def mined(documents, overrides, engine=None):
    return [
        row
        for table in mine(engine or LocalEngine(), *shards(documents, overrides, engine))
        for row in table.to_pylist()
    ]


def subsets(members):
    masks = range(1, 2 ** len(members))
    return [[m for at, m in enumerate(members) if mask >> at & 1] for mask in masks]


def check(rows, documents, terms, wanted, support):
    for name in "xyz":
        label = brute.Label(documents, name)
        for kind, (size, count) in wanted.items():
            own = [row for row in rows if (row["label"], row["kind"]) == (name, kind)]
            expected = label.termsets(label.terms(terms), size, count, support)
            assert [tuple(row["terms"]) for row in own] == expected
            for row, members in zip(own, expected, strict=True):
                assert (row["a"], row["c"]) == label.holding(members, "any")
                assert row["score"] == pytest.approx(label.score(members))
                assert row["support"] == sum(label.holding(members, support))
                patterns = [label.pattern(members, present) for present in subsets(members)]
                sizes = [label.cardinality(members, n + 1) for n in range(size)]
                for form, counts in (("pattern", patterns), ("cardinality", sizes)):
                    found = zip(row[f"{form}_positives"], row[f"{form}_negatives"], strict=True)
                    assert list(found) == counts
                behind = patterns if size == 2 else [sizes[len(s) - 1] for s in subsets(members)]
                assert row["weights"] == pytest.approx([brute.rf(*counts) for counts in behind])


@pytest.mark.parametrize("support", ["any", "all"])
@pytest.mark.parametrize("seed", range(3))
def test_pairs_equal_brute_force(seed, support):
    documents = random_documents(seed, words=100)
    overrides = {"terms.count": 80, "termsets.support": support, "termsets.pairs": 120}
    rows = mined(documents, overrides | {"termsets.triples": 0, "termsets.quads": 0})
    check(rows, documents, 80, {"pairs": (2, 120)}, support)
    assert any(row["a"] * row["d"] < row["b"] * row["c"] for row in rows), "none is negative"


@pytest.mark.parametrize("support", ["any", "all"])
def test_longer_termsets_on_spark_equal_brute_force_with_a_wide_beam(spark, support):
    documents = random_documents(7, words=16)
    counts = {"termsets.pairs": 5, "termsets.triples": 40, "termsets.quads": 25}
    overrides = {"terms.count": 14, "termsets.support": support, "termsets.beam": 400, **counts}
    wanted = {"pairs": (2, 5), "triples": (3, 40), "quads": (4, 25)}
    check(mined(documents, overrides, spark), documents, 14, wanted, support)


def test_a_narrow_beam_gives_the_best_extensions_of_the_best_pairs():
    documents = random_documents(11, words=70)
    overrides = {
        "termsets.beam": 40,
        "termsets.pairs": 0,
        "termsets.triples": 30,
        "termsets.quads": 0,
    }
    label = brute.Label(documents, "x")
    terms = label.terms(70)
    beam = label.termsets(terms, 2, 40)
    triples = {tuple(sorted({*pair, term}, key=terms.index)) for pair in beam for term in terms}
    ranked = sorted(
        (members for members in triples if len(members) == 3),
        key=lambda members: (-label.score(members), [terms.index(term) for term in members]),
    )
    rows = mined(documents, overrides)
    assert [tuple(row["terms"]) for row in rows if row["label"] == "x"] == ranked[:30]


@pytest.mark.parametrize("which", ["any", "all"])
@pytest.mark.parametrize("measure", SELECTION)
def test_pruning_is_exact_for_every_measure(measure, which):
    documents = random_documents(3, words=75, count=60)
    overrides = {"termsets.measure": measure, "termsets.occurrence": which, "termsets.pool": 70}
    rows = mined(
        documents, overrides | {"termsets.pairs": 25, "termsets.triples": 0, "termsets.quads": 0}
    )
    label = brute.Label(documents, "y")
    best = label.termsets(label.terms(70), 2, 25, "any", measure, which)
    found = [label.score(row["terms"], measure, which) for row in rows if row["label"] == "y"]
    assert found == pytest.approx([label.score(members, measure, which) for members in best])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=14),
    st.sampled_from(list(SELECTION)),
    st.sampled_from(["any", "all"]),
)
def test_no_pair_scores_above_its_bound(rows, measure, which):
    documents = [(["s"] * s + ["t"] * t, ["x"] * x) for s, t, x in rows]
    label = brute.Label(documents, "x")
    left, right = (Boxes.points(np.array([label.holding([term], "any")])) for term in "st")
    bound = Criterion(measure, which, *map(len, label.sides)).bound(left, right)
    assert label.score("st", measure, which) <= bound[0]


def test_a_fold_is_mined_as_if_its_documents_were_absent():
    documents = random_documents(5, words=40)
    tokens, config = shards(documents, {"termsets.pairs": 20}, parts=1)
    corpus, folds = (
        training_data(tokens, resolve(config, {"decision.calibrate": True})),
        Folds(3, 3),
    )
    (mined,) = mining.mine(corpus)
    terms, fold_of = np.array(corpus.vocabulary.names), folds.of(document_keys(*tokens))
    for fold in range(3):
        label = brute.Label(list(itertools.compress(documents, fold_of != fold)), "z")
        pairs = mined[Task(2, fold)].selection.groups["pairs"]
        expected = label.termsets(label.terms(40), 2, 20)
        assert list(map(tuple, terms[pairs.members])) == expected
        assert pairs.holding("all").tolist() == [list(label.holding(p, "all")) for p in expected]


def view_of(documents, overrides):
    tokens, config = shards(documents, overrides, parts=1)
    corpus = training_data(tokens, config)
    view = next(mining.mine(corpus))[Task(0)]
    counts = count_features(*tokens, corpus.vocabulary, config.families)
    vectors = view.vectors(Batch(counts)).toarray()
    terms = np.array(corpus.vocabulary.names)
    named = {kind: terms[view.selection.terms_of(kind)].tolist() for kind in view.selection.groups}
    return vectors, named


@pytest.mark.parametrize("scaling", ["balanced", "literal"])
def test_vectors_equal_the_thesis_equations(scaling):
    documents = random_documents(2, words=25, count=50)
    counts = {"termsets.pairs": 12, "termsets.triples": 8, "termsets.quads": 4}
    vectors, named = view_of(documents, {"terms.count": 18, "termsets.scaling": scaling, **counts})
    label, termsets = (
        brute.Label(documents, "x"),
        named["pairs"] + named["triples"] + named["quads"],
    )
    expected = [
        label.vector(w, label.terms(18), termsets, scaling == "balanced") for w, _ in documents
    ]
    np.testing.assert_allclose(vectors, expected, rtol=1e-5)


# Four documents of label x and three others, in which "a b" is the only bigram found three times.
WORKED = [
    ("a b", "x"),
    ("a b b", "x"),
    ("b c a", "x"),
    ("a", "x"),
    ("a b", "y"),
    ("b", "y"),
    ("b", "y"),
]
ROOT2, ROOT3, ROOT5 = 2**0.5, 3**0.5, 5**0.5
SUMS = np.array([2 / ROOT2, 3 / ROOT5, 2 / ROOT3, 1, 2 / ROOT2, 1, 1])  # tf(a) + tf(b)


def log(*values):
    return np.log2(2 + np.array(values))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"termsets.weight": "rf"}, SUMS * log(3, 3, 3, 1, 3, 0, 0)),
        ({"termsets.weight": "rf_ind"}, SUMS * log(0, 0, 0, 1, 0, 0, 0) * [0, 0, 0, 1, 0, 1, 1]),
        ({"termsets.weight": "mor"}, SUMS * log(6, 6, 6, 1, 6, 8, 8)),
        ({"termsets.weight": "binary"}, [1, 1, 1, 0, 1, 0, 0]),
        ({"termsets.pair_form": "cardinality"}, SUMS * log(3, 3, 3, 0.5, 3, 0.5, 0.5)),
        ({"termsets.weight": "TFRF"}, SUMS * log(3, 3, 3, 1, 3, 0, 0)),
        ({"termsets.bigram_weight": "rf_prime"}, SUMS * log(2, 2, 1, 1, 2, 0, 0)),
        ({"termsets.bigram_weight": "rf"}, SUMS * 2 * [1, 1, 0, 0, 1, 0, 0]),
        ({"termsets.bigram_weight": "binary"}, [1, 1, 0, 0, 1, 0, 0]),
    ],
)
def test_termset_weights_in_a_worked_example(overrides, expected):
    kind = "bigrams" if "termsets.bigram_weight" in overrides else "pairs"
    none = {f"termsets.{name}": 0 for name in ("pairs", "triples", "quads")}
    base = {"termsets.scaling": "literal", "termsets.support": "all", f"termsets.{kind}": 1}
    vectors, named = view_of([(text.split(), [y]) for text, y in WORKED], none | base | overrides)
    assert named[kind] == [["a", "b"]]
    np.testing.assert_allclose(vectors[:, -1], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("weight", "factor"),
    [
        ("tf", 1),
        ("tfidf", np.log2(7 / 5)),
        ("rf", np.log2(6)),
        ("mor", np.log2(10)),
        ("binary", ROOT5),
    ],
)
def test_term_weights_in_a_worked_example(weight, factor):
    overrides = {"termsets.scaling": "literal", "terms.weight": weight}
    vectors, named = view_of([(text.split(), [y]) for text, y in WORKED], overrides)
    assert named["terms"][0] == ["a"]
    assert vectors[1, 0] == pytest.approx(factor / ROOT5)
