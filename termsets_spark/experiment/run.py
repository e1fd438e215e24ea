"""Run experiments together: choose their settings, score their cells and compare them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from termsets_spark.experiment.cells import CellStore, Result
from termsets_spark.experiment.plan import Cell, Changes, Experiment
from termsets_spark.experiment.sharing import grouped
from termsets_spark.experiment.split import Split
from termsets_spark.learn.comparison import paired_t_test
from termsets_spark.progress import log
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.settings.method import Splitting
from termsets_spark.settings.schema import Settings


@dataclass(frozen=True)
class Row:
    """A cell's figures, and the t-test of its labels' F1 against its baseline's."""

    cell: Cell
    result: Result
    baseline: str | None
    p_value: float | None


@dataclass(frozen=True)
class Findings:
    """One experiment, done."""

    experiment: Experiment
    chosen: Changes
    rows: list[Row]


def run_experiments(
    experiments: Sequence[Experiment],
    base: Settings,
    read: Callable[[CorpusSettings, Splitting], Split],
    store: CellStore,
) -> list[Findings]:
    """`read` gives the documents under some corpus settings, and split into words in some way."""
    read = cache(read)

    def split_of(settings: Settings) -> Split:
        return read(settings.corpus, settings.text.splitting)

    def score(cells: list[Settings], validate: bool = False) -> dict[Settings, Result]:
        results: dict[Settings, Result] = {}
        for group in grouped(cells, lambda settings: id(split_of(settings))):
            split = split_of(group[0])
            results |= store.results(split.validation if validate else split, group)
        return results

    plans: list[tuple[Experiment, Changes, list[Cell]]] = []
    for experiment in experiments:
        candidates = experiment.candidates(base)
        chosen, first = candidates[0]
        # Such as the entire Reuters collection, asked of a corpus that is not Reuters.
        rereads = plans and experiment.settings.get("corpus.reuters") == "all"
        if rereads and split_of(first).fingerprint == split_of(base).fingerprint:
            log.info("Leaving out %s, which would read the same documents", experiment.name)
            continue
        if len(candidates) > 1:
            log.info("Choosing %s by validation", " and ".join(experiment.choose))
            merits = score([settings for _, settings in candidates], validate=True)
            chosen, _ = max(candidates, key=lambda candidate: merits[candidate[1]]["macro_f1"])
            log.info("  %s", ", ".join(f"{name}={value}" for name, value in chosen.items()))
        plans.append((experiment, chosen, experiment.cells(base, chosen)))
    results = score([cell.settings for _, _, cells in plans for cell in cells])
    return [
        Findings(experiment, chosen, [_row(cell, cells, results) for cell in cells])
        for experiment, chosen, cells in plans
    ]


def _row(cell: Cell, cells: list[Cell], results: dict[Settings, Result]) -> Row:
    """A baseline that is swept too is met at the same point of the sweep."""
    name, result = cell.system.baseline or cells[0].system.name, results[cell.settings]
    for rival in cells if name != cell.system.name else ():
        if rival.system.name == name and all(
            cell.point.get(key) == rival.point[key] for key in rival.point
        ):
            return Row(cell, result, rival.line, _p_value(result, results[rival.settings]))
    return Row(cell, result, None, None)


def _p_value(result: Result, baseline: Result) -> float | None:
    ours, theirs = result["labels"], baseline["labels"]
    tested = [label for label in ours if label in theirs and ours[label]["support"]]
    return paired_t_test(*(np.array([side[n]["f1"] for n in tested]) for side in (ours, theirs)))
