"""Which corrections apply to a request. A filter leaves out only those whose metadata contradicts it."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, select

from index_store.catalog import lookups, schema
from index_store.files.file_store import original_name
from index_store.read.snapshot import Snapshot
from insignia.filters import indexed_key
from insignia.models import Filter

_REFERENCES = schema.references.c


def _uncontradicted(snapshot: Snapshot, filter: Filter) -> list[ColumnElement[bool]]:
    """For each key, a reference has one of its values or does not have the key at all."""
    index, collection = schema.reference_metadata.c, snapshot.basis.collection
    own = select(index.reference).where(index.collection == collection, index.reference == _REFERENCES.id)
    return [
        passes | ~own.where(index.key == indexed_key(key)).exists()
        for key, passes in zip(filter, lookups.passing(collection, filter, _REFERENCES.id), strict=True)
    ]


def counter_examples(snapshot: Snapshot, filter: Filter, references: Iterable[int]) -> list[int]:
    """Those of the references, by number, that count under the filter."""
    query = select(_REFERENCES.id).where(
        _REFERENCES.collection == snapshot.basis.collection, *_uncontradicted(snapshot, filter)
    )
    with snapshot.catalog.connect() as db:
        return [row.id for row in lookups.among(db, query, _REFERENCES.id, references)]


def taught_from(snapshot: Snapshot, file: bytes) -> list[tuple[int, float]]:
    """The regions that were taught from these very bytes, each with the width that its box refers to."""
    query = select(_REFERENCES.first_region, _REFERENCES.region_count, _REFERENCES.width).where(
        _REFERENCES.original == original_name(file),
        _REFERENCES.collection == snapshot.basis.collection,
        *_uncontradicted(snapshot, getattr(snapshot, "filter", {})),
    )
    with snapshot.catalog.connect() as db:
        rows = db.execute(query).all()
    taught = [(region, row.width) for row in rows for region in lookups.region_ids([row])]
    return [each for each in taught if snapshot.basis.has(each[0]) and snapshot.learned(each[0]) is None]
