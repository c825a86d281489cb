"""The short tasks of a worker, on one store. One engine serves any number of threads."""

import logging
from collections.abc import Iterable
from functools import partial

import numpy as np

from index_store.read import filtering
from index_store.records import Outcome
from index_store.store import Snapshot, Store
from insignia import images
from insignia.errors import InsigniaError, NotFound
from insignia.models import (
    Annotation,
    Atom,
    EditedReference,
    Recognition,
    RecognizeOptions,
    Reference,
    SearchResult,
    Taught,
)
from insignia.models.actions import Undone
from insignia.models.references import LabelRecord
from worker import answers, budget, features, network, pipeline, strategies
from worker.options import Options
from worker.teaching import reference as teaching
from worker.teaching import warnings as advice
from worker.warm_up import warm_up

_KEYPOINTS_SHOWN = 600

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, store: Store, options: Options) -> None:
        self.store = store
        self.options = options
        self._filters = filtering.Filters(options.filter_cache_bytes)

    def warm_up(self) -> None:
        """Compile or load the kernels, and the schemes that collections use, so that no request waits."""
        warm_up(self.options)
        collections = self.store.collections.page()
        for name in {collection.features for collection in collections} - {"sift"}:
            try:
                scheme = features.scheme(name, self.options)
                scheme.extract(strategies.of(scheme).stranger(0).values)
            except InsigniaError as refusal:  # the other collections can still be served
                log.warning("the %s features are not available: %s", name, refusal.detail)
        if any(collection.network for collection in collections):
            try:
                network.check("sift")
                from worker.network import model

                model.ready(self.options)
            except InsigniaError as refusal:
                log.warning("the network is not available: %s", refusal.detail)

    def recognize(
        self, collection: str, data: bytes, request: RecognizeOptions, without: Iterable[str] = ()
    ) -> Recognition:
        """The references whose ids are in `without` take no part."""
        snapshot = self._filters.apply(self.store.snapshot(collection), request.filter)
        for reference in without:
            snapshot = filtering.without(snapshot, reference)
        return answers.complete(snapshot, request, pipeline.recognize(snapshot, data, request, self.options))

    def search(self, collection: str, data: bytes, request: RecognizeOptions) -> SearchResult:
        snapshot = self._filters.apply(
            self.store.snapshot(collection), request.filter, counter_examples=False
        )
        original = partial(self.store.references.original, collection)
        found = pipeline.search(snapshot, data, request, self.options, original)
        return answers.complete_search(self.store, collection, request, found)

    def teach(
        self,
        collection: str,
        data: bytes,
        annotation: Annotation,
        filename: str | None = None,
        create: bool = True,
        label: LabelRecord | None = None,
    ) -> tuple[Taught, bool]:
        """What was learnt, and whether anything was stored. A refused file creates no collection."""
        try:
            name = self.store.collections.features(collection)
        except NotFound:
            if not create:
                raise
            name = "sift"
        scheme = features.scheme(name, self.options)
        studied = signal, regions, descriptions = teaching.study(scheme, self.options, data, annotation)
        budget.check()
        if create:
            self.store.collections.ensure(collection)
        if self.store.collections.features(collection) != name:  # made meanwhile, with another scheme
            return self.teach(collection, data, annotation, filename, create, label)
        others = self._others(collection, self._holder(collection, annotation.external_id))
        warnings = advice.warnings(others, scheme, regions, descriptions)
        warnings += images.first_only(signal.truncated)
        studied = teaching.embedded(self.store, self.options, collection, studied)
        new = teaching.assemble(self.store, collection, data, annotation, filename, studied)
        ((reference, outcome),) = self.store.adder.add(
            collection, [new], budget.check, [label] if label else []
        )
        if outcome is Outcome.CREATED:
            warnings += _duplicate(reference, self.store.references.same_file(collection, data))
        frames = np.concatenate([description.frames[:, :3] for description in descriptions])
        shown = frames[:: len(frames) // _KEYPOINTS_SHOWN + 1].astype(float) / signal.scale
        taught = Taught(
            id=reference.id,
            external_id=reference.external_id,
            replaced=outcome is Outcome.REPLACED,
            labels=reference.labels,
            descriptors=reference.descriptors,
            warnings=warnings,
            keypoints=shown.round(1).tolist(),
        )
        return taught, bool(outcome)

    def edit(
        self, collection: str, id: str, annotation: Annotation, expected: Annotation | None = None
    ) -> EditedReference:
        """Describe a reference's original anew, under the same id, if it still says `expected`."""
        filename = self.store.references.get(collection, id).filename
        data = self.store.references.original(collection, id)
        scheme = features.scheme(self.store.collections.features(collection), self.options)
        studied = _, regions, descriptions = teaching.study(scheme, self.options, data, annotation)
        warnings = advice.warnings(self._others(collection, id), scheme, regions, descriptions)
        studied = teaching.embedded(self.store, self.options, collection, studied)
        new = teaching.assemble(self.store, collection, data, annotation, filename, studied)
        reference = self.store.adder.replace(
            collection, id, new, expected=expected, before_commit=budget.check
        )
        return EditedReference(**dict(reference), warnings=warnings)

    def undo(self, collection: str, action: str, reference: str | None, force: bool) -> Undone:
        describe = partial(teaching.describe, self.store, self.options, collection)
        return self.store.actions.undo(collection, action, describe, reference=reference, force=force)

    def atoms(self, collection: str, label: str, limit: int) -> list[Atom]:
        from worker.pruning.atoms import strongest

        return strongest(self.store, self.options, collection, label, limit)

    def _holder(self, collection: str, external_id: str | None) -> str | None:
        held = self.store.references.page(collection, external_id=external_id).items if external_id else []
        return held[0].id if held else None

    def _others(self, collection: str, replaced: str | None) -> Snapshot:
        """A reference is no near copy of the one that it replaces."""
        snapshot = self.store.snapshot(collection)
        return filtering.without(snapshot, replaced) if replaced else snapshot


def _duplicate(new: Reference, same_file: list[Reference]) -> list[str]:
    """Two products may share a picture, so references with external ids of their own are no duplicates."""
    for other in same_file:
        alike = (set(other.labels), other.boxes, other.background) == (
            set(new.labels),
            new.boxes,
            new.background,
        )
        if other.id != new.id and alike and not (other.external_id and new.external_id):
            return [
                f"Duplicate: reference {other.id} ({other.external_id or other.filename or 'unnamed'}) "
                "is the same file with the same labels, and both are kept. "
                "Delete one. To change metadata, edit the reference, or always teach it with an external id."
            ]
    return []
