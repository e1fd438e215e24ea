"""Labels that are one: written in another letter case, or renamed under the same id."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import pyarrow as pa

from termsets_spark.corpus.clean import clean_names
from termsets_spark.corpus.inventory import Order

Renames = dict[str, str]


def latest_names(uses: Mapping[tuple[str, str], Order]) -> tuple[Renames, dict[str, str]]:
    """Each earlier name's latest, and each latest name's id, from the last use of (name, id)."""
    pairs = sorted(uses, key=lambda pair: (uses[pair], pair))
    names = _cleaned([name for name, _ in pairs])
    ids = dict(zip(names, (id_ for _, id_ in pairs), strict=True))
    latest = {id_: name for name, (_, id_) in zip(names, pairs, strict=True)}
    # A file that gives only an id has named nothing.
    latest |= {id_: name for name, (_, id_) in zip(names, pairs, strict=True) if name != id_}
    renames = {name: latest[id_] for name, id_ in ids.items() if name != latest[id_]}
    return renames, {name: id_ for name, id_ in ids.items() if name not in renames}


def commonest_spellings(counts: Counter[str]) -> Renames:
    """For labels that differ only in case, the spelling with most documents, ties by name."""
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        alike[label.casefold()].append(label)
    return {other: first for first, *others in alike.values() for other in others}


def known_spellings(labels: Collection[str], known: Collection[str], fold_case: bool) -> Renames:
    """For labels that a model lacks, its own way of writing them, if it has one."""

    def key(label: str) -> str:
        return label.casefold() if fold_case else label

    own = dict(zip(map(key, _cleaned(list(known))), known, strict=True))
    return {label: own[key(label)] for label in set(labels).difference(known) if key(label) in own}


def renamed_counts(counts: Mapping[str, int], renames: Renames) -> Counter[str]:
    renamed = Counter({label: counts[label] for label in counts if label not in renames})
    for label in renames.keys() & counts.keys():
        renamed[renames[label]] += counts[label]
    return renamed


def _cleaned(names: list[str]) -> list[str]:
    return clean_names(pa.array(names, pa.string())).to_pylist()
