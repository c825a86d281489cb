"""What the store needs of a place for files. `folder.py` and `bucket.py` each provide it.

A file never changes. It is in place before the commit that names it, and removed after the commit that
drops it.
"""

import fcntl
import hashlib
import os
import shutil
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from index_store import failpoints
from index_store.catalog.connections import Record
from index_store.errors import disk_full, explained
from index_store.files.staging import Staging

FOLDERS = ("originals", "segments", "regions", "models", "codebooks", "jobs")
RESERVE_BYTES = 64 * 2**20
# Reading a larger file would hold up requests. It is trusted while its size and time are as recorded,
# until the background's scrub or `insignia check` finds otherwise.
ALWAYS_READ = 32 * 2**20

MISSING = "it is missing"


@dataclass(frozen=True)
class NewFile:
    """A staged file, as the `files` table will list it."""

    path: str
    size: int
    checksum: int
    modified: int
    verified: float


@dataclass(frozen=True)
class LocalFile:
    """A stored file on this host's disk, where it stays while this object lives.

    `cause` says why it cannot be used. `changed` tells when it must be fetched and checked again.
    """

    path: Path
    cause: str | None
    changed: Callable[[], bool]


class Stage(ABC):
    """The new files of one write. They are written aside, and the write's transaction moves them in."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem
        self._paths: dict[str, Path] = {}
        self._moved: set[str] = set()

    def add(self, folder: str, write: Callable[[Path], object]) -> NewFile:
        """Have `write` fill a new file for `folder`."""
        name = f"{folder}/{uuid.uuid4().hex}"
        write(path := self._place(name))
        status = path.stat()
        return NewFile(name, status.st_size, measure(blocks(path))[1], status.st_mtime_ns, status.st_mtime)

    def add_original(self, content: str, data: bytes) -> str:
        """The name under which the data, whose `original_name` is `content`, will lie."""
        name = self._original_name(content)
        self._place(name).write_bytes(data)
        return name

    @abstractmethod
    def secure(self) -> None:
        """Make the files durable. This is slow, so it comes before the transaction."""

    def move_in(self, db: Connection, names: Iterable[str]) -> None:
        """Call inside the transaction that names the files."""
        if names := [name for name in dict.fromkeys(names) if name not in self._moved]:
            self._move(db, names)

    def close(self, failed: bool) -> None:
        for name in self._paths.keys() - self._moved:
            self._paths[name].unlink(missing_ok=True)

    @abstractmethod
    def _original_name(self, content: str) -> str: ...

    @abstractmethod
    def _move(self, db: Connection, names: list[str]) -> None: ...

    def _place(self, name: str) -> Path:
        failpoints.reach("write")
        return self._paths.setdefault(name, self._stem.with_suffix(f".{len(self._paths)}"))


class FileStore(ABC):
    """Where a method takes a `file`, that is a row of the `files` table."""

    decays: bool  # whether files can go bad unnoticed, so that they must be scrubbed
    has_grace: bool  # whether a dropped file must stay a while
    capacity: int | None = None  # of this host's cache, where there is one

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._staging = Staging(scratch / "staging")
        self.owner = self._staging.owner

    def close(self) -> None:
        self._staging.close()

    # Writing

    def require_room(self, size: int) -> None:
        """Refuse to fill the disk to the brim: deleting needs a little room too."""
        usage = shutil.disk_usage(self._scratch)
        if usage.free < size + min(RESERVE_BYTES, usage.total // 20):
            raise disk_full()

    @contextmanager
    def stage(self) -> Iterator[Stage]:
        stage = self._new_stage(self._staging.own / uuid.uuid4().hex)
        try:
            with explained():
                yield stage
        except BaseException:
            with suppress(OSError):
                stage.close(failed=True)
            raise
        stage.close(failed=False)

    @abstractmethod
    def _new_stage(self, stem: Path) -> Stage: ...

    # Reading

    @abstractmethod
    def fetch(self, file: Record) -> Future[LocalFile]:
        """The file on this host, checked as far as a request has time for."""

    @abstractmethod
    def blocks(self, name: str) -> Iterator[bytes]:
        """The stored bytes themselves, never a cached copy. Raises FileNotFoundError."""

    def damage(self, file: Record) -> str | None:
        """What is wrong with the stored file, if anything, by reading all of it."""
        return damage(self.blocks(file.path), file.size, file.checksum)

    def modified(self, file: Record) -> int:
        """Its time now. While that is as recorded, nothing has touched it."""
        return int(file.modified)

    @abstractmethod
    def stored(self) -> Iterator[str]:
        """The name of every file, whether the catalog knows it or not."""

    # This host's copies, where those are not the files themselves

    def forget(self, name: str) -> None:  # noqa: B027
        """The catalog no longer names this file."""

    def excess(self) -> int:
        """How many bytes of fetched files this host's processes should let go of."""
        return 0

    # Removing

    @abstractmethod
    def collect_garbage(self) -> bool:
        """Remove some files that nothing uses any more. False if there is nothing to do."""

    @abstractmethod
    def clear_leftovers(self) -> None:
        """Clear up after crashed or failed writes on this host."""

    @abstractmethod
    def pinned(self) -> AbstractContextManager[object]:
        """Meanwhile no file is removed that was in use at the start."""

    @abstractmethod
    def orphans(self, suspects: set[str], *, remove: bool = False) -> list[str]:
        """Those of these stored files that neither the catalog nor a write under way knows."""

    @abstractmethod
    def is_running(self, owner: str) -> bool:
        """False if the store that has this `owner` name is known to be closed, or its process dead."""


def original_name(data: bytes) -> str:
    digest = hashlib.sha256(data).hexdigest()
    return f"originals/{digest[:2]}/{digest}"


def is_original(name: str, data: bytes) -> bool:
    """Whether these are the bytes that the name stands for. What follows a dot only tells copies apart."""
    return original_name(data) == name.partition(".")[0]


def is_name(name: str) -> bool:
    """Whether a stored file could be named so. A damaged catalog must not lead out of the store."""
    return name.split("/")[0] in FOLDERS and ".." not in name


def blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(2**22):
            yield block


def measure(content: Iterable[bytes]) -> tuple[int, int]:
    """Size and checksum."""
    size = checksum = 0
    for block in content:
        size, checksum = size + len(block), zlib.crc32(block, checksum)
    return size, checksum


def damage(content: Iterable[bytes], size: int, checksum: int) -> str | None:
    """What is wrong with a file, if anything."""
    try:
        found = measure(content)
    except FileNotFoundError:
        return MISSING
    if found[0] != size:
        return f"it has {found[0]} bytes in place of {size}"
    return None if found[1] == checksum else "its checksum is wrong"


def original_damage(name: str, content: Iterable[bytes]) -> str | None:
    try:
        return None if is_original(name, b"".join(content)) else "its checksum is wrong"
    except FileNotFoundError:
        return MISSING


def is_trusted(status: os.stat_result, file: Record) -> bool:
    return file.size > ALWAYS_READ and (status.st_size, status.st_mtime_ns) == (file.size, file.modified)


def at_hand(local: LocalFile) -> Future[LocalFile]:
    future = Future[LocalFile]()
    future.set_result(local)
    return future


def sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        if full := getattr(fcntl, "F_FULLFSYNC", None):  # macOS, whose fsync stops at the drive's cache
            with suppress(OSError):  # some of its file systems refuse it
                fcntl.fcntl(handle, full)
                return
        os.fsync(handle)
    finally:
        os.close(handle)
