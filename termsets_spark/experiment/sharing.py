"""Train many models on one corpus. They go through `train`'s own steps, which find work done."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from termsets_spark.engine import Engine, LocalEngine, Shards
from termsets_spark.model.model import Model
from termsets_spark.settings.resolve import resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import Folds, Task
from termsets_spark.termsets.mining import Miner
from termsets_spark.termsets.selection import SIZES, Selection
from termsets_spark.termsets.tallies import Tallies
from termsets_spark.text.block import Block
from termsets_spark.train.budget import Budget
from termsets_spark.train.corpus import Corpus
from termsets_spark.train.job import calibrate, folds_for
from termsets_spark.train.views import fit_views

T = TypeVar("T")

_KINDS = [kind for kind in SIZES if kind != "terms"]
# Settings that mining does not read. Any other, even one added later, is mined apart.
_AFTER_MINING: dict[str, Any] = {
    "terms": {"frequency", "weight"},
    "termsets": {
        *_KINDS, "weight", "bigram_weight", "pair_form", "triple_form", "quad_form",
        "scaling", "length",
    },
    "classifier": True,
}  # fmt: skip
_BYTES_A_TOKEN = 6


def counting_key(settings: Settings) -> Hashable:
    """Equal for settings that make the same `Corpus` of the same tokens."""
    return settings.text, settings.shared, settings.families, settings.train


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def nearby(blocks: Shards[Block], tokens: int, settings: Settings) -> Shards[Block]:
    """The blocks, brought to the driver if they fit, which saves every cell a trip to Spark."""
    if Budget.of(settings).holds(2 * _BYTES_A_TOKEN * tokens * len(settings.families)):
        return LocalEngine().shards(list(blocks))
    return blocks


def train_each(
    engine: Engine, corpus: Corpus, cells: Sequence[Settings]
) -> Iterator[tuple[Settings, Model]]:
    """A model for each of these settled settings, which have the corpus's `counting_key`."""
    blocks = nearby(corpus.blocks, corpus.census.tokens, corpus.settings)
    tallies: dict[Folds, Tallies] = {}
    for group in grouped(cells, lambda settings: settings.model_dump_json(exclude=_AFTER_MINING)):
        most = {f"termsets.{kind}": max(_count(cell, kind) for cell in group) for kind in _KINDS}
        memory = _Memory(dataclasses.replace(corpus, settings=resolve(group[0], most)), tallies, {})
        for settings in group:
            cell = _CellCorpus(settings, corpus.census, corpus.vocabulary, blocks, memory)
            yield settings, calibrate(cell, fit_views(engine, cell, folds_for(cell)))


@dataclass(frozen=True)
class _Memory:
    """What has been counted and mined for a group of cells."""

    largest: Corpus  # its settings ask for as many termsets of each kind as any cell does
    tallies: dict[Folds, Tallies]
    mined: dict[range, dict[Task, Selection]]


@dataclass(frozen=True)
class _CellCorpus(Corpus):
    memory: _Memory

    def tallies(self, folds: Folds) -> Iterator[Tallies]:
        kept = self.memory.tallies
        if folds not in kept:
            runs = self.memory.largest.tallies(folds)
            first = next(runs)
            if len(first.labels) < len(self.census.labels):  # all of them would break the budget
                return itertools.chain([first], runs)
            kept[folds] = first
        return iter([kept[folds]])

    def miner(self, folds: Folds) -> Miner:
        return _CellMiner(**vars(self.memory.largest.miner(folds)), cell=self)


@dataclass(frozen=True)
class _CellMiner(Miner):
    """Mines once for the group. Termsets are ranked, so a cell's are the first of those."""

    cell: _CellCorpus

    def select(self, tallies: Tallies) -> dict[Task, Selection]:
        mined = self.cell.memory.mined
        if tallies.labels not in mined:
            mined[tallies.labels] = super().select(tallies)
        return {task: self._first(selection) for task, selection in mined[tallies.labels].items()}

    def _first(self, selection: Selection) -> Selection:
        cut = {kind: selection.groups[kind][: _count(self.cell.settings, kind)] for kind in _KINDS}
        return dataclasses.replace(selection, groups=selection.groups | cut)


def _count(settings: Settings, kind: str) -> int:
    return getattr(settings.termsets, kind)
