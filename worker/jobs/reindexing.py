"""Rebuilding a collection's index, or its templates, from its originals."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from index_store.ann.entries import Entries
from index_store.errors import Damaged
from index_store.records import Basis, NewReference, NewRegion, StoredReference
from index_store.store import Store
from insignia import images
from insignia.errors import FILE_REFUSALS, Conflict, NotFound
from worker import budget, features
from worker.learning.examples import for_originals
from worker.media import pictures
from worker.options import Options
from worker.teaching import reference
from worker.verification import template

_UNREADABLE = (Damaged, *FILE_REFUSALS)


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
    model, basis, outcome = store.collections.get(name).model, store.rewriter.basis(name), Reindexed()
    with closing(describe_again(store, options, name, basis, progress, outcome, skip_unreadable)) as batches:
        store.rewriter.replace_entries(basis, batches, "drop" if model and model.pruned else "keep")
    return outcome


def describe_again(
    store: Store,
    options: Options,
    name: str,
    basis: Basis,
    progress: Callable[[float], object],
    outcome: Reindexed | None = None,
    skip_unreadable: bool = False,
) -> Generator[dict[str, Entries], None, None]:
    """The entries of each reference of `basis`. Those taught or edited since keep what they got then."""
    collection, options, outcome = store.collections.get(name), for_originals(options), outcome or Reindexed()
    for channel in store.codebooks.channels(name):
        store.codebooks.get(name, channel, features.codebook_path(channel))  # mends a damaged copy

    def learn(stored: StoredReference) -> dict[str, Entries]:
        try:
            return _relearn(store, options, name, stored)
        except NotFound:
            return {}  # deleted meanwhile
        except _UNREADABLE as error:
            cause = f"reference {stored.id} ({stored.filename or 'unnamed'}): {error.detail}"
            if not skip_unreadable:
                raise type(error)(
                    f"The index of {name!r} is unchanged, because of {cause} "
                    "`insignia reindex --skip-unreadable` goes on without it."
                ) from None
            outcome.unreadable.append(cause)
            return {}

    earlier = (each for each in store.references.stored(name) if all(map(basis.has, each.regions)))
    pool = ThreadPoolExecutor(budget.cpu_count())
    try:
        while some := list(islice(earlier, 64)):
            for entries in pool.map(learn, some):
                outcome.references += 1
                progress(min(outcome.references / max(collection.references, 1), 1))
                yield entries
    finally:
        pool.shutdown(cancel_futures=True)


def redraw_templates(store: Store, name: str, stop: threading.Event) -> bool:
    """Draw again those of files with a colour profile, which the first release ignored. False if stopped.

    Descriptors are of grey levels, and hardly change. So ids, the index and a model all stay.
    """
    limit = for_originals(Options()).max_pixels
    for stored in store.references.stored(name):
        if stop.is_set():
            return False
        boxes = {id: region.box for id, region in stored.regions.items() if region.template}
        with suppress(NotFound, *_UNREADABLE):  # `insignia check` reports a damaged original
            if boxes and images.has_own_colours(data := store.references.original(name, stored.id), limit):
                pixels = pictures.decode(data, limit, None).values
                store.rewriter.replace_templates(
                    name, {id: template.draw(pixels, box) for id, box in boxes.items()}
                )
    return True


def _relearn(store: Store, options: Options, name: str, stored: StoredReference) -> dict[str, Entries]:
    """The reference's entries under its own region ids; none if it had to be given new regions."""
    data = store.references.original(name, stored.id)
    new = reference.describe(store, options, name, data, stored.annotation, stored.filename)
    ids = [_same_region(stored, region) for region in new.regions]
    if sorted(ids) != sorted(stored.regions):  # a merge of labels can change how an image is divided
        _replace(store, options, name, stored.id, new)
        return {}
    redrawn = {
        id: r.template
        for id, r in zip(ids, new.regions, strict=True)
        if r.template != stored.regions[id].template
    }
    store.rewriter.replace_templates(name, redrawn)
    return {channel: entries.with_regions(np.array(ids)) for channel, entries in new.entries.items()}


def _same_region(stored: StoredReference, region: NewRegion) -> int:
    for id, old in stored.regions.items():
        if set(old.labels) == set(region.labels) and np.allclose(old.box, region.box, rtol=0, atol=0.01):
            return id
    return -1


def _replace(store: Store, options: Options, name: str, id: str, new: NewReference) -> None:
    try:
        store.adder.replace(name, id, new, expected=new.annotation)
    except Conflict:
        now, data = store.references.get(name, id), store.references.original(name, id)
        again = reference.describe(store, options, name, data, now.annotation, now.filename)
        _replace(store, options, name, id, again)
