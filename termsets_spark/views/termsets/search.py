"""Branch and bound for one label's best termsets of one size.

A candidate is an anchor (a term, or a smaller termset from the beam) with one more term. Terms with
similar counts are tiled, so one bound can rule out a thousand candidates. The search proposes
candidates, someone counts them, and the counts raise the score that the rest must be able to reach.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array, best_first
from termsets_spark.settings.method import TermsetSettings
from termsets_spark.views.termsets.bounds import TILE, Boxes, Criterion


@dataclass(frozen=True)
class Ranked:
    """Termsets by falling score. Ties go to the set whose members rank higher as terms."""

    ranks: Array  # (termsets, size) the members' places among the label's terms, rising
    counts: Array  # (termsets, 2) the A and C that were scored
    supports: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> Ranked:
        return Ranked(self.ranks[rows], self.counts[rows], self.supports[rows], self.scores[rows])

    def merge(self, other: Ranked) -> Ranked:
        """Both, in order, with each termset once."""
        both = Ranked(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )
        both = both[np.lexsort((*both.ranks.T[::-1], -both.scores))]
        first = np.ones(len(both), np.bool_)
        first[1:] = (both.ranks[1:] != both.ranks[:-1]).any(axis=1)
        return both[first]


class Search:
    """Finds the `count` best supported extensions of the anchors, and the `beam` best of all."""

    def __init__(
        self,
        anchors: Ranked,
        pool: Ranked,
        criterion: Criterion,
        settings: TermsetSettings,
        count: int,
        beam: int,
    ) -> None:
        self._criterion, self._settings, self._count, self._beam = criterion, settings, count, beam
        self._size = anchors.ranks.shape[1] + 1
        self._found = Ranked(
            np.empty((0, self._size), np.int32), *list(vars(pool[:0]).values())[1:]
        )
        self._threshold = -np.inf
        self._seed = anchors.ranks[:1] if len(pool) else anchors.ranks[:0]
        # The best anchor is tried with every term first. For pairs, that uses it up as a partner.
        self._pool = pool.ranks[:, 0]
        self._anchors = _by_counts(anchors[1:])
        self._partners = self._anchors if self._size == 2 else _by_counts(pool)
        self._tiles: tuple[Array, Array, Array] | None = None

    @property
    def best(self) -> Ranked:
        return self._found[self._supported(self._found)][: self._count]

    @property
    def beam(self) -> Ranked:
        return self._found[: self._beam]

    def propose(self, quota: int) -> Array:
        """About `quota` candidates that can still make the list; none once the search is over."""
        if len(self._seed):
            seed, self._seed = self._seed, self._seed[:0]
            candidates = _join(np.repeat(seed, len(self._pool), axis=0), self._pool)
            if len(candidates):
                return candidates
        proposed = [self._found.ranks[:0]]
        while quota > 0 and (tiles := self._next_tiles(max(quota // TILE**2, 128))):
            proposed.append(self._open(*tiles))
            quota -= len(proposed[-1])
        return np.concatenate(proposed)

    def absorb(self, candidates: Array, with_any: Array, with_all: Array) -> None:
        """Take in the candidates' (positive, negative) documents with any and with all members."""
        holding = {"any": with_any, "all": with_all}
        counts, support = holding[self._settings.occurrence], holding[self._settings.support]
        scores = self._criterion.score(counts[:, 0], counts[:, 1])
        new = Ranked(candidates, counts, support[:, 0] + support[:, 1], scores)
        # A set that lacks all-member support passes the lack on; any-member support can grow.
        viable = self._supported(new) | (self._settings.support == "any")
        new = new[np.flatnonzero(viable & (scores >= self._threshold))]
        new = new[np.flatnonzero(new.scores >= self._needed(new, copies=self._size))]
        found = self._found.merge(Ranked(np.sort(new.ranks, axis=1), *list(vars(new).values())[1:]))
        self._threshold = self._needed(found, copies=1)
        kept = self._supported(found)
        kept &= np.cumsum(kept) <= self._count
        kept[: self._beam] = True
        self._found = found[kept]

    def _supported(self, termsets: Ranked) -> Array:
        return termsets.supports >= self._settings.min_support

    def _needed(self, termsets: Ranked, copies: int) -> float:
        """The score that fills both lists, if each termset may be there in several copies."""
        lists = (
            (termsets.scores[self._supported(termsets)], self._count),
            (termsets.scores, self._beam),
        )
        return min(
            np.partition(scores, -n * copies)[-n * copies] if len(scores) >= n * copies else -np.inf
            for scores, n in lists
            if n
        )

    def _next_tiles(self, most: int) -> tuple[Array, Array] | None:
        """The most promising pairs of an anchor tile and a partner tile not yet opened."""
        if not len(self._anchors.ranks):
            return None
        if self._tiles is None:
            left, right = self._anchors.tiles, self._partners.tiles
            grid = np.ones((left.low.shape[1], right.low.shape[1]), np.bool_)
            rows, columns = np.nonzero(np.triu(grid) if self._size == 2 else grid)
            self._tiles = rows, columns, self._criterion.bound(left[rows], right[columns])
        rows, columns, bounds = self._tiles
        live = bounds >= self._threshold
        chosen = best_first(bounds, min(most, int(live.sum())))
        live[chosen] = False
        self._tiles = rows[live], columns[live], bounds[live]
        return (rows[chosen], columns[chosen]) if len(chosen) else None

    def _open(self, anchor_tiles: Array, partner_tiles: Array) -> Array:
        """The candidates in these tiles whose own bound reaches the threshold."""
        left, right = self._anchors, self._partners
        anchors, tiles = _spread(anchor_tiles, partner_tiles, len(left.ranks))
        live = self._criterion.bound(left.boxes[anchors], right.tiles[tiles]) >= self._threshold
        partners, anchors = _spread(tiles[live], anchors[live], len(right.ranks))
        live = self._criterion.bound(left.boxes[anchors], right.boxes[partners]) >= self._threshold
        if self._size == 2:
            live &= anchors < partners
        return _join(left.ranks[anchors[live]], right.ranks[partners[live], 0])


@dataclass(frozen=True)
class _Tiled:
    ranks: Array
    boxes: Boxes
    tiles: Boxes


def _by_counts(termsets: Ranked) -> _Tiled:
    order = np.argsort(termsets.counts[:, 0].astype(np.int64) << 32 | termsets.counts[:, 1])
    boxes = Boxes.points(termsets.counts[order])
    return _Tiled(termsets.ranks[order], boxes, boxes.tiles())


def _spread(tiles: Array, companions: Array, end: int) -> tuple[Array, Array]:
    """Every position in each tile, beside that tile's companion."""
    positions = (tiles[:, None] * TILE + np.arange(TILE)).ravel()
    real = positions < end
    return positions[real], np.repeat(companions, TILE)[real]


def _join(anchors: Array, partners: Array) -> Array:
    new = np.logical_and.reduce([member != partners for member in anchors.T])
    return np.column_stack([anchors, partners]).compress(new, axis=0)
