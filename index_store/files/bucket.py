"""Files in S3, for any number of hosts, with a cache on each.

No lock spans the catalog and the bucket, and any host may stall at any step. Three rules make that safe:

- No name is used twice, not even for the same original. So a late DELETE cannot hit a file in use.
- An upload is first listed as pending garbage, and the commit that names it takes it off that list. If
  the collector got there first, the commit is refused.
- A dropped file stays for a grace period, for the hosts that are still fetching it, and because a failover
  to a standby that lags can undo the commit that dropped it.
"""

import errno
import logging
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from index_store import failpoints
from index_store.catalog import garbage, leases, schema
from index_store.catalog.connections import Catalog, Record, chunks, clock, current_era
from index_store.errors import LeaseLost, Outage, cache_full
from index_store.files.cache import Cache
from index_store.files.file_store import FOLDERS, FileStore, LocalFile, Stage, at_hand
from index_store.files.s3 import PART_BYTES, Objects
from insignia.errors import Conflict, DiskFull

GRACE_SECONDS = 24 * 3600
UPLOAD_SECONDS = 3600  # from listing an upload to its commit, and a second more for each megabyte

_MARKER = "store"  # holds the identity of the catalog that these files belong to
_LISTED = schema.garbage

log = logging.getLogger(__name__)


class Bucket(FileStore):
    decays = False  # S3 scrubs itself, and every download is verified
    has_grace = True

    def __init__(self, url: str, catalog: Catalog, root: Path, cache_bytes: int | None) -> None:
        super().__init__(root)
        self._catalog = catalog
        self._unchecked = Objects(url)
        self._is_ours = False
        self._cache = Cache(root / "cache", cache_bytes)
        self._cache.trim()
        self.capacity = self._cache.capacity
        self._large_downloads = threading.Semaphore(2)  # each holds several parts in memory
        try:
            self._objects()
        except Outage as error:  # what the cache holds can be served all the same
            log.warning("%s", error.detail)

    def _objects(self) -> Objects:
        """Another store's files would be orphans to this one, and this one's would all be missing."""
        if self._is_ours:
            return self._unchecked
        owner: str | None
        try:
            owner = b"".join(self._unchecked.blocks(_MARKER)).decode(errors="replace")
        except FileNotFoundError:
            owner = self._claim()
        if owner != self._catalog.identity:
            raise Conflict(
                f"{self._unchecked.url} does not hold the files of this catalog. Check --files-url and "
                "--catalog-url. A new store needs an empty database and an empty prefix."
            )
        self._is_ours = True
        return self._unchecked

    def _claim(self) -> str | None:
        with self._catalog.connect() as db:
            in_use = db.execute(select(schema.files.c.path).limit(1)).first()
        # A new store's first file follows its marker, which another host may have written just now.
        if in_use or any(next(self._unchecked.names(folder), None) for folder in FOLDERS):
            with suppress(FileNotFoundError):
                return b"".join(self._unchecked.blocks(_MARKER)).decode(errors="replace")
            return None
        self._unchecked.put({_MARKER: self._catalog.identity.encode()})
        return self._catalog.identity

    def _new_stage(self, stem: Path) -> Stage:
        return _Stage(stem, self._catalog, self._cache, self.upload)

    def upload(self, sources: Mapping[str, Path]) -> None:
        self._objects().put(sources)

    def fetch(self, file: Record) -> Future[LocalFile]:
        if local := self._cache.open(file):
            return at_hand(local)
        future = Future[LocalFile]()
        threading.Thread(target=self._download, args=(file, future), name="fetch", daemon=True).start()
        return future

    def _download(self, file: Record, future: Future[LocalFile]) -> None:
        try:
            with self._large_downloads if file.size > PART_BYTES else nullcontext():
                future.set_result(self._cache.fill(file, partial(self.blocks, file.path)))
        except Exception as error:
            full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            cause = cache_full(file.size) if full else error
            future.set_exception(cause.with_traceback(None))

    def blocks(self, name: str) -> Iterator[bytes]:
        return self._objects().blocks(name)

    def stored(self) -> Iterator[str]:
        return (name for folder in FOLDERS for name in self._objects().names(folder))

    def forget(self, name: str) -> None:
        self._cache.forget(name)

    def excess(self) -> int:
        return self._cache.excess()

    def collect_garbage(self) -> bool:
        with self._catalog.connect() as db:
            due = select(_LISTED.c.id).where(_LISTED.c.due <= clock(db) - GRACE_SECONDS)
            ids = db.scalars(due.order_by(_LISTED.c.id).limit(garbage.REMOVED_AT_ONCE)).all()
            # Asked after the rows were read: a backup that begins later needs none of them.
            if not ids or leases.any_held(db, "backup "):
                return False
            taken = update(_LISTED).where(_LISTED.c.id.in_(ids)).values(pending=False)
            names = garbage.unused(db, db.scalars(taken.returning(_LISTED.c.path)).all())
        self._remove(sorted(names))
        with self._catalog.connect() as db:
            db.execute(delete(_LISTED).where(_LISTED.c.id.in_(ids)))
        return True

    def clear_leftovers(self) -> None:
        for folder in self._staging.abandoned():
            shutil.rmtree(folder, ignore_errors=True)

    def pinned(self) -> AbstractContextManager[object]:
        return leases.leased(self._catalog, f"backup {uuid.uuid4().hex}")

    def orphans(self, suspects: set[str], *, remove: bool = False) -> list[str]:
        # A file is in the catalog from before its upload until after its removal.
        with self._catalog.read() as db:
            unknown = garbage.unknown(db, suspects)
        found = sorted(filter(self._objects().exists, unknown))
        self._remove(found if remove else [])
        return found

    def is_running(self, owner: str) -> bool:
        return True  # only its lease tells

    def _remove(self, names: list[str]) -> None:
        if names:
            failpoints.reach("remove")
            self._objects().delete(names)
        for name in names:
            self._cache.forget(name)


class _Stage(Stage):
    def __init__(
        self, stem: Path, catalog: Catalog, cache: Cache, upload: Callable[[Mapping[str, Path]], None]
    ) -> None:
        super().__init__(stem)
        self._catalog = catalog
        self._cache = cache
        self._upload = upload
        self._listed: set[str] = set()
        with catalog.connect() as db:
            self._era = current_era(db)

    def secure(self) -> None:
        if not (new := {name: path for name, path in self._paths.items() if name not in self._listed}):
            return
        allowed = UPLOAD_SECONDS + sum(path.stat().st_size for path in new.values()) / 1e6
        with self._catalog.connect() as db:
            pending = insert(_LISTED).values(due=clock(db) + allowed, pending=True)
            db.execute(pending, [{"path": name} for name in new])
        self._listed.update(new)
        failpoints.reach("sync")
        self._upload(new)

    def close(self, failed: bool) -> None:
        super().close(failed)
        # Even if a commit's outcome is unknown: the collector passes over what is in use.
        if spare := sorted(self._listed if failed else self._listed - self._moved):
            with suppress(Outage, DiskFull), self._catalog.write() as db:  # or they go when their time is up
                for some in chunks(spare):
                    db.execute(delete(_LISTED).where(_LISTED.c.path.in_(some), _LISTED.c.pending))
                garbage.discard(db, spare)

    def _original_name(self, content: str) -> str:
        return f"{content}.{uuid.uuid4().hex}"

    def _move(self, db: Connection, names: list[str]) -> None:
        failpoints.reach("move")
        if current_era(db) != self._era:  # The files may hold region ids whose reservation was lost.
            raise Outage("PostgreSQL restarted or failed over during this write. Try again.")
        for some in chunks(names):
            taken = delete(_LISTED).where(_LISTED.c.path.in_(some), _LISTED.c.pending)
            if db.execute(taken).rowcount != len(some):
                raise LeaseLost("This write stalled for so long that its files were removed. Try again.")
        originals = [name for name in names if name.startswith("originals/")]
        for name in originals:
            self._paths[name].unlink()
        self._cache.admit({name: self._paths[name] for name in set(names).difference(originals)})
        self._moved.update(names)
