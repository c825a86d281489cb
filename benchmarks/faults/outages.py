"""Faults of whole hosts and of the shared servers, under a load of every kind of request on two hosts.

make bench-outages EXTRAS=cluster

After each fault both hosts must answer and a write must be acknowledged again, with no help.
PostgreSQL has a synchronous standby, and Redis a replica behind an address that can move.
"""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import httpx
from redis import Redis as RedisClient

from benchmarks.faults.kills import COLLECTION, Load, Victim, forks, mark
from index_store.admin.checking import check
from index_store.catalog import postgres
from index_store.files import bucket
from index_store.store import Store
from tests.live import Process, Redis, free_port, wait_for
from tests.relay import Relay
from tests.servers import PASSWORD, S3, Postgres

# Far shorter than the defaults, so that a pause outlasts a lease and files are removed during the run.
# Every process of the run imports this module.
postgres.LEASE_SECONDS, bucket.GRACE_SECONDS = 3, 5


class Host:
    """An API, a request worker and a job worker, on a cache of their own."""

    def __init__(self, cache: Path, *shared: object) -> None:
        port = free_port()
        self.cache, self.url = cache, f"http://127.0.0.1:{port}"
        commands = ("serve", "--port", port), ("worker", "--role", "requests"), ("worker", "--role", "jobs")
        self.log = cache.with_suffix(".log")
        self.processes = [Victim(self.log, *command, "--data", cache, *shared) for command in commands]

    def replace(self) -> None:
        for each in self.processes:
            each.kill()
        shutil.rmtree(self.cache)
        for each in self.processes:
            each.start()

    def skew(self) -> None:
        """It lasts until the next."""
        self.log.with_suffix(".skew").write_text(str(random.choice([-600, -60, -6, 6, 60, 600])))

    def close(self) -> None:
        for each in self.processes:
            each.process.kill()
            each.process.join()


class Database(ExitStack):
    """PostgreSQL and its synchronous standby, under a URL that lists both."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self.primary = self._start()
        self.standby = self._start(primary=self.primary)
        name = self.primary.database().rpartition("/")[2]
        self.url = f"{self.primary.url},127.0.0.1:{self.standby.port}/{name}"

    def _start(self, **options: Any) -> Any:
        return self.enter_context(Postgres(self._folder, "synchronous_standby_names=*", **options))

    def fail_over(self) -> None:
        """The old primary is then made anew, as the standby."""
        self.primary.__exit__()
        self.standby.promote()
        self.primary, port = self.standby, self.primary.port
        self.standby = self._start(primary=self.primary, port=port)

    def freeze(self) -> None:
        with self.primary.frozen():
            time.sleep(random.uniform(1, 10))


class Queue(ExitStack):
    """Redis and its replica. A connection stays with the server that it first reached."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.primary, self._replica = (self.enter_context(Redis(folder)) for _ in range(2))
        self._address = self.enter_context(Relay(self.primary.port))
        self.url = f"redis://127.0.0.1:{self._address.port}"
        self._assign()

    def demote(self) -> None:
        self.primary, self._replica = self._replica, self.primary
        self._assign()

    def _assign(self) -> None:
        with RedisClient.from_url(self.primary.url) as new, RedisClient.from_url(self._replica.url) as old:
            new.replicaof("NO", "ONE")
            self._address.target = "127.0.0.1", self.primary.port
            old.replicaof(*self._address.target)


class SpreadLoad(Load):
    """Each request goes to either host."""

    def __init__(self, hosts: list[Host]) -> None:
        super().__init__(hosts[0].url)  # type: ignore[no-untyped-call]
        self.hosts, self.statuses = hosts, Counter[int]()
        self.http.event_hooks["response"] = [lambda reply: self.statuses.update([reply.status_code])]

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        url = random.choice(self.hosts).url + path
        reply: httpx.Response = super().send(method, url, **options)  # type: ignore[no-untyped-call]
        return reply

    def recognise(self) -> None:
        while not self.stop.wait(0.5):
            reply = self.send("POST", f"{COLLECTION}/recognize", content=mark(random.randrange(10**6)))
            if reply.status_code != 200:
                self.errors.append(reply.text)

    def await_recovery(self) -> None:
        for host in self.hosts:
            super().send("GET", host.url + "/readyz")  # type: ignore[no-untyped-call]
        taught = self.done["teach"]
        wait_for(lambda: self.done["teach"] > taught, 120)


def pause_job_worker(hosts: list[Host], tally: Counter[str]) -> None:
    """The one that is next seen to write, so mostly one that holds a lease."""
    workers = [host.processes[-1] for host in hosts]
    paused = next((each for each in workers * 20 if each.await_write(1, seconds=0.1)), None)
    tally["  of those, in the middle of a write"] += bool(paused)
    pid = (paused or workers[0]).process.pid
    assert pid
    os.kill(pid, signal.SIGSTOP)
    time.sleep(postgres.LEASE_SECONDS + 1.5)
    os.kill(pid, signal.SIGCONT)


def restart(server: Process) -> None:
    server.kill()
    time.sleep(random.uniform(0, 1))
    server.start()


def inflict(
    faults: dict[str, Callable[[], None]], count: int, load: SpreadLoad, clients: list[Future[None]]
) -> tuple[Counter[str], list[float]]:
    """Gives the faults by kind, and the seconds from the end of each to the recovery."""
    kinds, recoveries = random.sample((list(faults) * count)[:count], count), []
    for done, kind in enumerate(kinds, 1):
        time.sleep(random.uniform(0, 1))
        faults[kind]()
        start = time.monotonic()
        load.await_recovery()
        recoveries.append(time.monotonic() - start)
        for client in clients:
            assert not client.done(), client.exception()
        print(f"{done}: {kind}, recovered in {recoveries[-1]:.1f} s", file=sys.stderr)
    return Counter(kinds), recoveries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not used: the pictures are made up")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--clients", type=int, default=2)
    arguments = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database, redis = stack.enter_context(Database(folder)), stack.enter_context(Queue(folder))
        files: Any = stack.enter_context(S3(folder))
        os.environ.update(files.variables, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        forks.set_forkserver_preload(["benchmarks.faults.warm", "benchmarks.faults.outages"])
        catalog_url, files_url = database.url, files.prefix()
        store = stack.enter_context(Store(folder / "audit", catalog_url, files_url))
        store.collections.create("kills")
        shared = "--catalog-url", catalog_url, "--files-url", files_url, "--redis-url", redis.url
        hosts = [Host(folder / name, *shared, "--job-niceness", 0) for name in ("one", "two")]
        for host in hosts:
            stack.callback(host.close)
        load, pauses = SpreadLoad(hosts), Counter[str]()
        faults: dict[str, Callable[[], None]] = {
            "a host killed and its cache deleted": lambda: random.choice(hosts).replace(),
            "PostgreSQL crashed": lambda: restart(database.primary),
            "PostgreSQL failed over": database.fail_over,
            "PostgreSQL frozen": database.freeze,
            "S3 killed": lambda: restart(files),
            "Redis killed": lambda: restart(redis.primary),
            "Redis demoted": redis.demote,
            "a host's clock set wrong": lambda: random.choice(hosts).skew(),
            "a job worker paused past its lease": lambda: pause_job_worker(hosts, pauses),
        }
        with ThreadPoolExecutor(arguments.clients + 2) as pool:
            clients = [pool.submit(load.teach_edit_delete, seed) for seed in range(arguments.clients)]
            clients += [pool.submit(load.import_and_train), pool.submit(load.recognise)]
            try:
                load.await_recovery()
                tally, recoveries = inflict(faults, arguments.faults, load, clients)
            finally:
                load.stop.set()
        for client in clients:
            client.result()
        wait_for(lambda: not store.jobs.counts().keys() & {"queued", "running"})
        back, report = load.audit(store), check(store)
        leaks = [line for host in hosts for line in host.log.read_text().splitlines() if PASSWORD in line]

    for kind in faults:
        print(f"{tally[kind]:4} {kind}")
    print(*(f"{count:4} {what}" for what, count in pauses.items()))
    print(f"acknowledged: {dict(load.done)}; references with no answer: {len(load.unsure)}")
    print(f"statuses: {dict(sorted(load.statuses.items()))}")
    print(f"seconds to recover: median {median(recoveries):.1f}, most {max(recoveries):.1f}")
    unclean = report.problems + report.orphans
    print(*unclean, *load.errors, sep="\n")
    found = [load.lost, back, unclean, load.errors, leaks]
    counts = dict(zip(("lost", "back", "check_faults", "errors", "passwords"), map(len, found), strict=True))
    print(*(f"{name}={count}" for name, count in counts.items()))
    sys.exit(any(counts.values()))


if __name__ == "__main__":
    main()
