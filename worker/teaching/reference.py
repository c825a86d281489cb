"""A file and its annotation -> the NewReference that the store keeps."""

import numpy as np

from index_store.ann.codebook import Codebook
from index_store.ann.entries import Entries
from index_store.records import NewReference, NewRegion
from index_store.store import Store
from insignia.models import Annotation
from worker import features, network, strategies
from worker.features.base import Scheme
from worker.media import Signal
from worker.options import Options
from worker.strategies.base import Description

Studied = tuple[Signal, list[NewRegion], list[Description]]


def study(scheme: Scheme, options: Options, data: bytes, annotation: Annotation) -> Studied:
    """Decode a reference and describe each of its regions."""
    return strategies.of(scheme).study(data, options, annotation)


def embedded(store: Store, options: Options, collection: str, studied: Studied) -> Studied:
    """With each region's embedding, if the collection uses the network."""
    if not store.collections.network(collection):
        return studied
    network.check("sift")
    from worker.network import teaching

    signal, regions, descriptions = studied
    return signal, teaching.embedded(signal, regions, options), descriptions


def _hash(codebook: Codebook, channel: str, descriptions: list[Description]) -> Entries:
    return Entries.concatenate(
        codebook.encode(
            description.descriptors[channel], np.full(len(description.pose), ordinal), description.pose
        )
        for ordinal, description in enumerate(descriptions)
    )


def assemble(
    store: Store,
    collection: str,
    data: bytes,
    annotation: Annotation,
    filename: str | None,
    studied: Studied,
) -> NewReference:
    signal, regions, descriptions = studied
    entries = {
        channel: _hash(
            store.codebooks.get(collection, channel, features.codebook_path(channel)), channel, descriptions
        )
        for channel in descriptions[0].descriptors
    }
    return NewReference(
        data, signal.media_type, filename, signal.width, signal.height, annotation, regions, entries
    )


def describe(
    store: Store,
    options: Options,
    collection: str,
    data: bytes,
    annotation: Annotation,
    filename: str | None = None,
    *,
    embed: bool = True,
) -> NewReference:
    """What to store for a reference of an existing collection. Safe to call from many threads."""
    scheme = features.scheme(store.collections.features(collection), options)
    studied = study(scheme, options, data, annotation)
    studied = embedded(store, options, collection, studied) if embed else studied
    return assemble(store, collection, data, annotation, filename, studied)
