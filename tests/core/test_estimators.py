import pickle

import numpy as np
import pytest
from samples import documents, texts, trained
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from termsets_spark import TermsetClassifier, TermsetVectorizer, UserError, load
from termsets_spark.settings.method import GRAMS

SINGLE, MULTI = documents(), documents(multi=True)
X, Y = texts(SINGLE), [record["labels"][0] for record in SINGLE]
NEW = ["oven and butter and flour", "the jury and the judge", "a rocket in lunar orbit"]


def test_it_is_the_spark_jobs_model(spark, tmp_path):
    TermsetClassifier().fit(texts(MULTI), [r["labels"] for r in MULTI]).save(tmp_path / "model")
    expected = trained(MULTI, engine=spark).scores(X)
    np.testing.assert_array_equal(load(tmp_path / "model").scores(X), expected)


def test_answers_take_the_form_of_y():
    assert TermsetClassifier().fit(X, Y).predict(NEW).tolist() == ["cooking", "law", "space"]
    numbers = {"cooking": 10, "law": 9, "space": -1, "sport": 200}
    numeric = TermsetClassifier().fit(np.array(X), [numbers[label] for label in Y])
    assert numeric.predict(NEW).tolist() == [10, 9, -1]
    assert numeric.classes_[numeric.predict_proba(NEW).argmax(axis=1)].tolist() == [10, 9, -1]
    lists = [record["labels"] for record in MULTI]
    assert TermsetClassifier().fit(texts(MULTI), lists).predict(NEW) == [
        ["cooking"],
        ["law"],
        ["space"],
    ]
    matrix = np.pad(MultiLabelBinarizer().fit_transform(lists), ((0, 0), (1, 8)))
    predicted = TermsetClassifier().fit(texts(MULTI), matrix).predict(NEW)
    np.testing.assert_array_equal(predicted, np.eye(13)[1:4])


def test_grid_search_clone_and_scorers():
    grid = {"termsetclassifier__pairs": np.array([0, 20])}
    search = GridSearchCV(make_pipeline(TermsetClassifier()), grid, cv=2).fit(X, Y)
    best = search.best_estimator_[-1]
    assert search.best_score_ > 0.85 and best.model_.settings.termsets.pairs == best.pairs
    with pytest.raises(NotFittedError):
        clone(best).predict(NEW)
    binary = [label == "law" for label in Y]
    assert (
        cross_val_score(TermsetClassifier("thesis"), X, binary, cv=2, scoring="roc_auc").min()
        > 0.95
    )
    assert not hasattr(TermsetClassifier("thesis"), "predict_proba")


@pytest.mark.parametrize("config", ["default", "thesis"])
def test_the_vectorizer_feeds_another_classifier(config):
    pipeline = make_pipeline(TermsetVectorizer(config, pairs=10), LinearSVC()).fit(X, Y)
    assert pipeline.predict(NEW).tolist() == ["cooking", "law", "space"]
    names = pipeline[0].get_feature_names_out()
    active = names[pipeline[0].transform(["oven"]).indices]
    assert len(names) == pipeline[1].n_features_in_ and all(
        "oven" in name or name.startswith("characters") for name in active
    )


def test_the_shared_terms_are_sublinear_tfidf():
    off = {
        f"shared.{name}": 0 for name in ("lead", "bigrams", "words", "prefixes", "focus", *GRAMS)
    }
    plain = {"text.stop_words": "none", "text.stemmer": "none", "text.title_weight": 1}
    ours = TermsetVectorizer(settings=off | plain | {"shared.terms": 1}, terms=0).fit_transform(
        X, Y
    )
    expected = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+").fit_transform(X)
    np.testing.assert_allclose(ours.toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    "y", [Y[:-1], None, [0.5] * len(Y), [[0, np.nan], [1, 0]] * 120, [["law"], *Y[1:]]]
)
def test_bad_targets(y):
    with pytest.raises(UserError):
        TermsetClassifier().fit(X, y)


@pytest.mark.parametrize("missing", [None, float("nan"), ""])
def test_a_missing_label_is_unknown(missing):
    y = [missing if at % 5 == 0 else label for at, label in enumerate(Y)]
    known = [(text, label) for text, label in zip(X, y, strict=True) if label in Y]
    fitted, clean = (
        TermsetClassifier().fit(X, y),
        TermsetClassifier().fit(*zip(*known, strict=True)),
    )
    assert fitted.classes_.tolist() == sorted(set(Y))
    np.testing.assert_array_equal(fitted.predict_proba(NEW), clean.predict_proba(NEW))
    assert fitted.score(X, y) == np.mean([clean.predict([text])[0] == true for text, true in known])
    lists = TermsetClassifier().fit(X, [[label, missing] for label in Y])
    assert lists.model_.labels == tuple(sorted(set(Y)))


def test_one_column_is_one_class_a_text_and_whole_numbers_have_no_point():
    y = np.array([[label == "law"] for label in Y], float)
    fitted = TermsetClassifier().fit(X, y)
    assert fitted.model_.labels == ("0", "1") and fitted.predict(NEW).tolist() == [0, 1, 0]
    assert cross_val_score(TermsetClassifier(), X, y, cv=2, scoring="roc_auc").min() > 0.95


def test_a_pickled_estimator_needs_no_file_of_settings(tmp_path):
    (config := tmp_path / "mine.toml").write_text('extends = "default"')
    fitted = TermsetClassifier(config).fit(X, Y)
    expected, pickled = fitted.predict_proba(NEW), pickle.dumps(fitted)
    config.unlink()
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(NEW), expected)
