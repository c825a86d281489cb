"""The time that each stage of a request takes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

STAGES = ("decode", "features", "search", "geometry", "classify", "saliency")


class Stopwatch:
    def __init__(self) -> None:
        self._seconds = defaultdict(
            float, dict.fromkeys(STAGES, 0.0)
        )  # these always show, and others if they ran

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[stage] += time.perf_counter() - start

    def milliseconds(self) -> dict[str, float]:
        return {stage: round(1000 * seconds, 2) for stage, seconds in self._seconds.items()}
