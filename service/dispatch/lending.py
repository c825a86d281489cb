"""A queued request's budget: Redis says whether its client still waits, and whether the host is idle."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from redis import Redis

from service.dispatch.redis_keys import busy_key, file_key
from worker import budget

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")  # unlike a host's name, the same in all its containers
_HOST = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
_CORES = budget.cpu_count()
_FRESH_SECONDS = 0.02


@contextmanager
def request_budget(redis: Redis, worker: str, queue: str, job_id: str, deadline: float) -> Iterator[None]:
    busy, seconds = busy_key(_HOST), deadline - time.time()

    def idle() -> bool:
        asking: Any = redis.pipeline().llen(queue)
        waiting, running = asking.zcount(busy, time.time(), "+inf").execute()
        return bool(waiting + running <= 1)

    entering: Any = redis.pipeline().zadd(busy, {worker: deadline})
    entering.zremrangebyscore(busy, 0, time.time()).expire(busy, 3600).execute()
    wanted = _now_and_then(lambda: bool(redis.exists(file_key(job_id))), True)
    try:
        with budget.allow(seconds, _CORES, _now_and_then(idle), wanted):
            yield
    finally:
        redis.zrem(busy, worker)


def _now_and_then(ask: Callable[[], bool], answer: bool | None = None) -> Callable[[], bool]:
    """So that a tight loop may ask as often as it likes."""
    asked = time.monotonic()

    def recent() -> bool:
        nonlocal asked, answer
        if answer is None or time.monotonic() > asked + _FRESH_SECONDS:
            asked, answer = time.monotonic(), ask()
        return answer

    return recent
