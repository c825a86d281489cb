"""Tasks in this process's own threads, off the event loop."""

import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import structlog
from index_store.store import Store

from insignia.errors import Unavailable
from service import runtime
from service.dispatch import Capacity
from service.dispatch.tasks import Result, Task
from worker.options import Options

log = structlog.get_logger(__name__)


class ThreadDispatcher:
    def __init__(self, store: Store, options: Options, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, "request")
        self._engine = asyncio.wrap_future(self._pool.submit(runtime.load_engine, store, options))
        self._engine.add_done_callback(self._log_failure)
        # Tasks wait here and not in the pool, which would keep a cancelled task's file until its turn.
        self._free = asyncio.Semaphore(threads)
        self._waiting = 0

    async def run(self, task: Task[Result], data: bytes, seconds: float) -> Result:
        self._waiting += 1
        try:
            engine = await asyncio.shield(self._engine)
            await self._free.acquire()
        finally:
            self._waiting -= 1
        context = contextvars.copy_context()  # for the request's id in the logs
        running = asyncio.wrap_future(self._pool.submit(lambda: context.run(task.run, engine, data)))
        running.add_done_callback(lambda _: self._free.release())
        await asyncio.wait([running])  # when cancelled, this leaves the thread counted as busy
        return running.result()

    async def capacity(self) -> Capacity:
        if not self._engine.done():
            raise Unavailable("The kernels are loading; the first start compiles them. Retry shortly.")
        if self._engine.exception():
            raise Unavailable("The recognition engine failed to load. The server's log has the cause.")
        return Capacity(self._threads, self._waiting)

    async def close(self) -> None:
        await asyncio.to_thread(self._pool.shutdown)

    def _log_failure(self, _: object) -> None:
        if error := self._engine.exception():
            log.error("the engine failed to load", exc_info=error)
