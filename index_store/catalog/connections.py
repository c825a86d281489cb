"""Connections to the SQLite catalog, whose commit is the store's only commit point."""

import math
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event, inspect

from index_store import failpoints
from index_store.catalog.schema import REVISION
from index_store.errors import Damaged, NewerStore, explained
from index_store.files.locks import locked
from insignia.errors import NotFound, Unavailable

FILE_NAME = "catalog.sqlite"
PATIENCE_SECONDS = 60
PRAGMAS = (
    "page_size = 8192",
    "auto_vacuum = INCREMENTAL",
    "journal_mode = WAL",
)

T = TypeVar("T")
Record = Any  # a result row, whose columns are attributes


def chunks(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices that are short enough for an SQL `IN`."""
    return (values[start : start + size] for start in range(0, len(values), size))


class Catalog:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._writer = threading.Lock()
        # Python's own transaction handling is off: it would not begin one before a SELECT.
        self._engine = create_engine(
            URL.create("sqlite", database=str(root / FILE_NAME)),
            connect_args={"timeout": PATIENCE_SECONDS, "isolation_level": None},
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        with locked(root, math.inf):
            self._migrate()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection on which each statement stands alone."""
        with explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view. It neither waits for writers nor holds them up."""
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        with self.exclusive(), self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            failpoints.reach("commit")
            connection.commit()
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

    def shrink(self) -> bool:
        """Give some free pages back to the disk, if many lie unused."""
        with self.connect() as connection:
            if connection.exec_driver_sql("PRAGMA freelist_count").scalar_one() < 2048:
                return False
            with self.exclusive(), closing(connection.connection.cursor()) as cursor:
                cursor.executescript("PRAGMA incremental_vacuum(512)")  # `execute` frees a single page
        return True

    def _migrate(self) -> None:
        with self.connect() as connection:
            found = revision(connection, self._root)
            if found is None and any((self._root / "originals").glob("*/*")):
                raise Damaged(
                    f"{self._root} has stored files but no catalog: {FILE_NAME} was lost, or this is "
                    "an unfinished copy. Restore a backup into an empty folder."
                )
            if found is None:
                for pragma in PRAGMAS:
                    connection.exec_driver_sql(f"PRAGMA {pragma}")
            if found != REVISION:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _upgrade(connection)
                connection.commit()
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # a restored copy has lost it


def revision(connection: Connection, root: Path) -> str | None:
    """The catalog's format, or None if it is empty. Refuses one that is too new."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found and found > REVISION:
        raise NewerStore(
            f"{root} was written by a newer version of Insignia (format {found}; this one reads up to "
            f"{REVISION}). Upgrade Insignia, or restore a backup made by this version."
        )
    return found


def require_catalog(root: Path) -> None:
    if not (root / FILE_NAME).is_file():
        raise NotFound(f"{root} is not a data folder or a finished backup: it has no {FILE_NAME}.")


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 33554432")


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "index_store.catalog:migrations")
    command.upgrade(config, "head")
