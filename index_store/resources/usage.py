"""Requests and how many were recognised, by day, collection and key. The counts outlive all three."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple

from sqlalchemy import exists, func, insert, select, tuple_, update

from index_store.catalog import lookups
from index_store.catalog.connections import Catalog
from index_store.catalog.schema import collections, keys, usage
from insignia.models import Page, Usage


class Account(NamedTuple):
    """A row of the table. `key` is empty where the service has none."""

    day: str
    name: str
    key: str
    collection: int


class UsageLog:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def add(self, requests: Mapping[Account, int], recognized: Mapping[Account, int]) -> None:
        with self._catalog.write() as db:
            self._catalog.lock(db, "usage")
            for account, count in requests.items():
                gains = {"requests": count, "recognized": recognized.get(account, 0)}
                sums = {name: usage.c[name] + gain for name, gain in gains.items()}
                if not db.execute(update(usage).filter_by(**account._asdict()).values(sums)).rowcount:
                    db.execute(insert(usage), account._asdict() | gains)

    def page(
        self,
        *,
        collection: str | None = None,
        key: str | None = None,
        since: date | None = None,
        patterns: Iterable[str] | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Usage]:
        """The earliest day first. With `patterns`, a deleted collection is left out: its name may now be
        another customer's."""
        order = usage.c.day, usage.c.name, usage.c.key
        start = [*(after or "").split("/", 2), "", ""][:3]
        sums = (func.sum(usage.c[name]).label(name) for name in ("requests", "recognized"))
        query = (
            select(*order, *sums, keys.c.name.label("key_name"))
            .outerjoin(keys, keys.c.id == usage.c.key)
            .where(tuple_(*order) > tuple(start), usage.c.day >= (since or date.min).isoformat())
            .group_by(*order, keys.c.name)
        )
        for column, value in ((usage.c.name, collection), (usage.c.key, key)):
            query = query if value is None else query.where(column == value)
        if patterns is not None:
            alive = exists().where(collections.c.id == usage.c.collection, collections.c.name == usage.c.name)
            query = query.where(alive, *lookups.named(usage.c.name, patterns))
        with self._catalog.connect() as db:
            rows = db.execute(query.order_by(*order).limit(limit + 1)).all()
        items = [
            Usage.model_validate({**row._asdict(), "collection": row.name, "key": row.key or None})
            for row in rows[:limit]
        ]
        return Page(items=items, next="/".join(rows[limit - 1][:3]) if rows[limit:] else None)
