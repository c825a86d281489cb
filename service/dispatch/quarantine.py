"""Stops a file that kills workers from going round for ever.

A worker signs for a file before it opens it, and clears the signatures when it is through. So a dead
worker's signature stays, whether or not any client still waits. Each is scored by its turn, so that
workers that were killed together count once.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import Redis

from insignia.errors import Invalid
from service.dispatch.redis_keys import Keys

MAX_DEATHS = 3
QUARANTINE_MINUTES = 10


@contextmanager
def signed_for(redis: Redis, keys: Keys, worker: str, data: bytes) -> Iterator[None]:
    key = keys.signatures(hashlib.sha256(data).hexdigest())
    reading: Any = redis.pipeline().zrange(key, 0, -1, withscores=True)
    signatures, alive = reading.zrangebyscore(keys.workers, time.time(), "+inf").execute()
    deaths = max((turn for name, turn in signatures if name not in alive), default=0)
    if deaths >= MAX_DEATHS:
        raise Invalid(
            f"{MAX_DEATHS} workers in a row died on this file, so it is refused for {QUARANTINE_MINUTES} "
            "minutes. Save it again, smaller or in another format."
        )
    signing: Any = redis.pipeline().zadd(key, {worker: deaths + 1})
    signing.expire(key, 60 * QUARANTINE_MINUTES).execute()
    try:
        yield
    finally:
        redis.delete(key)
