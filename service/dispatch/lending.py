"""A queued request's budget: Redis says whether its client still waits, and whether the host is idle."""

import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from redis import Redis, RedisError

from service.dispatch.redis_keys import file_key
from worker import budget

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")  # unlike a host's name, the same in all its containers
_HOST = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
# The workers of this host that have a task in hand, whatever their store, each scored by its deadline.
BUSY_KEY = f"insignia:busy:{_HOST}"

_CORES = budget.cpu_count()
_IDLE_SECONDS, _WANTED_SECONDS = 0.1, 0.25  # for which an answer counts as fresh


def request_budget(redis: Redis, queue: str, job_id: str, seconds: float) -> AbstractContextManager[None]:
    def idle() -> bool:
        asking: Any = redis.pipeline(transaction=False).llen(queue)
        waiting, running = asking.zcount(BUSY_KEY, time.time(), "+inf").execute()
        return bool(waiting + running <= 1)

    wanted = _now_and_then(lambda: bool(redis.exists(file_key(job_id))), _WANTED_SECONDS, True)
    return budget.allow(seconds, _CORES, _now_and_then(idle, _IDLE_SECONDS), wanted)


def _now_and_then(ask: Callable[[], bool], seconds: float, answer: bool | None = None) -> Callable[[], bool]:
    """So that a tight loop may ask as often as it likes. While Redis is away, the last answer stands."""
    asked = time.monotonic()

    def recent() -> bool:
        nonlocal asked, answer
        if answer is None or time.monotonic() > asked + seconds:
            answer = bool(answer)
            with suppress(RedisError):
                answer = ask()
            asked = time.monotonic()
        return answer

    return recent
