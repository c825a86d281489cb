"""The files that a reader has open. Each is checked when it is opened, and again whenever it changes."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from index_store.ann.segment import SegmentError
from index_store.catalog.connections import Record
from index_store.errors import Damaged, damaged
from index_store.files.file_store import damage

# Reading a larger file would hold up requests. It is trusted while its size and time are as recorded,
# until the background's scrub or `insignia check` finds otherwise.
ALWAYS_READ = 32 * 2**20

T = TypeVar("T")
Stamp = tuple[int, ...]


@dataclass(frozen=True)
class _Entry:
    path: Path
    stamp: Stamp
    reported: str | None
    content: Any
    cause: str | None


def stamp(path: Path) -> Stamp:
    """Size and time of modification, then what else changes when a file is rewritten or replaced."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def fault(path: Path, file: Record) -> str | None:
    """What is wrong with a row of the `files` table, as far as a request has time to tell."""
    trusted = file.size > ALWAYS_READ and stamp(path)[:2] == (file.size, file.modified) and not file.damage
    return None if trusted else damage(path, file.size, file.checksum)


class Opened:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._entries: dict[str, _Entry] = {}

    def get(self, file: Record, load: Callable[[Path], T]) -> T:
        """`load` of a row of the `files` table, or `Damaged`."""
        path = self._root / file.path
        entry, now = self._entries.get(file.path), stamp(path)
        if not entry or (entry.stamp, entry.reported) != (now, file.damage):
            content, cause = None, fault(path, file)
            try:
                content = None if cause else load(path)
            except FileNotFoundError:
                cause = "it is missing"
            except SegmentError as error:
                cause = str(error).rpartition(": ")[2]
            entry = self._entries[file.path] = _Entry(path, now, file.damage, content, cause)
        if entry.cause:
            raise _explain(file.path, entry.cause)
        loaded: T = entry.content
        return loaded

    def unchanged(self) -> bool:
        return all(stamp(entry.path) == entry.stamp for entry in self._entries.values())

    def keep(self, paths: Container[str]) -> list[object]:
        """Forget all other files, and return what was loaded from them."""
        return [self._entries.pop(path).content for path in list(self._entries) if path not in paths]


def _explain(path: str, cause: str) -> Damaged:
    if path.startswith("models/"):
        return damaged(f"The trained model {path}", cause, "Train the collection again.")
    return damaged(f"The index file {path}", cause)
