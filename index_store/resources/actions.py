"""Listing, undoing and forgetting actions. `write/undo_log.py` records them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from index_store.catalog import annotations, garbage, lookups
from index_store.catalog.connections import Record, clock
from index_store.catalog.schema import labels, learned, references, struck, undo_log
from index_store.errors import damaged
from index_store.files.file_store import MISSING
from index_store.records import NewReference
from index_store.resources.adder import Adder
from index_store.resources.references import amend, cursor, require_free
from index_store.write.change import Change
from index_store.write.undo_log import state
from index_store.write.writer import Writer
from insignia.errors import Conflict
from insignia.models import Annotation, Page
from insignia.models.actions import Action, Undone

KEPT_SECONDS = 24 * 3600


class Actions:
    def __init__(self, writer: Writer, adder: Adder) -> None:
        self._writer, self._catalog, self._files, self._adder = writer, writer.catalog, writer.files, adder

    def page(
        self,
        name: str,
        *,
        ids: Sequence[str] = (),
        reference: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Action]:
        """Newest first. Only those among `ids`, and those that touched `reference`, if these are given."""
        log, last = undo_log.c, func.max(undo_log.c.version)
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            query = select(
                log.action.label("id"),
                func.min(log.created).label("time"),
                func.count().filter(log.file.is_(None), log.after.is_not(None)).label("added"),
                func.count().filter(log.file.is_not(None), log.after.is_not(None)).label("changed"),
                func.count().filter(log.file.is_not(None), log.after.is_(None)).label("deleted"),
                last.label("version"),
            )
            query = query.where(log.collection == owner.id).group_by(log.action).order_by(last.desc())
            if ids:
                query = query.where(log.action.in_(ids))
            if reference is not None:
                number = lookups.reference_number(owner.salt, reference)
                touching = select(log.action).where(log.collection == owner.id, log.reference == number)
                query = query.where(log.action.in_(touching.correlate(None)))
            if after:
                query = query.having(last < cursor(after))
            rows = db.execute(query.limit(limit + 1)).all()
        more = str(rows[limit - 1].version) if len(rows) > limit else None
        return Page(items=[Action(**row._asdict()) for row in rows[:limit]], next=more)

    def exists(self, name: str, action: str, reference: str | None = None) -> bool:
        with self._catalog.read() as db:
            wanted = _entries(lookups.collection(db, name), action, reference)
            return bool(db.execute(select(undo_log.c.reference).where(*wanted).limit(1)).first())

    def undo(
        self,
        name: str,
        action: str,
        describe: Callable[[bytes, Annotation, str | None], NewReference],
        *,
        reference: str | None = None,
        force: bool = False,
    ) -> Undone:
        """Take back all of an action, or its part in one `reference`, in one commit.

        A merge drops the descriptors of deleted regions, so `describe` computes them again, from a file,
        its annotation and its name. That is slow, so it is done between attempts, while no lock is held.
        """
        with self._catalog.read() as db:
            undoing = _Undoing(db, lookups.collection(db, name), action, reference, force)
        while True:
            try:
                self._adder.restore(name, undoing.described, undoing.prepare, undoing.finish)
                return undoing.result
            except _Undescribed as missing:
                for number in missing.args:
                    entry, annotation = undoing.changed[number], undoing.earlier[number]
                    new = describe(self._original(entry.file), annotation, entry.before["row"]["filename"])
                    undoing.described[number] = new, entry.before["row"]["created"]

    def forget_old(self) -> bool:
        """Drop one action that is past its time, with the files that only it kept. False if there is none."""
        with self._catalog.connect() as db:
            old = select(undo_log.c.collection, undo_log.c.action)
            found = db.execute(old.where(undo_log.c.created < clock(db) - KEPT_SECONDS).limit(1)).first()
        if found:
            own = undo_log.c.collection == found.collection, undo_log.c.action == found.action
            with self._catalog.write() as db:
                kept = db.scalars(delete(undo_log).where(*own).returning(undo_log.c.file)).all()
                garbage.discard(db, filter(None, kept))
        return bool(found)

    def _original(self, file: str) -> bytes:
        try:
            return b"".join(self._files.blocks(file))
        except FileNotFoundError:
            raise damaged(f"The earlier file ({file})", MISSING, "Copy it from a backup.") from None


class _Undescribed(Exception):
    """Its arguments are the numbers of the references that must be described again."""


class _Undoing:
    """The two steps of an undo's transaction, before and after the `described` references are inserted."""

    def __init__(
        self, db: Connection, owner: Record, action: str, reference: str | None, force: bool
    ) -> None:
        self._wanted, self._force = _entries(owner, action, reference), force
        self._query = select(undo_log).where(*self._wanted)
        self._query = self._query.order_by(undo_log.c.version.desc(), undo_log.c.reference)
        self._entries = list(db.execute(self._query))
        self.changed = {entry.reference: entry for entry in self._entries if entry.before}
        self.earlier = {number: _annotation(db, owner.id, entry) for number, entry in self.changed.items()}
        self.described: dict[int, tuple[NewReference, float]] = {}
        self.result = Undone()

    def prepare(self, change: Change) -> None:
        if list(change.db.execute(self._query)) != self._entries:
            raise Conflict("This action went on, or was undone, meanwhile. Try again.")
        now = change.rows(references, (entry.reference for entry in self._entries))
        if not self._force:
            _require_unchanged(self._entries, now)
        made = [number for number in now if number not in self.changed]
        change.remove([row for number, row in now.items() if number in made or number in self.described])
        change.row.edits += len(made)
        left = {number: entry for number, entry in self.changed.items() if number not in self.described}
        # Where only words changed, the descriptors stay, and so does what a model has learnt of them.
        missing = [number for number, entry in left.items() if not _has_same_file(entry, now.get(number))]
        if missing := missing or [n for n in left if not amend(change, now[n], self.earlier[n])]:
            raise _Undescribed(*missing)
        for number in self.described:
            require_free(change, self.earlier[number].external_id, number)
        named = partial(lookups.reference_id, change.row.salt)
        self.result = Undone(removed=list(map(named, made)), restored=list(map(named, self.changed)))

    def finish(self, change: Change) -> None:
        for number, row in change.rows(references, self.changed).items():
            before = self.changed[number].before
            # A label that came back has a new id. The action before this one must still know its work.
            own = undo_log.c.collection == change.id, undo_log.c.reference == number
            previous = update(undo_log).where(*own, undo_log.c.after == before["state"])
            change.db.execute(previous, {"after": state(row)})
            if before["learned"]:
                _mark_as_learned(change, row, before["learned"])
        change.db.execute(delete(undo_log).where(*self._wanted))
        change.discard(entry.file for entry in self.changed.values())


def _has_same_file(entry: Record, row: Record | None) -> bool:
    was = entry.before["row"]
    same = row and (row.original, row.filename) == (was["original"], was["filename"])
    return bool(same) and not entry.before["learned"]


def _mark_as_learned(change: Change, row: Record, origin: dict[str, Any]) -> None:
    """Tie it again to the region that it was learned from. Without that region it cannot stay."""
    change.delete(struck, [{"reference": row.id}])
    parents = change.rows(references, [origin["parent"]])
    for region in lookups.live_regions(change.db, change.id, parents.values()):
        if [region.x, region.y, region.width, region.height] == origin["parent_box"]:
            kept = {column.name: origin[column.name] for column in learned.c}
            anew = {"region": row.first_region, "parent_region": region.id, "version": change.version}
            change.insert(learned, [kept | anew | {"fingerprint": bytes.fromhex(origin["fingerprint"])}])
            # It takes the label and the metadata that its parent has by now.
            change.parents.setdefault(region.reference, parents[region.reference].original)
            return
    change.remove([row])


def _entries(owner: Record, action: str, reference: str | None) -> list[ColumnElement[bool]]:
    wanted = [undo_log.c.collection == owner.id, undo_log.c.action == action]
    if reference is not None:
        wanted.append(undo_log.c.reference == lookups.reference_number(owner.salt, reference))
    return wanted


def _annotation(db: Connection, collection: int, entry: Record) -> Annotation:
    """The earlier annotation under its labels' names of today, so that a later rename or merge stands."""

    def name_of(id: int, last_known: str) -> str:
        label = db.execute(select(labels).where(labels.c.collection == collection, labels.c.id == id)).one()
        return name_of(label.merged_into, last_known) if label.merged_into else label.name or last_known

    names = {id: name_of(id, name) for id, name in entry.before["names"]}
    return annotations.unpack(entry.before["row"]["annotation"], names)


def _require_unchanged(entries: list[Record], now: dict[int, Record]) -> None:
    for entry in entries:
        row = now.get(entry.reference)
        # A reference that the action made, and that has gone since, is as it was before.
        if state(row) != entry.after and (row or entry.before):
            shown = row._asdict() if row else entry.before["row"]
            raise Conflict(
                f"The reference {shown['external_id'] or shown['filename'] or shown['id']!r} was changed "
                "after this action, and undoing would lose that change. Undo the later change first, "
                "or send force=true."
            )
