"""One refresh. Until it knows that there is work, it starts no engine and imports no maths."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from termsets_spark.engine import Engine
from termsets_spark.progress import stage
from termsets_spark.refresh.files import digest
from termsets_spark.refresh.inputs import check_apart, survey
from termsets_spark.refresh.record import Record, recording
from termsets_spark.refresh.store import Store, locked
from termsets_spark.settings.resolve import resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.storage.places import local_path

Start = Callable[[], AbstractContextManager[Engine]]


def refresh(
    source: str, folder: Path, settings: Settings, start: Start, force: bool = False
) -> Record:
    """Bring a store up to date with a corpus. With `force`, train and promote whatever happens."""
    folder = local_path(folder, "A store")
    check_apart(source, folder)
    if "later_wins" not in settings.corpus.model_fields_set:
        settings = resolve(settings, {"corpus.later_wins": True})
    record = Record(source, force)
    with locked(folder, create=True) as store, recording(store, record):
        record.outcome, record.reason = _run(store, settings, start, record)
    return record


def _run(store: Store, settings: Settings, start: Start, record: Record) -> tuple[str, str]:
    with stage("Looking for changes"):
        inputs = survey(record.corpus, settings, store)
    record.files = len(inputs.keys)
    fingerprint, current = inputs.fingerprint(settings), store.current
    # A rejection stands only for as long as the rules that made it.
    as_judged = digest(fingerprint, settings.refresh.model_dump(exclude={"keep"}))
    if current and not record.forced:
        if current.facts.get("fingerprint") == fingerprint:
            return "unchanged", "The current version was trained on these inputs."
        if earlier := current.declined.get(fingerprint) or current.declined.get(as_judged):
            return earlier["outcome"], earlier["reason"]
    with start() as engine:
        from termsets_spark.refresh.candidate import build

        draft = build(engine, store, inputs, settings, record)
    if current and record.reason:
        current.decline({as_judged: {"outcome": "rejected", "reason": record.reason}})
        return "rejected", record.reason
    store.promote(draft)
    store.prune(settings.refresh.keep)
    if current and not record.forced:
        return "promoted", f"The candidate is no worse than version {current.number}."
    return "promoted", "It was forced." if current else "There was no model yet."
