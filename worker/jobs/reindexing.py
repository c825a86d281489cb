"""Rebuilding a collection's index from its originals. It is also how pruning is undone."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from index_store.ann.entries import Entries
from index_store.records import NewReference, NewRegion, StoredReference
from index_store.store import Store
from insignia.errors import Conflict, DiskFull, InsigniaError, NotFound
from worker import features
from worker.options import Options
from worker.teaching import reference


@dataclass
class Reindexed:
    references: int = 0
    unreadable: list[str] = field(default_factory=list)


def reindex(
    store: Store,
    options: Options,
    name: str,
    progress: Callable[[float], object] = lambda _: None,
    *,
    skip_unreadable: bool = False,
) -> Reindexed:
    """The old index serves until one commit swaps it. Ids stay, and so does a model unless it was pruned.

    A reference that cannot be read stops it and changes nothing; with `skip_unreadable` it is left
    without descriptors. `progress` may raise to stop it too.
    """
    collection, basis, outcome = store.collection(name), store.basis(name), Reindexed()
    # What was accepted once must not be refused under today's limits.
    options = replace(options, max_pixels=sys.maxsize, max_seconds=sys.maxsize)
    if collection.references:
        for channel in features.scheme(collection.features, options).channels:
            store.codebook(name, channel, features.codebook_path(channel))  # mends a damaged copy

    def learn(stored: StoredReference) -> dict[str, Entries]:
        try:
            return _relearn(store, options, name, stored)
        except NotFound:
            return {}  # deleted meanwhile
        except DiskFull:
            raise
        except InsigniaError as error:
            cause = f"reference {stored.id} ({stored.filename or 'unnamed'}): {error.detail}"
            if not skip_unreadable:
                raise type(error)(
                    f"The index of {name!r} is unchanged, because of {cause} "
                    "`insignia reindex --skip-unreadable` goes on without it."
                ) from None
            outcome.unreadable.append(cause)
            return {}

    def batches(pool: ThreadPoolExecutor) -> Iterator[dict[str, Entries]]:
        # Those taught or edited since the basis keep the descriptors that they got then.
        earlier = (each for each in store.stored_references(name) if all(map(basis.has, each.regions)))
        while some := list(islice(earlier, 64)):
            for entries in pool.map(learn, some):
                outcome.references += 1
                progress(min(outcome.references / max(collection.references, 1), 1))
                yield entries

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        pruned = collection.model and collection.model.pruned
        store.replace_entries(basis, batches(pool), "drop" if pruned else "keep")
    finally:
        pool.shutdown(cancel_futures=True)
    return outcome


def _relearn(store: Store, options: Options, name: str, stored: StoredReference) -> dict[str, Entries]:
    """The reference's entries under its own region ids; none if it had to be given new regions."""
    data = store.original(name, stored.id)
    new = reference.describe(store, options, name, data, stored.annotation, stored.filename)
    ids = [_same_region(stored, region) for region in new.regions]
    if sorted(ids) != sorted(stored.regions):  # a merge of labels can change how an image is divided
        _replace(store, options, name, stored.id, new)
        return {}
    redrawn = {
        id: r.sketch for id, r in zip(ids, new.regions, strict=True) if r.sketch != stored.regions[id].sketch
    }
    store.replace_sketches(name, redrawn)
    return {channel: entries.with_regions(np.array(ids)) for channel, entries in new.entries.items()}


def _same_region(stored: StoredReference, region: NewRegion) -> int:
    for id, old in stored.regions.items():
        if set(old.labels) == set(region.labels) and np.allclose(old.box, region.box, rtol=0, atol=0.01):
            return id
    return -1


def _replace(store: Store, options: Options, name: str, id: str, new: NewReference) -> None:
    try:
        store.replace_reference(name, id, new, expected=new.annotation)
    except Conflict:
        again = reference.describe(store, options, name, new.data, store.annotation(name, id), new.filename)
        _replace(store, options, name, id, again)
