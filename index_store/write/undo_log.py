"""The undo log: what each reference was before an action changed it.

An action is any number of writes that a client sent under one id. Its log is written in the same
transaction as each of them, so there is no change without its way back.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sqlalchemy import Column, Connection, Select, Table, func, insert, select, update

from index_store.catalog import annotations, lookups
from index_store.catalog.connections import Record, clock
from index_store.catalog.schema import learned, references, regions, undo_log
from insignia.errors import Conflict

# Undoing describes each of these again, within one request.
MOST_RESTORED = 100

current_action = ContextVar[str | None]("current_action", default=None)


@contextmanager
def recording(action: str | None) -> Iterator[None]:
    """Log the changes that are made in this block as part of `action`, if there is one."""
    token = current_action.set(action)
    try:
        yield
    finally:
        current_action.reset(token)


def state(row: Record | None) -> str | None:
    """A text that changes whenever a reference's file or annotation does. None is no reference."""
    return row and f"{row.original} {row.digest}"


class Recorder:
    """Follows one transaction. Outside an action it does nothing."""

    def __init__(self, db: Connection, collection: int) -> None:
        self._db, self._collection, self._action = db, collection, current_action.get()
        self._before: dict[int, dict[str, Any] | None] = {}

    def touch(self, table: Table, keys: Iterable[dict[str, Any]]) -> None:
        """Call before the rows with these keys are inserted, updated or deleted."""
        if not (self._action and table is references):
            return
        first = {key["id"] for key in keys} - self._before.keys()
        self._before |= dict.fromkeys(first)
        origins = self._rows(learned.c.reference, first)
        for number, row in self._rows(references.c.id, first).items():
            # A label can go with its last reference, so its name is kept too.
            names = lookups.label_names(self._db, self._collection, annotations.label_ids(row.annotation))
            self._before[number] = {
                "row": row._asdict(),
                "state": state(row),
                "names": list(names.items()),
                "learned": self._origin(origins[number]) if number in origins else None,
            }

    def write(self, version: int) -> None:
        if not self._before:
            return
        db, now = self._db, self._rows(references.c.id, self._before)
        own = undo_log.c.collection == self._collection, undo_log.c.action == self._action
        for number, before in self._before.items():
            origin = before and before["learned"]
            if origin and number in now and origin["parent"] in self._before:
                continue  # It only followed its parent, and will follow it back.
            left = {"after": state(now.get(number)), "version": version}
            # Where the action has changed this reference already, its first `before` stays.
            if db.execute(update(undo_log).where(*own, undo_log.c.reference == number), left).rowcount:
                continue
            if before and before["state"] == left["after"]:
                continue
            # The learned references that go with their parent are small and few, so they refuse nothing.
            if before and not origin:
                self._require_room(select(func.count(undo_log.c.file)).where(*own))
            key = {"collection": self._collection, "action": self._action, "reference": number}
            earlier = {"before": before, "file": before and before["row"]["file"]}
            db.execute(insert(undo_log).values(created=clock(db)), key | earlier | left)

    def _require_room(self, logged: Select[int]) -> None:
        if self._db.execute(logged).scalar_one() >= MOST_RESTORED:
            raise Conflict(
                f"One action can change or delete at most {MOST_RESTORED} references, so this was not done. "
                "Send it under another action, or under none."
            )

    def _origin(self, row: Record) -> dict[str, Any]:
        """A row of `learned` as JSON, with the box of a parent region that may come back under another id."""
        region = self._rows(regions.c.id, [row.parent_region])[row.parent_region]
        box = region.x, region.y, region.width, region.height
        return dict(row._asdict(), fingerprint=row.fingerprint.hex(), parent_box=box)

    def _rows(self, key: Column[int], values: Iterable[int]) -> dict[int, Record]:
        query = select(key.table).where(key.table.c.collection == self._collection)
        return {getattr(row, key.name): row for row in lookups.among(self._db, query, key, values)}
