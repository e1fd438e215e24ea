"""Train PECOS XR-Linear or our model on thousands of labels, from raw text, and print JSON.

`train` is timed as a whole process. `predict` times itself on one core, and scores both systems
with the same code. PECOS needs an environment of its own, so this imports little.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

DEPTH = 20
Suggest = Callable[[list[str]], list[dict[str, float]]]
# Words and bigrams, as in PECOS's own examples, with rare ones dropped as we drop them.
TFIDF = {
    "base_vect_configs": [
        {"ngram_range": [1, 1], "sublinear_tf": True, "min_df_cnt": 1, "analyzer": "word"},
        {"ngram_range": [2, 2], "sublinear_tf": True, "min_df_cnt": 2, "analyzer": "word"},
    ]
}
SPACES = str.maketrans(dict.fromkeys("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\n\t", " "))


def read(file: Path) -> tuple[list[str], list[list[str]]]:
    columns = pq.read_table(file).to_pydict()
    pairs = zip(columns["title"], columns["text"], strict=True)
    return [f"{title}\n{text}" for title, text in pairs], [own or [] for own in columns["labels"]]


def clean(texts: list[str]) -> list[str]:
    """PECOS's tf-idf only splits at spaces."""
    return [text.lower().translate(SPACES) for text in texts]


def train_pecos(file: Path, folder: Path) -> None:
    from pecos.utils.featurization.text.vectorizers import Tfidf
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    texts, labels = read(file)
    texts, names = clean(texts), sorted({name for own in labels for name in own})
    columns = {name: at for at, name in enumerate(names)}
    flat = [columns[name] for own in labels for name in own]
    starts = np.cumsum([0, *map(len, labels)])
    y = sparse.csr_matrix((np.ones(len(flat), np.float32), flat, starts), (len(texts), len(names)))
    tfidf = Tfidf.train(texts, config=TFIDF)
    x = tfidf.predict(texts)
    x.sort_indices()
    tree = Indexer.gen(LabelEmbeddingFactory.create(y, x, method="pifa"))
    XLinearModel.train(x, y, C=tree).save(str(folder / "xlinear"))
    tfidf.save(str(folder / "tfidf"))
    (folder / "labels.json").write_text(json.dumps(names))


def load_pecos(folder: Path) -> tuple[Suggest, Callable[[list[str]], object]]:
    """What suggests labels, and the quickest way to its answers."""
    from pecos.utils.featurization.text.vectorizers import Tfidf
    from pecos.xmc.xlinear.model import XLinearModel

    tfidf = Tfidf.load(str(folder / "tfidf"))
    model = XLinearModel.load(str(folder / "xlinear"), is_predict_only=True)
    names = json.loads((folder / "labels.json").read_text())

    def scores(texts: list[str]) -> sparse.csr_matrix:
        x = tfidf.predict(clean(texts), threads=1)
        x.sort_indices()
        return model.predict(x, only_topk=DEPTH, threads=1)

    def suggest(texts: list[str]) -> list[dict[str, float]]:
        rows = scores(texts)
        return [{names[n]: v for n, v in zip(r.indices, r.data, strict=True)} for r in rows]

    return suggest, scores


def load_ours(folder: Path) -> tuple[Suggest, Callable[[list[str]], object]]:
    from termsets_spark import load

    model = load(folder)
    model.predict(["Loading ends with a first answer."])
    return model.suggest, model.predict


def figures(suggested: list[dict[str, float]], truth: list[list[str]]) -> dict[str, float]:
    """F1@5 and nDCG@20 by document, and micro F1 at the cut that is best on these documents."""
    hits, scores = np.zeros((2, len(truth), DEPTH))
    for row, (found, true) in enumerate(zip(suggested, truth, strict=True)):
        for rank, name in enumerate(sorted(found, key=found.get, reverse=True)):
            hits[row, rank], scores[row, rank] = name in true, found[name]
    sizes, gains = np.array(list(map(len, truth))), 1 / np.log2(np.arange(DEPTH) + 2)
    right = hits.ravel()[np.argsort(-scores, axis=None)].cumsum()
    has = sizes > 0
    return {
        "best_micro_f1": (2 * right / (np.arange(1, len(right) + 1) + sizes.sum())).max(),
        "f1_at_5": (2 * hits[:, :5].sum(axis=1) / (5 + sizes))[has].mean(),
        "ndcg_at_20": (hits @ gains / gains.cumsum()[sizes.clip(1, DEPTH) - 1])[has].mean(),
    }


def predict(system: str, file: Path, folder: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    texts, truth = read(file)
    start = time.perf_counter()
    suggest, answer = (load_pecos if system == "pecos" else load_ours)(folder)
    result, passes = {"load": time.perf_counter() - start}, []
    for _ in range(3):
        start = time.perf_counter()
        answer(texts)
        passes.append(time.perf_counter() - start)
    result["per_second"] = len(texts) / float(np.median(passes))
    json.dump(result | figures(suggest(texts), truth), sys.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["train-pecos", "predict-pecos", "predict-ours"])
    parser.add_argument("file", type=Path)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    if args.work == "train-pecos":
        train_pecos(args.file, args.model)
    else:
        predict(args.work.removeprefix("predict-"), args.file, args.model)
