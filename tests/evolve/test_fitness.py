import dataclasses

import numpy as np
import pytest
from samples import documents, texts, token_shards, training_data
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from termsets_spark.engine import LocalEngine
from termsets_spark.evolve.equivalence import signer, simplified
from termsets_spark.evolve.fitness import Evaluator, Space
from termsets_spark.evolve.sample import deal, gather, subset
from termsets_spark.evolve.schemes import BASELINES
from termsets_spark.evolve.setting import most_frequent, terms_only, weighted_model
from termsets_spark.settings.formula import TERMINALS, parse_formula
from termsets_spark.settings.resolve import resolve

ENGINE = LocalEngine(1)


def corpus_of(records, overrides=None):
    settings = terms_only(resolve("authorship", overrides))
    return training_data(token_shards(records, settings), settings)


@pytest.fixture(scope="module")
def corpus():
    return corpus_of(documents(noise=0.6))


@pytest.fixture(scope="module")
def space(corpus):
    return Space.of(gather(corpus), np.arange(240))


@pytest.mark.parametrize("multi", [False, True])
def test_fitness_is_what_scikit_learn_cross_validates(multi):
    corpus = corpus_of(documents(multi=multi, noise=0.6), {"decision.calibrate": not multi})
    sample = gather(corpus)
    fold_of = deal(sample, 3, np.random.default_rng(0))
    counts, truth = sample.features["terms"].astype(float), sample.labels.toarray()
    margins = np.empty(truth.shape)
    for held in (fold_of == fold for fold in range(3)):
        vectors = TfidfTransformer(sublinear_tf=True).fit(counts[~held]).transform(counts)
        for label, actual in enumerate(truth.T):
            svm = LinearSVC(random_state=0).fit(vectors[~held], actual[~held])
            margins[held, label] = svm.decision_function(vectors[held])
    chosen = margins > 0 if multi else margins == margins.max(axis=1, keepdims=True)
    evaluator = Evaluator.of(ENGINE, sample, fold_of, corpus.settings)
    formula = BASELINES["Sublinear tf-idf"]
    np.testing.assert_allclose(evaluator.margins(formula), margins, atol=0.1)
    expected = f1_score(truth, chosen, average="macro")
    assert evaluator.fitness(formula) == pytest.approx(expected, abs=0.015)


def test_held_out_documents_do_not_touch_a_folds_statistics():
    records = documents(60)
    records[0] |= {"text": "zebra " * 50 + "rocket " * 50}
    sample = gather(corpus_of(records))
    training = np.flatnonzero(sample.features["terms"].max(axis=1).toarray() < 50)
    with_it = Space.of(sample, training)
    without = Space.of(gather(corpus_of(records[1:])), np.arange(59))
    assert with_it.counts.shape == (60, without.counts.shape[1])
    for name, values in without.statistics.items():
        np.testing.assert_array_equal(with_it.statistics[name], values)


def test_the_search_and_the_model_build_the_same_vectors(corpus, space):
    formula = parse_formula(" + ".join(f"log2({name})" for name in TERMINALS))
    view = weighted_model(corpus, formula).views["shared"].weighting
    expected = view.vectors(gather(corpus)).toarray()
    np.testing.assert_allclose(space.vectors(formula).toarray(), expected, atol=1e-6)


def test_folds_are_even_fresh_and_keep_copies_together():
    sample = gather(corpus_of(documents(90) * 2))
    first, second = (deal(sample, 3, np.random.default_rng(seed)) for seed in (0, 1))
    assert len(set(zip(sample.keys, first, strict=True))) == 90
    by_label = np.array([sample.labels[first == fold].sum(axis=0) for fold in range(3)])
    assert np.ptp(by_label, axis=0).max() <= 2
    assert (first != second).mean() > 0.5


def test_the_subset_favours_rare_labels():
    records = documents(1200)
    rare = [record | {"labels": ["rare"]} for record in records[:20]]
    sample = gather(corpus := corpus_of(rare + records[20:]))
    chosen = subset(sample, 240, np.random.default_rng(0))
    assert len(chosen) == 240
    assert chosen.labels.sum(axis=0)[corpus.labels.names.index("rare")] >= 2 * 20 / 5


def test_only_the_commonest_labels_are_judged():
    records = documents(100)
    sample = gather(corpus := corpus_of(records, {"evolve.labels": 2}))
    assert sorted(sample.labels.sum(axis=0)) == sorted(corpus.labels.counts)[2:]
    assert (sample.labels.sum(axis=1) == 1).all()


def test_the_most_frequent_terms_are_kept():
    records = documents(80)
    words = " ".join(texts(records)).split()
    expected = sorted(sorted(set(words), key=lambda word: (-words.count(word), word))[:20])
    frequent = most_frequent(corpus_of(records), 20)
    assert frequent.vocabulary.terms.to_pylist() == expected
    assert gather(frequent).features["terms"].sum(axis=0).tolist() == list(
        map(words.count, expected)
    )


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("TF * RF", "TFRF", True),
        ("TF * log2(N / DF)", "TFIDF", True),
        ("(TF + TF) * N / V", "TF", True),
        ("TF - RF", "RF - TF", True),
        ("DF / DF", "N", True),
        ("TF + 1", "TF", False),
        ("sqrt(TF) * BNS", "TF * BNS", False),
        ("TF - TF", "1", False),
    ],
)
def test_equivalent_formulas_share_a_signature(space, one, other, same):
    signature = signer(space)
    assert (signature(parse_formula(one)) == signature(parse_formula(other))) == same


def test_simplifying_drops_only_what_does_nothing(space):
    formula = parse_formula("N * (sqrt(square(TF)) * BNS + (DF - DF)) + 0")
    assert str(simplified(formula, signer(space))) == "TF * BNS"


def test_a_fold_whose_training_part_has_no_terms_is_scored(corpus):
    sample = gather(corpus)
    fold_of = np.arange(len(sample)) % 3
    counts = sample.features["terms"].multiply((fold_of == 0)[:, None]).tocsr()
    counts.eliminate_zeros()
    sample = dataclasses.replace(sample, features={"terms": counts})
    evaluator = Evaluator.of(ENGINE, sample, fold_of, corpus.settings)
    assert signer(evaluator.spaces[0])(BASELINES["TF"])
    assert 0 < evaluator.fitness(BASELINES["TF×IG"]) < 0.3
