"""Tasks on an RQ queue. The API watches each one, and queues it again if its worker or Redis loses it.

Only the API knows whether anyone still waits, and only it keeps the file when Redis restarts.
"""

import asyncio
import math
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import structlog
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from rq import Queue
from rq.job import Job
from rq.results import Result as JobResult

from insignia.errors import Unavailable
from service.dispatch import Capacity, redis_keys
from service.dispatch.fair_queue import FairQueue
from service.dispatch.redis_keys import CONNECTION, Keys, file_key, group_id, group_of
from service.dispatch.tasks import Result, Task
from service.problems import Refused

_RESULT_SECONDS = 30
_NO_WORKER = (
    "No worker is running on this store, or none has warmed up yet. "
    "Start `insignia worker` with the same --redis-url, and the same --data or --catalog-url."
)
_ALL_KEPT = "No worker takes this collection. Start one whose --only-collection matches it, or one without."

log = structlog.get_logger(__name__)


class QueueDispatcher:
    def __init__(self, url: str, keys: Keys) -> None:
        self._keys, self._fair_queue = keys, FairQueue[tuple[str, str]]()
        self._blocking = redis_keys.connect(url)
        self._queue = lru_cache(
            lambda group: keys.queue(self._blocking, group)
        )  # each asks Redis its version
        # Each waiting request blocks a connection, and admission already bounds them.
        self._redis = Redis.from_url(
            redis_keys.plain_url(url), retry=Retry(NoBackoff(), 1), max_connections=2**16, **CONNECTION
        )
        self._cleanups: set[asyncio.Task[None]] = set()

    async def run(self, task: Task[Result], data: bytes, seconds: float, caller: str = "") -> Result:
        message = {
            "task": type(task).__name__,
            "fields": task.model_dump(mode="json"),
            "request_id": structlog.contextvars.get_contextvars().get("request_id"),
            "deadline": time.time() + seconds,
        }
        reply = None
        with _needing_redis():
            while reply is None:
                groups = redis_keys.groups_serving(getattr(task, "collection", ""), await self._workers())
                if not groups:
                    raise Unavailable(_ALL_KEPT)
                group = random.choice(groups)
                # Two for each worker keep it busy, and are all of a flood that another key waits behind.
                async with self._fair_queue.take((caller, group), 2 * groups.count(group)):
                    reply = await self._attempt(group, message, data)
        if "error" in reply:
            raise Refused(**reply["error"])
        result: Result = task.returns.model_validate(reply["result"])
        return result

    async def capacity(self) -> Capacity:
        with _needing_redis():
            workers, lengths = await self._workers(), self._redis.pipeline()
            backlog = dict.fromkeys(map(group_of, workers), 0)
            for group in backlog:
                lengths.llen(self._queue(group).key)
            waiting = sum(await lengths.execute()) + self._fair_queue.held_back
        for (_, group), length in self._fair_queue.lengths().items():
            backlog[group] = backlog.get(group, 0) + length
        return Capacity(len(workers), waiting, {group_id(group): count for group, count in backlog.items()})

    async def close(self) -> None:
        await asyncio.gather(*self._cleanups)
        await self._redis.aclose()

    async def _attempt(self, group: str, message: dict[str, Any], data: bytes) -> dict[str, Any] | None:
        """A worker's reply, or None if the job or its group of workers was lost."""
        queue, job_id = self._queue(group), uuid.uuid4().hex
        enqueuing = asyncio.ensure_future(asyncio.to_thread(self._enqueue, queue, job_id, message, data))
        try:
            await asyncio.shield(enqueuing)
            reply = await self._reply(group, job_id)
        finally:
            cleanup = asyncio.create_task(self._forget(queue, job_id, enqueuing))
            self._cleanups.add(cleanup)
            cleanup.add_done_callback(self._cleanups.discard)
        if reply is None:
            message["again"] = True
        return reply

    def _enqueue(self, queue: Queue, job_id: str, message: dict[str, Any], data: bytes) -> None:
        ttl = max(1, math.ceil(message["deadline"] - time.time()))
        job = queue.create_job(
            "task",
            args=[message],
            job_id=job_id,
            description=message["task"],
            timeout=-1,  # RQ's alarm cannot interrupt a kernel: the worker has a watchdog instead
            ttl=ttl,
            result_ttl=_RESULT_SECONDS,
            failure_ttl=_RESULT_SECONDS,
        )
        with queue.connection.pipeline() as pipeline:
            # RQ opens the transaction, so it must come first.
            queue.enqueue_job(job, pipeline, at_front="again" in message)
            pipeline.set(file_key(job_id), data, ex=ttl)
            pipeline.execute()

    async def _reply(self, group: str, job_id: str) -> dict[str, Any] | None:
        queue, unclaimed = self._queue(group), 0
        while True:
            if streams := await self._redis.xread({_result_key(job_id): "0"}, block=1000):
                return self._restore(queue, job_id, streams)
            # In one transaction: a worker that answers and then leaves must not look as if it had died.
            looking = self._redis.pipeline()
            looking.exists(_result_key(job_id))
            looking.hget(Job.key_for(job_id), "worker_name")  # empty while the job waits
            looking.zrangebyscore(self._keys.workers, time.time(), "+inf")
            looking.lpos(queue.key, job_id)
            answered, worker, alive, place = await looking.execute()
            if answered or worker in alive:
                continue
            if worker:
                log.warning("a worker died on this request", worker=worker.decode())
                return None
            if group not in map(group_of, alive):
                return None
            # For a moment, a job is neither in the queue nor marked with its worker.
            unclaimed = unclaimed + 1 if place is None else 0
            if unclaimed > 1:
                log.warning("the queue lost this request")
                return None

    def _restore(self, queue: Queue, job_id: str, streams: Any) -> dict[str, Any] | None:
        ((_, [(entry, payload), *_]),) = streams
        reply: dict[str, Any] | None = JobResult.restore(
            job_id, entry.decode(), payload, queue.connection, queue.serializer
        ).return_value
        return reply

    async def _workers(self) -> list[Any]:
        workers: list[Any] = await self._redis.zrangebyscore(self._keys.workers, time.time(), "+inf")
        if not workers:
            redis_keys.check_version(await self._redis.info("server"))  # which would keep them away
            raise Unavailable(_NO_WORKER)
        return workers

    async def _forget(self, queue: Queue, job_id: str, enqueuing: asyncio.Future[None]) -> None:
        """Drop a job, whether it was answered or nobody waits for it any more."""
        with suppress(RedisError):  # it all expires anyway
            await enqueuing
            keys = file_key(job_id), Job.key_for(job_id), _result_key(job_id)
            pipeline = self._redis.pipeline()
            pipeline.lrem(queue.key, 1, job_id)
            pipeline.delete(*keys)
            await pipeline.execute()


def _result_key(job_id: str) -> str:
    return str(JobResult.get_key(job_id))  # type: ignore[no-untyped-call]


@contextmanager
def _needing_redis() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        log.warning("redis is unavailable", cause=str(error)[:200])
        raise Unavailable(
            f"Redis is unavailable ({type(error).__name__}). Check that it runs at --redis-url, "
            "with memory to spare; the service then recovers by itself."
        ) from None
