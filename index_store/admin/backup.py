"""A backup is a data folder, so backing up and restoring are the same verified copy."""

import math
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, select

from index_store import failpoints
from index_store.catalog.connections import FILE_NAME, PATIENCE_SECONDS, require_catalog, revision
from index_store.catalog.schema import collections, files, references
from index_store.errors import explained
from index_store.files.file_store import FOLDERS, damage, original_damage, sync
from index_store.files.locks import locked
from insignia.errors import Conflict, DiskFull

_UNFINISHED = FILE_NAME + ".unfinished"


@dataclass
class Copy:
    """`problems` name the files that were damaged at the source. Everything else is copied all the same."""

    files: int = 0
    size: int = 0
    problems: list[str] = field(default_factory=list)


def copy_store(source: Path, target: Path, progress: Callable[[float], object] = lambda _: None) -> Copy:
    """Copy the state at the time of the call, while others go on writing. `source` is only read.

    The catalog gets its name last, so a copy that was cut short is never taken for a whole one.
    """
    require_catalog(source)
    if target.resolve().is_relative_to(source.resolve()):
        raise Conflict(f"{target} lies inside {source}. Choose a folder elsewhere.")
    target.mkdir(parents=True, exist_ok=True)
    if any(path.name != "lost+found" and not path.name.startswith(".") for path in target.iterdir()):
        raise Conflict(f"{target} is not empty, and nothing is overwritten. Name a new or an empty folder.")
    # Files are removed only under an exclusive lock on this folder.
    pin = source / "originals"
    try:
        with locked(pin, math.inf, shared=True) if pin.exists() else nullcontext(), explained():
            return _copy(source, target, progress)
    except BaseException as error:
        for folder in FOLDERS:
            shutil.rmtree(target / folder, ignore_errors=True)
        (target / _UNFINISHED).unlink(missing_ok=True)
        if isinstance(error, DiskFull):
            raise DiskFull(
                f"The disk of {target} is full, so the copy was removed. Free some space."
            ) from None
        raise


def _copy(source: Path, target: Path, progress: Callable[[float], object]) -> Copy:
    with _read_only(source / FILE_NAME) as db:
        revision(db, source)
        db.exec_driver_sql("VACUUM INTO ?", (str((target / _UNFINISHED).absolute()),))
    for folder in FOLDERS:
        (target / folder).mkdir()
    copy = Copy(size=(target / _UNFINISHED).stat().st_size)
    with _read_only(target / _UNFINISHED) as db:
        listed = {row.path: row for row in db.execute(select(files.c.path, files.c.size, files.c.checksum))}
        in_use = references.c.collection.in_(select(collections.c.id).where(collections.c.name.is_not(None)))
        names = [*listed, *db.scalars(select(references.c.original).where(in_use).distinct())]
    for name in names:
        failpoints.reach("copy")
        path = target / name
        if name.split("/")[0] not in FOLDERS or ".." in name or not (source / name).is_file():
            copy.problems.append(f"{name}: it is missing.")
            continue
        path.parent.mkdir(exist_ok=True)
        shutil.copy2(source / name, path)
        row = listed.get(name)
        if cause := damage(path, row.size, row.checksum) if row else original_damage(target, name):
            copy.problems.append(f"{name}: {cause}.")
            path.touch()  # or readers would trust it by its time
        sync(path)
        copy.files += 1
        copy.size += path.stat().st_size
        progress(copy.files / len(names))
    for path in (*target.glob("originals/*"), *(target / folder for folder in FOLDERS), target / _UNFINISHED):
        sync(path)
    (target / _UNFINISHED).rename(target / FILE_NAME)
    sync(target)
    return copy


@contextmanager
def _read_only(path: Path) -> Iterator[Connection]:
    def connect() -> sqlite3.Connection:
        address = f"{path.absolute().as_uri()}?mode=ro"
        return sqlite3.connect(address, uri=True, isolation_level=None, timeout=PATIENCE_SECONDS)

    with create_engine("sqlite://", creator=connect, poolclass=NullPool).connect() as db:
        yield db
