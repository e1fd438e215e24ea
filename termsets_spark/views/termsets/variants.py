"""Every label's margin for texts without each of their words, from the scoring index."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from termsets_spark.arrays import Array, side_by_side
from termsets_spark.kernels import kernel
from termsets_spark.settings.schema import Settings
from termsets_spark.text.deletions import EMPTY, Deletions
from termsets_spark.views.termsets.counting import member_matrix
from termsets_spark.views.termsets.features import unscaled_frequencies
from termsets_spark.views.termsets.index import (
    SUMS,
    WIDEST,
    ScoringIndex,
    Tables,
    add_document,
    add_margins,
    add_term,
    block_scale,
    correct,
)


class Meetings(NamedTuple):
    """Termsets of which a document holds two members or more."""

    documents: Array
    labels: Array
    termsets: Array  # positions in the index
    margins: Array  # what those that it holds add together, beyond what they add apart


def score_variants(
    index: ScoringIndex, deletions: Deletions, settings: Settings
) -> tuple[Array, Meetings]:
    families = ["terms", "bigrams"] if settings.termsets.bigrams else ["terms"]
    counts = member_matrix(deletions.batch.features, len(families) > 1)
    left = side_by_side([deletions.left_by_column(family) for family in families])
    terms = len(index.term_starts) - 1
    before, after = (unscaled_frequencies(each, terms, settings) for each in (counts, left))
    after[left.data == 0] = -1
    room = np.diff(index.watch_starts)[deletions.batch.features["terms"].indices].sum()
    meetings, beyond = np.empty((2, room), np.int32), np.empty(room, np.float32)
    margins, tables = np.tile(index.intercepts, (len(deletions), 1)), index.arguments(left.shape[1])
    used = _score(
        counts.indptr, counts.indices, before, deletions.starts, left.indptr, left.indices, after,
        margins, meetings, beyond, *tables,
    )  # fmt: skip
    documents, termsets = meetings[:, :used]
    return margins, Meetings(documents, index.termsets[termsets, 0], termsets, beyond[:used])


@kernel
def _score(
    rows: Array,
    terms: Array,
    frequencies: Array,
    variants: Array,
    starts: Array,
    changed: Array,
    left: Array,
    margins: Array,
    meetings: Array,
    beyond: Array,
    folded: Tables,
    watched: Tables,
    termsets: Tables,
    balanced: bool,
    length: float,
    held: Array,
    corrected: Array,
) -> int:
    table, used = termsets[0], 0
    met = np.empty(len(table), np.int32)
    # These chain together the termsets that were met, by member.
    latest, earlier = np.empty(len(held), np.int32), np.empty(WIDEST * len(table), np.int32)
    whole, sums = np.empty((margins.shape[1], SUMS)), np.zeros((margins.shape[1], SUMS))
    flat, flat_whole = sums.ravel(), whole.ravel()
    for row in range(len(rows) - 1):
        own, squares = terms[rows[row] : rows[row + 1]], 0.0
        for at, term in enumerate(own):
            held[term], latest[term] = frequencies[rows[row] + at], -1
            squares += np.float64(held[term]) ** 2
        count = add_document(own, folded, watched, termsets, held, corrected, met, whole)
        for at in range(count):
            termset = met[at]
            scale = block_scale(whole, table[termset, 0], balanced, length, squares**-0.5)
            meetings[0, used], meetings[1, used] = row, termset
            beyond[used], used = correct(termset, scale, termsets, held, sums), used + 1
            for slot in range(WIDEST):
                member, link = table[termset, 2 + slot], at * WIDEST + slot
                earlier[link], latest[member] = latest[member], link
        for variant in range(variants[row], variants[row + 1]):
            if variant == variants[row] + EMPTY:  # it has the intercepts alone
                continue
            changes, rest = range(starts[variant], starts[variant + 1]), squares
            if variant > variants[row] and not len(changes):
                for label in range(len(sums)):
                    margins[variant, label] = margins[variants[row], label]
                continue
            for at in range(len(flat)):
                flat[at] = flat_whole[at]
            for change in changes:
                term = changed[change]
                before, after = np.float64(held[term]), np.float64(max(left[change], 0))
                rest += after * after - before * before
                if term + 1 < len(folded[0]):
                    add_term(term, after, before, folded, sums)
                for sign in (-1.0, 1.0):
                    link = latest[term]
                    while link >= 0:
                        correct(met[link // WIDEST], sign, termsets, held, sums)
                        link = earlier[link]
                    held[term] = left[change]
                left[change] = before  # to be put back
            add_margins(
                sums, balanced, length, rest**-0.5 if rest > 1e-9 else 0.0, margins[variant]
            )
            for change in changes:
                held[changed[change]] = left[change]
        for term in own:
            held[term] = -1
    return used
