"""The store: numbered versions, and a link to the one that is served. See docs/refresh.md."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from termsets_spark.errors import UserError
from termsets_spark.refresh.files import read_json
from termsets_spark.storage.atomic import (
    DRAFT,
    commit,
    copy_permissions,
    draft_name,
    remove,
    restrict,
    write_json,
)
from termsets_spark.storage.places import local_path, writing

PRODUCT, FORMAT = "termsets-spark store", 1
_MARKER, _LOCK, _PROMOTING = "store.json", ".lock", ".promoting"


class Busy(UserError):
    """Another command is changing the store."""


@dataclass(frozen=True)
class Version:
    """A folder with a model, and what is needed to compare its successor with it."""

    folder: Path

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def held_out(self) -> Path:
        return self.folder / "held-out.arrows"

    @property
    def description(self) -> dict[str, Any]:
        return read_json(self.folder / "version.json")

    def describe(self, **description: Any) -> None:
        write_json(self.folder / "version.json", description)

    @property
    def declined(self) -> dict[str, dict[str, str]]:
        """By fingerprint, the inputs that must not replace this version: outcome and reason."""
        return read_json(self.folder / "declined.json")

    def decline(self, more: dict[str, dict[str, str]]) -> None:
        write_json(self.folder / "declined.json", self.declined | more)


@dataclass(frozen=True)
class Store:
    """Anyone may look at a store. Only the holder of `locked` may change it."""

    folder: Path

    @classmethod
    def open(cls, place: str | Path) -> Store:
        folder = local_path(place, "A store")
        marker = read_json(folder / _MARKER) if folder.is_dir() else {}
        if not isinstance(marker, dict) or marker.get("product") != PRODUCT:
            raise UserError(f"{folder} is not a store. `termsets refresh` makes one.")
        if marker.get("format") != FORMAT:
            raise UserError(
                f"The store {folder} has format {marker.get('format')}, and this version reads "
                f"format {FORMAT}. Upgrade termsets-spark."
            )
        return cls(folder.resolve())

    @property
    def versions(self) -> list[Version]:
        """Oldest first."""
        return self._numbered("versions")

    @property
    def retired(self) -> list[Version]:
        """Pruned versions that the gate still needs."""
        return self._numbered("retired")

    @property
    def best(self) -> list[Version]:
        """The earlier versions that did better than the current one when it was accepted."""
        numbers = self.current.description.get("best", ()) if self.current else ()
        return [version for version in self.retired + self.versions if version.number in numbers]

    @property
    def current(self) -> Version | None:
        return self._linked("current")

    def draft(self) -> Version:
        folder = self.folder / "versions" / draft_name()
        with writing(folder):
            folder.mkdir()
        if current := self.current:
            copy_permissions(current.folder, folder)
        return Version(folder)

    def promote(self, draft: Version) -> Version:
        number = max((version.number for version in self.versions), default=0) + 1
        version = Version(draft.folder.with_name(str(number)))
        if current := self.current:
            for file in draft.model.iterdir():
                copy_permissions(current.model / "model.json", file)
            copy_permissions(current.model, draft.model)
        # The link comes first, so that `remove_drafts` knows a version that was never served.
        link = self._link(self.folder / _PROMOTING, version)
        commit(draft.folder, version.folder)
        commit(link, self.folder / "current")
        return version

    def roll_back(self, number: int | None) -> Version:
        """Serve this version, or else the one that the current one replaced."""
        current, versions = self.current, {version.number: version for version in self.versions}
        if number is None:
            replaced = current.description.get("replaced") if current else None
            number = max((n for n in versions if n <= (replaced or 0)), default=None)
        if number not in versions:
            missing = "earlier version" if number is None else f"version {number}"
            raise UserError(f"{self.folder} has no {missing}. See `termsets versions`.")
        target = versions[number]
        if current and current != target:
            reason = f"These inputs gave version {current.number}, which was rolled back."
            left = {
                current.description.get("fingerprint", ""): {
                    "outcome": "unchanged",
                    "reason": reason,
                }
            }
            target.decline(current.declined | left)
        commit(self._link(self.folder / draft_name(), target), self.folder / "current")
        return target

    def prune(self, keep: int) -> list[Version]:
        """Drop all but the newest versions and the current one. The best are retired."""
        old, best = [each for each in self.versions[:-keep] if each != self.current], self.best
        for version in old + self.retired:
            if version in best:
                commit(version.folder, self.folder / "retired" / version.folder.name)
            else:
                remove(version.folder)
        return old

    def remove_drafts(self) -> None:
        """Delete what an interrupted command left behind."""
        if unserved := self._linked(_PROMOTING):
            remove(unserved.folder)
        remove(self.folder / _PROMOTING)
        for depth in ("", "*/", "*/[0-9]*/"):
            for draft in list(self.folder.glob(f"{depth}{DRAFT}*")):
                remove(draft)

    def _numbered(self, name: str) -> list[Version]:
        folders = (self.folder / name).glob("[0-9]*")
        found = [Version(folder) for folder in folders if folder.name.isdigit()]
        return sorted(found, key=lambda version: version.number)

    def _link(self, link: Path, version: Version) -> Path:
        link.symlink_to(version.model.relative_to(self.folder))
        return link

    def _linked(self, name: str) -> Version | None:
        link = self.folder / name
        return Version(self.folder / link.readlink().parent) if link.is_symlink() else None


@contextmanager
def locked(place: str | Path, create: bool = False) -> Iterator[Store]:
    """The store, for this process alone. The system frees the lock when the process ends."""
    folder = local_path(place, "A store")
    try:
        if new := create and _is_empty(folder):
            folder.mkdir(parents=True, exist_ok=True)
        elif create and not (folder / _MARKER).exists():
            raise UserError(f"{folder} exists and is not a store, so it will not be used as one.")
        else:
            Store.open(folder)
        with FileLock(folder / _LOCK, timeout=0):
            if new:
                write_json(folder / _MARKER, {"product": PRODUCT, "format": FORMAT})
            store = Store.open(folder)
            store.remove_drafts()
            for name in ("versions", "retired", "tokens", "runs"):
                (folder / name).mkdir(exist_ok=True)
            for holds_words in (folder / "tokens", *(each.held_out for each in store.versions)):
                restrict(holds_words)
            yield store
    except Timeout:
        raise Busy(f"Another command is changing {folder}. Try again when it has ended.") from None
    except OSError as error:
        raise UserError(f"Cannot update {folder}: {error}") from None


def _is_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    names = (entry.name for entry in folder.iterdir())
    return all(name in (_LOCK, "lost+found") or name.startswith(DRAFT) for name in names)
