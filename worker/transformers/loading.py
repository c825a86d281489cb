"""A model that loads in the background, so that no request waits for a download or fails with it."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from insignia.errors import InsigniaError

Model = TypeVar("Model")

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 300  # seconds after a failure; the pause doubles
_PATIENCE = 60  # seconds from the start of a load from disk, for which callers wait

log = logging.getLogger(__name__)


class Loader(Generic[Model]):
    def __init__(self, make: Callable[[], Model], is_on_disk: Callable[[], bool]) -> None:
        self._make, self._is_on_disk = make, is_on_disk
        self._lock = threading.Lock()
        self._attempt: Future[Model] | None = None
        self._pause = 0
        self._retry_at = self._patient_until = 0.0

    def ready(self) -> Model | None:
        """None while the model is being downloaded, or cannot be loaded."""
        attempt = self._current(at_once=False)
        wait([attempt], max(self._patient_until - time.monotonic(), 0))
        return attempt.result() if attempt.done() and not attempt.exception() else None

    def load(self, meanwhile: Callable[[], None]) -> Model:
        """Waits as long as it takes, calls `meanwhile` each second, and raises the cause of a failure."""
        attempt = self._current(at_once=True)
        while not wait([attempt], 1).done:
            meanwhile()
        return attempt.result()

    def _current(self, at_once: bool) -> Future[Model]:
        with self._lock:
            last, now = self._attempt, time.monotonic()
            if last and not (last.done() and last.exception() and (at_once or now >= self._retry_at)):
                return last
            self._patient_until = now + _PATIENCE * (not last and self._is_on_disk())
            self._attempt = Future()
            # A daemon, so that a download holds up no shutdown.
            threading.Thread(target=self._run, args=[self._attempt], name="loading", daemon=True).start()
            return self._attempt

    def _run(self, attempt: Future[Model]) -> None:
        try:
            attempt.set_result(self._make())
        except Exception as error:
            self._pause = min(2 * self._pause or _FIRST_PAUSE, _LONGEST_PAUSE)
            self._retry_at = time.monotonic() + self._pause
            is_fault = not isinstance(error, InsigniaError)
            log.warning("going on without a model for %d s: %s", self._pause, error, exc_info=is_fault)
            attempt.set_exception(error)
