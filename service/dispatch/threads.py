"""Tasks in this process's own threads, off the event loop."""

import asyncio
import time

import structlog

from index_store.store import Store
from insignia.errors import Unavailable
from service import runtime
from service.dispatch import Capacity
from service.dispatch.pool import Pool
from service.dispatch.tasks import Result, Task
from service.settings import Settings
from worker import budget

log = structlog.get_logger(__name__)


class ThreadDispatcher:
    def __init__(self, store: Store, settings: Settings, threads: int) -> None:
        self._pool = Pool(threads, "request")
        self._cores = budget.cpu_count()
        self._engine = asyncio.create_task(self._pool.run(lambda: runtime.load_engine(store, settings)))
        self._engine.add_done_callback(self._log_failure)

    async def run(self, task: Task[Result], data: bytes, seconds: float, caller: str = "") -> Result:
        pool, deadline, wanted = self._pool, time.monotonic() + seconds, True
        engine = await asyncio.shield(self._engine)

        def work() -> Result:
            with budget.allow(
                deadline - time.monotonic(),
                min(pool.threads, self._cores),
                idle=lambda: pool.running + pool.waiting == 1,
                wanted=lambda: wanted,
            ):
                return task.run(engine, data)

        try:
            return await pool.run(work, caller)
        finally:
            wanted = False

    async def capacity(self) -> Capacity:
        if not self._engine.done():
            raise Unavailable("The kernels are loading; the first start compiles them. Retry shortly.")
        if self._engine.exception():
            raise Unavailable("The recognition engine failed to load. The server's log has the cause.")
        return Capacity(
            self._pool.threads, self._pool.waiting, {"all": self._pool.waiting + self._pool.running}
        )

    async def close(self) -> None:
        await self._pool.close()

    def _log_failure(self, _: object) -> None:
        if not self._engine.cancelled() and (error := self._engine.exception()):
            log.error("the engine failed to load", exc_info=error)
