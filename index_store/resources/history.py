"""The queries that a collection keeps, and what their reviews say. A query's file is stored as an original.

A reviewed query is the user's test set, so neither its age nor a full history removes it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, delete, insert, select, update

from index_store.catalog import garbage, lookups
from index_store.catalog.connections import Record, chunks
from index_store.catalog.schema import collections, labels, queries, reference_labels, references
from index_store.errors import damaged
from index_store.files.file_store import MISSING, original_name
from index_store.write.writer import Writer
from insignia.errors import NotFound
from insignia.models import Page, PastQuery, QueryDetail, QueryGroup, QueryGroups, QueryStatus, Review

DAY = 24 * 3600
_AT_ONCE = 1000
_SHOWN_OF_A_GROUP = 100
_ROW = select(*(column for column in queries.c if column is not queries.c.features))
_REVIEWED = queries.c.status == "reviewed"
_WAITING = queries.c.status.in_(("doubtful", "unrecognized"))


@dataclass(frozen=True)
class NewQuery:
    """`answer` has the recognition, its guess, and the request's filter and region, as JSON."""

    id: str
    time: float
    key: str
    status: QueryStatus
    media_type: str
    answer: dict[str, Any]
    size: int
    data: bytes


class History:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def add(self, collection: int, new: Sequence[NewQuery], most_bytes: int) -> None:
        """The oldest queries make room."""
        self._files.require_room(sum(each.size for each in new))
        with self._files.stage() as stage:
            files = [stage.add_original(original_name(each.data), each.data) for each in new]
            stage.secure()
            with self._locked(collection) as (db, owner):
                if not owner.history_days:
                    return
                stage.move_in(db, files)
                for each, file in zip(new, files, strict=True):
                    row = {name: value for name, value in vars(each).items() if name != "data"}
                    # Undoing a review brings this status back.
                    row["answer"] = each.answer | {"status": each.status}
                    db.execute(insert(queries), row | {"collection": collection, "file": file})
                _grow(db, owner, sum(each.size for each in new), most_bytes)

    def page(
        self, name: str, *, status: QueryStatus | None = None, after: str | None = None, limit: int = 100
    ) -> Page[PastQuery]:
        """Newest first."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            query = _ROW.where(_kept(owner)).order_by(queries.c.id.desc()).limit(limit + 1)
            query = query.where(queries.c.status == status) if status else query
            rows = db.execute(query.where(queries.c.id < after) if after else query).all()
            items = [PastQuery(**_shown(db, row)) for row in rows[:limit]]
        return Page(items=items, next=items[-1].id if rows[limit:] else None)

    def get(self, name: str, id: str) -> QueryDetail:
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            row = _find(db, owner, id)
            fields = _shown(db, row)
            testable = bool(row.review) and _is_testable(
                db, row, fields["labels"], _taught_from(db, owner, row)
            )
        asked = {name: row.answer[name] for name in ("filter", "region")}
        return QueryDetail(**fields, **asked, answer=row.answer["recognition"], testable=testable)

    def taught_from(self, name: str, id: str) -> list[str]:
        """The references that would flatter a test on this query."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            numbers = _taught_from(db, owner, _find(db, owner, id))
        return [lookups.reference_id(owner.salt, number) for number in numbers]

    def ids(self, name: str) -> list[str]:
        """Of the queries that are not reviewed, oldest first."""
        with self._catalog.read() as db:
            query = select(queries.c.id).where(_kept(lookups.collection(db, name)), ~_REVIEWED)
            return list(db.scalars(query.order_by(queries.c.id)))

    def file(self, name: str, id: str) -> tuple[bytes, str]:
        """The bytes that were sent, and their media type."""

        def look_up() -> Record:
            with self._catalog.read() as db:
                return _find(db, lookups.collection(db, name), id)

        row = look_up()
        try:
            return b"".join(self._files.blocks(row.file)), row.media_type
        except FileNotFoundError:
            look_up()  # It may have been forgotten just now.
            raise damaged(f"The file of the query {id}", MISSING, "Delete the query.") from None

    def set_review(self, name: str, id: str, review: Review | None, reference: str | None) -> str | None:
        """Replace or remove its review. Gives the reference that the earlier one taught, if any."""
        with self._locked(name) as (db, owner):
            row = _find(db, owner, id)
            values: dict[str, Any] = {"status": row.answer["status"], "review": None}
            if review:
                ids = lookups.label_ids(db, owner.id, _named(review))
                values = {"status": "reviewed", "review": {"said": review.model_dump(), "label_ids": ids}}
            db.execute(update(queries).where(_these(owner, [id])).values(reference=reference, **values))
        earlier: str | None = row.reference
        return earlier

    def delete(self, name: str, id: str) -> None:
        """What was taught from it stays."""

        def commit() -> None:
            with self._locked(name) as (db, owner):
                _remove(db, owner, [_find(db, owner, id)])

        self._catalog.even_if_full(commit)

    def expire(self) -> bool:
        """Remove some queries that are past their collection's days. False if there is nothing to do."""
        with self._catalog.connect() as db:
            keeping = select(collections).where(
                collections.c.history_bytes > 0, collections.c.name.is_not(None)
            )
            due = [each.id for each in db.execute(keeping).all() if db.execute(_expired(each)).first()]

        def commit() -> None:
            for id in due:
                with self._locked(id) as (db, owner):
                    _remove(db, owner, db.execute(_expired(owner)).all())

        self._catalog.even_if_full(commit)
        return bool(due)

    def groups(self, name: str, *, after: str | None = None, limit: int = 100) -> QueryGroups:
        """The doubtful and the unrecognised, the largest group first, and then the newest."""
        start = lookups.number(after or "")
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            query = select(queries.c.id, queries.c.group_id).where(_kept(owner), _WAITING)
            waiting = db.execute(query.order_by(queries.c.id.desc())).all()
            members = defaultdict[str, list[str]](list)
            for id, group in waiting:
                members[group or id].append(id)
            ranked, items = sorted(members.values(), key=len, reverse=True), []
            for ids in ranked[start : start + limit]:
                rows = db.execute(
                    _ROW.where(_these(owner, ids[:_SHOWN_OF_A_GROUP])).order_by(queries.c.id.desc())
                )
                items.append(
                    QueryGroup(size=len(ids), queries=[PastQuery(**_shown(db, row)) for row in rows.all()])
                )
        return QueryGroups(
            items=items,
            next=str(start + limit) if ranked[start + limit :] else None,
            waiting=len(waiting),
            ungrouped=sum(group is None for _, group in waiting),
        )

    def waiting(self, name: str, limit: int) -> list[Record]:
        """The id, group and features of the newest queries that wait for a review."""
        columns = queries.c.id, queries.c.group_id, queries.c.features, queries.c.box
        with self._catalog.read() as db:
            query = select(*columns).where(_kept(lookups.collection(db, name)), _WAITING)
            return list(db.execute(query.order_by(queries.c.id.desc()).limit(limit)))

    def set_features(self, name: str, features: Mapping[str, bytes], most_bytes: int) -> None:
        with self._locked(name) as (db, owner):
            gain = 0
            for id, data in features.items():
                lacking = update(queries).where(_these(owner, [id]), queries.c.features.is_(None))
                changed = db.execute(lacking.values(features=data, size=queries.c.size + len(data)))
                gain += changed.rowcount * len(data)
            _grow(db, owner, gain, most_bytes)

    def set_groups(self, name: str, groups: Mapping[str, tuple[str, Any]], before: str) -> None:
        """Give queries their group and their box. One with an id `before` this and no group stays alone."""
        with self._locked(name) as (db, owner):
            for id, (group, box) in groups.items():
                db.execute(update(queries).where(_these(owner, [id])).values(group_id=group, box=box))
            older = _kept(owner), _WAITING, queries.c.id < before, queries.c.group_id.is_(None)
            db.execute(update(queries).where(*older).values(group_id=queries.c.id))

    @contextmanager
    def _locked(self, collection: str | int) -> Iterator[tuple[Connection, Record]]:
        """A write that leaves the collection's version alone, since no reader follows the history."""
        with self._catalog.write() as db:
            yield db, lookups.collection(db, collection, lock=True)
            self._catalog.check_fences(db)
        self._writer.tidy()


def _these(owner: Record, ids: Iterable[str]) -> ColumnElement[bool]:
    return and_(queries.c.collection == owner.id, queries.c.id.in_(ids))


def _kept(owner: Record) -> ColumnElement[bool]:
    """A query is gone for readers as soon as its days are over, whenever upkeep gets to it."""
    recent = (queries.c.time > time.time() - owner.history_days * DAY) & bool(owner.history_days)
    return and_(queries.c.collection == owner.id, _REVIEWED | recent)


def _oldest(owner: Record) -> Select[Any]:
    query = select(queries.c.id, queries.c.file, queries.c.size).where(queries.c.collection == owner.id)
    return query.where(~_REVIEWED).order_by(queries.c.id).limit(_AT_ONCE)


def _expired(owner: Record) -> Select[Any]:
    return _oldest(owner).where(~_kept(owner))


def _find(db: Connection, owner: Record, id: str) -> Record:
    if row := db.execute(_ROW.where(_kept(owner), queries.c.id == id)).first():
        return row
    raise NotFound(f"The collection {owner.name!r} has no query {id[:80]!r}. It may have been forgotten.")


def _count(db: Connection, owner: Record, gain: int) -> None:
    total = collections.c.history_bytes + gain
    db.execute(update(collections).where(collections.c.id == owner.id).values(history_bytes=total))


def _grow(db: Connection, owner: Record, gain: int, most_bytes: int) -> None:
    _count(db, owner, gain)
    excess = owner.history_bytes + gain - most_bytes
    while excess > 0 and (oldest := db.execute(_oldest(owner)).all()):
        leaving = []
        for row in oldest:
            if excess > 0:
                leaving.append(row)
                excess -= row.size
        _remove(db, owner, leaving)


def _remove(db: Connection, owner: Record, rows: Sequence[Record]) -> None:
    for some in chunks(rows):
        db.execute(delete(queries).where(_these(owner, [row.id for row in some])))
    garbage.discard(db, (row.file for row in rows))
    _count(db, owner, -sum(row.size for row in rows))


def _named(review: Review) -> list[str]:
    return list(dict.fromkeys([*review.labels, *(box.label for box in review.boxes if box.label)]))


def _review(db: Connection, row: Record) -> Review:
    """With its labels under the names that they have now, after renames and merges."""
    review, names = Review.model_validate(row.review["said"]), {}
    label = select(labels.c.name, labels.c.merged_into).where(labels.c.collection == row.collection)
    for name, id in row.review["label_ids"].items():
        while id and (now := db.execute(label.where(labels.c.id == id)).first()):
            names[name], id = now.name or name, None if now.name else now.merged_into
    review.labels = [names.get(name, name) for name in review.labels]
    for box in review.boxes:
        box.label = names.get(box.label, box.label)
    return review


def _shown(db: Connection, row: Record) -> dict[str, Any]:
    answer, review = row.answer["recognition"], row.review and _review(db, row)
    return {
        **{name: getattr(row, name) for name in ("id", "time", "status", "box", "reference")},
        "key": row.key or None,
        "labels": _named(review) if review else [each["label"] for each in answer["labels"]],
        "guess": next(iter(answer["labels"]), row.answer["guess"]),
        "width": answer["width"],
        "height": answer["height"],
        "review": review,
    }


def _taught_from(db: Connection, owner: Record, row: Record) -> set[int]:
    """The numbers of the references that have its file, or were taught from its group."""
    same_file = references.c.original == row.file.partition(".")[0], references.c.collection == owner.id
    numbers = set(db.scalars(select(references.c.id).where(*same_file)))
    if row.group_id:
        group = queries.c.collection == owner.id, _REVIEWED, queries.c.group_id == row.group_id
        ids = filter(None, db.scalars(select(queries.c.reference).where(*group)))
        numbers.update(lookups.number(id.partition("-")[2]) for id in ids)
    return numbers


def _is_testable(db: Connection, row: Record, names: list[str], left_out: set[int]) -> bool:
    """Without its only references a label must be missed, which would say nothing of the collection."""
    links = select(reference_labels.c.reference).where(reference_labels.c.collection == row.collection)
    for label in lookups.label_ids(db, row.collection, names).values():
        showing = set(db.scalars(links.where(reference_labels.c.label == label).limit(len(left_out) + 1)))
        if showing and showing <= left_out:
            return False
    return True
