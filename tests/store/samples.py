"""Made-up references, and a store's whole content as plain values."""

import zlib
from collections import defaultdict

import numpy as np

from index_store.admin.checking import check
from index_store.ann.entries import Entries
from index_store.records import NewReference, NewRegion
from insignia.models import Annotation, LabelledBox
from tests.store.places import collect, let_time_pass
from worker.features import codebook_path

CHANNELS = ("first", "second")
CODEBOOK = codebook_path("sift")
WRITE_BUFFER = 100  # what tests set `write_buffer.FULL` to


def create(store, name="things"):
    store.collections.ensure(name)
    for channel in CHANNELS:
        store.codebooks.get(name, channel, CODEBOOK)


def reference(seed, labels=("a",), boxed=(), size=10, metadata=None):
    """One region for each of `boxed`, and one for `labels`; with neither it is a counter-example.

    Each region has `size` descriptors in the first channel and half as many in the second.
    """
    boxes = [LabelledBox(label=label, x=x, y=0, width=5, height=5) for x, label in enumerate(boxed)]
    annotation = Annotation(
        labels=list(labels), boxes=boxes, background=not (labels or boxed), metadata=metadata or {}
    )
    regions = [NewRegion((box.label,), (box.x, 0, 5, 5), b"template %d" % seed) for box in boxes]
    if labels or not boxed:
        regions.append(NewRegion(tuple(labels), (0, 0, 64, 48), b"template %d" % seed))
    rng = np.random.default_rng(seed)
    entries = {c: _entries(rng, len(regions), size // n) for n, c in enumerate(CHANNELS, 1)}
    return NewReference(b"file %d" % seed, "image/png", f"{seed}.png", 64, 48, annotation, regions, entries)


def _entries(rng, regions, size):
    count = regions * size
    return Entries(
        rng.integers(0, 4096, count, np.uint32),
        rng.integers(0, 2**63, (count, 2), np.uint64),
        rng.integers(0, 256, (count, 2), np.uint8),
        np.arange(count, dtype=np.uint32) % regions,
        rng.integers(0, 2**32, count, np.uint32),
    )


def teach(store, *arguments, name="things", **options):
    return store.adder.add(name, [reference(*arguments, **options)])[0][0].id


def codes(channel, entries):
    """For each region, a set that tells its descriptors from any others."""
    found = defaultdict(set)
    columns = (entries.region, entries.bucket, entries.pose, entries.bits, entries.correction)
    for region, bucket, pose, bits, correction in zip(*columns, strict=True):
        found[int(region)].add(
            (channel, int(pose), int(bucket), zlib.crc32(bits.tobytes() + correction.tobytes()))
        )
    return found


def indexed(snapshot):
    """For each reference, its regions as a reader sees them: box -> (labels, template, descriptors)."""
    descriptors, total = defaultdict(set), 0
    for channel in CHANNELS:
        batches = list(snapshot.entries(channel))
        assert sum(map(len, batches)) == snapshot.size(channel)
        total += snapshot.size(channel)
        for region, found in codes(channel, Entries.concatenate(batches)).items():
            descriptors[region] |= found
    assert sum(map(len, descriptors.values())) == total, "a descriptor is indexed twice"
    regions, seen = snapshot.regions, defaultdict(dict)
    alive = np.flatnonzero(regions.alive).tolist()
    assert (regions.dead == ~regions.alive).all()
    for region, template in zip(alive, snapshot.templates(alive), strict=True):
        assert regions.descriptors[region] == len(descriptors[region])
        labels = {snapshot.label_name(label) for label in snapshot.labels_of(region)}
        place = tuple(regions.box[region].tolist())
        seen[snapshot.reference_id(regions.reference[region])][place] = labels, template, descriptors[region]
    return dict(seen)


def content(store):
    """Everything that a user could tell, but for times."""
    found = {"jobs": [(job.kind, job.status) for job in store.jobs.page().items]}
    for collection in store.collections.page():
        name, snapshot = collection.name, store.snapshot(collection.name)
        listed = store.references.page(name).items
        found[name] = {
            "counts": (collection.references, collection.labels, collection.descriptors),
            "references": [
                (r.model_dump(exclude={"created_at"}), store.references.original(name, r.id)) for r in listed
            ],
            "labels": store.labels.page(name).items,
            "index": indexed(snapshot),
            "model": snapshot.model and (snapshot.model.meta, snapshot.model.arrays["weights"].tolist()),
        }
    return found


def train(store, mark, name="things"):
    snapshot = store.snapshot(name)
    ids = [int(label.id) for label in store.labels.page(name).items]
    store.models.save(name, snapshot, {"mark": mark}, {"weights": np.full(3, mark)}, ids)


def halved(snapshot):
    """Batches for `replace_entries` that keep the descriptors with an even pose."""
    return [{c: batch.take(batch.pose % 2 == 0)} for c in CHANNELS for batch in snapshot.entries(c)]


def assert_clean(store):
    report = check(store)
    assert (report.problems, report.orphans) == ([], [])
    return report


def assert_tidy(store):
    """Clean, and after upkeep no file is left that nothing uses."""
    assert_clean(store)
    let_time_pass(store)
    store.settle()
    collect(store)
    assert len(list(store.files.stored())) == assert_clean(store).files
    assert not list((store.root / "staging").glob("*/*"))


def flip(path, at=-1):
    data = bytearray(path.read_bytes())
    data[at] ^= 0xFF
    with path.open("r+b") as file:
        file.write(data)
