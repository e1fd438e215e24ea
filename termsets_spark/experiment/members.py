"""What a model's termsets are made of (Table 4.2 and Figures 4.9 to 4.11)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.measures import chi2
from termsets_spark.model.model import Model
from termsets_spark.views.termsets.selection import Selection

_BAND = 1000
_SCORED = 500
_SEARCHED, _BUSIEST = 5000, 10
_COUNTS = (1, 50, 100, 250, 500, 1000, 2000, 3000, 4000, 5000)
_LISTED = 5

Series = dict[int, float]


def top_termsets(model: Model) -> dict[str, list[str]]:
    """Each label's best few termsets of each kind, in words."""
    words = model.vocabulary.names
    return {
        label: [
            (" " if kind == "bigrams" else " + ").join(words[term] for term in row)
            for kind in selection.groups
            if kind != "terms"
            for row in selection.terms_of(kind)[:_LISTED].tolist()
        ]
        for label, selection in zip(model.labels, _selections(model), strict=False)
    }


def member_statistics(model: Model) -> dict[str, Any]:
    """Each statistic's x and y, where y is a mean over the labels whose pairs reach that far."""
    selections = [selection for selection in _selections(model) if len(selection.groups["pairs"])]
    statistics = {}
    for name, statistic in _STATISTICS.items():
        gathered: dict[int, list[float]] = {}
        for selection in selections:
            for x, y in statistic(selection).items():
                gathered.setdefault(x, []).append(y)
        statistics[name] = [list(gathered), [sum(ys) / len(ys) for ys in gathered.values()]]
    return statistics


def _ratios(selection: Selection) -> Series:
    """The mean Â / Ĉ of each band of ranks, by the band's last rank."""
    a, c = selection.groups["pairs"].holding("any").T
    ratios = a / np.maximum(c, 1)
    return {at + _BAND: float(ratios[at : at + _BAND].mean()) for at in range(0, len(a), _BAND)}


def _scores(selection: Selection) -> Series:
    """The any-member χ² at each rank, whatever did the ranking."""
    return _by_rank(chi2(selection.table(selection.groups["pairs"][:_SCORED].holding("any"))))


def _uses(selection: Selection) -> Series:
    """How many pairs each of the most used terms belongs to."""
    _, uses = np.unique(selection.groups["pairs"].members[:_SEARCHED], return_counts=True)
    return _by_rank(np.sort(uses)[::-1][:_BUSIEST])


def _distinct(selection: Selection) -> Series:
    """How many different terms the first so many pairs hold."""
    members = selection.groups["pairs"].members
    return {count: len(np.unique(members[:count])) for count in _COUNTS if count <= len(members)}


_STATISTICS: dict[str, Callable[[Selection], Series]] = {
    "ratios": _ratios,
    "scores": _scores,
    "uses": _uses,
    "distinct": _distinct,
}


def _by_rank(values: Array) -> Series:
    return dict(enumerate(values.tolist(), 1))


def _selections(model: Model) -> list[Selection]:
    return [label.selection for label in getattr(model.views.get("own"), "features", ())]
