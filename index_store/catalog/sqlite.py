"""The catalog in SQLite, for the processes of one host. They write one at a time."""

import hashlib
import math
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, event, select
from sqlalchemy.exc import DatabaseError

from index_store import errors, failpoints
from index_store.catalog import schema
from index_store.catalog.connections import PATIENCE_SECONDS, Catalog, T, Work, revision, upgrade
from index_store.errors import Damaged, disk_full
from index_store.locks import locked
from insignia.errors import DiskFull, NotFound, Unavailable

FILE_NAME = "catalog.sqlite"
LEASE_SECONDS = 300  # a holder's death is seen at once, so this is only for one that hangs
BALLAST_BYTES = 8 * 2**20  # what the write-ahead log takes between two checkpoints

_PAGES = ("page_size = 8192", "auto_vacuum = INCREMENTAL")
_TURNS = {"merging": "segments", "flushing": "regions"}  # the folder that is locked


class SqliteCatalog(Catalog):
    def __init__(self, root: Path) -> None:
        self._root = root
        self._ballast = root / "ballast"
        self._writer = threading.Lock()
        # Python's own transaction handling is off: it would not begin one before a SELECT.
        engine = create_engine(
            URL.create("sqlite", database=str(root / FILE_NAME)),
            connect_args={"timeout": PATIENCE_SECONDS, "isolation_level": None},
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(engine, "connect", _configure)
        super().__init__(engine)
        with locked(root, math.inf):
            made = self.even_if_full(self._open)
            self._lay_ballast()
        # With the file's inode, so that a folder that was copied by hand is another store too.
        inode = (root / FILE_NAME).stat().st_ino
        self.identity = hashlib.sha256(f"{made} {inode}".encode()).hexdigest()[:32]

    @property
    def lease_seconds(self) -> float:
        return LEASE_SECONDS

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with explained(), self._engine.connect() as db:
            yield db

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.exclusive(), self.connect() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            failpoints.reach("commit")
            db.commit()
        failpoints.reach("committed")

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep all writers out. SQLite's own waiting backs off so far that a busy writer starves the rest."""
        with self._writer, locked(self._root, PATIENCE_SECONDS) as held:
            if not held:
                raise Unavailable(
                    "Another process has been writing to the catalog for a minute. Retry later."
                )
            yield

    def lock(self, db: Connection, name: str) -> None:
        """A write has the whole catalog already."""

    def turn(self, work: Work, collection: int, *, wait: bool = False) -> AbstractContextManager[bool]:
        """One for all collections: they share a disk. It lasts until its holder lets go or dies."""
        return locked(self._root / _TURNS[work], math.inf if wait else 0)

    def fault(self) -> str | None:
        with self.connect() as db:
            verdict = db.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
        return None if verdict == "ok" else f"{FILE_NAME}: {' '.join(verdict.split())}"

    def shrink(self) -> bool:
        self._lay_ballast()
        with self.connect() as db:
            if db.exec_driver_sql("PRAGMA freelist_count").scalar_one() < 2048:
                return False
            with self.exclusive(), closing(db.connection.cursor()) as cursor:
                cursor.executescript("PRAGMA incremental_vacuum(512)")  # `execute` frees a single page
        return True

    def even_if_full(self, step: Callable[[], T]) -> T:
        with suppress(DiskFull):
            return step()
        self._ballast.unlink(missing_ok=True)
        with suppress(DiskFull), self.connect() as db:
            db.exec_driver_sql("PRAGMA wal_checkpoint")  # so that the log's own space is used again
        return step()

    def _lay_ballast(self) -> None:
        """Deleting must write before it frees anything, and another program may have filled the disk."""
        disk = os.statvfs(self._root)
        size = min(BALLAST_BYTES, disk.f_blocks * disk.f_frsize // 32)
        if not self._ballast.exists() and disk.f_bavail * disk.f_frsize > 4 * size:
            with suppress(OSError):
                self._ballast.write_bytes(os.urandom(size))  # some file systems store no zeros

    def _open(self) -> str:
        with self.connect() as db:
            found = revision(db, self._root)
            if found is None and any((self._root / "originals").glob("*/*")):
                raise Damaged(
                    f"{self._root} has stored files but no catalog: {FILE_NAME} was lost, or this is "
                    "an unfinished copy. Restore a backup into an empty folder."
                )
            if found != schema.REVISION:
                migrate(db)
            db.exec_driver_sql("PRAGMA journal_mode = WAL")  # a new or a restored one lacks it
            return str(db.execute(select(schema.identity.c.id)).scalar_one())


def migrate(db: Connection) -> None:
    for pragma in _PAGES:  # they take effect only in an empty file
        db.exec_driver_sql(f"PRAGMA {pragma}")
    db.exec_driver_sql("BEGIN IMMEDIATE")
    upgrade(db)
    db.commit()


def require_catalog(root: Path) -> None:
    if not (root / FILE_NAME).is_file():
        raise NotFound(f"{root} is not a data folder or a finished backup: it has no {FILE_NAME}.")


def copy_catalog(root: Path, target: Path) -> None:
    """The catalog as it is now, in the format that it has, to a new file. `root` is only read."""
    with _reading(root) as db:
        revision(db, root)
        db.exec_driver_sql("VACUUM INTO ?", (str(target.absolute()),))


def is_current(root: Path) -> bool:
    """Whether opening it would leave its format as it is."""
    require_catalog(root)
    with _reading(root) as db:
        return revision(db, root) == schema.REVISION


def _reading(root: Path) -> AbstractContextManager[Connection]:
    # A reader of a write-ahead log must make files beside it, unless it is told that nothing changes.
    still = not os.access(root, os.W_OK) and not (root / f"{FILE_NAME}-wal").exists()
    return opened(root / FILE_NAME, "immutable=1" if still else "mode=ro")


@contextmanager
def opened(path: Path, how: str = "mode=rwc") -> Iterator[Connection]:
    """A bare connection to any catalog file."""

    def connect() -> sqlite3.Connection:
        address = f"{path.absolute().as_uri()}?{how}"
        return sqlite3.connect(address, uri=True, isolation_level=None, timeout=PATIENCE_SECONDS)

    with explained(), create_engine("sqlite://", creator=connect, poolclass=NullPool).connect() as db:
        yield db


@contextmanager
def explained() -> Iterator[None]:
    """Turn what SQLite and the disk report into errors that name the remedy."""
    try:
        with errors.explained():
            yield
    except DatabaseError as error:
        code = getattr(error.orig, "sqlite_errorcode", 0)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            raise disk_full() from error
        if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise Damaged(f"The catalog is damaged ({error.orig}). Restore a backup.") from error
        unusable = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY
        if code & 0xFF in unusable:
            raise Unavailable(f"The catalog cannot be used ({error.orig}). Check the data folder.") from error
        raise


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    # `fullfsync` is for macOS, whose plain fsync leaves data in the drive's cache.
    for pragma in ("synchronous = FULL", "fullfsync = ON", "journal_size_limit = 33554432"):
        connection.execute(f"PRAGMA {pragma}")
    # Some builds overwrite freed pages, and then deleting needs as much room in the log as it frees.
    connection.execute("PRAGMA secure_delete = FAST")
