"""The store's background work. Each kind has a thread, so that a long merge never holds up flushing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from index_store.store import Store
from insignia.errors import InsigniaError, NotFound
from worker.network.backlog import Backlog
from worker.options import Options

_PAUSE_SECONDS = 5  # after a failure
_REVISIT_SECONDS = 60  # an unchanged collection: its last turn may have found the work taken
_REVISITS_A_SECOND = 10  # so that idle collections cost little, however many they are

Patterns = Sequence[str] | None  # of collections' names; None is all

log = logging.getLogger(__name__)


class _Stopping(BaseException):
    pass


@contextmanager
def running(store: Store, options: Options, patterns: Patterns = None) -> Iterator[None]:
    stop = threading.Event()

    def unless_stopping(_: float) -> None:
        if stop.is_set():
            raise _Stopping

    def inspect() -> bool:
        if store.scrubber.scrub():
            return True
        store.jobs.forget_old()
        return False

    def redraw() -> bool:
        for name in store.collections.stale_templates(patterns):
            from worker.jobs.reindexing import redraw_templates  # loads OpenCV

            with suppress(NotFound):
                if redraw_templates(store, name, stop):
                    store.collections.mark_redrawn(name)
        return False

    duties: dict[str, tuple[Callable[[], bool], float]] = {
        "flushing": (_on_change(store, patterns, stop, store.flusher.checkpoint), 0.5),
        "merging": (
            _on_change(store, patterns, stop, lambda id: store.merger.merge(id, unless_stopping)),
            0.5,
        ),
        "sweeping": (store.sweep, 2),
        "forgetting": (store.history.expire, 5),
        "embedding": (Backlog(store, options, patterns).visit, 30),
        "scrubbing": (inspect, 60),
        "redrawing": (redraw, 3600),
    }
    threads = [
        threading.Thread(target=repeat, args=(name, step, stop, idle), name=name, daemon=True)
        for name, (step, idle) in duties.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def repeat(what: str, step: Callable[[], bool], stop: threading.Event, idle_seconds: float) -> None:
    """Call `step` until `stop`, with a rest whenever it found nothing to do. Failures may pass."""
    with suppress(_Stopping):
        while not stop.is_set():
            try:
                stop.wait(0 if step() else idle_seconds)
            except Exception as error:
                log.error("%s failed: %s", what, error, exc_info=not isinstance(error, InsigniaError))
                stop.wait(_PAUSE_SECONDS)


def _on_change(
    store: Store, patterns: Patterns, stop: threading.Event, step: Callable[[int], bool]
) -> Callable[[], bool]:
    """A round of `step` over the collections that changed. One that fails does not starve the others."""
    seen: dict[int, tuple[int, float]] = {}  # the version, and when to look again all the same

    def visit() -> bool:
        worked, versions = False, store.collections.versions(patterns)
        rest = max(_REVISIT_SECONDS, len(versions) / _REVISITS_A_SECOND)
        for id in seen.keys() - versions.keys():
            del seen[id]
        for id, version in versions.items():
            last, due = seen.get(id, (-1, 0))
            if stop.is_set():
                break
            if version != last or time.monotonic() > due:
                seen[id] = version, time.monotonic() + _PAUSE_SECONDS * 2  # if the step fails
                with suppress(NotFound):
                    worked |= step(id)
                seen[id] = version, time.monotonic() + rest
        return worked

    return visit
