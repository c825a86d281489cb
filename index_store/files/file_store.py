"""The files of a data folder: written aside, synced, then moved in by the transaction that names them.

Each open store has a folder under `staging/`, locked for as long as its process lives. A write notes
there what it is about to move in, so that what a crash leaves behind can be told from what is in use.
"""

import hashlib
import math
import os
import shutil
import uuid
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from index_store import failpoints
from index_store.errors import disk_full, explained
from index_store.files.locks import locked

FOLDERS = ("originals", "segments", "regions", "models", "codebooks", "jobs")
RESERVE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class NewFile:
    """A staged file, as the `files` table will list it."""

    path: str
    size: int
    checksum: int
    modified: int
    verified: float


def original_name(data: bytes) -> str:
    digest = hashlib.sha256(data).hexdigest()
    return f"originals/{digest[:2]}/{digest}"


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            value = zlib.crc32(block, value)
    return value


def damage(path: Path, size: int, expected: int) -> str | None:
    """What is wrong with a file, if anything."""
    try:
        if (found := path.stat().st_size) != size:
            return f"it has {found} bytes in place of {size}"
        return None if checksum(path) == expected else "its checksum is wrong"
    except FileNotFoundError:
        return "it is missing"


def original_damage(root: Path, name: str) -> str | None:
    try:
        return None if original_name((root / name).read_bytes()) == name else "its checksum is wrong"
    except FileNotFoundError:
        return "it is missing"


def sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.owner = uuid.uuid4().hex
        self._staging = root / "staging"
        self._own = self._staging / self.owner
        self._held = ExitStack()
        self.close = weakref.finalize(self, _leave, self._own, self._held, os.getpid())
        with explained():
            for folder in (*FOLDERS, "staging"):
                (root / folder).mkdir(exist_ok=True)
            with locked(self._staging, math.inf):
                self._own.mkdir()
                self._held.enter_context(locked(self._own, math.inf))

    def require_room(self, size: int) -> None:
        """Refuse to fill the disk to the brim: deleting needs a little room too."""
        usage = shutil.disk_usage(self.root)
        if usage.free < size + min(RESERVE_BYTES, usage.total // 20):
            raise disk_full()

    @contextmanager
    def stage(self) -> Iterator["Stage"]:
        stage = Stage(self.root, self._own / uuid.uuid4().hex)
        try:
            with explained():
                yield stage
        except BaseException:
            with suppress(OSError):
                stage.abandon()
            raise
        stage.finish()

    def remove(self, names: Iterable[str]) -> None:
        paths = [self.root / name for name in names]
        for path in paths:
            failpoints.reach("remove")
            path.unlink(missing_ok=True)
        for folder in filter(Path.exists, {path.parent for path in paths}):
            sync(folder)

    def stored(self) -> Iterator[str]:
        for folder in FOLDERS:
            for parent, _, names in os.walk(self.root / folder):
                prefix = Path(parent).relative_to(self.root)
                yield from (f"{prefix}/{name}" for name in names if not name.startswith("."))

    def is_running(self, owner: str) -> bool:
        """Whether the store that has this `owner` name is still open in some process."""
        try:
            with locked(self._staging / owner, shared=True) as free:
                return not free
        except FileNotFoundError:
            return False

    def leftovers(self) -> list[Path]:
        """Staging folders of dead processes, and notes of writes that failed in living ones."""
        with locked(self._staging, math.inf):
            owners = [path for path in self._staging.iterdir() if path.is_dir()]
            dead = [path for path in owners if not self.is_running(path.name)]
        return dead + list(self._staging.glob("*/*.failed"))

    def under_way(self) -> set[str]:
        """The files that unfinished writes, living or dead, may have moved in."""
        return {name for folder in self._staging.glob("*/") for name in self.noted(folder)}

    def noted(self, leftover: Path) -> list[str]:
        """The files that a leftover's writes may have moved in."""
        names = []
        for note in leftover.glob("*") if leftover.is_dir() else [leftover]:
            if note.suffix in (".moving", ".failed"):
                with suppress(FileNotFoundError):
                    names += note.read_text(errors="replace").split("\n")[:-1]  # the last may be torn
        return [name for name in names if name.split("/")[0] in FOLDERS and ".." not in name]

    def clear(self, leftover: Path) -> None:
        if leftover.is_dir():
            shutil.rmtree(leftover, ignore_errors=True)
        else:
            leftover.unlink(missing_ok=True)


def _leave(folder: Path, held: ExitStack, pid: int) -> None:
    if os.getpid() == pid:
        with suppress(OSError):  # if it is not empty, the next sweep reads its notes
            folder.rmdir()
    held.close()


class Stage:
    """The new files of one write."""

    def __init__(self, root: Path, stem: Path) -> None:
        self._root = root
        self._stem = stem
        self._note = stem.with_suffix(".moving")
        self._paths: dict[str, Path] = {}
        self._moved: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def path(self, name: str) -> Path:
        """Where to write the file that is to become `name`."""
        failpoints.reach("write")
        return self._paths.setdefault(name, self._stem.with_suffix(f".{len(self._paths)}"))

    def sync(self, names: Iterable[str]) -> None:
        for name in names:
            failpoints.reach("sync")
            sync(self._paths[name])

    def add(self, folder: str, write: Callable[[Path], object]) -> NewFile:
        """Have `write` fill a new file for `folder`, and sync it."""
        name = f"{folder}/{uuid.uuid4().hex}"
        write(path := self.path(name))
        self.sync([name])
        status = path.stat()
        return NewFile(name, status.st_size, checksum(path), status.st_mtime_ns, status.st_mtime)

    def move_in(self, names: Iterable[str]) -> None:
        """Call inside the write transaction, which keeps the garbage collector away until the commit."""
        names = [name for name in dict.fromkeys(names) if name in self._paths and name not in self._moved]
        if not names:
            return
        with self._note.open("a") as note:
            note.writelines(f"{name}\n" for name in names)
        folders = {(self._root / name).parent for name in names}
        for folder in [folder for folder in folders if not folder.exists()]:
            folder.mkdir()
            folders.add(folder.parent)
        for name in names:
            failpoints.reach("move")
            self._paths[name].replace(self._root / name)
            self._moved.add(name)
        for folder in folders:
            sync(folder)

    def finish(self) -> None:
        self._discard()
        self._note.unlink(missing_ok=True)

    def abandon(self) -> None:
        self._discard()
        if self._note.exists():
            self._note.rename(self._stem.with_suffix(".failed"))

    def _discard(self) -> None:
        for name in self._paths.keys() - self._moved:
            self._paths[name].unlink(missing_ok=True)
