"""The keys that were made over HTTP. The catalog has only their hashes."""

import hashlib
import secrets
import time

from sqlalchemy import delete, insert, select

from index_store.catalog.connections import Catalog, Record
from index_store.catalog.schema import keys
from insignia.errors import NotFound
from insignia.models import Key, KeySettings, NewKey, Page

PREFIX = "insignia_"  # so that a scanner for leaked secrets can tell one


class Keys:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def create(self, settings: KeySettings) -> NewKey:
        secret, now = PREFIX + secrets.token_hex(24), time.time()
        id = f"{int(now * 1000):012x}{secrets.token_hex(2)}"  # in the order of making
        with self._catalog.write() as db:
            db.execute(insert(keys), {"id": id, "hash": _hash(secret), "created": now, **dict(settings)})
        return NewKey.model_validate({"id": id, "key": secret, "created_at": now, **dict(settings)})

    def find(self, secret: str) -> Key | None:
        with self._catalog.connect() as db:
            row = db.execute(select(keys).where(keys.c.hash == _hash(secret))).first()
        return _shown(row) if row else None

    def page(self, after: str | None, limit: int) -> Page[Key]:
        """Oldest first."""
        query = select(keys).where(keys.c.id > _id(after or "")).order_by(keys.c.id).limit(limit + 1)
        with self._catalog.connect() as db:
            rows = db.execute(query).all()
        return Page(items=list(map(_shown, rows[:limit])), next=rows[limit - 1].id if rows[limit:] else None)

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
    return Key(id=row.id, name=row.name, role=row.role, collections=row.collections, created_at=row.created)
