"""What surrounds the pipeline: the user's own data in the answer."""

from index_store.store import Snapshot, Store
from insignia.models import Recognition, RecognizeOptions, SearchResult


def complete(snapshot: Snapshot, request: RecognizeOptions, recognition: Recognition) -> Recognition:
    """Fill in the external ids and the metadata of the labels and of the matches."""
    ids = [snapshot.label_id(found.label) or 0 for found in recognition.labels]
    metadata = snapshot.label_metadata(ids)
    details = snapshot.details(match.reference for found in recognition.labels for match in found.matches)
    for id, found in zip(ids, recognition.labels, strict=True):
        found.external_id, found.metadata = snapshot.label_external_id(id), metadata.get(id, {})
        for match in found.matches:
            match.external_id, own = details.get(match.reference, (None, {}))
            match.metadata = own if request.metadata else None
    return recognition


def complete_search(
    store: Store, collection: str, request: RecognizeOptions, result: SearchResult
) -> SearchResult:
    """Fill in what the catalog has on each reference. One that was deleted meanwhile is left out."""
    stored = store.references.by_id(collection, (found.id for found in result.references))
    result.references = [found for found in result.references if found.id in stored]
    for found in result.references:
        reference = stored[found.id]
        found.external_id, found.labels = reference.external_id, reference.labels
        found.metadata = reference.metadata if request.metadata else None
    return result
