"""The whole of a recognition: decode, describe, search, verify, score and show."""

from collections.abc import Callable

from index_store.store import Snapshot
from insignia.errors import Conflict
from insignia.models import Recognition, RecognizeOptions, SearchResult
from worker import features, results, strategies
from worker.learning import classifier
from worker.media import Pixels, Signal, pictures
from worker.options import Options
from worker.strategies.base import Query


def recognize(snapshot: Snapshot, data: bytes, request: RecognizeOptions, options: Options) -> Recognition:
    query = prepare(snapshot, request, options)
    return _recognize(query, _decode(query, data))


def recognize_picture(
    snapshot: Snapshot, pixels: Pixels, request: RecognizeOptions, options: Options
) -> Recognition:
    """For (height, width, 3) RGB pixels that are decoded already, such as a video's frame."""
    signal = pictures.searched(pictures.of_pixels(pixels), request.region, options.max_search_pixels)
    return _recognize(prepare(snapshot, request, options), signal)


def search(
    snapshot: Snapshot,
    data: bytes,
    request: RecognizeOptions,
    options: Options,
    original: Callable[[str], bytes],
) -> SearchResult:
    """Every reference that the file shows, or is a part of. `original` gives a reference's file by its id."""
    query = prepare(snapshot, request.model_copy(update={"method": "vote"}), options)
    signal = _decode(query, data)
    return results.references(query, signal, strategies.of(query.scheme).sources(query, signal), original)


def _recognize(query: Query, signal: Signal) -> Recognition:
    score = strategies.of(query.scheme).examine(query, signal)
    return results.recognition(query, signal, score(query))


def _decode(query: Query, data: bytes) -> Signal:
    query.file = data
    with query.watch("decode"):
        signal = strategies.of(query.scheme).read(query, data)
    query.truncated.update(signal.truncated)
    return signal


def prepare(snapshot: Snapshot, request: RecognizeOptions, options: Options) -> Query:
    scheme = features.scheme(snapshot.features, options)
    model = None if request.method == "vote" else classifier.load(snapshot, scheme, request.method == "auto")
    if request.method == "snn" and model is None:
        raise Conflict(
            "The collection has no trained model. Train it first, or ask with the method auto or vote."
        )
    wanted = frozenset(filter(None, map(snapshot.label_id, request.labels)))
    return Query(snapshot, scheme, request, options, model, wanted)
