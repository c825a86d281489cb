"""What Prometheus reads at /metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from insignia.models import Collection
from service.dispatch import Capacity
from service.load import Load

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

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(name, text, (), "insignia", registry=registry)

        def histogram(name: str, text: str, *labels: str) -> Histogram:
            return Histogram(name, text, labels, "insignia", registry=registry, buckets=_SECONDS)

        self.requests = Counter(
            "requests", "Requests answered.", ("method", "route", "status"), "insignia", registry=registry
        )
        self.latency = histogram("request_seconds", "Time to answer a request.", "method", "route")
        self.stages = histogram("stage_seconds", "Time in each stage of recognition.", "stage")
        gauge("uploads", "Uploads arriving, waiting or being worked on.").set_function(lambda: load.requests)
        gauge("upload_bytes", "Memory that those uploads hold.").set_function(lambda: load.bytes)

    def exposition(
        self, capacity: Capacity, jobs: Mapping[str, int], collections: Sequence[Collection]
    ) -> bytes:
        """Slow with many collections: call it off the event loop."""
        families = [
            _gauge("queue_depth", "Requests that wait for a worker.", capacity.waiting),
            _gauges("backlog", "This API's requests that wait or are worked on.", "group", capacity.backlog),
            _gauge("workers", "Workers, or threads, that take requests.", capacity.workers),
            _gauges("jobs", "Long jobs, by status.", "status", jobs),
            *(
                _gauges(name, text, "collection", {each.name: getattr(each, name) for each in collections})
                for name, text in _SIZES.items()
            ),
        ]
        return generate_latest(self._registry) + generate_latest(_Readings(families))


@dataclass
class _Readings(Collector):
    families: list[GaugeMetricFamily]

    def collect(self) -> list[GaugeMetricFamily]:
        return self.families


def _gauge(name: str, text: str, value: int) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"insignia_{name}", text, value)


def _gauges(name: str, text: str, label: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"insignia_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
