"""What the routes work with, and how they wait for slow work."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from index_store.store import Store
from insignia.errors import Unavailable
from service.dispatch import Dispatcher
from service.dispatch.pool import Pool
from service.dispatch.tasks import Result, Task
from service.metrics import Metrics
from service.middleware.admission import caller_of
from service.recorder import Recorder
from service.settings import ServeSettings

Value = TypeVar("Value")


@dataclass
class Services:
    settings: ServeSettings
    store: Store
    dispatcher: Dispatcher
    metrics: Metrics
    recorder: Recorder
    demo_pending: bool
    # Few at a time: a decoded image can take hundreds of megabytes.
    painters: Pool = field(default_factory=lambda: Pool(2, "painter"))


class Call:
    """One request's use of the services."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.services: Services = request.state.services
        self.settings: ServeSettings = self.services.settings
        self.store: Store = self.services.store

    async def run(self, task: Task[Result], data: bytes = b"") -> Result:
        """Have a worker run a task."""
        seconds, caller = self._seconds_left(), caller_of(self.request.scope)
        return await self._while_wanted(self.services.dispatcher.run(task, data, seconds, caller))

    async def paint(self, work: Callable[[], Value]) -> Value:
        """Decode or draw with Pillow, in this process."""
        return await self._while_wanted(self.services.painters.run(work, caller_of(self.request.scope)))

    def _seconds_left(self) -> float:
        deadline: float = self.request.scope["deadline"]
        return deadline - asyncio.get_running_loop().time()

    async def _while_wanted(self, work: Awaitable[Value]) -> Value:
        """Cancel the work if its client hangs up, it is displaced or it is late. The body has been read."""
        working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(self._hang_up())
        try:
            await asyncio.wait(
                [working, leaving], timeout=self._seconds_left(), return_when=asyncio.FIRST_COMPLETED
            )
            if working.done():
                return working.result()
            if leaving.done():
                raise leaving.exception() or ClientDisconnect
            raise Unavailable(
                f"There was no answer within the deadline of {self.settings.request_timeout:g} s. "
                "Retry later, add workers, or raise --request-timeout."
            )
        finally:
            working.cancel()
            leaving.cancel()

    async def _hang_up(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass


async def _call(request: Request) -> Call:
    return Call(request)


Backend = Annotated[Call, Depends(_call)]
