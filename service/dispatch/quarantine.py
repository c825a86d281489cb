"""Stops a file that kills workers from going round for ever.

A worker signs for a file before it opens it, and clears the signatures when it is through. So a dead
worker's signature stays, whether or not any client still waits. Each is scored by its turn, so that
workers that were killed together count once.
"""

import hashlib
from typing import Any

from redis import Redis

from insignia.errors import Invalid
from service.dispatch.redis_keys import Keys, living

MAX_DEATHS = 3
QUARANTINE_MINUTES = 10


def sign(redis: Redis, signing: Any, keys: Keys, worker: str, data: bytes) -> str:
    """Add the signature to the pipeline `signing`. Gives the key to delete when the worker is through."""
    key, deaths = keys.signatures(hashlib.sha256(data).hexdigest()), 0
    signatures: Any = redis.zrange(key, 0, -1, withscores=True)
    if signatures:
        alive = living(*keys.ask_for_workers(redis.pipeline(transaction=False)).execute())
        deaths = max((turn for name, turn in signatures if name not in alive), default=0)
    if deaths >= MAX_DEATHS:
        raise Invalid(
            f"{MAX_DEATHS} workers in a row died on this file, so it is refused for {QUARANTINE_MINUTES} "
            "minutes. Save it again, smaller or in another format."
        )
    signing.zadd(key, {worker: deaths + 1}).expire(key, 60 * QUARANTINE_MINUTES)
    return key
