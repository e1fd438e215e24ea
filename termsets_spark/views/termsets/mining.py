"""Select terms and termsets for many tasks in the same few passes over the batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from termsets_spark.arrays import Array, best_first, starts_of
from termsets_spark.engine import Shards, thread_map
from termsets_spark.learn.budget import Budget
from termsets_spark.learn.data import TrainingData
from termsets_spark.learn.feature_counts import FeatureCounts, FitCounts
from termsets_spark.learn.folds import Folds, Task
from termsets_spark.progress import stage
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.termsets.bounds import Criterion
from termsets_spark.views.termsets.counting import Wanted, count_termsets
from termsets_spark.views.termsets.features import LabelFeatures
from termsets_spark.views.termsets.search import Ranked, Search
from termsets_spark.views.termsets.selection import SIZES, Selection, Termsets

_FIRST_QUOTA = 50_000


def mine(data: TrainingData) -> Iterator[dict[Task, LabelFeatures]]:
    """Each label's features in each fit, for one run of labels after another."""
    miner = _Miner(data.batches, data.vocabulary, data.settings, data.folds, data.budget)
    for counts in data.feature_counts(
        ["terms", *["bigrams"] * bool(data.settings.termsets.bigrams)]
    ):
        done, labels = counts.labels.stop, len(data.labels)
        which = "" if len(counts.labels) == labels else f" ({done:,} of {labels:,} labels)"
        with stage(f"Mining termsets{which}"):
            selections, usage = miner.select(counts), counts.term_usage
        del counts  # before the next run is counted
        yield {t: LabelFeatures(s, data.settings, usage) for t, s in selections.items()}


@dataclass(frozen=True)
class _Miner:
    batches: Shards[Batch]
    vocabulary: Vocabulary
    settings: Settings
    folds: Folds
    budget: Budget

    def select(self, counts: FeatureCounts) -> dict[Task, Selection]:
        fits = {fit: counts.without(fit) for fit in self.folds.fits}
        tasks = [Task(label, fit) for label in counts.labels for fit in fits]
        chosen = thread_map(
            lambda t: self._terms(fits[t.left_out], t.label), tasks, self.budget.threads
        )
        selections = dict(zip(tasks, chosen, strict=True))
        # With one class alone every termset ties, and none says anything.
        contested = {task: s for task, s in selections.items() if s.positives and s.negatives}
        members = self._search(contested)
        if self.settings.termsets.bigrams:
            for task, selection in contested.items():
                bigrams = fits[task.left_out].counts("bigrams", task.label)
                members[task, "bigrams"] = self._bigrams(selection, bigrams)
        for (task, kind), termsets in self._with_patterns(members).items():
            selections[task].groups[kind] = termsets
        return selections

    def _terms(self, fit: FitCounts, label: int) -> Selection:
        positives = int(fit.positives[label - fit.whole.labels.start])
        criterion = Criterion(
            self.settings.terms.measure, "any", positives, fit.documents - positives
        )
        counts = fit.counts("terms", label)
        seen = np.flatnonzero(fit.frequencies["terms"])
        scores = criterion.score(counts[:, 0][seen], counts[:, 1][seen])
        best = seen[best_first(scores, self.settings.terms.count)]
        terms = Termsets(best[:, None].astype(np.int32), counts[best][:, None])
        groups = {kind: Termsets.none(size) for kind, size in SIZES.items()} | {"terms": terms}
        return Selection(positives, criterion.negatives, groups)

    def _criterion(self, selection: Selection) -> Criterion:
        options = self.settings.termsets
        return Criterion(
            options.measure, options.occurrence, selection.positives, selection.negatives
        )

    def _search(self, selections: dict[Task, Selection]) -> dict[tuple[Task, str], Array]:
        """The members of each task's best pairs, triples and quadruples."""
        options = self.settings.termsets
        wanted = {"pairs": options.pairs, "triples": options.triples, "quads": options.quads}
        terms = {task: s.groups["terms"].members[:, 0] for task, s in selections.items()}
        pools = {task: self._pool(selection) for task, selection in selections.items()}
        anchors, members = pools, dict[tuple[Task, str], Array]()
        for kind, count in wanted.items():
            extended = any(wanted[longer] for longer in wanted if SIZES[longer] > SIZES[kind])
            if not count and not extended:
                break
            beam = options.beam if extended else 0
            searches = {
                task: Search(anchors[task], pools[task], self._criterion(s), options, count, beam)
                for task, s in selections.items()
            }
            self._run(searches, terms)
            members |= {(task, kind): terms[task][s.best.ranks] for task, s in searches.items()}
            anchors = {task: search.beam for task, search in searches.items()}
        return members

    def _pool(self, selection: Selection) -> Ranked:
        options = self.settings.termsets
        terms = selection.groups["terms"][: options.pool]
        shown = np.flatnonzero(self.vocabulary.readable("terms", terms.members[:, 0]))
        counts, ranks = terms.patterns[shown, 0], shown.astype(np.int32)[:, None]
        pool = Ranked(ranks, counts, counts[:, 0] + counts[:, 1], np.zeros(len(counts)))
        return pool[pool.supports >= options.min_support] if options.support == "all" else pool

    def _run(self, searches: dict[Task, Search], terms: dict[Task, Array]) -> None:
        quota = _FIRST_QUOTA
        while searches:
            share = max(min(quota, self.budget.termsets // len(searches)), 1)
            offers = thread_map(
                partial(Search.propose, quota=share), searches.values(), self.budget.threads
            )
            proposed = {t: ranks for t, ranks in zip(searches, offers, strict=True) if len(ranks)}
            counted = self._count([(task, terms[task][ranks]) for task, ranks in proposed.items()])
            for (task, ranks), counts in zip(proposed.items(), counted, strict=True):
                searches[task].absorb(ranks, counts[:, :2], counts[:, 2:])
            searches = {task: searches[task] for task in proposed}
            quota *= 4

    def _bigrams(self, selection: Selection, counts: Array) -> Array:
        """The best bigrams of selected terms (section 4.4)."""
        options, bigrams = self.settings.termsets, self.vocabulary.bigrams
        selected = np.isin(bigrams, selection.groups["terms"].members[: options.pool]).all(axis=1)
        eligible = np.flatnonzero(selected & (counts.sum(axis=1) >= options.min_support))
        eligible = eligible[self.vocabulary.readable("bigrams", eligible)]
        scores = self._criterion(selection).score(*counts[eligible].T)
        best = eligible[best_first(scores, options.bigrams)]
        return np.column_stack([bigrams[best], best + self.vocabulary.width("terms")]).astype(
            np.int32
        )

    def _with_patterns(
        self, members: dict[tuple[Task, str], Array]
    ) -> dict[tuple[Task, str], Termsets]:
        """Count every subset of each termset; inclusion and exclusion then give exact patterns."""
        members = {key: columns for key, columns in members.items() if len(columns)}
        counted = self._count([(task, _subsets(columns)) for (task, _), columns in members.items()])
        termsets = {}
        for (key, columns), counts in zip(members.items(), counted, strict=True):
            patterns = counts[:, 2:].reshape(len(columns), -1, 2).copy()
            masks = np.arange(1, patterns.shape[1] + 1)
            for bit in 1 << np.arange(columns.shape[1]):
                lacking = masks[masks & bit == 0]
                patterns[:, lacking - 1] -= patterns[:, (lacking | bit) - 1]
            termsets[key] = Termsets(columns, patterns)
        return termsets

    def _count(self, requests: Sequence[Wanted]) -> list[Array]:
        if not requests:
            return []
        count = partial(count_termsets, requests, self.folds, bool(self.settings.termsets.bigrams))
        counts = self.batches.map(count).reduce(np.add)
        assert counts is not None
        return np.split(counts, starts_of(np.array([len(m) for _, m in requests]))[1:-1])


def _subsets(members: Array) -> Array:
    """Each termset's non-empty subsets in pattern order, padded to its size by repetition."""
    size = members.shape[1]
    chosen = [[i for i in range(size) if mask >> i & 1] for mask in range(1, 2**size)]
    return members.take([(subset * size)[:size] for subset in chosen], axis=1).reshape(-1, size)
