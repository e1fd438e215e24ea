"""A model as a JSON header, a table of words and named arrays, and back.

The kernels trust their indices, so everything that is unpacked is checked against its range.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, flat
from termsets_spark.learn.calibration import Calibration, Layer
from termsets_spark.learn.decision import Rule
from termsets_spark.model.fitted import NeighbourFit, SharedFit, TermsetFit
from termsets_spark.model.model import Model
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.selection import SIZES, Selection, Termsets
from termsets_spark.termsets.shared import SharedView
from termsets_spark.termsets.view import Frequencies, LabelView
from termsets_spark.text.vocabulary import Vocabulary

Arrays = dict[str, Array]
_SECTIONS = {"corpus", "text", "terms", "termsets", "shared", "classifier", "decision", "train"}


def pack(model: Model) -> tuple[dict[str, Any], pa.Table, Arrays]:
    header = {
        "labels": model.labels,
        "documents": model.documents,
        "at_least_one": model.rule.at_least_one,
        "exclusive": bool(model.calibration and model.calibration.exclusive),
        "settings": model.settings.model_dump(mode="json", include=_SECTIONS),
    }
    words = pa.table({"word": model.vocabulary.words, "stem": model.vocabulary.stems})
    return header, words, dict(_arrays(model))


def _arrays(model: Model) -> Iterator[tuple[str, Array]]:
    yield "bigrams", model.vocabulary.bigrams
    yield "cuts", model.rule.cuts
    if model.shared:
        yield "shared.intercepts", model.shared.intercepts
        for family, weights in model.shared.weights.items():
            yield from _sparse_arrays(f"shared.{family}.weights", weights)
            for name, values in model.shared.view.statistics[family].items():
                yield f"shared.{family}.statistics.{name}", values
    if model.own:
        selections = [view.selection for view in model.own.views]
        yield "own.usage", model.own.views[0].usage
        yield "own.classes", np.array([(s.positives, s.negatives) for s in selections])
        for kind in SIZES:
            groups = [selection.groups[kind] for selection in selections]
            yield f"own.{kind}.lengths", np.array([len(group) for group in groups])
            yield f"own.{kind}.members", np.concatenate([group.members for group in groups])
            yield f"own.{kind}.patterns", np.concatenate([group.patterns for group in groups])
    if isinstance(model.own, TermsetFit):
        yield "own.weights", np.concatenate(model.own.weights)
    if isinstance(model.own, NeighbourFit):
        yield from _sparse_arrays("own.frequencies", model.own.frequencies.matrix)
        yield from _sparse_arrays("own.truth", model.own.truth)
    if model.calibration:
        yield "calibration.context", model.calibration.context
        yield "calibration.couplings", model.calibration.couplings
        for step in ("first", "second"):
            for name, values in vars(getattr(model.calibration, step)).items():
                yield f"calibration.{step}.{name}", values


def _sparse_arrays(name: str, matrix: csr_array) -> Iterator[tuple[str, Array]]:
    return ((f"{name}.{part}", getattr(matrix, part)) for part in ("data", "indices", "indptr"))


def unpack(header: dict[str, Any], words: pa.Table, arrays: Arrays) -> Model:
    """Raises ValueError or LookupError if the parts do not fit together."""
    settings, labels = Settings.model_validate(header["settings"]), tuple(header["labels"])
    _require(all(isinstance(label, str) for label in labels), "labels")
    _require(
        list(labels) == sorted(set(labels)) and arrays["cuts"].shape == (len(labels),), "labels"
    )
    vocabulary = Vocabulary(
        settings.text, flat(words["word"]), flat(words["stem"]), arrays["bigrams"]
    )
    _require(_within(vocabulary.bigrams, len(vocabulary.terms), 2), "bigrams")
    shared = _shared(arrays, settings, vocabulary, len(labels)) if settings.shared.lengths else None
    own = _own(arrays, settings, vocabulary, len(labels)) if settings.terms.count else None
    calibration = None
    if settings.decision.calibrate:
        first, second = (
            Layer(**_under(arrays, f"calibration.{step}.")) for step in ("first", "second")
        )
        views = bool(shared) + bool(own) + settings.decision.label_names
        _require(second.slopes.shape == (views, len(labels)), "calibration")
        context, couplings = arrays["calibration.context"], arrays["calibration.couplings"]
        calibration = Calibration(first, second, context, couplings, header["exclusive"])
    rule = Rule(arrays["cuts"], header["at_least_one"])
    return Model(settings, labels, header["documents"], vocabulary, shared, own, calibration, rule)


def _shared(arrays: Arrays, settings: Settings, vocabulary: Vocabulary, labels: int) -> SharedFit:
    families = settings.shared.lengths
    statistics = {family: _under(arrays, f"shared.{family}.statistics.") for family in families}
    weights = {
        family: _sparse(arrays, f"shared.{family}.weights", vocabulary.width(family), labels)
        for family in families
    }
    for family, own in statistics.items():
        _require(all(v.shape == (vocabulary.width(family),) for v in own.values()), "statistics")
    _require(arrays["shared.intercepts"].shape == (labels,), "intercepts")
    return SharedFit(SharedView(settings.shared, statistics), weights, arrays["shared.intercepts"])


def _own(
    arrays: Arrays, settings: Settings, vocabulary: Vocabulary, labels: int
) -> TermsetFit | NeighbourFit:
    terms, usage = len(vocabulary.terms), arrays["own.usage"]
    width = terms + len(vocabulary.bigrams) * bool(settings.termsets.bigrams)
    _require(usage.shape == (2, terms) and len(arrays["own.classes"]) == labels, "terms")
    groups = {}
    for kind, size in SIZES.items():
        members, patterns = arrays[f"own.{kind}.members"], arrays[f"own.{kind}.patterns"]
        _require(_within(members, width if kind == "bigrams" else terms, size), kind)
        _require(patterns.shape == (len(members), 2**size - 1, 2), kind)
        cuts = np.cumsum(arrays[f"own.{kind}.lengths"])[:-1]
        groups[kind] = list(map(Termsets, np.split(members, cuts), np.split(patterns, cuts)))
    views = [
        LabelView(Selection(yes, no, {kind: groups[kind][at] for kind in SIZES}), settings, usage)
        for at, (yes, no) in enumerate(arrays["own.classes"].tolist())
    ]
    if settings.classifier.kind == "knn":
        documents = len(arrays["own.truth.indptr"]) - 1
        frequencies = Frequencies(_sparse(arrays, "own.frequencies", documents, width))
        return NeighbourFit(views, frequencies, _sparse(arrays, "own.truth", documents, labels))
    ends = np.cumsum([view.width + 1 for view in views])
    _require(arrays["own.weights"].shape == (ends[-1],), "weights")
    return TermsetFit(views, np.split(arrays["own.weights"], ends[:-1]))


def _sparse(arrays: Arrays, name: str, rows: int, columns: int) -> csr_array:
    parts = _under(arrays, f"{name}.")
    matrix = csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=(rows, columns))
    matrix.check_format(full_check=True)
    return matrix


def _under(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _within(columns: Array, width: int, size: int) -> bool:
    shaped = columns.dtype == np.int32 and columns.shape[1:] == (size,)
    return shaped and bool(((columns >= 0) & (columns < width)).all())


def _require(condition: bool, part: str) -> None:
    if not condition:
        raise ValueError(f"its {part} do not fit the rest")
