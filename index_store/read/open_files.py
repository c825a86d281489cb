"""The files that a reader has open. Each is checked when it is opened, and again whenever it changes."""

from collections.abc import Callable, Container, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from index_store.ann.segment import SegmentError
from index_store.catalog.connections import Record
from index_store.errors import Damaged, damaged
from index_store.files.file_store import MISSING, FileStore, LocalFile

T = TypeVar("T")


@dataclass
class _Entry:
    file: Record
    fetch: Future[LocalFile]
    content: Any = None
    cause: str | None = None

    @property
    def spoilt(self) -> bool:
        return self.fetch.done() and (bool(self.fetch.exception()) or self.fetch.result().changed())

    @property
    def just_arrived(self) -> bool:
        return self.fetch.done() and self.content is None and not self.cause

    def overruled_by(self, file: Record) -> bool:
        """Whether the catalog has a newer verdict. This reader may have missed those between."""
        return bool(self.file.damage != file.damage or (self.cause and self.file.verified != file.verified))


class OpenFiles:
    """A `file` is a row of the `files` table. Not for several threads at once."""

    def __init__(self, files: FileStore) -> None:
        self._files = files
        self._entries: dict[str, _Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def size(self) -> int:
        return sum(entry.file.size for entry in list(self._entries.values()))

    @property
    def fetching(self) -> bool:
        return not all(entry.fetch.done() for entry in list(self._entries.values()))

    def awaited(self, files: Iterable[Record]) -> list[Future[LocalFile]]:
        """Begin to fetch what is not here. `get` would wait for those that are returned."""
        fetches = [self._entry(file).fetch for file in files]
        return [fetch for fetch in fetches if not fetch.done() or fetch.exception()]

    def get(self, file: Record, load: Callable[[Path], T]) -> T:
        """`load` of the file, or `Damaged`."""
        entry = self._entry(file)
        if entry.content is None and not entry.cause:
            local = entry.fetch.result()
            try:
                entry.cause, entry.content = local.cause, None if local.cause else load(local.path)
            except FileNotFoundError:  # removed since it was checked
                del self._entries[file.path]
                raise _explain(file.path, MISSING) from None
            except SegmentError as error:
                entry.cause = str(error).rpartition(": ")[2]
        if entry.cause:
            raise _explain(file.path, entry.cause)
        loaded: T = entry.content
        return loaded

    def unchanged(self) -> bool:
        return not any(entry.spoilt or entry.just_arrived for entry in self._entries.values())

    def keep(self, paths: Container[str]) -> dict[str, object]:
        """Close all other files, and return what was loaded from them."""
        return {path: self._entries.pop(path).content for path in list(self._entries) if path not in paths}

    def _entry(self, file: Record) -> _Entry:
        entry = self._entries.get(file.path)
        if not entry or entry.spoilt or entry.overruled_by(file):
            entry = self._entries[file.path] = _Entry(file, self._files.fetch(file))
        return entry


def _explain(path: str, cause: str) -> Damaged:
    if path.startswith("models/"):
        return damaged(f"The trained model {path}", cause, "Train the collection again.")
    return damaged(f"The index file {path}", cause)
