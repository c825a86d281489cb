"""The store's own copies of codebooks, which an upgrade cannot change. Collections share equal ones."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sqlalchemy import Connection, delete, exists, insert, select, update

from index_store.ann.codebook import Codebook
from index_store.catalog import garbage, lookups
from index_store.catalog.connections import Catalog, Record
from index_store.catalog.schema import channels, files
from index_store.errors import Damaged, damaged
from index_store.files.file_store import measure
from index_store.read.reader import Reader
from index_store.write.writer import Writer

_SHARED = (files.c.collection == 0) & files.c.path.startswith("codebooks/")


class Codebooks:
    def __init__(self, writer: Writer, reader: Reader) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files
        self._reader = reader

    def get(self, name: str, channel: str, default: Path) -> Codebook:
        """The collection's codebook, taken from `default` at first use, and again if it is damaged."""
        while True:
            with self._catalog.connect() as db:
                collection = lookups.collection(db, name).id
                file = lookups.codebook_file(db, collection, channel)
            if not file:
                self._adopt(collection, channel, default)
                continue
            try:
                return self._reader.load_codebook(file)
            except Damaged:
                data = default.read_bytes()
                if measure([data]) != (file.size, file.checksum):  # then it is not the same codebook
                    cause = "it is not the one that this version of Insignia has, and cannot be made anew"
                    raise damaged(f"The codebook {file.path}", cause, "Copy it from a backup.") from None
            self._mend(collection, file, data)
            return self._reader.codebook(collection, channel)

    def channels(self, name: str) -> list[str]:
        """Those that have a codebook."""
        with self._catalog.read() as db:
            own = channels.c.collection == lookups.collection(db, name).id
            return list(db.scalars(select(channels.c.name).where(own)))

    def _adopt(self, collection: int, channel: str, source: Path) -> None:
        data = source.read_bytes()
        shared = self._equal(data, Codebook.load(source))
        with self._files.stage() as stage:
            if not shared:
                self._files.require_room(len(data))
            copy = shared or stage.add("codebooks", lambda path: path.write_bytes(data))
            with self._writer.change(collection, stage) as change:
                self._catalog.lock(change.db, "codebooks")
                gone = shared and not change.db.scalar(select(files.c.path).where(files.c.path == copy.path))
                if gone or lookups.codebook_file(change.db, collection, channel):
                    return
                if not shared:
                    stage.move_in(change.db, [copy.path])
                    change.db.execute(insert(files), asdict(copy))
                change.insert(channels, [{"name": channel, "codebook": copy.path}])
                change.row.files_version = change.version

    def _equal(self, data: bytes, codebook: Codebook) -> Record:
        size, checksum = measure([data])
        with self._catalog.connect() as db:
            rows = db.execute(
                select(files).where(_SHARED, files.c.checksum == checksum, files.c.size == size)
            ).all()
        for row in rows:
            with suppress(Damaged):
                if self._reader.load_codebook(row).id == codebook.id:
                    return row
        return None

    def _mend(self, collection: int, old: Record, data: bytes) -> None:
        """For every collection that shares it."""
        self._files.require_room(len(data))
        with self._files.stage() as stage:
            copy = stage.add("codebooks", lambda path: path.write_bytes(data))
            with self._writer.change(collection, stage) as change:
                self._catalog.lock(change.db, "codebooks")
                if change.db.execute(delete(files).where(files.c.path == old.path)).rowcount:
                    stage.move_in(change.db, [copy.path])
                    change.db.execute(insert(files), asdict(copy))
                    users = channels.c.codebook == old.path
                    change.db.execute(update(channels).where(users).values(codebook=copy.path))
                    change.discard([old.path])


def drop_unused(catalog: Catalog, db: Connection) -> None:
    catalog.lock(db, "codebooks")
    unused = delete(files).where(_SHARED, ~exists().where(channels.c.codebook == files.c.path))
    garbage.discard(db, db.scalars(unused.returning(files.c.path)).all())
