"""The whole of a recognition: bytes -> Signal -> Observation -> Findings -> Recognition."""

from index_store.store import Snapshot
from insignia.errors import Conflict
from insignia.models import Recognition, RecognizeOptions
from worker import features, media
from worker.findings import Finding
from worker.learning import classifier
from worker.observation import Observation, observe
from worker.options import Options
from worker.results import label_results
from worker.scoring import fusion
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
    medium, rigid = media.of(scheme), scheme.purpose == "instances"

    def judge(observation: Observation) -> list[Finding]:
        with watch("geometry" if rigid else "classify"):
            votes = medium.vote(snapshot, scheme, observation, wanted)
        if not (model and len(observation.features)):
            return votes
        with watch("classify"):
            trained = fusion.classified(snapshot, model.predict(scheme, observation), wanted)
            return trained if request.method == "snn" else medium.fuse(snapshot, scheme, votes, trained)

    with watch("decode"):
        signal = medium.decode(scheme, data, options)
    k = model.k if model else None
    observation = observe(
        snapshot, snapshot.regions.box, scheme, signal, k, options.search_quality, None, watch
    )
    findings = medium.survey(snapshot, observation, judge)
    with watch("saliency"):
        labels = label_results(snapshot, medium, signal, findings, request)
    method = snapshot.encoding if model else "vote"
    reply = Recognition(method=method, labels=labels, timings_ms=watch.milliseconds())
    medium.measure(signal, reply)
    return reply
