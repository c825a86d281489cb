"""Sets a process up for recognition. The only place where the service loads OpenCV and numba."""

import ctypes
import gc
import os
import platform
import time
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from index_store.store import Store
from insignia import images
from insignia.errors import InsigniaError
from service.decoding import Allowance
from worker.options import Options

if TYPE_CHECKING:
    from worker.engine import Engine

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


def bound_decoding(size: int) -> None:
    images.reserve = Allowance(size).reserve


def open_store(data: Path) -> Store:
    try:
        return Store(data)
    except OSError as error:
        raise InsigniaError(f"Cannot use {data} as --data: {error.strerror}.") from None


def load_engine(store: Store, options: Options) -> "Engine":
    """An engine with its kernels compiled, which uses one core for each request."""
    log.info("warming up; the first start compiles the kernels, which can take a minute")
    start = time.perf_counter()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for libraries that load later
    import cv2
    from threadpoolctl import threadpool_limits

    from worker.engine import Engine

    threadpool_limits(1)
    cv2.setNumThreads(1)
    engine = Engine(store, options)
    engine.warm_up()
    gc.collect()
    gc.freeze()  # or each full collection would walk all of numba, in the middle of some request
    log.info("warmed up", seconds=round(time.perf_counter() - start, 1))
    return engine
