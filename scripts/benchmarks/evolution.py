"""Measure `termsets evolve`: its accuracy, its formulas in other views, and its speed."""

import argparse
import json
import multiprocessing
import operator
import random
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from deap import algorithms, base, creator, gp, tools
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from termsets_spark.cli.running import read_training
from termsets_spark.cli.tables import print_table
from termsets_spark.engine import LocalEngine
from termsets_spark.evolve.fitness import Evaluator
from termsets_spark.evolve.sample import deal, gather
from termsets_spark.evolve.schemes import BASELINES, EVOLVED, PAPER
from termsets_spark.evolve.setting import terms_only
from termsets_spark.evolve.trees import as_formula, primitive_set
from termsets_spark.machine import usable_cores
from termsets_spark.settings.resolve import resolve
from termsets_spark.train.job import prepared

CORPORA = {"C10": "c10.tar.gz", "R8": "r8.tar.gz", "20 Newsgroups": "20news-bydate.tar.gz"}
PRESETS = {"C10": "authorship"}
SEEDS = (0, 1, 2)
# A preset, and the settings that are given the formula.
USES = (
    ("thesis", ()),
    ("thesis", ("terms.weight",)),
    ("thesis", ("termsets.weight",)),
    ("thesis", ("terms.weight", "termsets.weight")),
    ("default", ()),
    ("default", ("shared.weight",)),
    ("default", ("terms.weight", "termsets.weight")),
)
TRIAL: Evaluator  # the plain loop's workers inherit it


def termsets(command: str, args: argparse.Namespace, name: str, *options: str) -> Any:
    """Run a command on a corpus's two halves, and read what it prints."""
    corpus = str(args.data / CORPORA[name])
    master = [f"--master={args.master}"] if args.master else []
    line = [sys.executable, "-m", "termsets_spark", command, corpus, "--test", corpus, "--json"]
    done = subprocess.run([*line, *master, *options], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def evolved(args: argparse.Namespace, name: str, seed: int) -> Any:
    """The result of a default run, which is made unless it is already in `--out`."""
    out = args.out / f"{name}-{seed}"
    if (out / "result.json").exists():
        return json.loads((out / "result.json").read_text())
    config = f"--config={PRESETS.get(name, 'default')}"
    return termsets("evolve", args, name, config, f"--out={out}", f"--set=evolve.seed={seed}")


def accuracy(args: argparse.Namespace) -> None:
    """Test macro F1, as the mean and standard deviation over the seeds."""
    results = [[evolved(args, name, seed) for seed in SEEDS] for name in CORPORA]
    schemes = [EVOLVED, *BASELINES]
    for terms in "all_terms", "frequent_terms":
        tables = [[result["comparison"][terms] for result in runs] for runs in results]
        # (schemes, corpora and their mean, seeds)
        f1 = np.array([[[row["test_macro_f1"] for row in t] for t in runs] for runs in tables])
        f1 = 100 * np.concatenate([f1, f1.mean(axis=0, keepdims=True)]).transpose(2, 0, 1)
        by_name = dict(zip(schemes, f1, strict=True))
        for rival in max(PAPER, key=lambda name: by_name[name].mean()), schemes[-1]:
            by_name[f"Lead over {rival}"] = by_name[EVOLVED] - by_name[rival]
        rows = [(name, *map(spread, each)) for name, each in by_name.items()]
        print_table((terms, *CORPORA, "mean"), rows)
        print()
    for name, runs in zip(CORPORA, results, strict=True):
        print(name, *(result["formula"] for result in runs), sep="\n  ")


def spread(scores: np.ndarray) -> str:
    return f"{scores.mean():.2f}" + (f" ± {scores.std(ddof=1):.2f}" if np.ptp(scores) else "")


def views(args: argparse.Namespace) -> None:
    """Test macro F1 of whole presets, with the first seed's formula in place of their weights."""

    def macro_f1(name: str, preset: str, keys: tuple[str, ...]) -> str:
        options = [f"--set={key}={evolved(args, name, SEEDS[0])['formula']}" for key in keys]
        if "terms.weight" in keys:
            options.append("--set=terms.frequency=raw")  # the formula was bred on raw counts
        with tempfile.TemporaryDirectory() as model:
            scores = termsets(
                "train", args, name, f"--config={preset}", f"--model={model}", *options
            )
        return f"{100 * scores['macro_f1']:.2f}"

    rows = [
        (preset, ", ".join(keys), *(macro_f1(name, preset, keys) for name in CORPORA))
        for preset, keys in USES
    ]
    print_table(("preset", "formula as", *CORPORA), rows, text_columns=2)


def speed(args: argparse.Namespace) -> None:
    """The whole command on C10, against the search alone of a plain loop on as many cores."""
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        length = f"--set=evolve.generations={args.generations}"
        result = termsets("evolve", args, "C10", "--config=authorship", f"--out={out}", length)
    ours = time.perf_counter() - start
    seconds, scored = plain_loop(args.data / CORPORA["C10"], args.generations)
    rows = [
        ("termsets evolve", f"{ours:.1f}", result["history"][-1]["scored"]),
        ("DEAP and LinearSVC", f"{seconds:.1f}", scored),
    ]
    print_table(("", "seconds", "formulas scored"), rows)
    print(f"{seconds / ours:.1f} times as fast")


def plain_loop(path: Path, generations: int) -> tuple[float, int]:
    """DEAP's `eaSimple` on a pool of processes. It is handed the folds and the statistics."""
    global TRIAL
    settings, engine = terms_only(resolve("authorship")), LocalEngine(1)
    settings, tokens, _ = read_training(engine, str(path), None, settings)
    with prepared(engine, tokens.shards, settings) as data:
        sample, options = gather(data), settings.evolve
    fold_of = deal(sample, options.folds, np.random.default_rng(0))
    TRIAL = Evaluator.of(engine, sample, fold_of, settings)

    creator.create("Fitness", base.Fitness, weights=(1.0,))
    creator.create("Tree", gp.PrimitiveTree, fitness=creator.Fitness)
    primitives, box = primitive_set(), base.Toolbox()
    box.register("branch", gp.genHalfAndHalf, min_=0, max_=2)
    box.register("select", tools.selTournament, tournsize=3)
    box.register("mate", gp.cxOnePoint)
    box.register("mutate", gp.mutUniform, expr=box.branch, pset=primitives)
    box.register("evaluate", plain_fitness)
    for name in "mate", "mutate":
        box.decorate(name, gp.staticLimit(operator.attrgetter("height"), options.depth))
    random.seed(0)
    trees = [creator.Tree(gp.genHalfAndHalf(primitives, 1, 4)) for _ in range(options.population)]
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(usable_cores()) as pool:
        box.register("map", pool.map, chunksize=1)
        rates = options.crossover, 1 - options.crossover
        _, book = algorithms.eaSimple(trees, box, *rates, generations, verbose=False)
    return time.perf_counter() - start, sum(book.select("nevals"))


def plain_fitness(tree: gp.PrimitiveTree) -> tuple[float]:
    warnings.simplefilter("ignore")  # some formulas keep LinearSVC from converging
    classes, scores = TRIAL.sample.labels.toarray().argmax(axis=1), []
    for fold, space in enumerate(TRIAL.spaces):
        vectors, held = space.vectors(as_formula(tree)), TRIAL.fold_of == fold
        svm = LinearSVC().fit(vectors[~held], classes[~held])
        scores.append(f1_score(classes[held], svm.predict(vectors[held]), average="macro"))
    return (float(np.mean(scores)),)


def main() -> None:
    measures = {measure.__name__: measure for measure in (accuracy, views, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path, help=f"the folder of {', '.join(CORPORA.values())}")
    parser.add_argument("--out", type=Path, default=Path("evolved"), help="where runs are kept")
    parser.add_argument("--master", help="a Spark master, or none")
    parser.add_argument("--generations", type=int, default=50, help="for `speed`")
    args = parser.parse_args()
    measures[args.measure](args)


if __name__ == "__main__":
    main()
