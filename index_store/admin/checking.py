"""`insignia check`: every byte against its checksum, and every counter against what it counts.

It is safe beside a running service: what looks wrong is looked at again before it is reported.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sqlalchemy import Connection, Table, func, select, union

from index_store.ann.segment import Segment, SegmentError
from index_store.catalog import annotations, garbage, lookups, schema, write_buffer
from index_store.catalog.connections import Record, chunks
from index_store.catalog.schema import collections, files, references
from index_store.errors import Damaged
from index_store.files.file_store import original_damage
from index_store.read.region_log import current_regions
from index_store.store import Store

_BATCH_ROWS = 2**22
_READ_AT_ONCE = 8  # originals: S3 is slow to answer, not to send
_REINDEX = "Run `insignia reindex`."
_REMEDIES = {
    "segments": _REINDEX,
    "codebooks": _REINDEX,
    "regions": "The job worker writes it anew.",
    "models": "Train the collection again.",
    "jobs": "Cancel its job, and start it again.",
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
    if fault := store.catalog.fault():
        return Report([f"{fault}. Restore a backup."])
    with store.catalog.read() as db:
        owners = {
            row.id: row for row in db.execute(select(collections).where(collections.c.name.is_not(None)))
        }
        listed = db.execute(select(files)).all()
        named = union(*(select(column).where(column.is_not(None)) for column in garbage.ORIGINALS))
        originals = db.scalars(named).all()
    report = Report(files=len(listed) + len(originals))
    for done, file in enumerate(listed):
        cause = store.files.damage(file)
        if (cause or file.damage) and (cause := store.scrubber.verify(file)):
            whose = f" (collection {owners[file.collection].name})" if file.collection else ""
            report.problems.append(f"{file.path}{whose}: {cause}. {_REMEDIES[file.path.split('/')[0]]}")
        progress(done / report.files)
    with ThreadPoolExecutor(_READ_AT_ONCE) as pool:
        for done, some in enumerate(chunks(originals, 100)):
            report.problems += filter(None, pool.map(partial(_lost_original, store), some))
            progress((len(listed) + 100 * done) / report.files)
    for id in owners:
        with store.catalog.read() as db:
            owner = db.execute(select(collections).where(collections.c.id == id)).first()
            if owner and owner.name:
                report.problems += (f"collection {owner.name}: {fault}" for fault in _audit(store, db, owner))
    report.orphans = store.files.orphans(
        set(store.files.stored()) - {*originals, *(row.path for row in listed)}
    )
    return report


def remove_orphans(store: Store, report: Report) -> None:
    store.files.orphans(set(report.orphans), remove=True)
    report.orphans = []


def _lost_original(store: Store, name: str) -> str | None:
    def users() -> set[str]:
        def rows(table: Table) -> list[Record]:
            query = select(collections.c.name, collections.c.salt, table.c.id).where(table.c.file == name)
            query = query.where(table.c.collection == collections.c.id, collections.c.name.is_not(None))
            return list(db.execute(query))

        with store.catalog.connect() as db:
            taught = {
                f"reference {lookups.reference_id(salt, id)} in {of}" for of, salt, id in rows(references)
            }
            return taught | {f"query {id} in {of}" for of, _, id in rows(schema.queries)}

    if not original_damage(name, store.files.blocks(name)):
        return None
    # It may have been deleted just now: only a user that was there before and after a look counts.
    before, cause = users(), original_damage(name, store.files.blocks(name))
    if not cause or not (whose := ", ".join(sorted(before & users())[:5])):
        return None
    return f"{name} ({whose}): {cause}. Copy it from a backup, or delete what uses it."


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
    flags = current_regions(store.files, db, owner).alive
    drawn = select(func.count()).where(schema.templates.c.collection == owner.id)
    kept = select(func.coalesce(func.sum(schema.queries.c.size), 0))
    kept = kept.where(schema.queries.c.collection == owner.id)
    agreements = {
        "its count of references": owner.reference_count == len(numbers),
        "its count of labels": owner.label_count == len(named),
        "its counts of references by label": Counter(named) == Counter(label for label, _ in shown),
        "its list of references by label": shown
        == {(row.label, row.reference) for row in rows(schema.reference_labels)},
        "the labels on its regions": on_regions <= shown,
        "its regions": with_regions <= numbers and sorted(alive) == np.flatnonzero(flags).tolist(),
        "its list of learned references": {row.reference for row in rows(schema.learned)} <= numbers,
        "the size of its history": owner.history_bytes == db.scalar(kept),
        "its templates": db.execute(drawn).scalar_one() <= len(alive),
        "its count of descriptors": expected
        == Counter({c.name: c.descriptors for c in rows(schema.channels)}),
    }
    yield from (
        f"the catalog is wrong in {what}. Restore a backup." for what, ok in agreements.items() if not ok
    )

    try:
        found = Counter({channel: len(entries) for channel, entries in write_buffer.read(db, owner).items()})
    except Damaged:
        yield f"its write buffer's checksum is wrong. {_REINDEX}"
        return
    for row in lookups.segment_rows(db, owner.id):
        if row.damage or (local := store.files.fetch(row).result()).cause:
            return  # reported above, or merged away just now
        try:
            regions = Segment.open(local.path).owners[:, 0]
        except (SegmentError, FileNotFoundError):
            return
        for start in range(0, len(regions), _BATCH_ROWS):
            found[row.channel] += int(flags.take(regions[start : start + _BATCH_ROWS], mode="clip").sum())
    if found != expected:
        yield f"its index has {found.total():,} live descriptors in place of {expected.total():,}. {_REINDEX}"
