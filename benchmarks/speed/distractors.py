"""Large collections in a real store: the photos of the other sets, then synthetic filler like them.

A filler descriptor is a real one with a few of its 128 bits flipped, given to a random reference. So the
filler is as dense where real descriptors are dense, but its matches agree on no geometry.
"""

import math
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from unittest import mock

import numba
import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.descriptors import Bytes
from index_store.ann.codebook import Codebook
from index_store.ann.entries import Entries
from index_store.records import NewReference, NewRegion
from index_store.store import Snapshot, Store
from index_store.write.merge_policy import MergePolicy
from insignia import datasets
from insignia.datasets import Dataset, Sample
from insignia.errors import FILE_REFUSALS
from insignia.models import Annotation
from kernels.codes import BITS, CENTRE_AXES, Floats
from worker.options import Options
from worker.teaching import reference as teaching

COLLECTION = "scale"
SETS = ("products", "buildings", "flowers", "scenes")
LABELS = 5000

_FLIPS = 4
_A_REFERENCE = 5000  # descriptors
_BATCH = 2000  # references
_ALL_PHOTOS_FROM = 20_000_000


def build(data: Path, cache: Path, size: int, real: float = math.inf) -> Path:
    """A data folder with `size` descriptors of distractors, up to `real` from photos. `cache` keeps it."""
    folder, partial = cache / f"store-{size}", cache / f"store-{size}.partial"
    if not folder.exists():
        print(f"building a store of {size:,} distractors", flush=True)
        shutil.rmtree(partial, ignore_errors=True)
        if min(size, real) >= _ALL_PHOTOS_FROM:
            shutil.copytree(all_photos(data, cache), partial)
        with Store(partial) as store:
            if min(size, real) < _ALL_PHOTOS_FROM:
                _teach_photos(store, data, min(size, real))
            fill(store, store.snapshot(COLLECTION), size)
            store.settle()
        partial.rename(folder)
    return folder


def all_photos(data: Path, cache: Path) -> Path:
    folder = cache / "store-photos"
    if not folder.exists():
        with Store(folder.with_suffix(".partial")) as store:
            _teach_photos(store, data, math.inf)
            store.settle()
        store.root.rename(folder)
    return folder


def absorb(folder: Path) -> None:
    """Merge what was taught since into the distractors' own segment, as further teaching would in time.

    In small segments of their own, its descriptors would be easier to find.
    """
    with Store(folder) as store:
        store.flusher.flush(COLLECTION, fullness=0)

        def with_first_large(sizes: Sequence[int]) -> slice:
            small = sum(size < sizes[-1] / 2 for size in sizes)
            return slice(small + 1 if small else 0)

        with mock.patch.object(MergePolicy, "next_merge", staticmethod(with_first_large)):
            store.settle()


def _teach_photos(store: Store, data: Path, size: float) -> None:
    """The sets take turns, until there are `size` descriptors."""
    store.collections.ensure(COLLECTION)
    sets = [datasets.read(data / name / "reference.csv") for name in SETS]
    turns = zip_longest(*([(each, sample) for sample in each.samples] for each in sets))
    photos = [photo for turn in turns for photo in turn if photo]

    def describe(photo: tuple[Dataset, Sample]) -> NewReference | None:
        content, annotation = photo[0].read(photo[1]), photo[1].annotation
        try:
            known = store.adder.is_taught(COLLECTION, content, annotation)
            return None if known else teaching.describe(store, Options(), COLLECTION, content, annotation)
        except FILE_REFUSALS:
            return None

    with ThreadPoolExecutor(2) as pool:
        for start in range(0, len(photos), 64):
            if store.collections.get(COLLECTION).descriptors >= size:
                break
            store.adder.add(COLLECTION, list(filter(None, pool.map(describe, photos[start:][:64]))))


def fill(store: Store, real: Snapshot, size: int) -> None:
    """Add filler, made from the descriptors of the snapshot `real`, until there are `size` descriptors."""
    stored = store.snapshot(COLLECTION).size("sift")
    if stored >= size:
        return
    rng, codebook = np.random.default_rng(stored), real.channels["sift"].codebook
    parents = Entries.concatenate(real.entries("sift"))
    parents = replace(parents.take(rng.permutation(len(parents))), region=np.zeros(len(parents), np.uint32))
    regions = np.flatnonzero(real.regions.alive)
    shapes = list(zip(real.regions.box[regions].tolist(), real.templates(regions), strict=True))

    def reference(number: int) -> NewReference:
        label, (box, template) = f"filler {number % LABELS}", shapes[number % len(shapes)]
        own, other = (slice(at, at + _A_REFERENCE) for at in rng.integers(0, len(parents) - _A_REFERENCE, 2))
        entries = replace(varied(codebook, parents.take(own), rng), pose=parents.pose[other])
        annotation = Annotation(labels=[label], metadata={"filler": number})
        region = NewRegion((label,), tuple(box), template)
        return NewReference(
            b"filler", "image/png", None, box[2], box[3], annotation, [region], {"sift": entries}
        )

    numbers = range(stored // _A_REFERENCE, -(-size // _A_REFERENCE))
    for start in range(0, len(numbers), _BATCH):
        store.adder.add(COLLECTION, list(map(reference, numbers[start:][:_BATCH])))


def varied(codebook: Codebook, entries: Entries, rng: np.random.Generator) -> Entries:
    """The entries with a few bits flipped, and their offsets made to fit the new bits."""
    child = replace(entries, bits=entries.bits.copy(), correction=entries.correction.copy())
    flips = rng.integers(0, BITS, (len(entries), _FLIPS), np.uint8)
    _flip(child.bucket, child.bits.view(np.uint8), child.correction, flips, *_along_signs(codebook))
    return child


@lru_cache
def _along_signs(codebook: Codebook) -> tuple[Floats, Floats]:
    """What each sign adds to the offset, for each unit of scale, in each cell and in each sub-bucket."""
    decoder = codebook.decoder[:, :CENTRE_AXES].T * 2 * codebook.steps[2] / codebook.steps[1]
    return codebook.cells @ decoder, codebook.subs @ decoder


@numba.njit(nogil=True)
def _flip(
    bucket: NDArray[np.uint32], bits: Bytes, correction: Bytes, flips: Bytes, cells: Floats, subs: Floats
) -> None:
    for row in range(len(bucket)):
        cell, sub = divmod(bucket[row], len(subs))
        change = 0.0
        for bit in flips[row]:
            bits[row, bit >> 3] ^= 1 << (bit & 7)
            sign = 2 * (bits[row, bit >> 3] >> (bit & 7) & 1) - 1
            change += 2 * sign * (cells[cell, bit] + subs[sub, bit])
        correction[row, 0] = min(max(round(correction[row, 0] + correction[row, 1] * change), 0), 255)
