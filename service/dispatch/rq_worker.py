"""The other end of the queue: takes one task at a time, in a process that keeps its kernels.

RQ's own worker is not used. It quits when Redis does, and its registries cost more commands than all the
rest. Whatever function a job names, Redis gets to run nothing but a task.
"""

import json
import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import structlog
from redis import RedisError
from rq.exceptions import NoSuchJobError
from rq.job import Job

from insignia.errors import Unavailable
from service import problems
from service.dispatch import quarantine, redis_keys
from service.dispatch.lending import BUSY_KEY, request_budget
from service.dispatch.redis_keys import ALIVE_SECONDS, Keys, connect, file_key, living, reply_key
from service.dispatch.tasks import TASKS

if TYPE_CHECKING:
    from worker.engine import Engine

# How long after its deadline a task may run before the worker counts as stuck.
OVERTIME_SECONDS = 60
_REPLY_SECONDS = 30

log = structlog.get_logger(__name__)


def served_by(url: str, keys: Keys, group: str) -> Callable[[str], bool]:
    """Whether a collection's requests would come to a new worker of this group, beside those that run."""
    workers = [f"@{group}".encode()]
    with suppress(RedisError), connect(url) as redis:
        workers += living(*keys.ask_for_workers(redis.pipeline()).execute())
    return lambda collection: group in redis_keys.groups_serving(collection, workers)


class RequestWorker:
    def __init__(self, url: str, keys: Keys, group: str, engine: "Engine") -> None:
        self.name = f"{uuid.uuid4().hex}@{group}"
        self._keys = keys
        self._engine = engine
        self._redis: Any = connect(url)
        self._heart: Any = connect(url)  # the other thread's
        self._queue = keys.queue(self._redis, group)
        self._deadline: float | None = None
        # The job in hand: its id, the keys that go with it, and its reply. It outlasts a connection.
        self._job_id: str | None = None
        self._spent: list[str] = []
        self._reply: str | None = None
        self._present = False
        self._presence = threading.Lock()

    def work(self, stop: threading.Event) -> None:
        """Until `stop` is set and the task in hand is done. Outlives Redis."""
        reported = False
        while not stop.is_set():
            try:
                redis_keys.check_server(self._redis.info())
                self._present, reported = True, False
                self.beat()
                log.info("taking requests", worker=self.name)
                self._deliver()
                while not stop.is_set():
                    if taken := self._redis.blpop([self._queue.key], 1):
                        self._take(taken[1].decode())
                        self._deliver()
            except (RedisError, Unavailable) as error:
                # After a failover the old connections lead to a replica, and only new ones to the primary.
                self._redis.connection_pool.disconnect()
                if not reported:
                    log.warning("waiting for redis", cause=str(error)[:200])
                stop.wait(0.5 if reported else 0.05)
                reported = True
        with self._presence, suppress(RedisError):
            self._present = False
            self._redis.zrem(self._keys.workers, self.name)

    def beat(self) -> bool:
        """Tell the API that this worker lives. Called each second, from another thread."""
        deadline = self._deadline
        if deadline is not None and time.monotonic() > deadline + OVERTIME_SECONDS:
            log.error("a task is stuck long past its deadline; exiting to be restarted")
            os._exit(1)
        with self._presence:
            try:
                if self._present:
                    now, workers = self._heart.time()[0], self._keys.workers
                    beating = self._heart.pipeline(transaction=False)
                    beating.zadd(workers, {self.name: now + 1 + ALIVE_SECONDS}).zremrangebyscore(
                        workers, 0, now
                    )
                    beating.zremrangebyscore(BUSY_KEY, 0, time.time()).execute()
                return self._present
            except RedisError:
                self._heart.connection_pool.disconnect()
                return False

    def _take(self, job_id: str) -> None:
        file = file_key(job_id)
        self._job_id, self._spent, self._reply = job_id, [Job.key_for(job_id), file], None
        try:
            (message,) = Job.fetch(job_id, self._redis, self._queue.serializer).args
        except NoSuchJobError:
            return
        claiming = self._redis.pipeline(transaction=False).hset(Job.key_for(job_id), "worker_name", self.name)
        _, data, milliseconds = claiming.get(file).pttl(file).execute()
        if milliseconds > 0:  # or its client has gone, or it is too late
            with structlog.contextvars.bound_contextvars(request_id=message["request_id"]):
                self._reply = self._perform(job_id, message, data, milliseconds / 1000)

    def _perform(self, job_id: str, message: dict[str, Any], data: bytes, seconds: float) -> str | None:
        start = time.monotonic()
        self._deadline = start + seconds
        try:
            task = TASKS[message["task"]].model_validate(message["fields"])
            entering = self._redis.pipeline(transaction=False).zadd(
                BUSY_KEY, {self.name: time.time() + seconds}
            )
            content = data or task.model_dump_json().encode()
            self._spent.append(quarantine.sign(self._redis, entering, self._keys, self.name, content))
            entering.execute()
            with request_budget(self._redis, self._queue.key, job_id, seconds):
                return json.dumps({"result": task.run(self._engine, data).model_dump(mode="json")})
        except RedisError:
            raise  # the API queues it again, or says that Redis is down
        except Exception as error:
            refused = problems.refusal(error)
            if not self._redis.exists(file_key(job_id)):  # Redis may have lost it, while its client waits.
                return None
            return json.dumps({"error": {"status": refused.status, "detail": refused.detail}})
        finally:
            self._deadline = None
            log.info("task", task=message["task"], ms=round((time.monotonic() - start) * 1000, 1))

    def _deliver(self) -> None:
        """Answer the job in hand, and drop it. The API queues one again that is dropped with no reply."""
        if self._job_id:
            ending, key = self._redis.pipeline(transaction=False), reply_key(self._job_id)
            if self._reply:
                ending.rpush(key, self._reply).expire(key, _REPLY_SECONDS)
            ending.delete(*self._spent).zrem(BUSY_KEY, self.name).execute()
            self._job_id = None
