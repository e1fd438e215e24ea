"""What a weighting formula means: its terminals and its protected operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from termsets_spark import measures
from termsets_spark.arrays import Array
from termsets_spark.measures import Contingency
from termsets_spark.settings.formula import Formula

# Values are clipped after every step, so that squares of float32 vectors still add up.
LARGEST = 1e15
_SMALLEST = 1e-12

OPERATORS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda x, y: x / np.where(np.abs(y) < _SMALLEST, 1, y),
    "log2": lambda x: np.log2(np.where(np.abs(x) < _SMALLEST, 1, np.abs(x))),
    "sqrt": lambda x: np.sqrt(np.abs(x)),
    "square": np.square,
}
# Statistics of a feature and a label. A view shared by all labels takes their maximum.
SUPERVISED: dict[str, Callable[[Contingency], Array]] = {
    "CHI2": measures.chi2,
    "IG": measures.information_gain,
    "TP": lambda table: table.a,
    "FP": lambda table: table.c,
    "TN": lambda table: table.d,
    "FN": lambda table: table.b,
    "ACC": measures.accuracy,
    "BACC": measures.balanced_accuracy,
    "BNS": measures.binormal_separation,
    "F1": measures.f_measure,
    "ODDS": measures.odds_ratio,
    "POWER": measures.power,
    "PR": measures.probability_ratio,
    "RF": measures.relevance_frequency,
}
_OF_TABLE = SUPERVISED | {
    "N": lambda table: table.n,
    "DF": measures.document_frequency,
    "IDF": measures.idf,
}
_TIMES_TF = {"TFIDF": "IDF", "TFRF": "RF"}


def statistics_for(terminals: Iterable[str]) -> list[str]:
    """The per-feature statistics that these terminals are made of."""
    return sorted({_TIMES_TF.get(name, name) for name in terminals} - {"TF"})


def feature_statistics(
    names: Iterable[str], table: Contingency, totals: Array, peaks: Array, width: int
) -> dict[str, Array]:
    """Statistics of features with these tables, corpus frequencies and peak frequencies."""
    given = {"FGT": totals, "MAXTF": peaks, "V": np.full(len(totals), width)}
    return {name: given[name] if name in given else _OF_TABLE[name](table) for name in names}


def evaluate(
    formula: Formula, frequencies: Array, features: Array, statistics: Mapping[str, Array]
) -> Array:
    """The formula's value for each occurrence of a feature. Absent features stay 0."""
    values = _spread(*_value(formula, frequencies, features, statistics), features)
    return np.broadcast_to(values, frequencies.shape).astype(np.float32)


def _value(
    node: Formula, frequencies: Array, features: Array, statistics: Mapping[str, Array]
) -> tuple[Any, bool]:
    """A result per occurrence if it depends on TF (True), and otherwise per feature."""
    if node.symbol in _TIMES_TF:
        node = Formula("*", (Formula("TF"), Formula(_TIMES_TF[node.symbol])))
    if node.symbol == "TF":
        return frequencies.astype(np.float64), True
    if node.symbol in statistics:
        return statistics[node.symbol].astype(np.float64), False
    if not node.operands:
        return min(float(node.symbol), LARGEST), False
    operands = [_value(operand, frequencies, features, statistics) for operand in node.operands]
    local = any(depends for _, depends in operands)
    inputs = [_spread(*operand, features) if local else operand[0] for operand in operands]
    return np.clip(OPERATORS[node.symbol](*inputs), -LARGEST, LARGEST), local


def _spread(values: Any, local: bool, features: Array) -> Any:
    return values if local or np.ndim(values) == 0 else values[features]
