"""Queries that several parts of the store share."""

import re
import secrets
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, bindparam, select

from index_store.catalog import annotations
from index_store.catalog.connections import Record, chunks
from index_store.catalog.schema import (
    channels,
    collections,
    files,
    labels,
    reference_metadata,
    references,
    regions,
    segments,
)
from insignia.errors import Conflict, NotFound
from insignia.filters import indexed, indexed_key, name_regex
from insignia.models import DEFAULT_THRESHOLD, Annotation
from insignia.models.common import appearance

_BY_NAME = select(collections).where(collections.c.name == bindparam("name"))
_BY_ID = select(collections).where(collections.c.id == bindparam("id"), collections.c.name.is_not(None))


def collection(db: Connection, which: str | int, *, lock: bool = False) -> Record:
    """By name, or by id where a collection made later under the same name must not be taken for it.

    With `lock`, other writes to it wait until this transaction ends.
    """
    if isinstance(which, int):
        if row := db.execute(_BY_ID.with_for_update() if lock else _BY_ID, {"id": which}).first():
            return row
        raise NotFound("The collection was deleted meanwhile.")
    if row := db.execute(_BY_NAME.with_for_update() if lock else _BY_NAME, {"name": which}).first():
        return row
    raise no_collection(which)


def no_collection(name: str) -> NotFound:
    return NotFound(
        f"There is no collection named {name[:80]!r}. Teaching a reference creates one, "
        "and GET /v1/collections lists them."
    )


def threshold(owner: Record) -> float:
    return DEFAULT_THRESHOLD if owner.threshold is None else float(owner.threshold)


def named(column: Column[str], patterns: Iterable[str] | None) -> list[ColumnElement[bool]]:
    """The condition that a collection's name matches one of the patterns, if any are given."""
    return [] if patterns is None else [column.regexp_match(name_regex(patterns))]


def among(
    db: Connection, query: Select[*tuple[Any, ...]], column: Column[Any], values: Iterable[Any]
) -> Iterator[Record]:
    """The rows of `query` whose `column` has one of any number of values."""
    for chunk in chunks(sorted(set(values))):
        yield from db.execute(query.where(column.in_(chunk))).all()


def number(text: str) -> int:
    """The row number that an id or a cursor spells; 0, which no row has, if it spells none."""
    return int(text) if re.fullmatch("[1-9][0-9]{0,17}", text) else 0


def reference_id(salt: str, number: int) -> str:
    """The salt keeps an id from naming two things, as in a deleted collection and its namesake.

    A collection's `salt` may list several: in "ab12cd34 120 9f00aa11" the second holds from number 120 on.
    """
    parts = salt.split()
    return f"{parts[2 * bisect_right(parts[1::2], number, key=int)]}-{number}"


def reference_number(salt: str, id: str) -> int:
    """The number in an id of this collection, or else 0."""
    found = number(id.partition("-")[2])
    return found if reference_id(salt, found) == id else 0


def resalted(salt: str, first: int) -> str:
    """With a new salt for the references from number `first` on."""
    parts = ["1", *salt.split()]
    kept = parts[:-2] if int(parts[-2]) == first else parts
    return " ".join([*kept, str(first), secrets.token_hex(4)][1:])


def reference(db: Connection, owner: Record, id: str) -> Record:
    own = references.c.collection == owner.id, references.c.id == reference_number(owner.salt, id)
    if row := db.execute(select(references).where(*own)).first():
        return row
    raise NotFound(f"The collection {owner.name!r} has no reference {id[:80]!r}. It may have been deleted.")


def passing(
    collection: int, filter: Mapping[str, Sequence[str]], reference: ColumnElement[int]
) -> list[ColumnElement[bool]]:
    """Conditions on a column of reference numbers: for each key, the metadata has one of its values."""
    index = reference_metadata.c
    own = select(index.reference).where(index.collection == collection)
    return [
        reference.in_(own.where(index.key == indexed_key(key), index.value.in_([*map(indexed, values)])))
        for key, values in filter.items()
    ]


def region_ids(rows: Iterable[Record]) -> list[int]:
    return [id for row in rows for id in range(row.first_region, row.first_region + row.region_count)]


def live_regions(db: Connection, collection: int, of: Iterable[Record]) -> list[Record]:
    query = select(regions).where(regions.c.collection == collection, regions.c.alive)
    return list(among(db, query, regions.c.id, region_ids(of)))


def label_ids(db: Connection, collection: int, names: Iterable[str]) -> dict[str, int]:
    """For each name the label that has it, or else the oldest that looks the same, if there is one."""
    names = list(names)
    query = select(labels.c.name, labels.c.id).where(labels.c.collection == collection)
    rows = sorted(among(db, query, labels.c.folded, map(folded, names)), key=lambda row: -row.id)
    exact, alike = {row.name: row.id for row in rows}, {appearance(row.name): row.id for row in rows}
    return {name: id for name in names if (id := exact.get(name) or alike.get(appearance(name)))}


def label_names(db: Connection, collection: int, ids: Iterable[int]) -> dict[int, str]:
    query = select(labels.c.name, labels.c.id).where(labels.c.collection == collection)
    return {row.id: row.name for row in among(db, query, labels.c.id, ids)}


def annotations_of(db: Connection, collection: int, rows: list[Record]) -> list[Annotation]:
    names = label_names(db, collection, (id for row in rows for id in annotations.label_ids(row.annotation)))
    return [annotations.unpack(row.annotation, names) for row in rows]


def codebook_file(db: Connection, collection: int, channel: str) -> Record:
    query = select(files).join(channels, channels.c.codebook == files.c.path)
    return db.execute(query.where(channels.c.collection == collection, channels.c.name == channel)).first()


def require_codebook(db: Connection, collection: int, channel: str) -> Record:
    """For descriptors that were hashed a moment ago."""
    if file := codebook_file(db, collection, channel):
        return file
    raise Conflict("The collection was deleted and made anew meanwhile. Try again.")


def segment_rows(db: Connection, collection: int) -> list[Record]:
    """Their rows of the `files` table, with channel and descriptors, smallest first."""
    query = select(files, segments.c.channel, segments.c.descriptors).join(
        segments, segments.c.path == files.c.path
    )
    return list(db.execute(query.where(segments.c.collection == collection).order_by(segments.c.descriptors)))


def members(label_set: str) -> tuple[int, ...]:
    return tuple(map(int, label_set.split()))


def folded(text: str) -> str:
    """The form in which labels are ordered and searched. A NUL would end a pattern; no label folds to "É"."""
    return appearance(text).casefold().replace("\0", "É")
