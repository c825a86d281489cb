"""What the API and the workers agree on in Redis. All of it expires, and any of it may be lost."""

from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

# Worker names, each scored by the time until which it counts as alive.
WORKERS = "insignia:workers"
ALIVE_SECONDS = 5
# Longer than any blocking read, and short enough for a silent Redis to give a quick 503.
TIMEOUTS: dict[str, Any] = {"socket_connect_timeout": 1, "socket_timeout": 3}


def file_key(job_id: str) -> str:
    """The upload, apart from its job: as JSON it would cost twice the time."""
    return f"insignia:file:{job_id}"


def busy_key(host: str) -> str:
    """The workers of one host that have a task in hand, each scored by its deadline."""
    return f"insignia:busy:{host}"


def signatures_key(digest: str) -> str:
    """The workers that opened a file, and are not through with it."""
    return f"insignia:signatures:{digest}"


def request_queue(url: str, job_class: type[Job] = Job) -> Queue:
    # One retry replaces a connection that went stale when Redis restarted.
    connection = Redis.from_url(url, retry=Retry(NoBackoff(), 1), **TIMEOUTS)
    return Queue("insignia-requests", connection, serializer=JSONSerializer, job_class=job_class)
