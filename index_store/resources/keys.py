"""The keys that were made over HTTP. The catalog has only their hashes."""

import hashlib
import secrets
import time
from collections.abc import Mapping

from sqlalchemy import delete, func, insert, select, update

from index_store.catalog.connections import Catalog, Record, clock
from index_store.catalog.schema import keys
from insignia.errors import NotFound
from insignia.models import Key, KeySettings, NewKey, Page

PREFIX = "insignia_"  # so that a scanner for leaked secrets can tell one
MINUTE = 60


class Keys:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def create(self, settings: KeySettings) -> NewKey:
        secret, now = PREFIX + secrets.token_hex(24), time.time()
        id = f"{int(now * 1000):012x}{secrets.token_hex(2)}"  # in the order of making
        row = dict(settings) | {"expires": settings.expires and settings.expires.timestamp()}
        with self._catalog.write() as db:
            db.execute(insert(keys), row | {"id": id, "hash": _hash(secret), "created": now})
        return NewKey.model_validate({"id": id, "key": secret, "created_at": now, **dict(settings)})

    def find(self, secret: str) -> Key | None:
        """It may have expired."""
        with self._catalog.connect() as db:
            row = db.execute(select(keys).where(keys.c.hash == _hash(secret))).first()
        return _shown(row) if row else None

    def page(self, after: str | None, limit: int) -> Page[Key]:
        """Oldest first."""
        query = select(keys).where(keys.c.id > _id(after or "")).order_by(keys.c.id).limit(limit + 1)
        with self._catalog.connect() as db:
            rows = db.execute(query).all()
        return Page(items=list(map(_shown, rows[:limit])), next=rows[limit - 1].id if rows[limit:] else None)

    def mark_used(self, times: Mapping[str, float]) -> None:
        with self._catalog.write() as db:
            for id, used in sorted(times.items()):  # One order for all hosts, so that none deadlock.
                later = keys.c.id == id, func.coalesce(keys.c.last_used, 0.0) < used
                db.execute(update(keys).where(*later).values(last_used=used))

    def draw(self, id: str, wanted: int) -> tuple[int, float]:
        """Take up to `wanted` of the requests that are left of a key's minute, which begins with its first.

        Gives how many were taken, and the seconds until that minute ends.
        """
        with self._catalog.write() as db:
            query = select(keys, clock(db).label("now")).where(keys.c.id == id).with_for_update()
            if not (row := db.execute(query).first()):
                return 0, 0
            ends, used = (
                (row.minute_ends, row.minute_count) if row.now < row.minute_ends else (row.now + MINUTE, 0)
            )
            taken = min(wanted, row.per_minute - used)
            db.execute(
                update(keys).where(keys.c.id == id).values(minute_ends=ends, minute_count=used + taken)
            )
        return taken, ends - row.now

    def delete(self, id: str) -> None:
        with self._catalog.write() as db:
            if not db.execute(delete(keys).where(keys.c.id == _id(id))).rowcount:
                raise NotFound(f"There is no key with the id {id[:16]!r}. It may have been ended already.")


def _hash(secret: str) -> str:
    """A key has 192 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _id(text: str) -> str:
    return text if text.isalnum() else ""


def _shown(row: Record) -> Key:
    return Key.model_validate({**row._asdict(), "created_at": row.created})
