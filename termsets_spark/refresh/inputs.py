"""What the corpus holds now, found without opening any file that looks as it did."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

from termsets_spark.engine import thread_map
from termsets_spark.errors import UserError
from termsets_spark.refresh.files import digest, read_json
from termsets_spark.refresh.store import Store
from termsets_spark.settings.schema import Settings
from termsets_spark.storage.atomic import write_json
from termsets_spark.storage.places import absolute, find, info, is_uri, reading

# Raise this when the same file gives other records or tokens, and every store reads it again.
READING_REVISION = 3
# These take effect after reading, or have none on the documents.
_AFTER_READING = {"top_labels", "later_wins", "rejects"}


@dataclass(frozen=True)
class Inputs:
    """The corpus's files, as `inputs.json` describes them between runs."""

    request: str  # A digest of the source and of how it is read.
    stamps: dict[str, str]  # By place, the size and times of every file that is there.
    digests: dict[str, str]  # By place, a digest of the content of each file that is read.
    keys: dict[str, str]  # By name in the corpus, a digest of all that a file's tokens depend on.

    def fingerprint(self, settings: Settings) -> str:
        """A digest of all that a full run's model depends on."""
        return digest(self.keys, *self.recipe(settings))

    def recipe(self, settings: Settings) -> tuple[object, ...]:
        """All of that but the documents."""
        deciding = settings.model_dump(
            mode="json",
            exclude={"evolve": True, "refresh": True, "rules": True, "corpus": {"rejects"}},
        )
        vocabulary = [self.digests[place] for place in sorted(_stamps(settings.labels.vocabulary))]
        return deciding, settings.refresh.held_out, vocabulary

    def check_unchanged(self) -> None:
        """Refuse files that have changed since the scan."""
        for place in self.digests:
            with reading(place):
                now = _stamp(place, info(place))
            if now != self.stamps[place]:
                raise UserError(f"{place} changed while it was read. Is it still being copied?")


def scan(source: str, settings: Settings, store: Store) -> Inputs:
    """Find what has changed. Only a file whose size or times differ has its content hashed."""
    corpus, saved = settings.corpus, store.folder / "inputs.json"
    how = READING_REVISION, settings.text.splitting, corpus.model_dump(exclude=_AFTER_READING)
    tree, vocabulary = _stamps(corpus.mesh_tree), _stamps(settings.labels.vocabulary)
    stamps, request = _stamps(source) | tree | vocabulary, digest(absolute(source), how)
    last = Inputs(**read_json(saved) or {"request": "", "stamps": {}, "digests": {}, "keys": {}})
    if (last.request, last.stamps) == (request, stamps):
        return last

    from termsets_spark.corpus.listing import list_files
    from termsets_spark.corpus.options import ReadOptions

    def content(place: str) -> str:
        known = last.digests.get(place) if last.stamps.get(place) == stamps[place] else None
        return known or _content(place, stamps[place])

    files = [f for f in list_files(source, corpus, "train") if f.place in stamps and not f.omitted]
    label_files = {file.name: file.label_file.place for file in files if file.label_file}
    places = sorted({file.place for file in files}.union(tree, vocabulary, label_files.values()))
    for folder in {place.rpartition("/")[0] for place in places}:
        if Path(folder).resolve().is_relative_to(store.folder):
            raise UserError(f"{source} takes in the store's own files. Keep the two apart.")
    digests = dict(zip(places, thread_map(content, places), strict=True))
    shared = ReadOptions.for_training(files, corpus).like.model_dump(exclude_defaults=True)
    common = digest(how, shared, [digests[place] for place in sorted(tree)])
    keys = {
        file.name: digest(
            common,
            digests[file.place],
            file.half,
            file.style,
            file.label or digests.get(label_files.get(file.name, "")),
        )
        for file in files
    }
    inputs = Inputs(request, stamps, digests, keys)
    write_json(saved, vars(inputs))
    return inputs


def check_apart(source: str, store: Path) -> None:
    """Refuse a store in the corpus's folder, where its files would become part of the corpus."""
    if store.resolve().is_relative_to(Path(absolute(source)).resolve()):
        raise UserError(f"The store {store} is inside the corpus. Choose another place.")


def _stamps(source: str | None) -> dict[str, str]:
    if source is None:
        return {}
    with reading(source):
        root, found = find(source)
        return {f"{root}/{name}": _stamp(f"{root}/{name}", file) for name, file in found.items()}


def _stamp(place: str, file: fs.FileInfo) -> str:
    # A copy can preserve the time of modification, but not that of the last change.
    changed = Path(place).stat().st_ctime_ns if file.is_file and not is_uri(place) else None
    return f"{file.size} {file.mtime_ns} {changed}"


def _content(place: str, stamp: str) -> str:
    if is_uri(place):  # Not worth a download to the driver.
        return stamp
    with reading(place), Path(place).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
