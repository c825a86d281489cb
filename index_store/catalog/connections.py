"""What the store needs of a database. `sqlite.py` and `postgres.py` each provide it."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Engine,
    Text,
    inspect,
    literal,
    literal_column,
    select,
)

from index_store.catalog.schema import REVISION
from index_store.errors import NewerStore

PATIENCE_SECONDS = 60  # for a lock
POSTGRES_ERA = "extract(epoch from pg_postmaster_start_time())::text"

T = TypeVar("T")
Record = Any  # a result row, whose columns are attributes
Fence = Callable[[Connection], None]
Work = Literal["merging", "flushing"]


class Catalog(ABC):
    identity: str  # the same in every process that shares the store, and in no other

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._thread = threading.local()

    def close(self) -> None:
        self._engine.dispose()

    @property
    @abstractmethod
    def lease_seconds(self) -> float:
        """How long a holder may go without renewing."""

    @abstractmethod
    def connect(self) -> AbstractContextManager[Connection]:
        """A connection on which each statement stands alone."""

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view. It neither waits for writers nor holds them up."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable when the block ends. Others may run beside it: lock what you read."""

    @abstractmethod
    def lock(self, db: Connection, name: str) -> None:
        """Keep other writes that lock this name waiting until this one ends. For what has no row to lock."""

    @abstractmethod
    def turn(self, work: Work, collection: int, *, wait: bool = False) -> AbstractContextManager[bool]:
        """Whether this thread is now the only one that may commit such work on the collection."""

    def fault(self) -> str | None:
        """What is wrong with the database's own files, where that is ours to ask."""
        return None

    def shrink(self) -> bool:
        """Give some unused space back, where that is ours to do. False if there is nothing to do."""
        return False

    def even_if_full(self, step: Callable[[], T]) -> T:
        """Do what deleting depends on, if need be in the space that is kept for that. It may be run twice."""
        return step()

    @contextmanager
    def fenced(self, fence: Fence) -> Iterator[None]:
        """Have `fence` pass each change to a collection that this thread commits. It raises to refuse."""
        outer = getattr(self._thread, "fences", ())
        self._thread.fences = (*outer, fence)
        try:
            yield
        finally:
            self._thread.fences = outer

    def check_fences(self, db: Connection) -> None:
        for fence in getattr(self._thread, "fences", ()):
            fence(db)


def clock(db: Connection) -> ColumnElement[float]:
    """Seconds since 1970, on the one clock that all who share the store agree on."""
    if db.dialect.name == "postgresql":
        return literal_column("date_part('epoch', clock_timestamp())", Double)
    return literal(time.time(), Double)


def era(db: Connection) -> ColumnElement[str]:
    """Names the life of the database server. Only when it changes can commits have been lost.

    After a failover, the ids and versions of those commits are given out again, for other things.
    """
    return literal_column(POSTGRES_ERA if db.dialect.name == "postgresql" else "''", Text)


def current_era(db: Connection) -> str:
    return db.execute(select(era(db))).scalar_one()


def chunks(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices that are short enough for an SQL `IN`."""
    return (values[start : start + size] for start in range(0, len(values), size))


def revision(db: Connection, where: object) -> str | None:
    """The catalog's format, or None if it is empty. Refuses one that is too new."""
    if not inspect(db).has_table("alembic_version"):
        return None
    found: str | None = db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found and found > REVISION:
        raise NewerStore(
            f"{where} was written by a newer version of Insignia (format {found}; this one reads up to "
            f"{REVISION}). Upgrade Insignia, or restore a backup made by this version."
        )
    return found


def upgrade(db: Connection) -> None:
    """Run the migrations that are due, inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "index_store.catalog:migrations")
    command.upgrade(config, "head")
