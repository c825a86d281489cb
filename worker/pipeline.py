"""The whole of a recognition: bytes -> Signal -> Observation -> Findings -> Recognition."""

from index_store.store import Snapshot
from insignia.errors import Conflict
from insignia.models import Recognition, RecognizeOptions
from worker import classifier, features, fusion, media, tally, voting
from worker.observation import observe
from worker.options import Options
from worker.results import label_results
from worker.stopwatch import Stopwatch


def recognize(snapshot: Snapshot, data: bytes, request: RecognizeOptions, options: Options) -> Recognition:
    watch, scheme = Stopwatch(), features.scheme(snapshot.features, options)
    model = None if request.method == "vote" else classifier.load(snapshot)
    if request.method == "snn" and model is None:
        raise Conflict(
            f"The collection has no trained model. Train one with POST /v1/collections/{snapshot.name}/train "
            f"or `insignia train {snapshot.name}`, or ask with method=auto or method=vote."
        )
    wanted = frozenset(filter(None, map(snapshot.label_id, request.labels)))
    rigid = scheme.purpose == "instances"

    with watch("decode"):
        signal = media.decode(scheme, data, options)
    k = model.k if model else None
    observation = observe(
        snapshot, snapshot.regions.box, scheme, signal, k, options.search_quality, None, watch
    )
    with watch("geometry" if rigid else "classify"):
        findings = (voting.vote if rigid else tally.elect)(snapshot, observation, wanted)
    if model and snapshot.model and len(observation.features):
        with watch("classify"):
            trained = fusion.classified(snapshot, model.predict(scheme, observation), wanted)
            known = frozenset(snapshot.model.label_ids)
            findings = trained if request.method == "snn" else fusion.fuse(findings, trained, known, rigid)
    with watch("saliency"):
        labels = label_results(snapshot, signal, findings, request)
    return Recognition(
        width=round(signal.width),
        height=round(signal.height),
        method=snapshot.encoding if model else "vote",
        labels=labels,
        timings_ms=watch.milliseconds(),
    )
