"""Learned references follow the user's own that they were learned from, in the same transaction."""

from typing import TYPE_CHECKING

from sqlalchemy import select, update

from index_store.catalog import annotations, lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import learned, references, regions

if TYPE_CHECKING:
    from index_store.write.change import Change


def follow(change: "Change") -> None:
    """Give them the label and the metadata that their parent has now, or remove them with its region."""
    db = change.db
    query = select(learned).where(learned.c.collection == change.id)
    if not (children := list(lookups.among(db, query, learned.c.parent, change.parents))):
        return
    rows = change.rows(references, (number for each in children for number in (each.reference, each.parent)))
    earlier = change.rows(regions, (each.parent_region for each in children))
    live = lookups.live_regions(db, change.id, [rows[id] for id in rows.keys() & change.parents.keys()])
    by_place = {_place(region): region for region in live}
    sets = change.members(live)

    def heir(child: Record) -> Record:
        """The live region that has the pixels of the one that it was learned from."""
        region, parent = earlier.get(child.parent_region), rows.get(child.parent)
        if region and parent and (region.alive or change.parents[child.parent] == parent.original):
            return by_place.get(_place(region))
        return None

    orphans = []
    for child in children:
        row, region = rows[child.reference], heir(child)
        labels = sets[region.label_set] if region else ()
        relabelled = set(labels) != annotations.label_ids(row.annotation)
        if len(labels) != 1 or (relabelled and change.is_trained_on(child.region)):
            orphans.append(row)
            continue
        boxes = [box | {"label": labels[0]} for box in row.annotation["boxes"]]
        packed = row.annotation | {"boxes": boxes, "metadata": rows[child.parent].annotation["metadata"]}
        if packed != row.annotation:
            change.amend(row, packed, {child.region: labels} if relabelled else {})
        if region.id != child.parent_region:
            own = learned.c.collection == change.id, learned.c.reference == child.reference
            db.execute(update(learned).where(*own), {"parent_region": region.id, "version": change.version})
    change.remove(orphans)


def _place(region: Record) -> tuple[float, ...]:
    return region.reference, region.x, region.y, region.width, region.height
