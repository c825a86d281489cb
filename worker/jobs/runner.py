"""Running one long job, from its lease to its end."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from index_store.errors import CacheFull, LeaseLost, Outage
from index_store.resources.job_leases import Lease
from index_store.store import Store
from insignia.errors import InsigniaError
from worker.options import Options

# Each module has `run(store, options, job) -> dict`, and is imported when its first job comes.
KINDS = {
    "import": "worker.jobs.importing",
    "train": "worker.learning.training",
    "prune": "worker.pruning.job",
    "embed": "worker.jobs.embedding",
    "group": "worker.jobs.grouping",
    "scan": "worker.scans.job",
    "learn": "worker.self_training.job",
}

_REPORT_SECONDS = 0.25
_PUT_OFF_SECONDS = 5  # after an outage, in which the jobs that it spares go first

log = logging.getLogger(__name__)


class Interrupted(BaseException):
    """The job was cancelled, or its worker is stopping. Like KeyboardInterrupt, it is no error to handle."""


class RunningJob:
    """`state` is the last checkpoint. An `attempt` above 1 means that a worker died on what follows it."""

    def __init__(
        self, store: Store, lease: Lease, stop: threading.Event, is_alone: Callable[[], bool] = lambda: True
    ) -> None:
        self.id = lease.job
        self.collection = lease.collection
        self.parameters = lease.parameters
        self.input: Path | None = None  # the upload, on this host
        self.state = lease.state
        self.attempt = lease.attempt
        self.lease, self.stop, self.is_alone = lease, stop, is_alone
        self.has_turn = threading.Event()
        self.has_turn.set()
        self._store, self._handed_back = store, False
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
        the job keeps if it fails or is cancelled. The call waits while another job has its turn.
        """
        held = True
        is_news = state is not None or results or result is not None or (message and not self._message)
        self._message = message or self._message
        if is_news or time.monotonic() > self._reported + _REPORT_SECONDS:
            held = self._store.leases.renew(
                self.lease, min(max(float(progress), 0), 1), self._message, state, results, result
            )
            self._reported = time.monotonic()
            self.state = self.state if state is None else state
        if not (held and self._await_turn()):
            raise Interrupted

    def forget_results(self) -> None:
        self._store.leases.forget_results(self.lease)

    @property
    def has_advanced(self) -> bool:
        """Whether it would go on from a later checkpoint than it began at, if it were handed back."""
        return bool(self.state != self.lease.state) and not self._handed_back

    def hand_back(self) -> None:
        """Have it go back to the queue at its next report."""
        self._handed_back = True

    def _await_turn(self) -> bool:
        """False if the job is to stop."""

        def wanted() -> bool:
            return not (self._handed_back or self.stop.is_set())

        if not self.has_turn.is_set():
            with self._store.leases.paused(self.lease):
                while not self.has_turn.wait(_REPORT_SECONDS):
                    if not (wanted() and self._store.leases.is_held(self.lease)):
                        return False
        return wanted()


def run_next(store: Store, options: Options, stop: threading.Event | None = None) -> bool:
    """Run one job in this thread, if one is waiting."""
    if lease := store.leases.claim():
        run(store, options, RunningJob(store, lease, stop or threading.Event()))
    return bool(lease)


def run(store: Store, options: Options, job: RunningJob) -> None:
    lease, result, error = job.lease, None, None
    log.info("job %s started: %s of %s, attempt %d", lease.job, lease.kind, lease.collection, lease.attempt)
    try:
        with store.leases.holding(lease) as job.input:
            result = import_module(KINDS[lease.kind]).run(store, options, job)
    except (Interrupted, LeaseLost):
        _insist(lambda: store.leases.release(lease), job.stop)
        return
    except InsigniaError as refusal:
        # What does not fit on a worker that holds nothing else never will.
        if isinstance(refusal, Outage) and not (isinstance(refusal, CacheFull) and job.is_alone()):
            log.warning("job %s is put off: %s", lease.job, refusal.detail)
            _insist(lambda: store.leases.release(lease, _PUT_OFF_SECONDS), job.stop)
            return
        error = refusal.detail
    except Exception as fault:
        log.exception("job %s failed", lease.job)
        error = f"The job failed on an unexpected {type(fault).__name__}. The worker's log has the details."
    _insist(lambda: store.leases.finish(lease, result=result, error=error), job.stop)
    log.info("job %s ended: %s", lease.job, error or "succeeded")


def _insist(record: Callable[[], object], stop: threading.Event) -> None:
    """Through an outage. A lease that just ran out would count as a death, and repeat finished work."""
    while True:
        try:
            record()
            return
        except Outage:
            if stop.wait(1):
                return
