"""The whole of a recognition: decode, describe, search, verify, score and show."""

from index_store.store import Snapshot
from insignia.errors import Conflict
from insignia.models import Recognition, RecognizeOptions, SearchResult
from worker import features, network, results, strategies
from worker.learning import classifier
from worker.matching import match
from worker.media import Pixels, Signal, pictures
from worker.options import Options
from worker.strategies.base import Query, Recognizer


def recognize(snapshot: Snapshot, data: bytes, request: RecognizeOptions, options: Options) -> Recognition:
    query = prepare(snapshot, request, options)
    return _recognize(query, _decode(query, data))


def recognize_picture(
    snapshot: Snapshot, pixels: Pixels, request: RecognizeOptions, options: Options
) -> Recognition:
    """For (height, width, 3) RGB pixels that are decoded already, such as a video's frame."""
    signal = pictures.searched(pictures.of_pixels(pixels), request.region, options.max_search_pixels)
    return _recognize(prepare(snapshot, request, options), signal)


def search(snapshot: Snapshot, data: bytes, request: RecognizeOptions, options: Options) -> SearchResult:
    """Every reference that the file shows, or is a part of."""
    query = prepare(snapshot, request.model_copy(update={"method": "vote"}), options)
    query.by_reference = True
    signal = _decode(query, data)
    return results.references(query, signal, examine(query, signal).sources())


def _recognize(query: Query, signal: Signal) -> Recognition:
    findings = examine(query, signal).score()
    if query.snapshot.network:
        with query.watch("network"):
            findings = network.review(query, signal, findings)
    return results.recognition(query, signal, findings)


def examine(query: Query, signal: Signal) -> Recognizer:
    """Describe, search and verify. There may be several passes, each where the last left doubt."""
    recognizer = strategies.of(query.scheme).recognizer(query, signal)
    k, quality = query.model.k if query.model else None, query.options.search_quality
    for found in query.watch.each("features", recognizer.describe()):
        with query.watch("search"):
            matches = {
                c: match(query.snapshot, found, c, k, quality, query.exclude) for c in found.descriptors
            }
        with query.watch("geometry"):
            recognizer.verify(found, matches)
    return recognizer


def _decode(query: Query, data: bytes) -> Signal:
    with query.watch("decode"):
        return strategies.of(query.scheme).read(query, data)


def prepare(snapshot: Snapshot, request: RecognizeOptions, options: Options) -> Query:
    scheme = features.scheme(snapshot.features, options)
    model = None if request.method == "vote" else classifier.load(snapshot, scheme)
    if request.method == "snn" and model is None:
        raise Conflict(
            "The collection has no trained model. Train it first, or ask with the method auto or vote."
        )
    wanted = frozenset(filter(None, map(snapshot.label_id, request.labels)))
    return Query(snapshot, scheme, request, options, model, wanted)
