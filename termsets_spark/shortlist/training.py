"""Count what a shortlist needs, and find each label's hard negatives."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, Arrays, even_runs, save_sparse, sparse_rows, with_values
from termsets_spark.labels.candidates import Candidates
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.calibration import Inputs
from termsets_spark.learn.chunks import ArrayFile
from termsets_spark.learn.crossval import Chunks
from termsets_spark.learn.data import TrainingData
from termsets_spark.learn.weights import Weighting, idf
from termsets_spark.progress import stage
from termsets_spark.settings.schema import Settings
from termsets_spark.shortlist.shortlist import NameFinder, Shortlist
from termsets_spark.shortlist.table import MOST_DOCUMENTS, Counted, associations
from termsets_spark.text.batch import EMBEDDING, Batch
from termsets_spark.text.counts import count_features
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary

# Labels that the table keeps for each feature, and that are kept as related to each label.
TABLE_WIDTH, RELATED_WIDTH = 24, 64
# A document is a negative example for this many of the labels that it most resembles.
_NEGATIVES = 32
# A label learns from about this many positive documents at most, and as many negative.
_MOST_EXAMPLES = 20_000


@dataclass(frozen=True)
class Shortlisted:
    """What the views are fitted to when labels are many."""

    final: Shortlist  # the model's
    held_out: Shortlist  # the same without the validation documents
    validation: Batch
    candidates: Candidates  # of those documents
    hints: Inputs
    names: Batch  # a document for each label, made of its names
    # For each chunk, (labels, documents) examples: 1 for a positive, and −1 for a hard negative.
    examples: list[Callable[[], Arrays]]
    sizes: Array  # (labels,) the examples of each


def shortlisted(data: TrainingData) -> tuple[TrainingData, Shortlisted]:
    """The data, whose chunks now hold `vectors`, and its shortlists."""
    settings, labels = data.settings, len(data.labels)
    with stage("Counting features"):
        holders = data.batches.map(_holders).reduce(_add)
        assert holders
        factors = {
            family: {"factor": idf(holders[family], data.summary.documents).astype(np.float32)}
            for family in settings.shared.lengths
        }
        weighting = Weighting(settings.shared, factors)
        finder = NameFinder.of(settings, data.vocabulary, data.labels, weighting)
    vectorise = partial(_with_vectors, weighting, settings.termsets.bigrams > 0)
    # Vectors have 8 bytes an entry where counts have 6, and the terms' counts are kept too.
    chunks = data.gather(data.batches.map(vectorise), 7 * data.size // 4)
    data = dataclasses.replace(data, cache={"chunks": chunks})
    names = vectorise(name_documents(data.labels, data.vocabulary, settings))
    with stage("Counting which labels each feature points to"):
        counts, trust = _by_label(data, finder)
        priors = counts[0] / data.summary.documents
        features = np.concatenate([holders[family] for family in settings.shared.lengths])
        features += np.bincount(names.features["vectors"].indices, minlength=len(features))
        tables = _tables(
            data, names, lambda chunk: chunk.features["vectors"], features, priors, TABLE_WIDTH
        )
        related = _tables(
            data, names, lambda chunk: chunk.labels, counts[1] + 1, priors, RELATED_WIDTH
        )
    held_out, final = (
        Shortlist(settings.shortlist, weighting, finder, *parts, np.zeros(labels))
        for parts in zip(tables, map(without_diagonal, related), counts, trust, strict=True)
    )
    with stage("Finding each label's hard negatives"):
        examples, sizes, wrong = _examples(data, held_out)
        held_out = dataclasses.replace(held_out, listed=wrong[0])
        final = dataclasses.replace(final, listed=wrong[1])
        validation = _validation(data)
        chosen = held_out.choose(validation)
    return data, Shortlisted(final, held_out, validation, *chosen, names, examples, sizes)


def _holders(batch: Batch) -> Arrays:
    return {
        family: np.bincount(counts.indices, minlength=counts.shape[1])
        for family, counts in batch.features.items()
    }


def _add(some: Arrays, more: Arrays) -> Arrays:
    return {name: some[name] + more[name] for name in some}


def _with_vectors(weighting: Weighting, with_bigrams: bool, batch: Batch) -> Batch:
    """The vectors, and the counts that names and termsets are found in."""
    kept = {family: batch.features[family] for family in ("terms", "bigrams")[: 1 + with_bigrams]}
    kept |= {family: rows for family, rows in batch.features.items() if family == EMBEDDING}
    return dataclasses.replace(batch, features=kept | {"vectors": weighting.vectors(batch)})


def name_documents(labels: LabelSpace, vocabulary: Vocabulary, settings: Settings) -> Batch:
    """They count as training documents, which is all that a label with no others has."""
    used = labels.names if settings.decision.label_names else ()
    texts = ["\n".join((name, *labels.synonyms.get(name, ()))) for name in used]
    tokens = tokenise_texts(texts, settings.text.splitting)
    truth = sparse.eye_array(len(used), len(labels), dtype=np.bool_, format="csr")
    features = count_features(tokens, vocabulary, settings.families)
    return Batch(features, np.zeros(len(used), np.uint64), truth)


def _by_label(data: TrainingData, finder: NameFinder) -> tuple[Array, Array]:
    """(2, labels) documents, and how often a whole name was right. Row 0 lacks the held-out."""
    chunks, labels = data.chunks(), len(data.labels)

    def count(number: int) -> Array:
        chunk = chunks.open(number)
        named, sides = finder.found(chunk, labels), _sides(chunks, chunk)
        return np.array([sides @ matrix for matrix in (chunk.labels, named, named * chunk.labels)])

    documents, named, right = reduce(np.add, data.run(count, range(len(chunks.sources))))
    return documents, reliability(named, right)


def reliability(named: Array, right: Array) -> Array:
    """How often a whole name is right. One that was never seen is so one time in five."""
    return ((right + 0.3) / (named + 1.5)).astype(np.float32)


def _tables(
    data: TrainingData,
    names: Batch,
    features_of: Callable[[Batch], sparse.csr_array],
    holders: Array,
    priors: Array,
    width: int,
) -> list[sparse.csr_array]:
    """Association tables without the held-out documents, and with. A job takes some features."""
    chunks, budget = data.chunks(), data.budget
    # A job holds the labels of the documents that it reads, at 10 bytes each while joining them.
    share = min(budget.size / 4 / (10 * data.labels.counts.sum()), 1)

    def counted() -> Iterator[Counted]:
        yield features_of(names), names.labels, np.zeros(len(names), np.bool_)
        for chunk in itertools.islice(chunks, max(round(share * len(chunks.sources)), 1)):
            yield features_of(chunk), chunk.labels, chunks.fold_of(chunk.keys) == 0

    def count(run: range) -> list[sparse.csr_array]:
        return associations(counted(), run, holders[run.start : run.stop], priors, width)

    # A posting has 4 bytes, and an entry has 8 in each of the two tables.
    costs = 4 * np.minimum(holders, MOST_DOCUMENTS) + 16 * np.minimum(4 * holders, width)
    runs = even_runs(costs, min(budget.job, costs.sum() / (2 * data.cores)))
    parts = zip(*data.run(count, runs, many=True), strict=True)
    return [sparse.vstack(table, format="csr") for table in parts]


def without_diagonal(matrix: sparse.csr_array) -> sparse.csr_array:
    return (matrix - sparse.diags_array(matrix.diagonal())).tocsr()


def _examples(
    data: TrainingData, shortlist: Shortlist
) -> tuple[list[Callable[[], Arrays]], Array, Array]:
    """`Shortlisted.examples` and `sizes`, and (2, labels) wrong listings, as `_by_label` counts."""
    chunks, labels = data.chunks(), len(data.labels)

    def find(number: int) -> tuple[sparse.csr_array, Array]:
        chunk = chunks.open(number)
        named, vectors = shortlist.finder.found(chunk, labels), chunk.features["vectors"]
        signs = signs_of(shortlist, vectors, named, chunk.labels).T.tocsr()
        return signs, (with_values(signs, signs.data < 0) @ _sides(chunks, chunk).T).T

    examples = list[Callable[[], Arrays]]()
    kept, wrong = np.zeros(2 * labels, np.int64), np.zeros((2, labels), np.int64)
    for signs, more_wrong in data.run(find, range(len(chunks.sources)), many=True):
        cells = 2 * np.repeat(np.arange(labels), np.diff(signs.indptr)) + (signs.data > 0)
        wanted = kept < _MOST_EXAMPLES
        kept, wrong = kept + np.bincount(cells, minlength=2 * labels) * wanted, wrong + more_wrong
        signs.data *= wanted[cells]
        signs.eliminate_zeros()
        arrays = save_sparse("signs", signs)
        if isinstance(chunks.sources[0], Batch):
            examples.append(arrays.copy)
        else:
            examples.append(ArrayFile.write(arrays, data.folder, data.workers))
    return examples, kept.reshape(-1, 2).sum(axis=1), wrong


def signs_of(
    shortlist: Shortlist,
    vectors: sparse.csr_array,
    named: sparse.csr_array,
    truth: sparse.csr_array,
) -> sparse.csr_array:
    """(documents, labels) 1 for each positive example, and −1 for each hard negative."""
    near, _ = shortlist.candidates(vectors, named, shortlist.reliability, _NEGATIVES)
    signs = truth.astype(np.int8) * np.int8(2) - near.matrix(np.ones(near.labels.shape, np.bool_))
    return sparse_rows(signs.indptr, signs.indices, np.sign(signs.data), truth.shape[1])


def _sides(chunks: Chunks, chunk: Batch) -> Array:
    """(2, documents) ones for those that are not held out, and ones for all."""
    return np.array([chunks.fold_of(chunk.keys) != 0, np.ones(len(chunk))], np.int64)


def _validation(data: TrainingData) -> Batch:
    """`data.validation()` in one batch, with all its counts."""
    chunks = dataclasses.replace(data.chunks(), sources=())
    parts = data.batches.map(lambda batch: [batch.take(chunks.validation_rows(batch, 0))])
    return Batch.stack(parts.reduce(operator.add) or [])
