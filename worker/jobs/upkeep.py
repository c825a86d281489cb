"""The store's background work. Each kind has a thread, so that a long merge never holds up sealing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from index_store.store import Store
from insignia.errors import InsigniaError, NotFound

_PAUSE_SECONDS = 5  # after a failure
_REVISIT_SECONDS = 60  # an unchanged collection: its last turn may have failed, or found the work taken

log = logging.getLogger(__name__)


class _Stopping(BaseException):
    pass


@contextmanager
def running(store: Store) -> Iterator[None]:
    stop = threading.Event()

    def unless_stopping(_: float) -> None:
        if stop.is_set():
            raise _Stopping

    def inspect() -> bool:
        if store.scrub():
            return True
        store.forget_old_jobs()
        return False

    duties: dict[str, tuple[Callable[[], bool], float]] = {
        "sealing": (_on_change(store, store.checkpoint), 0.5),
        "merging": (_on_change(store, lambda id: store.merge(id, unless_stopping)), 0.5),
        "sweeping": (store.sweep, 2),
        "scrubbing": (inspect, 60),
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


def _on_change(store: Store, step: Callable[[int], bool]) -> Callable[[], bool]:
    """A round of `step` over the collections that changed. One that fails does not starve the others."""
    seen: dict[int, tuple[int, float]] = {}

    def visit() -> bool:
        worked = False
        for id, version in store.versions().items():
            last, when = seen.get(id, (-1, 0))
            if version != last or time.monotonic() > when + _REVISIT_SECONDS:
                seen[id] = version, time.monotonic()
                with suppress(NotFound):
                    worked |= step(id)
        return worked

    return visit
