"""A few threads for slow work, which callers wait for in turn and may give up on."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from service.dispatch.fair_queue import FairQueue

Value = TypeVar("Value")


class Pool:
    def __init__(self, threads: int, name: str) -> None:
        self.threads = threads
        self.waiting = self.running = 0
        self._executor = ThreadPoolExecutor(threads, name)
        self._fair_queue = FairQueue[str]()
        # Work waits here and not in the executor, which would keep a cancelled call's file until its turn.
        self._free = asyncio.Semaphore(threads)

    async def run(self, work: Callable[[], Value], caller: str = "") -> Value:
        """Cancelling drops work that has not started. Work that has keeps its thread until it ends."""
        self.waiting += 1
        try:
            async with self._fair_queue.take(caller, 1):
                await self._free.acquire()
        finally:
            self.waiting -= 1
        self.running += 1
        context = contextvars.copy_context()  # for the request's id in the logs
        running = asyncio.wrap_future(self._executor.submit(context.run, work))
        running.add_done_callback(self._release)
        await asyncio.wait([running])
        return running.result()

    async def close(self) -> None:
        await asyncio.to_thread(self._executor.shutdown)

    def _release(self, done: asyncio.Future[Any]) -> None:
        done.exception()  # or asyncio would report a refusal that nobody waited for
        self.running -= 1
        self._free.release()
