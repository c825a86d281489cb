"""Sets a process up for recognition. The only place where the service loads OpenCV and numba."""

import ctypes
import gc
import math
import os
import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

import structlog

from index_store.ann.segment import resident_bytes
from index_store.errors import Outage
from index_store.store import Store
from insignia import images
from insignia.errors import InsigniaError
from service.decoding import Allowance
from service.settings import Settings

if TYPE_CHECKING:
    from worker.engine import Engine

Value = TypeVar("Value")

FETCH_SECONDS = 2  # that a request waits for an index to reach this host, before its 503
SMALL_BYTES = 32 * 2**20  # of an index that arrives in that time
_DATABASE_SECONDS = 10
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

log = structlog.get_logger(__name__)


def keep_freed_memory(threads: int) -> None:
    """Have glibc reuse one image's scale space for the next. Call it before threads start.

    By default it hands each block back to the kernel, and the next request faults every page in again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)  # other arenas drop their heaps whatever the trim threshold is
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, min(threads * 2**28, 2**31 - 1))


def return_freed_memory() -> None:
    """Hand back what `keep_freed_memory` has kept, for a process that has nothing to do."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def bound_decoding(size: int) -> None:
    images.reserve = Allowance(size).reserve


def open_store(settings: Settings, fetch_seconds: float | None = FETCH_SECONDS) -> Store:
    """Waits a little for a database that is starting too."""
    try:
        where = settings.data, settings.catalog_url, settings.files_url, settings.cache_bytes
        return _through_outage(lambda: Store(*where, fetch_seconds), _DATABASE_SECONDS)
    except OSError as error:
        raise InsigniaError(f"Cannot use {settings.data} as --data: {error.strerror}.") from None


def load_engine(store: Store, settings: Settings, serves: Callable[[str], bool] = lambda _: True) -> "Engine":
    """An engine with its kernels compiled, and the large collections that it `serves` on this host."""
    log.info("warming up; the first start compiles the kernels, which can take half a minute")
    start = time.perf_counter()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for libraries that load later
    import cv2
    from threadpoolctl import threadpool_limits

    from worker.engine import Engine

    threadpool_limits(1)
    cv2.setNumThreads(1)
    engine = Engine(store, settings.options)
    with ThreadPoolExecutor(1, "fetcher") as fetcher:
        fetching = fetcher.submit(fetch_collections, store, serves)
        _through_outage(engine.warm_up)
        fetching.result()
    gc.collect()
    gc.freeze()  # or each full collection would walk all of numba, in the middle of some request
    log.info("warmed up", seconds=round(time.perf_counter() - start, 1))
    return engine


def fetch_collections(store: Store, serves: Callable[[str], bool]) -> None:
    """The largest first, as many as the cache holds. A small one arrives while its first request waits."""
    room = store.files.capacity or resident_bytes()  # a host's own files need only be read into memory
    for each in sorted(_through_outage(store.collections.page), key=lambda each: -each.index_bytes):
        if SMALL_BYTES < each.index_bytes <= room and serves(each.name):
            room -= each.index_bytes
            log.info("fetching", collection=each.name, bytes=each.index_bytes)
            try:
                store.reader.prefetch(each.name)
            except InsigniaError as refusal:  # the others can still be served
                log.warning("could not fetch", collection=each.name, cause=refusal.detail)


def _through_outage(step: Callable[[], Value], seconds: float = math.inf) -> Value:
    until = time.monotonic() + seconds
    while True:
        try:
            return step()
        except Outage as error:
            if time.monotonic() > until:
                raise
            log.warning("waiting for the catalog", cause=error.detail)
            time.sleep(2)
