"""What the request in hand may spend: time until its deadline, and cores that nobody else needs.

Light to import. Outside `allow`, as in a job, `check` does nothing and `map` is a plain loop.
"""

import contextvars
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from insignia.errors import Unavailable

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True)
class _Budget:
    deadline: float
    spare_cores: threading.Semaphore  # shared by nested maps
    idle: Callable[[], bool]
    wanted: Callable[[], bool]


_current: contextvars.ContextVar[_Budget | None] = contextvars.ContextVar("budget", default=None)


def cpu_count() -> int:
    """The cores that this process may use: `os.cpu_count` knows neither affinity nor a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no control group, or its quota is "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


@contextmanager
def allow(
    seconds: float = math.inf,
    cores: int = 1,
    idle: Callable[[], bool] = lambda: True,
    wanted: Callable[[], bool] = lambda: True,
) -> Iterator[None]:
    """`idle` says that no other request runs or waits, and `wanted` that the client is still there."""
    token = _current.set(_Budget(time.monotonic() + seconds, threading.Semaphore(cores - 1), idle, wanted))
    try:
        yield
    finally:
        _current.reset(token)


def check() -> None:
    """Stop work that nobody waits for any more."""
    budget = _current.get()
    if budget is None:
        return
    if time.monotonic() > budget.deadline:
        raise Unavailable(
            "The work was stopped at the request's deadline. "
            "Send less at once, retry later, or raise --request-timeout."
        )
    if not budget.wanted():
        raise Unavailable("The work was stopped, since nobody waits for its answer.")


def map(function: Callable[[Item], Value], items: Iterable[Item], threads: int | None = None) -> list[Value]:
    """Each item's result, in order. Other threads take items only while cores are idle.

    `threads` bounds the items in hand at once, and so their memory.
    """
    budget, waiting = _current.get(), deque(enumerate(items))
    if budget is None:
        return [function(item) for _, item in waiting]
    results: dict[int, Value] = {}
    failures: list[BaseException] = []
    helpers: list[threading.Thread] = []

    def work_while(condition: Callable[[], bool]) -> None:
        try:
            while waiting and condition():
                try:
                    place, item = waiting.popleft()
                except IndexError:  # another thread took the last
                    return
                check()
                results[place] = function(item)
        except BaseException as error:
            failures.append(error)
            waiting.clear()

    def assist() -> None:
        work_while(budget.idle)
        budget.spare_cores.release()

    def recruit() -> bool:
        helpers[:] = [helper for helper in helpers if helper.is_alive()]
        for _ in range(min(len(waiting), threads or len(waiting)) - 1 - len(helpers)):
            if not budget.spare_cores.acquire(blocking=False):
                break
            if not budget.idle():
                budget.spare_cores.release()
                break
            helper = threading.Thread(target=contextvars.copy_context().run, args=[assist], name="helper")
            helper.start()
            helpers.append(helper)
        return True

    work_while(recruit)
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
    return [results[place] for place in range(len(results))]
