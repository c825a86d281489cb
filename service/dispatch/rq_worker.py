"""The other end of the queue: takes one task at a time, in a process that keeps its kernels."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import structlog
from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.job import Job

from insignia.errors import Unavailable
from service import problems
from service.dispatch.lending import request_budget
from service.dispatch.quarantine import signed_for
from service.dispatch.redis_keys import ALIVE_SECONDS, Keys, check_version, connect, file_key, groups_serving
from service.dispatch.tasks import TASKS

if TYPE_CHECKING:
    from worker.engine import Engine

# How long after its deadline a task may run before the worker counts as stuck.
OVERTIME_SECONDS = 60

log = structlog.get_logger(__name__)


def served_by(url: str, keys: Keys, group: str) -> Callable[[str], bool]:
    """Whether a collection's requests would come to a new worker of this group, beside those that run."""
    workers: Any = []
    with suppress(RedisError), connect(url) as redis:
        workers = redis.zrangebyscore(keys.workers, time.time(), "+inf")
    return lambda collection: group in groups_serving(collection, [*workers, f"@{group}".encode()])


class RequestWorker:
    def __init__(self, url: str, keys: Keys, group: str, engine: "Engine") -> None:
        perform = self._perform

        class TaskJob(Job):
            def perform(self) -> Any:
                """Whatever function a job names, Redis gets to run nothing but a task."""
                return perform(self)

        self.name = f"{uuid.uuid4().hex}@{group}"
        self._keys = keys
        self._engine = engine
        self._queue = keys.queue(connect(url), group, TaskJob)
        self._redis = connect(url)  # RQ lengthens the time-outs of its own
        self._deadline: float | None = None
        self._present = False
        self._presence = threading.Lock()

    def work(self, stop: threading.Event) -> None:
        """Until `stop` is set and the task in hand is done. Outlives Redis."""
        reported = False
        while not stop.is_set():
            try:
                server: Any = self._redis.info("server")
                check_version(server)
                self._present, reported = True, False
                self._work_while_connected(stop)
            except (RedisError, Unavailable) as error:
                if not reported:
                    log.warning("waiting for redis", cause=str(error)[:200])
                reported = True
                stop.wait(0.5)
        with self._presence, suppress(RedisError):
            self._present = False
            self._redis.zrem(self._keys.workers, self.name)

    def beat(self) -> bool:
        """Tell the API that this worker lives. Called each second, from another thread."""
        deadline = self._deadline
        if deadline is not None and time.time() > deadline + OVERTIME_SECONDS:
            log.error("a task is stuck long past its deadline; exiting to be restarted")
            os._exit(1)
        with self._presence, suppress(RedisError):
            if self._present:
                now = time.time()
                with self._redis.pipeline() as pipeline:
                    pipeline.zadd(self._keys.workers, {self.name: now + ALIVE_SECONDS})
                    pipeline.zremrangebyscore(self._keys.workers, 0, now)
                    pipeline.execute()
                return True
        return False

    def _work_while_connected(self, stop: threading.Event) -> None:
        # RQ's own loop quits when Redis does, and can hang on shutdown in its pub/sub thread.
        queue = self._queue
        shared: dict[str, Any] = {
            "connection": queue.connection,
            "job_class": queue.job_class,
            "serializer": queue.serializer,
        }
        worker = SimpleWorker([queue], self.name, worker_ttl=16, maintenance_interval=30, **shared)
        queue.connection.delete(worker.key)  # left from before a lost connection
        worker.register_birth()  # type: ignore[no-untyped-call]
        self.beat()
        log.info("taking requests", worker=self.name)
        while not stop.is_set():
            worker.heartbeat()
            if worker.should_run_maintenance_tasks:
                worker.run_maintenance_tasks()  # type: ignore[no-untyped-call]
            with suppress(DequeueTimeout):
                if taken := Queue.dequeue_any([queue], 1, **shared):
                    worker.execute_job(*taken)
        worker.register_death()  # type: ignore[no-untyped-call]

    def _perform(self, job: Job) -> dict[str, Any] | None:
        (message,) = job.args
        data: Any = self._redis.get(file_key(job.id))
        if data is None or time.time() > message["deadline"]:  # its client has gone, or it is too late
            return None
        start, self._deadline = time.perf_counter(), message["deadline"]
        with structlog.contextvars.bound_contextvars(request_id=message["request_id"]):
            try:
                task = TASKS[message["task"]].model_validate(message["fields"])
                with (
                    signed_for(self._redis, self._keys, self.name, data or task.model_dump_json().encode()),
                    request_budget(self._redis, self.name, self._queue.key, job.id, message["deadline"]),
                ):
                    return {"result": task.run(self._engine, data).model_dump(mode="json")}
            except RedisError:
                raise  # the API queues it again, or says that Redis is down
            except Exception as error:
                refused = problems.refusal(error)
                return {"error": {"status": refused.status, "detail": refused.detail}}
            finally:
                self._deadline = None
                log.info("task", task=message["task"], ms=round((time.perf_counter() - start) * 1000, 1))
