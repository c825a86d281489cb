"""Warnings for whoever teaches a reference: it is weak, or it looks like another label's."""

import numpy as np
from sqlalchemy import select

from index_store.catalog import schema
from index_store.records import NewRegion
from index_store.store import Snapshot
from worker import matching, strategies
from worker.features.base import Features, Scheme
from worker.strategies.base import Description

_SAMPLE = 96  # features that are looked up: few, so that teaching stays quick in a large index
_REGIONS = 4  # of one reference that are looked up


def _copied_region(snapshot: Snapshot, scheme: Scheme, description: Description) -> int | None:
    rows = np.linspace(0, len(description.frames) - 1, min(_SAMPLE, len(description.frames))).astype(np.intp)
    sample = Features(description.frames, description.descriptors).take(rows)
    matches = matching.match(snapshot, sample, scheme.channels[0], quality=0.3)
    return strategies.of(scheme).copied_region(snapshot, matches)


def _name(snapshot: Snapshot, number: int) -> str:
    """As its user knows a reference: by their own id, or by its file."""
    table = schema.references.c
    query = select(table.external_id, table.filename).where(
        table.collection == snapshot.basis.collection, table.id == number
    )
    with snapshot.catalog.connect() as db:
        name = next(filter(None, db.execute(query).first() or ()), None)
    return f"'{name}'" if name else f"reference {snapshot.reference_id(number)}"


def warnings(
    snapshot: Snapshot, scheme: Scheme, regions: list[NewRegion], descriptions: list[Description]
) -> list[str]:
    """`snapshot` is from before the reference was added."""
    messages = []
    for ordinal, (region, description) in enumerate(zip(regions, descriptions, strict=True)):
        name = ", ".join(f"'{label}'" for label in region.labels) or "the counter-example"
        if weakness := strategies.of(scheme).weakness(name, len(description.frames)):
            messages.append(weakness)
        elif ordinal < _REGIONS and (copied := _copied_region(snapshot, scheme, description)) is not None:
            others = [snapshot.label_name(label) for label in snapshot.labels_of(copied)]
            if set(others) != set(region.labels) and not set(others) & set(region.labels):
                reference = _name(snapshot, int(snapshot.regions.reference[copied]))
                shown = ", ".join(f"'{other}'" for other in others) or "a counter-example"
                messages.append(
                    f"Near copy: {name} looks like {reference}, which was taught as {shown}. "
                    "The two may be confused: check the labels, or teach only the parts that differ."
                )
    return list(dict.fromkeys(messages))
