"""The real API, queue and workers around an engine that does as it is told, and starts in no time."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from index_store.store import Store
from tests.live import Redis, Server, Worker, wait_for
from tests.service.talk import Shelf

ROOT = {"PYTHONPATH": str(Path(__file__).parents[2])}


def rigged(fault):
    return {"program": [sys.executable, "-P", "-m", "tests.service.rigged", fault], "env": ROOT}


def create(data, *collections):
    with Store(data) as store:
        for name in collections:
            store.collections.ensure(name)


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if sample.labels.items() >= labels.items())


class Puppets(ExitStack):
    """One thread, or with `queued` or a `redis_url` one worker."""

    def __init__(self, folder, *flags, queued=False, redis_url=None):
        super().__init__()
        self.folder, self.workers, self._gates = folder, [], 0
        create(folder / "data", "any")
        self._clients = self.enter_context(ThreadPoolExecutor(8))
        if queued:
            self.redis = self.enter_context(Redis(folder))
            redis_url = self.redis.url
        if redis_url:
            self.add_worker(redis_url=redis_url)
        where = ("--redis-url", redis_url) if redis_url else ("--threads", 1)
        self.api = self.enter_context(Server(folder / "data", *where, *flags, **rigged("puppet")))
        self.ask = Shelf(self.api, "any").ask

    def add_worker(self, *flags, redis_url=None):
        url = redis_url or self.redis.url
        worker = Worker(self.folder / "data", url, "--role", "requests", *flags, **rigged("puppet"))
        self.callback(worker.kill)
        self.workers.append(worker)
        return worker

    def obeyed(self, order):
        """The processes that have begun on an order."""
        return [each for each in (self.api, *self.workers) if json.dumps(f"obeying {order}") in each.log]

    def later(self, order, headers=None):
        return self._clients.submit(self.ask, order, headers)

    def hold(self):
        """Occupies a worker. Gives the reply to come, the process, and a function that lets it go on."""
        self._gates += 1
        gate = self.folder / f"gate-{self._gates}"
        reply = self.later(f"hold {gate}")
        return reply, wait_for(lambda: self.obeyed(f"hold {gate}"))[0], gate.touch

    def wait_until_waiting(self, count):
        wait_for(lambda: metric(self.api, "insignia_queue_depth") == count)


def send(api, path, body, length=None, key=None, headers=None):
    """A socket on which a request, or the start of one, has been sent."""
    connection = socket.create_connection(("127.0.0.1", api.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n"
    head += "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
    head += f"Authorization: Bearer {key}\r\n\r\n" if key else "\r\n"
    connection.sendall(head.encode() + body)
    return connection
