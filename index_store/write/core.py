"""What every part of the store stands on: the catalog, the files, and the rule that joins them.

A file is moved in before the commit that names it, and removed after the commit that drops it.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from index_store.catalog import lookups, schema
from index_store.catalog.connections import FILE_NAME, Catalog
from index_store.catalog.schema import garbage, references
from index_store.errors import explained
from index_store.files.file_store import Files
from index_store.files.locks import locked
from index_store.read.reader import Readers
from index_store.write.change import Change
from insignia.errors import DiskFull, Unavailable

_REMOVED_AT_ONCE = 1000

log = logging.getLogger(__name__)


class Core:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        with explained():
            self.root.mkdir(parents=True, exist_ok=True)
        self.catalog = Catalog(self.root)
        self.files = Files(self.root)
        self.readers = Readers(self.root, self.catalog)
        with self.catalog.connect() as db:
            made = db.execute(select(schema.identity.c.id)).scalar_one()
        # With the catalog's inode, so that a folder that was copied by hand is another store too.
        inode = (self.root / FILE_NAME).stat().st_ino
        self.identity = hashlib.sha256(f"{made} {inode}".encode()).hexdigest()[:16]

    def close(self) -> None:
        self.readers.close()
        self.catalog.close()
        self.files.close()

    def ping(self) -> None:
        """Raise unless the catalog answers."""
        with self.catalog.connect() as db:
            db.execute(select(schema.collections.c.id).limit(1)).all()

    @contextmanager
    def change(self, collection: str | int) -> Iterator[Change]:
        with self.catalog.write() as db:
            change = Change(db, lookups.collection(db, collection))
            yield change
            change.finish()
        if change.discarded:
            with deferrable():
                self.collect_garbage()

    def collect_garbage(self) -> bool:
        """Remove some files that nothing uses any more, newest first. False if there is nothing to do."""
        newest = select(garbage).order_by(garbage.c.id.desc()).limit(_REMOVED_AT_ONCE)
        with self.catalog.connect() as db:
            if not db.execute(newest.limit(1)).first():
                return False
        with self.catalog.write() as db, locked(self.root / "originals") as no_backup:
            if not no_backup or not (rows := db.execute(newest).all()):
                return False
            self.files.remove(unused(db, (row.path for row in rows)))
            db.execute(delete(garbage).where(garbage.c.id >= rows[-1].id))
        return True

    def clear_leftovers(self) -> None:
        """Turn what crashed or failed writes left behind into garbage."""
        for leftover in self.files.leftovers():
            if names := self.files.noted(leftover):
                with self.catalog.write() as db:
                    db.execute(insert(garbage), [{"path": name} for name in names])
            self.files.clear(leftover)


def unused(db: Connection, paths: Iterable[str]) -> set[str]:
    names = set(paths)
    for column in (references.c.original, schema.files.c.path):
        names -= {row[0] for row in lookups.among(db, select(column).distinct(), column, names)}
    return names


@contextmanager
def deferrable() -> Iterator[None]:
    """Tidying that follows a commit. If it fails the write still stands, and upkeep tries again."""
    try:
        yield
    except (DiskFull, Unavailable, OSError) as error:
        log.warning("tidying is put off: %s", error)
