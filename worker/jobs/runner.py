"""The job worker: runs long jobs one after another, and the store's upkeep beside them."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from index_store.errors import LeaseLost, Outage
from index_store.resources.job_leases import Lease
from index_store.store import Store
from insignia.errors import InsigniaError
from worker.jobs import upkeep
from worker.jobs.upkeep import Patterns
from worker.options import Options

# Each module has `run(store, options, job) -> dict`, and is imported when its first job comes.
KINDS = {
    "import": "worker.jobs.importing",
    "train": "worker.learning.training",
    "prune": "worker.pruning.job",
    "embed": "worker.network.job",
    "scan": "worker.scans.job",
}

_REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)


class Interrupted(BaseException):
    """The job was cancelled, or its worker is stopping. Like KeyboardInterrupt, it is no error to handle."""


class RunningJob:
    """`state` is the last checkpoint. An `attempt` above 1 means that a worker died on what follows it."""

    def __init__(self, store: Store, lease: Lease, source: Path | None, stop: threading.Event) -> None:
        self.collection = lease.collection
        self.parameters = lease.parameters
        self.input = source  # the upload, on this host
        self.state = lease.state
        self.attempt = lease.attempt
        self._store, self._lease, self._stop = store, lease, stop
        self._reported = -math.inf
        self._message: str | None = None

    def report(
        self,
        progress: float,
        message: str | None = None,
        state: Any = None,
        results: Mapping[str, Any] | None = None,
        result: dict[str, Any] | None = None,
    ) -> None:
        """Show progress from 0 to 1, and save a checkpoint (JSON) if given. Cheap enough to call often.

        `results` are rows for `Store.job_results`, saved with the checkpoint. `result` is the result that
        the job keeps if it fails or is cancelled.
        """
        held = True
        is_news = state is not None or results or result is not None or (message and not self._message)
        self._message = message or self._message
        if is_news or time.monotonic() > self._reported + _REPORT_SECONDS:
            held = self._store.leases.renew(
                self._lease, min(max(float(progress), 0), 1), self._message, state, results, result
            )
            self._reported = time.monotonic()
            self.state = self.state if state is None else state
        if not held or self._stop.is_set():
            raise Interrupted

    def forget_results(self) -> None:
        self._store.leases.forget_results(self._lease)


def work(store: Store, options: Options, stop: threading.Event, patterns: Patterns = None) -> None:
    """Until `stop`, when a job under way goes back to the queue. `patterns` keep it to some collections."""
    with upkeep.running(store, patterns):
        upkeep.repeat("running jobs", lambda: run_next(store, options, stop, patterns), stop, 0.25)


def run_next(
    store: Store, options: Options, stop: threading.Event | None = None, patterns: Patterns = None
) -> bool:
    """Run one job, if one is waiting."""
    if not (lease := store.leases.claim(patterns)):
        return False
    log.info("job %s started: %s of %s, attempt %d", lease.job, lease.kind, lease.collection, lease.attempt)
    stop = stop or threading.Event()
    result = error = None
    try:
        with store.leases.holding(lease) as source:
            job = RunningJob(store, lease, source, stop)
            result = import_module(KINDS[lease.kind]).run(store, options, job)
    except (Interrupted, LeaseLost):
        _insist(lambda: store.leases.release(lease), stop)
        return True
    except Outage:
        _insist(lambda: store.leases.release(lease), stop)
        raise
    except InsigniaError as refusal:
        error = refusal.detail
    except Exception as fault:
        log.exception("job %s failed", lease.job)
        error = f"The job failed on an unexpected {type(fault).__name__}. The worker's log has the details."
    _insist(lambda: store.leases.finish(lease, result=result, error=error), stop)
    log.info("job %s ended: %s", lease.job, error or "succeeded")
    return True


def _insist(record: Callable[[], object], stop: threading.Event) -> None:
    """Through an outage. A lease that just ran out would count as a death, and repeat finished work."""
    while True:
        try:
            record()
            return
        except Outage:
            if stop.wait(1):
                raise
