"""The job worker's loop, in which jobs take turns.

A job that gives way is paused in its next report, and keeps its thread and its lease. So it loses no work,
and one that has no checkpoints can give way too. Only with too many in hand does one go back to the queue.
"""

import gc
import threading
import time
from collections.abc import Callable

from threadpoolctl import threadpool_limits

from index_store.resources.job_leases import Lease
from index_store.store import Store
from worker.jobs import upkeep
from worker.jobs.runner import RunningJob, run
from worker.jobs.upkeep import Patterns
from worker.options import Options

TURN_SECONDS = 5.0
MOST_IN_HAND = 4

_POLL_SECONDS, _REST_SECONDS = 0.25, 5
_HEAVY = {"train", "prune"}  # kinds of which two at once might not fit in memory


def work(
    store: Store,
    options: Options,
    stop: threading.Event,
    patterns: Patterns = None,
    at_rest: Callable[[], object] = lambda: None,
) -> None:
    """Until `stop`, when the jobs in hand go back to the queue. `patterns` keep it to some collections.

    `at_rest` is called now and then while no job is in hand.
    """
    turns = _Turns(store, options, stop, patterns, at_rest)
    with upkeep.running(store, options, patterns):
        upkeep.repeat("running jobs", turns.step, stop, 0)
        turns.close()


class _Turns:
    def __init__(
        self,
        store: Store,
        options: Options,
        stop: threading.Event,
        patterns: Patterns,
        at_rest: Callable[[], object],
    ) -> None:
        self._store, self._options, self._stop, self._patterns = store, options, stop, patterns
        self._at_rest = at_rest
        self._blas = threadpool_limits(None)
        self._hand: dict[RunningJob, threading.Thread] = {}  # the one that ran last comes last
        self._current: RunningJob | None = None
        self._turn_ends = self._rested = 0.0

    def step(self) -> bool:
        if self._current:
            self._hand[self._current].join(_POLL_SECONDS)
        self._drop_ended()
        if self._current and time.monotonic() < self._turn_ends:
            return False
        if self._current and self._store.leases.is_waiting(self._patterns, [self._current.id]):
            self._stop.wait(min(2 * _POLL_SECONDS, TURN_SECONDS))  # An idle worker has the first pick.
        paused = [job for job in self._hand if job is not self._current]
        has_room = len(self._hand) < MOST_IN_HAND or any(job.has_advanced for job in self._hand)
        heavy = any(job.lease.kind in _HEAVY for job in self._hand)
        lease = self._store.leases.claim(
            self._patterns,
            in_hand=[job.id for job in self._hand],
            paused=[job.lease for job in paused],
            takes=lambda kind: has_room and not (heavy and kind in _HEAVY),
        )
        if lease:
            self._give_turn(next((job for job in paused if job.lease is lease), None) or self._start(lease))
        elif not self._current:
            if time.monotonic() > self._rested + _REST_SECONDS:
                self._at_rest()
                self._rested = time.monotonic()
            self._stop.wait(_POLL_SECONDS)
        return False

    def close(self) -> None:
        for thread in self._hand.values():
            thread.join()

    def _drop_ended(self) -> None:
        ended = [job for job, thread in self._hand.items() if not thread.is_alive()]
        for job in ended:
            del self._hand[job]
        if self._current in ended:
            self._current = None
        if ended and not self._hand:
            self._blas.restore_original_limits()  # Jobs that overlapped put back each other's limits.
            gc.collect()

    def _start(self, lease: Lease) -> RunningJob:
        if len(self._hand) >= MOST_IN_HAND:
            # Its next turn is the furthest away.
            next(job for job in reversed(self._hand) if job.has_advanced).hand_back()
        job = RunningJob(self._store, lease, self._stop, is_alone=lambda: len(self._hand) == 1)
        self._hand[job] = threading.Thread(target=run, args=(self._store, self._options, job), name="job")
        self._hand[job].start()
        return job

    def _give_turn(self, job: RunningJob) -> None:
        if self._current:
            self._current.has_turn.clear()
        job.has_turn.set()
        self._hand[job] = self._hand.pop(job)
        self._current, self._turn_ends = job, time.monotonic() + TURN_SECONDS
