"""Train and test one system on two Parquet files, and print its scores and times as JSON.

Each tunes on the training file alone, and all are scored by the same code.
"""

import argparse
import ctypes
import json
import os
import string
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
Predictor = Callable[[list[str]], np.ndarray]


def decide(scores: np.ndarray, cut: float, best: bool) -> np.ndarray:
    chosen = scores > cut
    chosen[np.arange(len(scores)), scores.argmax(axis=1)] |= best
    return chosen


def tuned_rule(scores: np.ndarray, truth: np.ndarray, cuts: Sequence[float]) -> tuple[float, bool]:
    """The best label alone for single-label data, and otherwise the cut with the best F1."""
    sizes = truth.sum(axis=1)
    if (sizes == 1).all():
        return np.inf, True

    def merit(cut: float) -> float:
        chosen = decide(scores, cut, sizes.all())
        right, both = (chosen & truth).sum(axis=0), chosen.sum(axis=0) + truth.sum(axis=0)
        return right.sum() / both.sum() + (right / np.maximum(both, 1)).mean()

    return max(cuts, key=merit), bool(sizes.all())


def scikit_learn(
    texts: list[str], truth: np.ndarray, names: list[str], **options: Any
) -> Predictor:
    margins, rule = scikit_learn_scores(texts, truth, **options)
    return lambda new: decide(margins(new), *rule)


def scikit_learn_scores(
    texts: list[str], truth: np.ndarray, **options: Any
) -> tuple[Predictor, tuple[float, bool]]:
    """Sublinear tf-idf, one LinearSVC a label on all cores, and a cut from three folds."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    vectorizer = TfidfVectorizer(sublinear_tf=True, **options)
    x = vectorizer.fit_transform(texts)

    def fit(x: Any, truth: np.ndarray) -> np.ndarray:
        def one(y: np.ndarray) -> np.ndarray:
            if y.all() or not y.any():
                return np.append(np.zeros(x.shape[1]), 1 if y.any() else -1)
            svm = LinearSVC().fit(x, y)
            return np.append(svm.coef_[0], svm.intercept_)

        with ThreadPoolExecutor(CORES) as pool:
            return np.column_stack(list(pool.map(one, truth.T)))

    folds, scores = np.random.default_rng(0).permutation(len(texts)) % 3, np.zeros(truth.shape)
    for fold in range(3):
        weights = fit(x[folds != fold], truth[folds != fold])
        scores[folds == fold] = x[folds == fold] @ weights[:-1] + weights[-1]
    rule, weights = tuned_rule(scores, truth, np.linspace(-0.8, 0.2, 21)), fit(x, truth)
    return lambda new: vectorizer.transform(new) @ weights[:-1] + weights[-1], rule


@contextmanager
def zeroed_memory() -> Iterator[None]:
    """On few threads fastText leaves part of its weights as it found the memory.

    glibc can fill what it hands out, which would slow prediction if it were left on.
    """
    set_option, perturb = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None), -6
    set_option(perturb, 255)
    yield
    set_option(perturb, 0)


def fast_text(texts: list[str], truth: np.ndarray, names: list[str]) -> Predictor:
    """The epochs, word n-grams and cut are chosen on a fifth of the training documents."""
    import fasttext

    spaces = bytes.maketrans(string.punctuation.encode() + b"\n", b" " * 33)
    single = (truth.sum(axis=1) == 1).all()

    def clean(batch: list[str]) -> list[str]:
        return [text.lower().encode().translate(spaces).decode() for text in batch]

    def fit(rows: np.ndarray, epochs: int, ngrams: int) -> Any:
        with tempfile.NamedTemporaryFile("w") as file, zeroed_memory():
            for at in rows:
                print(*(f"__label__{n}" for n in np.flatnonzero(truth[at])), lines[at], file=file)
            file.flush()
            options = {"loss": "softmax" if single else "ova", "thread": CORES, "verbose": 0}
            return fasttext.train_supervised(
                file.name,
                lr=1.0 if single else 0.5,
                epoch=epochs,
                wordNgrams=ngrams,
                dim=50,
                **options,
            )

    def score(model: Any, batch: list[str]) -> np.ndarray:
        columns = {label: int(label.removeprefix("__label__")) for label in model.labels}
        scores = np.zeros((len(batch), len(names)))
        # Under NumPy 2, its batch call repeats each text's first probability.
        for at, line in enumerate(batch):
            for value, label in model.f.predict(f"{line}\n", 1 if single else 10, 0.005, "strict"):
                scores[at, columns[label]] = value
        return scores

    lines, order = clean(texts), np.random.default_rng(0).permutation(len(texts))
    held, rest = np.split(order, [len(order) // 5])
    trials = []
    for options in ((25, 1), (75, 1), (75, 2)):
        scores = score(fit(rest, *options), [lines[at] for at in held])
        rule = tuned_rule(scores, truth[held], [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5])
        trials.append(
            (f1_score(truth[held], decide(scores, *rule), average="micro"), options, rule)
        )
    _, options, rule = max(trials)
    model = fit(order, *options)
    return lambda new: decide(score(model, clean(new)), *rule)


def termsets(texts: list[str], truth: np.ndarray, names: list[str]) -> Predictor:
    from termsets_spark import TermsetClassifier

    labels = [[names[at] for at in np.flatnonzero(row)] for row in truth]
    model = TermsetClassifier().fit(texts, labels).model_
    columns = {name: at for at, name in enumerate(names)}

    def predict(new: list[str]) -> np.ndarray:
        """As a matrix of flags, which is what the peers give."""
        flags = np.zeros((len(new), len(names)), np.bool_)
        for row, given in enumerate(model.predict(new)):
            for label in given:
                flags[row, columns[label]] = True
        return flags

    return predict


def mllib(train: Path, test: Path, names: list[str]) -> np.ndarray:
    """tf-idf and one LinearSVC a label, as many at a time as there are cores."""
    from pyspark.ml import Pipeline, classification, feature
    from pyspark.sql import SparkSession, functions

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master(f"local[{CORES}]").config("spark.driver.memory", "8g")
    spark = builder.config("spark.ui.enabled", "false").getOrCreate()
    whole = functions.concat_ws(" ", "title", "text")
    seen, unseen = (
        spark.read.parquet(str(file)).withColumn("whole", whole) for file in (train, test)
    )
    stages = [
        feature.RegexTokenizer(inputCol="whole", outputCol="tokens", pattern=r"\W+"),
        feature.StopWordsRemover(inputCol="tokens", outputCol="words"),
        feature.CountVectorizer(inputCol="words", outputCol="counts"),
        feature.IDF(inputCol="counts", outputCol="weighted"),
        feature.Normalizer(inputCol="weighted", outputCol="features"),
    ]
    vectorizer = Pipeline(stages=stages).fit(seen)
    seen = vectorizer.transform(seen).select("features", "labels").repartition(CORES).cache()
    unseen, size = vectorizer.transform(unseen).select("features").cache(), seen.count()

    def one(name: str) -> list[bool]:
        svm = classification.LinearSVC(standardization=False, regParam=1 / size)
        label = functions.array_contains("labels", name).cast("double")
        rows = svm.fit(seen.withColumn("label", label)).transform(unseen).select("prediction")
        return [row.prediction > 0 for row in rows.collect()]

    with ThreadPoolExecutor(CORES) as pool:
        return np.column_stack(list(pool.map(one, names)))


def read(file: Path) -> tuple[list[str], list[list[str]]]:
    columns = pq.read_table(file).to_pydict()
    pairs = zip(columns["title"], columns["text"], strict=True)
    return [f"{title}\n{text}" for title, text in pairs], [own or [] for own in columns["labels"]]


def one_core_speed(predict: Predictor, texts: list[str]) -> dict[str, float]:
    """The rate, and the usual time for a lone document, as medians of three passes."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    def seconds(batch: list[str]) -> float:
        start = time.perf_counter()
        predict(batch)
        return time.perf_counter() - start

    passes = [(seconds(texts), np.median([seconds([t]) for t in texts[:300]])) for _ in range(3)]
    whole, lone = np.median(passes, axis=0)
    return {"per_second": len(texts) / whole, "latency": lone}


def main() -> None:
    in_process = {
        "scikit-learn": partial(scikit_learn, stop_words="english"),
        "scikit-learn-all-words": scikit_learn,
        "scikit-learn-bigrams": partial(
            scikit_learn, stop_words="english", ngram_range=(1, 2), min_df=2
        ),
        "fasttext": fast_text,
        "termsets": termsets,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=[*in_process, "mllib"])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--rate", action="store_true", help="also time prediction")
    args = parser.parse_args()
    (texts, labels), (new, expected) = read(args.train), read(args.test)
    names = sorted({name for own in labels for name in own})
    truth = MultiLabelBinarizer(classes=names).fit_transform(labels).astype(bool)
    start = time.perf_counter()
    if args.system == "mllib":
        chosen = mllib(args.train, args.test, names)
    else:
        predict = in_process[args.system](texts, truth, names)
        chosen = predict(new)
    result = {"seconds": time.perf_counter() - start}
    if args.rate:
        result |= one_core_speed(predict, new)
    everything = names + sorted({name for own in expected for name in own} - set(names))
    actual = MultiLabelBinarizer(classes=everything).fit_transform(expected)
    chosen = np.pad(chosen, ((0, 0), (0, len(everything) - len(names)))).astype(int)
    seen = np.flatnonzero(actual.any(axis=0) | chosen.any(axis=0))
    for mean in ("macro", "micro"):
        result[f"{mean}_f1"] = f1_score(actual, chosen, labels=seen, average=mean)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
