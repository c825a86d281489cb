"""One host's copies of the bucket's files. All its processes share them, and so map one copy of an index.

The folder is the only state. A copy in use holds a shared `flock`, which keeps it from eviction and dies
with its process. A copy has the file's recorded time of modification, and was last opened at its time of
access.
"""

import fcntl
import os
import shutil
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from index_store.catalog.connections import Record
from index_store.files import file_store
from index_store.files.file_store import LocalFile
from index_store.locks import locked, try_lock

RETRY_SECONDS = 30  # until a damaged file is fetched again: it may have been put back
_POLL_SECONDS = 0.01


class Cache:
    def __init__(self, root: Path, capacity: int | None) -> None:
        root.mkdir(exist_ok=True)
        self._root = root
        self._crowded = root / ".crowded"
        self.capacity = shutil.disk_usage(root).total // 2 if capacity is None else capacity

    def open(self, file: Record) -> LocalFile | None:
        """The copy, if there is a sound one."""
        path = self._path(file.path)
        try:
            handle = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            return None
        held = _Handle(path, handle)
        fcntl.flock(handle, fcntl.LOCK_SH)
        status = os.fstat(handle)
        # Copies are not synced, so one that was last checked before the host started is checked again.
        trusted = file_store.is_trusted(status, file) and status.st_ctime > time.time() - time.monotonic()
        if not status.st_nlink:
            return None
        if not trusted and file_store.damage(file_store.blocks(path), file.size, file.checksum):
            self.forget(file.path)
            return None
        return held.checked(file)

    def fill(self, file: Record, download: Callable[[], Iterable[bytes]]) -> LocalFile:
        """The copy, downloaded and verified by this thread unless another process is at it."""
        path = self._path(file.path)
        part = path.with_suffix(".part")
        while not (found := self.open(file)):
            handle = os.open(part, os.O_RDWR | os.O_CREAT, 0o644)
            held = _Handle(path, handle)
            if not (try_lock(handle) and _is_at(handle, part)):
                del held
                time.sleep(_POLL_SECONDS)
                continue
            try:
                if path.exists():  # finished since we looked
                    part.unlink()
                    continue
                os.ftruncate(handle, file.size)  # so that it counts from now on
                self.trim()
                if cause := file_store.damage(_written(handle, download()), file.size, file.checksum):
                    part.unlink()
                    return _failed(path, cause)
            except BaseException:
                part.unlink(missing_ok=True)
                raise
            fcntl.flock(handle, fcntl.LOCK_SH)
            found = held.checked(file)
            part.replace(path)
            break
        return found

    def admit(self, files: dict[str, Path]) -> None:
        """Take over files that this host has written itself."""
        for name, source in files.items():
            source.replace(self._path(name))
        if files:
            self.trim()

    def forget(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def excess(self) -> int:
        return self.trim() if self._crowded.exists() else 0

    def trim(self) -> int:
        """Evict the copies that were opened longest ago. Returns by how much those in use are too many."""
        copies = []
        for entry in os.scandir(self._root):
            with suppress(FileNotFoundError):
                copies.append((entry.stat().st_atime, entry.stat().st_size, Path(entry.path)))
        excess = sum(size for _, size, _ in copies) - self.capacity
        for _, size, path in sorted(copies):
            if excess <= 0:
                break
            with suppress(FileNotFoundError), locked(path) as idle:
                if idle and size:
                    path.unlink()
                    excess -= size
        if excess > 0:
            self._crowded.touch()
        else:
            self._crowded.unlink(missing_ok=True)
        return max(excess, 0)

    def _path(self, name: str) -> Path:
        return self._root / name.replace("/", "-")


class _Handle:
    """Owns an open handle, and closes it when nothing refers to this any more."""

    def __init__(self, path: Path, handle: int) -> None:
        self._path, self._handle = path, handle
        weakref.finalize(self, os.close, handle)

    def checked(self, file: Record) -> LocalFile:
        """Mark the copy as checked and used just now."""
        os.utime(self._handle, ns=(time.time_ns(), file.modified))
        stamp = self._stamp()
        return LocalFile(self._path, None, lambda: self._stamp() != stamp)

    def _stamp(self) -> tuple[int, int]:
        status = os.fstat(self._handle)  # not by its name: a mapped copy serves on after it is removed
        return status.st_size, status.st_mtime_ns


def _failed(path: Path, cause: str) -> LocalFile:
    retry = time.monotonic() + RETRY_SECONDS
    return LocalFile(path, cause, lambda: time.monotonic() > retry)


def _is_at(handle: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(handle), path.stat())
    except FileNotFoundError:
        return False


def _written(handle: int, content: Iterable[bytes]) -> Iterator[bytes]:
    with open(handle, "wb", closefd=False) as file:
        for block in content:
            file.write(block)
            yield block
