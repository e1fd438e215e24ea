"""Mine and fit both views, for the model and for each validation fold."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, sparse_rows, starts_of
from termsets_spark.engine import Engine, thread_map
from termsets_spark.errors import UserError
from termsets_spark.learn.stacking import Validation
from termsets_spark.model.fitted import NameMatch, NeighbourFit, SharedFit, TermsetFit
from termsets_spark.progress import stage
from termsets_spark.storage.scratch import scratch
from termsets_spark.termsets.folds import EVERYTHING, Folds
from termsets_spark.termsets.shared import SharedStatistics
from termsets_spark.termsets.tallies import Tallies
from termsets_spark.termsets.view import Frequencies, LabelView
from termsets_spark.text.block import Block
from termsets_spark.text.keys import key_limit
from termsets_spark.train.budget import Budget
from termsets_spark.train.corpus import Corpus
from termsets_spark.train.fitting import Chunk, Fit, TrainingSet
from termsets_spark.train.spool import hold, spool

_BYTES_A_COUNT = 6
_MANY_LABELS = 100


@dataclass(frozen=True)
class Views:
    """The model's views, and what each scored on documents that it was not fitted to."""

    shared: SharedFit | None
    own: TermsetFit | NeighbourFit | None
    validation: Validation | None


def fit_views(engine: Engine, corpus: Corpus, folds: Folds) -> Views:
    """Every statistic that depends on labels is computed anew for each fold."""
    with scratch() as folder:
        return _Trainer(engine, corpus, folds, folder).run()


class _Trainer:
    def __init__(self, engine: Engine, corpus: Corpus, folds: Folds, folder: Path) -> None:
        self.engine, self.corpus, self.folds, self.folder = engine, corpus, folds, folder
        self.settings, self.budget = corpus.settings, Budget.of(corpus.settings)
        self.labels = len(corpus.census.labels)
        place = self.settings.train.fit_on
        many = engine.remote and self.labels >= _MANY_LABELS
        self.on_executors = place == "executors" or (place == "auto" and many)
        self.data: TrainingSet
        # Per view and validation fold, the scores of one run of labels after another.
        self.scores: dict[str, dict[int, list[Array]]] = {"shared": {}, "own": {}}

    def run(self) -> Views:
        settings = self.settings
        statistics = {fit: SharedStatistics(settings.shared) for fit in self.folds.fits}
        views, weights, positives = list[LabelView](), list[Array](), list[Array]()
        for tallies in self.corpus.tallies(self.folds):
            if not positives:
                self.data = self._gather(tallies)
            positives.append(tallies.positives)
            self._add_statistics(statistics, tallies)
            if settings.terms.count:
                more_views, more_weights = self._fit_own(tallies)
                views, weights = views + more_views, weights + more_weights
        shared = self._fit_shared(statistics) if settings.shared.lengths else None
        own: TermsetFit | NeighbourFit | None = TermsetFit(views, weights) if views else None
        if settings.classifier.kind == "knn":
            whole = Block.stack([chunk.block for chunk in self.data])
            own = NeighbourFit(views, Frequencies.of(whole.counts, settings), whole.labels)
        validation = self._validation(tallies.documents, np.hstack(positives))
        return Views(shared, own, validation)

    def _add_statistics(self, statistics: dict[int, SharedStatistics], tallies: Tallies) -> None:
        def add(fit: int) -> None:
            statistics[fit].add(tallies.without(fit), self.corpus.census.labels.total())

        list(thread_map(add, statistics, self.budget.threads))

    def _gather(self, tallies: Tallies) -> TrainingSet:
        census, budget = self.corpus.census, self.budget
        size = _BYTES_A_COUNT * sum(int(use.documents.sum()) for use in tallies.usage.values())
        size += 32 * census.documents + 5 * census.labels.total()
        held_out = census.documents * self.folds.held / self.folds.lots
        limit = key_limit(budget.validation(self.labels) / max(held_out, 1))
        open_chunk = partial(
            Chunk, settings=self.settings, folds=self.folds, validation_limit=limit
        )
        count = math.ceil(size / budget.chunk)
        if self.settings.classifier.kind == "knn" and not budget.holds(size):
            raise UserError("kNN keeps every training document, and they exceed train.memory.")
        with stage("Gathering counts"):
            if budget.holds(size) and not self.on_executors:
                return TrainingSet(
                    list(map(open_chunk, hold(self.corpus.blocks, count))), open_chunk
                )
            share = self.engine if self.on_executors else None
            return TrainingSet(spool(self.corpus.blocks, count, self.folder, share), open_chunk)

    def _fit_own(self, tallies: Tallies) -> tuple[list[LabelView], list[Array]]:
        labels = tallies.labels
        which = (
            "" if len(labels) == self.labels else f" ({labels.stop:,} of {self.labels:,} labels)"
        )
        with stage(f"Mining termsets{which}"):
            selections = self.corpus.miner(self.folds).select(tallies)
        view = partial(LabelView, settings=self.settings, usage=tallies.term_usage)
        views = [view(s) for task, s in selections.items() if task.left_out == EVERYTHING]
        if self.settings.classifier.kind == "knn":
            return views, []
        fits = [
            Fit(own := view(selection), own.width, range(label, label + 1), left_out)
            for (label, left_out), selection in selections.items()
        ]
        with stage(f"Fitting each label's view{which}"):
            return views, self._run("own", fits)

    def _fit_shared(self, statistics: dict[int, SharedStatistics]) -> SharedFit:
        widths = {
            family: self.corpus.vocabulary.width(family) for family in self.settings.shared.lengths
        }
        width, most = sum(widths.values()), self.budget.weights(self.labels)
        lanes = self.budget.lanes(width, self.corpus.census.documents)
        if len(statistics) == 1:  # give every thread some labels
            lanes = min(lanes, math.ceil(self.labels / self.budget.threads))
        runs = [
            range(first, min(first + lanes, self.labels)) for first in range(0, self.labels, lanes)
        ]
        views = {fit: gathered.view() for fit, gathered in reversed(statistics.items())}
        fits = [Fit(view, width, run, fit, most) for fit, view in views.items() for run in runs]
        with stage("Fitting the shared view"):
            weights = sparse.hstack(self._run("shared", fits), format="csr")
        weights = sparse_rows(weights.indptr, weights.indices, weights.data, self.labels)
        starts = starts_of(np.array(list(widths.values())))
        by_family = {
            family: weights[starts[at] : starts[at + 1]] for at, family in enumerate(widths)
        }
        return SharedFit(views[EVERYTHING], by_family, weights[[-1]].toarray()[0])

    def _run(self, view: str, fits: Sequence[Fit]) -> list[Any]:
        """Run the fits; file the validation scores, and return the final weights."""
        run = partial(Fit.run, data=self.data, settings=self.settings)
        if self.on_executors:
            numbered = self.engine.shards(list(enumerate(fits)))
            done = numbered.map(lambda fit: {fit[0]: run(fit[1])}).reduce(operator.or_) or {}
            results = [done[number] for number in range(len(fits))]
        else:
            results = list(thread_map(run, fits, self.budget.threads))
        for fit, result in zip(fits, results, strict=True):
            if fit.left_out != EVERYTHING:
                self.scores[view].setdefault(fit.left_out, []).append(result)
        return [r for fit, r in zip(fits, results, strict=True) if fit.left_out == EVERYTHING]

    def _validation(self, documents: Array, positives: Array) -> Validation | None:
        """Line up the scores, fold by fold, with the truth."""
        held = range(self.folds.held)
        if not held:
            return None
        scores = {
            view: np.block([by_fold[fold] for fold in held])
            for view, by_fold in self.scores.items()
            if by_fold
        }
        names = NameMatch.of(self.corpus.census.names, self.corpus.vocabulary)
        truth, matches, fair = [], [], []
        for fold in held:
            seen = positives.sum(axis=0) - positives[fold]
            learnable = (seen > 0) & (seen < documents.sum() - documents[fold])
            for chunk in self.data:
                rows = chunk.validation_rows(fold)
                truth.append(chunk.block.labels[rows].toarray())
                matches.append(names.scores({"terms": chunk.block.counts["terms"][rows]}))
                fair.append(np.tile(learnable, (len(rows), 1)))
        if self.settings.decision.label_names:
            scores["names"] = np.concatenate(matches)
        return Validation(scores, np.concatenate(truth), np.concatenate(fair))
