"""Files in the data folder, beside a SQLite catalog, whose one writer at a time keeps them in step with it.

A write notes in its staging folder what it is about to move in, so that what a crash leaves behind can be
told from what is in use.
"""

import math
import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from sqlalchemy import Connection, delete, select

from index_store import failpoints
from index_store.catalog import garbage, schema
from index_store.catalog.connections import Record
from index_store.catalog.sqlite import SqliteCatalog
from index_store.errors import explained
from index_store.files import file_store
from index_store.files.file_store import FOLDERS, FileStore, LocalFile, Stage, sync
from index_store.locks import locked


class Folder(FileStore):
    """With a `scratch` folder for its staging, `root` is only read."""

    decays = True
    has_grace = False  # a mapped file serves on after it is removed

    def __init__(self, root: Path, catalog: SqliteCatalog, scratch: Path | None = None) -> None:
        super().__init__(scratch or root)
        self._root = root
        self._catalog = catalog
        with explained():
            for folder in () if scratch else FOLDERS:
                (root / folder).mkdir(exist_ok=True)

    def _new_stage(self, stem: Path) -> Stage:
        return _Stage(self._root, stem)

    def fetch(self, file: Record) -> Future[LocalFile]:
        path = self._root / file.path
        stamp, trusted = _stamp(path), False
        with suppress(FileNotFoundError):
            trusted = file_store.is_trusted(path.stat(), file) and not file.damage
        cause = None if trusted else self.damage(file)
        return file_store.at_hand(LocalFile(path, cause, lambda: _stamp(path) != stamp))

    def blocks(self, name: str) -> Iterator[bytes]:
        return file_store.blocks(self._root / name)

    def modified(self, file: Record) -> int:
        return _stamp(self._root / file.path)[0]

    def stored(self) -> Iterator[str]:
        for folder in FOLDERS:
            for parent, _, names in os.walk(self._root / folder):
                prefix = Path(parent).relative_to(self._root)
                yield from (f"{prefix}/{name}" for name in names if not name.startswith("."))

    def collect_garbage(self) -> bool:
        """Newest first, so that a deletion's own files go with it."""
        listed = schema.garbage
        newest = select(listed).order_by(listed.c.id.desc()).limit(garbage.REMOVED_AT_ONCE)
        with self._catalog.connect() as db:
            if not db.execute(newest.limit(1)).first():
                return False
        with self._catalog.write() as db, locked(self._root / "originals") as unpinned:
            if not unpinned or not (rows := db.execute(newest).all()):
                return False
            self._remove(garbage.unused(db, (row.path for row in rows)))
            db.execute(delete(listed).where(listed.c.id >= rows[-1].id))
        return True

    def clear_leftovers(self) -> None:
        for leftover in [*self._staging.abandoned(), *self._staging.root.glob("*/*.failed")]:
            if names := _noted(leftover):
                with self._catalog.write() as db:
                    garbage.discard(db, names)
            if leftover.is_dir():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                leftover.unlink(missing_ok=True)

    def pinned(self) -> AbstractContextManager[object]:
        return pinned(self._root)

    def orphans(self, suspects: set[str], *, remove: bool = False) -> list[str]:
        # In this order, and with the writers out, a file cannot slip from one list to another unseen.
        with self._catalog.exclusive(), self._catalog.connect() as db:
            under_way = {name for folder in self._root.glob("staging/*/") for name in _noted(folder)}
            unknown = garbage.unknown(db, suspects - under_way)
            found = sorted(name for name in unknown if (self._root / name).exists())
            self._remove(found if remove else [])
        return found

    def is_running(self, owner: str) -> bool:
        return self._staging.is_open(owner)

    def _remove(self, names: Iterable[str]) -> None:
        paths = [self._root / name for name in names]
        for path in paths:
            failpoints.reach("remove")
            path.unlink(missing_ok=True)
        for folder in filter(Path.exists, {path.parent for path in paths}):
            sync(folder)


def pinned(root: Path) -> AbstractContextManager[object]:
    """Files are removed only under an exclusive lock on the folder of originals."""
    pin = root / "originals"
    return locked(pin, math.inf, shared=True) if pin.exists() else nullcontext()


def _stamp(path: Path) -> tuple[int, ...]:
    """The time of modification, then what else changes when a file is rewritten or replaced."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return (0,)
    return status.st_mtime_ns, status.st_size, status.st_ctime_ns, status.st_ino


def _noted(leftover: Path) -> list[str]:
    """The files that the writes of a staging folder, or that of one note, may have moved in."""
    names = []
    for note in leftover.glob("*") if leftover.is_dir() else [leftover]:
        if note.suffix in (".moving", ".failed"):
            with suppress(FileNotFoundError):
                names += note.read_text(errors="replace").split("\n")[:-1]  # the last may be torn
    return list(filter(file_store.is_name, names))


class _Stage(Stage):
    def __init__(self, root: Path, stem: Path) -> None:
        super().__init__(stem)
        self._root = root
        self._note = stem.with_suffix(".moving")

    def secure(self) -> None:
        for name in self._paths.keys() - self._moved:
            failpoints.reach("sync")
            sync(self._paths[name])

    def close(self, failed: bool) -> None:
        super().close(failed)
        if not failed:
            self._note.unlink(missing_ok=True)
        elif self._note.exists():
            self._note.rename(self._stem.with_suffix(".failed"))

    def _original_name(self, content: str) -> str:
        return content  # so references share it

    def _move(self, db: Connection, names: list[str]) -> None:
        """The transaction keeps the garbage collector away until the commit."""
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
