"""`insignia check`: every byte against its checksum, and every counter against what it counts.

It is safe beside a running service: what looks wrong is looked at again before it is reported.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection, func, select

from index_store.ann.segment import Segment, SegmentError
from index_store.catalog import annotations, lookups, schema, tail
from index_store.catalog.connections import FILE_NAME, Record
from index_store.catalog.schema import collections, files, garbage, references
from index_store.errors import Damaged
from index_store.files.file_store import damage, original_damage
from index_store.read.region_log import current_regions
from index_store.store import Store
from index_store.write.compaction import segment_rows
from index_store.write.core import unused

_BATCH_ROWS = 2**22
_REINDEX = "Run `insignia reindex`."
_REMEDIES = {
    "segments": _REINDEX,
    "codebooks": _REINDEX,
    "regions": "The job worker writes it anew.",
    "models": "Train the collection again.",
    "jobs": "Cancel its import, and start it again.",
}


@dataclass
class Report:
    """Orphans are files that the catalog does not know. They waste space, and do no other harm."""

    problems: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    files: int = 0

    @property
    def clean(self) -> bool:
        return not (self.problems or self.orphans)


def check(store: Store, progress: Callable[[float], object] = lambda _: None) -> Report:
    with store.catalog.read() as db:
        if (verdict := db.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()) != "ok":
            return Report([f"{FILE_NAME}: {' '.join(verdict.split())}. Restore a backup."])
        owners = {
            row.id: row for row in db.execute(select(collections).where(collections.c.name.is_not(None)))
        }
        listed = db.execute(select(files)).all()
        originals = db.scalars(select(references.c.original).distinct()).all()
    report = Report(files=len(listed) + len(originals))
    for done, file in enumerate(listed):
        cause = damage(store.root / file.path, file.size, file.checksum)
        if (cause or file.damage) and (cause := store.verify(file)):
            whose = f" (collection {owners[file.collection].name})" if file.collection else ""
            report.problems.append(f"{file.path}{whose}: {cause}. {_REMEDIES[file.path.split('/')[0]]}")
        progress(done / report.files)
    for done, name in enumerate(originals, len(listed)):
        if original_damage(store.root, name):
            report.problems += _lost_original(store, name)
        progress(done / report.files)
    for id in owners:
        with store.catalog.read() as db:
            owner = db.execute(select(collections).where(collections.c.id == id)).first()
            if owner and owner.name:
                report.problems += (f"collection {owner.name}: {fault}" for fault in _audit(store, db, owner))
    report.orphans = _orphans(store, set(store.files.stored()) - {*originals, *(row.path for row in listed)})
    return report


def remove_orphans(store: Store, report: Report) -> None:
    with store.catalog.exclusive(), store.catalog.connect() as db:
        store.files.remove(unused(db, report.orphans))
    report.orphans = []


def _orphans(store: Store, suspects: set[str]) -> list[str]:
    # In this order, and with the writers out, a file cannot slip from one list to another unseen.
    with store.catalog.exclusive(), store.catalog.connect() as db:
        suspects = unused(db, suspects - store.files.under_way())
        suspects -= {row.path for row in lookups.among(db, select(garbage), garbage.c.path, suspects)}
        return sorted(name for name in suspects if (store.root / name).exists())


def _lost_original(store: Store, name: str) -> list[str]:
    query = (
        select(collections.c.name, collections.c.salt, references.c.id)
        .join(references, references.c.collection == collections.c.id)
        .where(references.c.original == name, collections.c.name.is_not(None))
    )
    with store.catalog.exclusive(), store.catalog.connect() as db:
        users = [
            f"{lookups.reference_id(row.salt, row.id)} in {row.name}" for row in db.execute(query.limit(5))
        ]
        if not users or not (cause := original_damage(store.root, name)):
            return []
    return [
        f"{name} (reference {', '.join(users)}): {cause}. Copy it from a backup, or delete the reference."
    ]


def _audit(store: Store, db: Connection, owner: Record) -> Iterator[str]:
    """Count everything anew, from the rows of references and regions."""

    def rows(table: Record) -> Iterator[Record]:
        return iter(db.execute(select(table).where(table.c.collection == owner.id)))

    shown, numbers = set[tuple[int, int]](), set()
    for row in rows(references):
        numbers.add(row.id)
        shown.update((label, row.id) for label in annotations.label_ids(row.annotation))
    named = {row.id: row.reference_count for row in rows(schema.labels) if row.name}
    sets = {row.id: lookups.members(row.members) for row in rows(schema.label_sets)}
    expected, alive, on_regions, with_regions = Counter[str](), [], set[tuple[int, int]](), set()
    for row in filter(lambda row: row.alive, rows(schema.regions)):
        expected.update(row.counts)
        alive.append(row.id)
        with_regions.add(row.reference)
        on_regions.update((label, row.reference) for label in sets[row.label_set])
    flags = current_regions(store.root, db, owner).alive
    sketched = select(func.count()).where(schema.sketches.c.collection == owner.id)
    agreements = {
        "its count of references": owner.reference_count == len(numbers),
        "its count of labels": owner.label_count == len(named),
        "its counts of references by label": named == Counter(label for label, _ in shown),
        "its list of references by label": shown
        == {(row.label, row.reference) for row in rows(schema.reference_labels)},
        "the labels on its regions": on_regions <= shown,
        "its regions": with_regions <= numbers and sorted(alive) == np.flatnonzero(flags).tolist(),
        "its sketches": db.execute(sketched).scalar_one() <= len(alive),
        "its count of descriptors": expected
        == Counter({c.name: c.descriptors for c in rows(schema.channels)}),
    }
    yield from (
        f"the catalog is wrong in {what}. Restore a backup." for what, ok in agreements.items() if not ok
    )

    try:
        found = Counter({channel: len(entries) for channel, entries in tail.read(db, owner).items()})
    except Damaged:
        yield f"its tail's checksum is wrong. {_REINDEX}"
        return
    for row in segment_rows(db, owner.id):
        try:
            regions = Segment.open(store.root / row.path).owners[:, 0]
        except (SegmentError, FileNotFoundError):
            return  # reported above, or merged away just now
        if row.damage:
            return
        for start in range(0, len(regions), _BATCH_ROWS):
            found[row.channel] += int(flags.take(regions[start : start + _BATCH_ROWS], mode="clip").sum())
    if found != expected:
        yield f"its index has {found.total():,} live descriptors in place of {expected.total():,}. {_REINDEX}"
