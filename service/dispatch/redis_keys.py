"""What the API and the workers agree on in Redis. Any of it may be lost.

No two hosts compare their clocks: a time is on Redis's own clock, and a deadline is a key's time to live.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import parse_qsl, urlencode

from redis import ReadOnlyError, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from insignia.errors import Unavailable

ALIVE_SECONDS = 5
# Longer than any blocking read, and short enough for a silent Redis to give a quick 503.
CONNECTION: dict[str, Any] = {"socket_connect_timeout": 1, "socket_timeout": 3, "protocol": 2}
_OLDEST = (6, 2)


@dataclass(frozen=True)
class Keys:
    """The names of one store, so that deployments can share a Redis."""

    store: str

    @property
    def workers(self) -> str:
        """Worker names, each scored by the time until which it counts as alive."""
        return f"insignia:{self.store}:workers"

    def signatures(self, digest: str) -> str:
        """The workers that opened a file, and are not through with it."""
        return f"insignia:{self.store}:signatures:{digest}"

    def queue(self, redis: Redis, group: str) -> Queue:
        return Queue(f"insignia-{self.store}-{group_id(group)}", redis, serializer=JSONSerializer)

    def ask_for_workers(self, pipeline: Any) -> Any:
        """Adds the two commands whose replies `living` takes."""
        return pipeline.time().zrange(self.workers, 0, -1, withscores=True)


def living(now: tuple[int, int], workers: Sequence[tuple[bytes, float]]) -> list[bytes]:
    return [name for name, until in workers if until > now[0] + now[1] / 1e6]


def file_key(job_id: str) -> str:
    """The upload, apart from its job: as JSON it would cost twice the time. It expires at the deadline."""
    return f"insignia:file:{job_id}"


def reply_key(job_id: str) -> str:
    return f"insignia:reply:{job_id}"


def group_for(patterns: Sequence[str]) -> str:
    """Workers that are kept to the same collections form a group, with one queue. The others' is ""."""
    return ",".join(sorted(set(patterns)))


def group_id(group: str) -> str:
    """Fit for a Kubernetes label. The Helm chart works it out in the same way."""
    return hashlib.sha256(group.encode()).hexdigest()[:12] if group else "all"


def group_of(worker: bytes) -> str:
    """A worker's name is `id@group`."""
    return worker.decode().partition("@")[2]


def claims(group: str, collection: str) -> bool:
    return any(fnmatchcase(collection, pattern) for pattern in group.split(",") if pattern)


def groups_serving(collection: str, workers: Sequence[bytes]) -> list[str]:
    """The group of each worker that may answer: those kept to the collection, or else those kept to none."""
    groups = [group_of(worker) for worker in workers]
    claiming = {group for group in set(groups) if claims(group, collection)} or {""}
    return [group for group in groups if group in claiming]


def plain_url(url: str) -> str:
    """Without the options that change the form of replies, which would win over `CONNECTION`."""
    address, _, query = url.partition("?")
    forms = ("protocol", "decode_responses", "legacy_responses")
    return f"{address}?{urlencode([pair for pair in parse_qsl(query) if pair[0] not in forms])}"


def connect(url: str) -> Redis:
    # One retry replaces a connection that went stale when Redis restarted.
    return Redis.from_url(plain_url(url), retry=Retry(NoBackoff(), 1), **CONNECTION)


def check_server(server: Mapping[str, Any]) -> None:
    """`server` is the reply to INFO."""
    if server.get("role") == "slave":
        raise ReadOnlyError("it is a replica")
    version = str(server["redis_version"])
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        raise Unavailable(f"Redis {version} is too old. Point --redis-url at Redis 6.2 or newer, or Valkey.")
