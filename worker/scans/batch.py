"""One request, put again and again to one state of a collection, on every core."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from index_store.store import Snapshot
from insignia.models import Recognition, RecognizeOptions
from worker import answers, pipeline
from worker.media import Pixels, Rectangle
from worker.options import Options

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True)
class BatchRecognizer:
    snapshot: Snapshot
    request: RecognizeOptions
    options: Options

    def file(self, data: bytes) -> Recognition:
        return self._complete(pipeline.recognize(self.snapshot, data, self.request, self.options))

    def picture(self, pixels: Pixels, focus: Rectangle | None = None) -> Recognition:
        """Only the `focus` is searched, unless the request has a region of its own."""
        request = self.request.model_copy(update={"region": self.request.region or focus})
        return self._complete(pipeline.recognize_picture(self.snapshot, pixels, request, self.options))

    def _complete(self, recognition: Recognition) -> Recognition:
        return answers.complete(self.snapshot, self.request, recognition)


def in_order(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> Generator[tuple[Item, Value], None, None]:
    """Each item with its value. Items are large, so only two more are in hand than there are threads."""
    pending: deque[tuple[Item, Future[Value]]] = deque()
    pool = ThreadPoolExecutor(threads, "scan")
    try:
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) >= threads + 2:
                first, future = pending.popleft()
                yield first, future.result()
        for item, future in pending:
            yield item, future.result()
    finally:
        pool.shutdown(cancel_futures=True)
