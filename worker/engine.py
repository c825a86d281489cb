"""The short tasks of a worker, on one store. One engine serves any number of threads."""

import logging

import numpy as np

from index_store.store import Store
from insignia.errors import InsigniaError, NotFound
from insignia.models import Annotation, Atom, Recognition, RecognizeOptions, Reference, Taught
from worker import features, pipeline, strategies
from worker.options import Options
from worker.rehearsal import rehearse
from worker.teaching import reference as teaching
from worker.teaching import warnings as advice

_KEYPOINTS_SHOWN = 600

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, store: Store, options: Options) -> None:
        self.store = store
        self.options = options

    def warm_up(self) -> None:
        """Compile or load the kernels, and the schemes that collections use, so that no request waits."""
        rehearse(self.options)
        for name in {collection.features for collection in self.store.collections()} - {"sift"}:
            try:
                scheme = features.scheme(name, self.options)
                scheme.extract(strategies.of(scheme).stranger(0).values)
            except InsigniaError as refusal:  # the other collections can still be served
                log.warning("the %s features are not available: %s", name, refusal.detail)

    def recognize(self, collection: str, data: bytes, request: RecognizeOptions) -> Recognition:
        return pipeline.recognize(self.store.snapshot(collection), data, request, self.options)

    def teach(
        self, collection: str, data: bytes, annotation: Annotation, filename: str | None = None
    ) -> tuple[Taught, bool]:
        """What was learnt, and whether it was new. A refused file creates no collection."""
        try:
            name = self.store.features(collection)
        except NotFound:
            name = "sift"
        scheme = features.scheme(name, self.options)
        studied = signal, regions, descriptions = teaching.study(scheme, self.options, data, annotation)
        if self.store.ensure_collection(collection).features != name:  # made meanwhile, with another scheme
            return self.teach(collection, data, annotation, filename)
        warnings = advice.warnings(self.store.snapshot(collection), scheme, regions, descriptions)
        new = teaching.assemble(self.store, collection, data, annotation, filename, studied)
        ((reference, created),) = self.store.add_references(collection, [new])
        frames = np.concatenate([description.frames[:, :3] for description in descriptions])
        shown = frames[:: len(frames) // _KEYPOINTS_SHOWN + 1].astype(float) / signal.scale
        taught = Taught(
            id=reference.id,
            labels=reference.labels,
            descriptors=reference.descriptors,
            warnings=warnings,
            keypoints=shown.round(1).tolist(),
        )
        return taught, created

    def edit(self, collection: str, id: str, annotation: Annotation) -> Reference:
        """Learn a reference anew from its original, under the same id."""
        filename = self.store.reference(collection, id).filename
        data = self.store.original(collection, id)
        new = teaching.describe(self.store, self.options, collection, data, annotation, filename)
        return self.store.replace_reference(collection, id, new)

    def atoms(self, collection: str, label: str, limit: int) -> list[Atom]:
        from worker.pruning.atoms import strongest

        return strongest(self.store, self.options, collection, label, limit)
