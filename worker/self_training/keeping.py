"""Keeping those finds that add something, up to a number for each label."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from index_store.records import NewReference, Origin
from index_store.store import Snapshot, Store
from insignia.errors import FILE_REFUSALS
from insignia.models import Annotation
from worker.options import Options
from worker.self_training import crops
from worker.self_training.finding import Find
from worker.self_training.parameters import PARAMETERS as P
from worker.teaching import reference
from worker.verification import template


def counts(snapshot: Snapshot) -> Counter[int]:
    """How many learned references each label has."""
    return Counter(label for region in snapshot.regions.parents for label in snapshot.labels_of(region))


def novel(store: Store, snapshot: Snapshot, finds: list[Find]) -> list[Find]:
    """The surest first, without those that were struck out or that repeat a view which is known."""
    kept, had = [], counts(snapshot)
    finds = [find for find in finds if had[find.label] < P.max_per_label]
    if not finds:
        return []
    places, looks, limits = defaultdict(list), [], []

    def note(photo: str, fingerprint: bytes, limit: float) -> None:
        places[photo].append(fingerprint)
        looks.append(crops.look(fingerprint))
        limits.append(limit)

    for photo, fingerprint, struck in store.learned.fingerprints(
        snapshot.name, {find.label for find in finds}
    ):
        note(photo, fingerprint, P.max_likeness_to_struck if struck else P.max_likeness)
    for own in template.read(snapshot, {find.parent for find in finds}).values():
        note("", crops.thumbnail(own.pixels), P.max_likeness)
    for find in sorted(finds, key=lambda each: -each.score):
        same_photo = (crops.overlap(find.crop.place, crops.place(each)) for each in places[find.photo])
        if had[find.label] >= P.max_per_label or max(same_photo, default=0) > P.rival_overlap:
            continue
        if not looks or (np.array(looks) @ crops.look(find.crop.fingerprint) < limits).all():
            kept.append(find)
            had[find.label] += 1
            note(find.photo, find.crop.fingerprint, P.max_likeness)
    return kept


def describe(store: Store, options: Options, snapshot: Snapshot, job: str, find: Find) -> NewReference | None:
    """None if the crop has nothing to learn from. The store gives it its parent's metadata."""
    label, own = snapshot.label_name(find.label), template.read(snapshot, [find.parent]).get(find.parent)
    if not (label and own):
        return None
    annotation = Annotation(boxes=[find.crop.box(label)])
    try:
        new = reference.describe(
            store, options, snapshot.name, crops.file(find.crop, own), annotation, find.filename
        )
    except FILE_REFUSALS:
        return None
    parent = int(snapshot.regions.reference[find.parent])
    return replace(
        new, origin=Origin(job, parent, find.parent, find.score, find.photo, find.crop.fingerprint)
    )
