"""What Prometheus reads at /metrics."""

from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from insignia.models import Collection
from service.admission import Load

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SIZES = {
    "index_bytes": "Size of a collection's index.",
    "descriptors": "Descriptors in a collection.",
    "references": "References in a collection.",
    "labels": "Labels in a collection.",
}


class Metrics:
    def __init__(self, load: Load) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "insignia", registry=registry)

        def histogram(name: str, text: str, *labels: str) -> Histogram:
            return Histogram(name, text, labels, "insignia", registry=registry, buckets=_SECONDS)

        self.requests = Counter(
            "requests", "Requests answered.", ("method", "route", "status"), "insignia", registry=registry
        )
        self.latency = histogram("request_seconds", "Time to answer a request.", "method", "route")
        self.stages = histogram("stage_seconds", "Time in each stage of recognition.", "stage")
        self._queue_depth = gauge("queue_depth", "Requests that wait for a worker.")
        self._workers = gauge("workers", "Workers, or threads, that take requests.")
        self._jobs = gauge("jobs", "Long jobs, by status.", "status")
        self._sizes = {name: gauge(name, text, "collection") for name, text in _SIZES.items()}
        gauge("uploads", "Uploads arriving, waiting or being worked on.").set_function(lambda: load.requests)
        gauge("upload_bytes", "Memory that those uploads hold.").set_function(lambda: load.bytes)

    def exposition(
        self, waiting: int, workers: int, jobs: Mapping[str, int], collections: Iterable[Collection]
    ) -> bytes:
        self._queue_depth.set(waiting)
        self._workers.set(workers)
        for gauge in (self._jobs, *self._sizes.values()):
            gauge.clear()
        for status, count in jobs.items():
            self._jobs.labels(status).set(count)
        for collection in collections:
            for name, gauge in self._sizes.items():
                gauge.labels(collection.name).set(getattr(collection, name))
        return generate_latest(self._registry)
