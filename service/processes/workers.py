"""The process behind `insignia worker`."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

import structlog

from index_store.store import Store
from service import logs, runtime
from service.processes.connections import raise_file_limit
from service.processes.job_process import die_with_parent, job_process
from service.settings import WorkerSettings
from worker.budget import cpu_count

log = structlog.get_logger(__name__)


def run(settings: WorkerSettings) -> None:
    logs.configure(settings)
    die_with_parent()
    if settings.alive_file:  # That of an earlier run would pass a health check while this one warms up.
        with suppress(OSError):
            settings.alive_file.unlink()
    runtime.keep_freed_memory(threads=1 if settings.role != "jobs" else cpu_count())
    runtime.bound_decoding(settings.max_decoding_bytes)
    raise_file_limit()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread: the handler may interrupt the main thread while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    if settings.role == "jobs":
        with runtime.open_store(settings, fetch_seconds=None) as store:
            _run_jobs(store, settings, stop)
    else:
        jobs = job_process(settings, settings.only_collection or ()) if settings.role == "all" else None
        with runtime.open_store(settings) as store, jobs or nullcontext():
            _take_requests(store, settings, stop)


def _take_requests(store: Store, settings: WorkerSettings, stop: threading.Event) -> None:
    from service.dispatch.redis_keys import Keys, group_for
    from service.dispatch.rq_worker import RequestWorker, served_by

    assert settings.redis_url
    keys, group = Keys(store.identity), group_for(settings.only_collection or ())
    engine = runtime.load_engine(store, settings, served_by(settings.redis_url, keys, group))
    worker = RequestWorker(settings.redis_url, keys, group, engine)
    _start_heartbeat(worker.beat, settings.alive_file)
    worker.work(stop)


def _run_jobs(store: Store, settings: WorkerSettings, stop: threading.Event) -> None:
    os.nice(settings.job_niceness)
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # jobs give each core an image of its own
    from worker.jobs.turns import work

    _start_heartbeat(lambda: True, settings.alive_file)
    work(store, settings.options, stop, settings.only_collection or None, runtime.return_freed_memory)


def _start_heartbeat(beat: Callable[[], bool], alive_file: Path | None) -> None:
    def repeat() -> None:
        while True:
            try:
                if beat() and alive_file:
                    alive_file.touch()
            except OSError as error:
                log.warning("could not touch the alive file", cause=str(error))
            time.sleep(1)

    threading.Thread(target=repeat, name="heartbeat", daemon=True).start()
