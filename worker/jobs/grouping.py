"""The `group` job: puts the history's doubtful and unrecognised photos of one thing into one group.

A photo is described and linked to the others once, and keeps its links. The groups are made anew each time.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from index_store.ann.codebook import Codebook
from index_store.catalog.connections import chunks
from index_store.store import Store
from insignia.errors import FILE_REFUSALS, NotFound
from worker import features
from worker.jobs.linking import Box, Index, Photo, describe
from worker.options import Options

if TYPE_CHECKING:
    from worker.jobs.runner import RunningJob

MOST_PHOTOS = 2000  # The newest. Older ones keep the group that they have.
_BATCH = 64
_SHARE_OF_BEST = 0.6
_ENOUGH_INLIERS = 200  # More count for no more, or two copies of a photo would shut every other view out.


def run(store: Store, options: Options, job: "RunningJob") -> dict[str, Any]:
    name, codebook = job.collection, Codebook.load(features.codebook_path("sift"))
    photos, new, stored = list[Photo](), list[int](), {}
    for row in store.history.waiting(name, MOST_PHOTOS):
        new += [] if row.features else [len(photos)]
        photos.append(Photo.from_bytes(row.id, row.features, codebook) if row.features else Photo(row.id))
        stored[row.id] = row.group_id, row.box
    for done, batch in enumerate(chunks(new, _BATCH)):
        vectors = {}
        for count, at in enumerate(batch, done * _BATCH):
            job.report(count / len(new), "Comparing photos")
            with suppress(NotFound, *FILE_REFUSALS):
                data, _ = store.history.file(name, photos[at].id)
                vectors[at] = describe(photos[at], data, codebook, options.max_pixels)
        index = Index(photos, codebook)
        for at, own in vectors.items():
            photos[at].links = [] if own is None else list(index.links(at, own))
        described = {photos[at].id: photos[at].to_bytes(codebook) for at in batch}
        store.history.set_features(name, described, job.parameters["most_bytes"])
    found = groups(photos)
    changed = {id: group for id, group in found.items() if group != stored[id]}
    store.history.set_groups(name, changed, before=min(found, default=""))
    return {"compared": len(new), "groups": len({group for group, _ in found.values()})}


def groups(photos: Sequence[Photo]) -> dict[str, tuple[str, Box | None]]:
    """For each photo the least id in its group, and the box of its strongest link within that group.

    Packs of one range share most of their design, so they are linked too, but more weakly than each is to
    its own kind. So a link joins two photos only if it comes near the best link of both.
    """
    group = {photo.id: photo.id for photo in photos}
    ends = [
        (min(link.inliers, _ENOUGH_INLIERS), own, other, box)
        for photo in photos
        for link in photo.links
        if link.other in group
        for own, other, box in ((photo.id, link.other, link.here), (link.other, photo.id, link.there))
    ]
    ends.sort(key=lambda end: end[0])
    best = {own: inliers for inliers, own, _, _ in ends}

    def root(id: str) -> str:
        while group[id] != id:
            id = group[id]
        return id

    def join(*ids: str) -> None:
        first, second = sorted(map(root, ids))
        group[second] = first

    for inliers, own, other, _ in ends:
        if inliers >= _SHARE_OF_BEST * max(best[own], best[other]):
            join(own, other)
    # A poor photo has only weak links. If they all lead to one group, no look-alike is in sight.
    sizes, reached = Counter(map(root, group)), defaultdict[str, set[str]](set)
    for _, own, other, _ in ends:
        reached[own].add(root(other))
    for own, others in [each for each in reached.items() if sizes[root(each[0])] == 1]:
        if len(others) == 1:
            join(own, *others)
    boxes = {own: box for _, own, other, box in ends if root(own) == root(other)}
    return {id: (root(id), boxes.get(id)) for id in group}
