"""Tasks on an RQ queue. The API watches each one, and queues it again if its worker or Redis loses it.

Only the API knows whether anyone still waits, and only it keeps the file when Redis restarts.
"""

import asyncio
import json
import math
import random
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import structlog
from redis import ReadOnlyError, RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from rq import Queue
from rq.job import Job

from insignia.errors import Unavailable
from service.dispatch import Capacity, redis_keys
from service.dispatch.fair_queue import FairQueue
from service.dispatch.redis_keys import CONNECTION, Keys, file_key, group_id, group_of, living, reply_key
from service.dispatch.tasks import Result, Task
from service.problems import Refused

Value = TypeVar("Value")

_FRESH_SECONDS = 0.25  # for which requests share a look at the workers
_FAILOVER_PAUSES = 0, 0.1, 0.4, 1  # seconds
_FOLLOWING_SECONDS = 3  # within which the workers find the new primary too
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
        # Each asks Redis its version.
        self._queue = lru_cache(lambda group: keys.queue(self._blocking, group))
        # Each waiting request blocks a connection, and admission already bounds them.
        self._redis = Redis.from_url(
            redis_keys.plain_url(url), retry=Retry(NoBackoff(), 1), max_connections=2**16, **CONNECTION
        )
        self._cleanups: set[asyncio.Task[None]] = set()
        self._seen: tuple[float, list[bytes]] = -math.inf, []
        self._moved = -math.inf  # when Redis was last found demoted

    async def run(self, task: Task[Result], data: bytes, seconds: float, caller: str = "") -> Result:
        message = {
            "task": type(task).__name__,
            "fields": task.model_dump(mode="json"),
            "request_id": structlog.contextvars.get_contextvars().get("request_id"),
        }
        deadline = time.monotonic() + seconds

        async def attempt() -> dict[str, Any] | None:
            workers = await self._workers(_FRESH_SECONDS if "again" not in message else 0)
            if not (groups := redis_keys.groups_serving(getattr(task, "collection", ""), workers)):
                raise Unavailable(_ALL_KEPT)
            group = random.choice(groups)
            # Two for each worker keep it busy, and are all of a flood that another key waits behind.
            async with self._fair_queue.take((caller, group), 2 * groups.count(group)):
                return await self._attempt(group, message, data, deadline)

        while (reply := await self._on_primary(attempt)) is None:
            message["again"] = True
        if "error" in reply:
            raise Refused(**reply["error"])
        result: Result = task.returns.model_validate(reply["result"])
        return result

    async def capacity(self) -> Capacity:
        async def queued() -> tuple[list[bytes], int]:
            workers, lengths = await self._workers(), self._redis.pipeline()
            for group in set(map(group_of, workers)):
                lengths.llen(self._queue(group).key)
            return workers, sum(await lengths.execute())

        workers, waiting = await self._on_primary(queued)
        waiting += self._fair_queue.held_back
        backlog = dict.fromkeys(map(group_of, workers), 0)
        for (_, group), length in self._fair_queue.lengths().items():
            backlog[group] = backlog.get(group, 0) + length
        return Capacity(len(workers), waiting, {group_id(group): count for group, count in backlog.items()})

    async def close(self) -> None:
        await asyncio.gather(*self._cleanups)
        await self._redis.aclose()

    async def _on_primary(self, step: Callable[[], Awaitable[Value]]) -> Value:
        """A Redis that is demoted keeps its connections, and refuses writes. New ones reach its successor."""
        pauses = list(_FAILOVER_PAUSES)
        while True:
            try:
                return await step()
            except RedisError as error:
                self._seen = -math.inf, []
                if not (pauses and (isinstance(error, ReadOnlyError) or "UNBLOCKED" in str(error))):
                    log.warning("redis is unavailable", cause=str(error)[:200])
                    raise Unavailable(
                        f"Redis is unavailable ({type(error).__name__}). Check that a primary runs at "
                        "--redis-url, with memory to spare; the service then recovers by itself."
                    ) from None
            self._moved = time.monotonic()
            await asyncio.sleep(pauses.pop(0))
            self._blocking.connection_pool.disconnect(inuse_connections=False)
            await self._redis.connection_pool.disconnect(inuse_connections=False)

    async def _attempt(
        self, group: str, message: dict[str, Any], data: bytes, deadline: float
    ) -> dict[str, Any] | None:
        """A worker's reply, or None if the job or its group of workers was lost."""
        queue, job_id, reply = self._queue(group), uuid.uuid4().hex, None
        job = queue, job_id, message, data, max(deadline - time.monotonic(), 0.001)
        enqueuing = asyncio.ensure_future(asyncio.to_thread(_enqueue, *job))
        try:
            await asyncio.shield(enqueuing)
            reply = await self._reply(group, job_id)
        finally:
            if reply is None:  # A worker drops the jobs that it answers.
                cleanup = asyncio.create_task(self._forget(queue, job_id, enqueuing))
                self._cleanups.add(cleanup)
                cleanup.add_done_callback(self._cleanups.discard)
        return reply

    async def _reply(self, group: str, job_id: str) -> dict[str, Any] | None:
        queue, unclaimed = self._queue(group), 0
        while True:
            if answer := await self._redis.blpop([reply_key(job_id)], 1):
                return dict(json.loads(answer[1]))
            # In one transaction: a worker that answers and then leaves must not look as if it had died.
            looking = self._keys.ask_for_workers(self._redis.pipeline())
            looking.exists(reply_key(job_id))
            looking.hget(Job.key_for(job_id), "worker_name")  # empty while the job waits
            looking.lpos(queue.key, job_id)
            now, workers, answered, worker, place = await looking.execute()
            if answered or worker in (alive := living(now, workers)):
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

    async def _workers(self, fresh_seconds: float = 0) -> list[bytes]:
        seen, workers = self._seen
        if not workers or time.monotonic() >= seen + fresh_seconds:
            workers = living(*await self._keys.ask_for_workers(self._redis.pipeline(False)).execute())
            self._seen = time.monotonic(), workers
        if not workers:
            redis_keys.check_server(await self._redis.info())  # which would keep them away
            if time.monotonic() > self._moved + _FOLLOWING_SECONDS:
                raise Unavailable(_NO_WORKER)
            await asyncio.sleep(0.1)
            return await self._workers()
        return workers

    async def _forget(self, queue: Queue, job_id: str, enqueuing: asyncio.Future[None]) -> None:
        """Drop a job that nobody waits for any more."""
        with suppress(RedisError):  # it all expires anyway
            await enqueuing
            pipeline = self._redis.pipeline()
            pipeline.lrem(queue.key, 1, job_id)
            pipeline.delete(file_key(job_id), Job.key_for(job_id), reply_key(job_id))
            await pipeline.execute()


def _enqueue(queue: Queue, job_id: str, message: dict[str, Any], data: bytes, seconds: float) -> None:
    job = queue.create_job(
        "task", args=[message], job_id=job_id, description=message["task"], ttl=math.ceil(seconds)
    )
    with queue.connection.pipeline() as pipeline:
        # RQ opens the transaction, so it must come first.
        queue.enqueue_job(job, pipeline, at_front="again" in message)
        pipeline.set(file_key(job_id), data, px=math.ceil(1000 * seconds))
        pipeline.execute()
