"""A backup is a data folder, whichever layout it was made of, and it can be restored into either."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Column, Connection, delete, func, insert, or_, select, text, update

from index_store import failpoints, layout
from index_store.catalog import garbage, schema, sqlite
from index_store.catalog.connections import Record, chunks, revision
from index_store.catalog.schema import collections, files, references
from index_store.errors import explained
from index_store.files import file_store, folder
from index_store.files.file_store import FOLDERS, MISSING, sync
from index_store.store import Store
from insignia.errors import Conflict, DiskFull

Progress = Callable[[float], object]
Listing = list[tuple[str, Record]]  # each file's name and its row; an original has none

_UNFINISHED = sqlite.FILE_NAME + ".unfinished"
_AT_ONCE = 8  # files: S3 is slow to answer, not to send
# The others say which store this is, and what is under way in it.
_CONTENT = [
    table
    for table in schema.metadata.sorted_tables
    if table not in (schema.identity, schema.leases, schema.garbage)
]


@dataclass
class Copy:
    """`problems` name the files that were damaged at the source. Everything else is copied all the same.

    `ended_keys` are the names of the keys that do not work in the copy.
    """

    files: int = 0
    size: int = 0
    problems: list[str] = field(default_factory=list)
    ended_keys: list[str] = field(default_factory=list)


def copy_store(
    source: Path, target: Path, progress: Progress = lambda _: None, *, end_keys: bool = False
) -> Copy:
    """From one folder to another, in the format that it has. Others may go on writing to `source`."""
    sqlite.require_catalog(source)
    if target.resolve().is_relative_to(source.resolve()):
        raise Conflict(f"{target} lies inside {source}. Choose a folder elsewhere.")

    ended = list[str]()

    def copy_catalog(path: Path) -> None:
        sqlite.copy_catalog(source, path)
        with sqlite.opened(path) as db:
            if end_keys and revision(db, path) != "0001" and db.scalar(select(schema.keys.c.id).limit(1)):
                sqlite.migrate(db)  # In earlier formats a key cannot expire.
                ended.extend(_end_keys(db))

    def copy_file(name: str, _: Record, path: Path) -> None:
        shutil.copy2(source / name, path)

    with folder.pinned(source):
        return replace(_into_folder(target, copy_catalog, copy_file, progress), ended_keys=ended)


def export_store(store: Store, target: Path, progress: Progress = lambda _: None) -> Copy:
    """From PostgreSQL and S3 to a folder. Others may go on writing to the store."""

    def copy_catalog(path: Path) -> None:
        with sqlite.opened(path) as copy, store.catalog.read() as db:
            sqlite.migrate(copy)
            copy.exec_driver_sql("BEGIN")
            _copy_rows(db, copy)
            copy.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = 'collections'")
            copy.exec_driver_sql(
                f"INSERT INTO sqlite_sequence VALUES ('collections', {_last_collection(db)})"
            )
            copy.commit()

    def copy_file(name: str, row: Record, path: Path) -> None:
        try:
            with path.open("wb") as file:
                file.writelines(store.files.blocks(name))
        except FileNotFoundError:
            path.unlink()
            raise
        if row:
            os.utime(path, ns=(row.modified, row.modified))

    with store.files.pinned():
        return _into_folder(target, copy_catalog, copy_file, progress)


def import_store(
    source: Path, store: Store, progress: Progress = lambda _: None, *, end_keys: bool = False
) -> Copy:
    """From a folder into an empty PostgreSQL and S3. The rows come last, in one commit."""
    from index_store.files.bucket import Bucket

    bucket = store.files
    assert isinstance(bucket, Bucket)

    def upload(name: str, row: Record) -> tuple[int, str | None]:
        bucket.upload({name: source / name})
        return (source / name).stat().st_size, _damage(name, row, source / name)

    with store.catalog.connect() as db:
        _require_empty(db)
    with layout.frozen(source) as (catalog, _), catalog.read() as backup:
        copy = _copy_files(_listing(backup, garbage.ORIGINALS), upload, progress)
        with store.catalog.write() as db:
            db.execute(text("LOCK TABLE collections, jobs, keys IN EXCLUSIVE MODE"))
            _require_empty(db)
            db.execute(delete(files))  # codebooks of collections that are gone
            _copy_rows(backup, db)
            copy.ended_keys = _end_keys(db) if end_keys else []
            last_job = db.scalar(select(func.max(schema.jobs.c.number)))
            for column, last in ((collections.c.id, _last_collection(db)), (schema.jobs.c.number, last_job)):
                sequence = func.pg_get_serial_sequence(column.table.name, column.name)
                db.execute(select(func.setval(sequence, func.greatest(last or 0, func.nextval(sequence)))))
            db.execute(text("ANALYZE"))
    return copy


def _end_keys(db: Connection) -> list[str]:
    """A backup cannot know which keys were ended after it. They stay listed, so the store is not open."""
    keys, now = schema.keys, time.time()
    live = update(keys).where(or_(keys.c.expires.is_(None), keys.c.expires > now))
    return sorted(db.scalars(live.values(expires=now).returning(keys.c.name)))


def _last_collection(db: Connection) -> int:
    """The highest id that any row has. Usage outlives its collection, and must not pass to a new one."""
    return max(db.scalar(select(func.max(id))) or 0 for id in (collections.c.id, schema.usage.c.collection))


def _require_empty(db: Connection) -> None:
    tables = collections, schema.jobs, schema.keys, schema.usage
    if any(db.execute(select(table).limit(1)).first() for table in tables):
        raise Conflict(
            "The database holds a store, and nothing is overwritten. Name an empty database and prefix."
        )


def _copy_rows(source: Connection, target: Connection) -> None:
    for table in _CONTENT:
        with source.execute(select(table), execution_options={"yield_per": 200}) as rows:
            for some in rows.mappings().partitions():
                target.execute(insert(table), list(map(dict, some)))


def _into_folder(
    target: Path,
    copy_catalog: Callable[[Path], None],
    copy_file: Callable[[str, Record, Path], None],
    progress: Progress,
) -> Copy:
    """The catalog gets its name last, so a copy that was cut short is never taken for a whole one."""
    target.mkdir(parents=True, exist_ok=True)
    if any(path.name != "lost+found" and not path.name.startswith(".") for path in target.iterdir()):
        raise Conflict(f"{target} is not empty, and nothing is overwritten. Name a new or an empty folder.")

    def store_file(name: str, row: Record) -> tuple[int, str | None]:
        (path := target / name).parent.mkdir(exist_ok=True)
        copy_file(name, row, path)
        if cause := _damage(name, row, path):
            path.touch()  # or readers would trust it by its time
        sync(path)
        return path.stat().st_size, cause

    try:
        with explained():
            copy_catalog(catalog := target / _UNFINISHED)
            for name in FOLDERS:
                (target / name).mkdir()
            copy = _copy_files(_adopt(catalog), store_file, progress)
            copy.size += catalog.stat().st_size
            for path in (*target.glob("originals/*"), *(target / name for name in FOLDERS), catalog):
                sync(path)
            catalog.rename(target / sqlite.FILE_NAME)
            sync(target)
            return copy
    except BaseException as error:
        for name in FOLDERS:
            shutil.rmtree(target / name, ignore_errors=True)
        for path in target.glob(f"{_UNFINISHED}*"):
            path.unlink()
        if isinstance(error, DiskFull):
            raise DiskFull(
                f"The disk of {target} is full, so the copy was removed. Free some space."
            ) from None
        raise


def _adopt(catalog: Path) -> Listing:
    """Make a copied catalog a store of its own, which can run beside the first, and list its files."""
    with sqlite.opened(catalog) as db:
        if (format := revision(db, catalog)) == "0001":  # it gets an identity when it is migrated
            return _listing(db, [references.c.original])
        db.execute(update(schema.identity).values(id=uuid.uuid4().hex))
        return _listing(db, [references.c.file] if format == "0002" else garbage.ORIGINALS)


def _listing(db: Connection, originals: Iterable[Column[str]]) -> Listing:
    rows = db.execute(select(files.c.path, files.c.size, files.c.checksum, files.c.modified))
    listing: Listing = [(row.path, row) for row in rows]
    live = select(collections.c.id).where(collections.c.name.is_not(None))
    named = (select(each).where(each.table.c.collection.in_(live), each.is_not(None)) for each in originals)
    return listing + [
        (name, None) for name in sorted({name for query in named for name in db.scalars(query)})
    ]


def _copy_files(
    listing: Listing, copy_file: Callable[[str, Record], tuple[int, str | None]], progress: Progress
) -> Copy:
    """`copy_file` gives the file's size, and what is wrong with it."""

    def attempt(file: tuple[str, Record]) -> tuple[int | None, str | None]:
        try:
            return copy_file(*file) if file_store.is_name(file[0]) else (None, MISSING)
        except FileNotFoundError:
            return None, MISSING

    copy = Copy()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for some in chunks(listing, 4 * _AT_ONCE):
            failpoints.reach("copy")
            for (name, _), (size, cause) in zip(some, pool.map(attempt, some), strict=True):
                copy.files += size is not None
                copy.size += size or 0
                copy.problems += [f"{name}: {cause}."] if cause else []
                progress(copy.files / len(listing))
    return copy


def _damage(name: str, row: Record, path: Path) -> str | None:
    content = file_store.blocks(path)
    return (
        file_store.damage(content, row.size, row.checksum)
        if row
        else file_store.original_damage(name, content)
    )
