"""Where short tasks run: in this process's threads, or in workers behind Redis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from service.dispatch.tasks import Result, Task


@dataclass(frozen=True)
class Capacity:
    workers: int
    waiting: int
    # This API's own tasks, waiting or being worked on, for each group of workers.
    backlog: Mapping[str, int]


class Dispatcher(Protocol):
    async def run(self, task: Task[Result], data: bytes, seconds: float, caller: str = "") -> Result:
        """The task's result for a file. The caller cancels after `seconds`, which stops the work."""

    async def capacity(self) -> Capacity:
        """Raises Unavailable, with the cause, while tasks cannot run at full speed."""

    async def close(self) -> None: ...
