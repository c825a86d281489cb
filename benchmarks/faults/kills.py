"""Random SIGKILLs of the API, the request worker and the job worker, under a load of every kind of write.

make bench-kills

Clients repeat a request until it is answered, so they know what the store must hold. Little of a
worker's time goes to writing, so half the kills wait for their victim to be in the middle of a write.
"""

import argparse
import io
import itertools
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx

from index_store import failpoints
from index_store.admin.checking import check
from index_store.catalog import write_buffer
from index_store.store import Store
from tests import clocks, pictures
from tests.live import Redis, free_port, wait_for

COLLECTION = "/v1/collections/kills"
WRITE_BUFFER = 4096  # descriptors: far fewer than the default, so that flushes and merges never rest
KEPT = 4  # references that a client holds before it deletes one

forks = multiprocessing.get_context("forkserver")


def _run(arguments, steps, log):
    from service.cli import main

    def observe(step):
        steps.value += step != "committed"

    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1), os.dup2(output, 2)
    clocks.skew(log.with_suffix(".skew"))
    failpoints.observer, write_buffer.FULL, sys.argv = (
        observe,
        WRITE_BUFFER,
        ["insignia", *map(str, arguments)],
    )
    main()


class Victim:
    """One `insignia` command, started again whenever it is killed."""

    def __init__(self, log, *arguments):
        self.steps = forks.RawValue("q")
        self.arguments = arguments, self.steps, log
        self.start()

    def start(self):
        self.process = forks.Process(target=_run, args=self.arguments)
        self.process.start()

    def await_write(self, steps, seconds=3):
        goal, deadline = self.steps.value + steps, time.monotonic() + seconds
        while self.steps.value < goal and time.monotonic() < deadline:
            time.sleep(0.0005)
        return self.steps.value >= goal

    def kill(self):
        assert self.process.is_alive(), f"it died unaided:\n{self.arguments[2].read_text()[-3000:]}"
        self.process.kill()
        self.process.join()


def mark(seed):
    return pictures.encode(pictures.logo(seed, (112, 112)))


class Load:
    """`kept` has the labels that were acknowledged. A file's name is its picture's seed."""

    def __init__(self, url):
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False)
        self.stop, self.seeds = threading.Event(), itertools.count()
        self.kept, self.unsure = {}, set()
        self.done, self.lost, self.errors = Counter(), set(), []
        self.named = {}  # the seed that each id was given for

    def send(self, method, path, **options):
        while True:
            with suppress(httpx.TransportError):
                reply = self.http.request(method, path, **options)
                if reply.status_code < 500:
                    return reply
                if reply.status_code != 503 or "damaged" in reply.text:
                    self.errors.append(reply.text)
            time.sleep(0.3)

    def teach_edit_delete(self, seed):
        rng, own = random.Random(seed), {}
        while not self.stop.is_set():
            if len(own) < KEPT:
                seed, label = next(self.seeds), f"label {rng.randrange(4)}"
                form = {"data": {"label": label}, "files": {"file": (f"{seed}.png", mark(seed))}}
                reply = self.send("POST", f"{COLLECTION}/references", **form)
                if self.acknowledged("teach", seed, label, reply):
                    own[seed] = f"{COLLECTION}/references/{reply.json()['id']}"
                continue
            seed = rng.choice(list(own))
            if self.send("GET", own[seed]).json().get("labels") != [self.kept[seed]]:
                self.lost.add(seed)
            if rng.random() < 0.25:
                label = f"label {rng.randrange(4)}"
                reply = self.send("PATCH", own[seed], json={"labels": [label]})
                if not self.acknowledged("edit", seed, label, reply):
                    del own[seed], self.kept[seed]
            else:
                assert self.send("DELETE", own.pop(seed)).status_code in (204, 404)  # 404 if it is a repeat
                del self.kept[seed]
                self.done["delete"] += 1

    def acknowledged(self, kind, seed, label, reply):
        if "in a row died" in reply.text:  # the file is blamed for the kills
            self.unsure.add(seed)
            return False
        reply.raise_for_status()
        if self.named.setdefault(id := reply.json()["id"], seed) != seed:
            self.errors.append(f"the id {id} names two references")
        self.kept[seed] = label
        self.done[kind] += 1
        return True

    def import_and_train(self):
        while not self.stop.is_set():
            seeds, archive = [next(self.seeds) for _ in range(2)], io.BytesIO()
            with zipfile.ZipFile(archive, "w") as files:
                for seed in seeds:
                    files.writestr(f"imported {seed}/{seed}.png", mark(seed))
            if self.job("imports", files={"file": archive.getvalue()}):
                self.kept |= {seed: f"imported {seed}" for seed in seeds}
            else:
                self.unsure.update(seeds)
            self.job("train")

    def job(self, kind, **options):
        job = self.send("POST", f"{COLLECTION}/{kind}", **options).raise_for_status().json()
        while job["status"] in ("queued", "running"):
            time.sleep(0.5)
            job = self.send("GET", f"/v1/jobs/{job['id']}").raise_for_status().json()
        self.done[f"{job['kind']} {job['status']}"] += 1
        if job["error"] and "worker died" not in job["error"] and "nothing to train" not in job["error"]:
            self.errors.append(job["error"])
        return job["status"] == "succeeded"

    def audit(self, store):
        """Notes what is not stored or not found as it was taught. Gives what is there and should not be."""
        stored = {int(Path(each.filename).stem): each for each in store.references.stored("kills")}
        for seed, label in self.kept.items():
            reply = self.send("POST", f"{COLLECTION}/recognize?threshold=0&method=vote", content=mark(seed))
            matched = {match["reference"] for found in reply.json()["labels"] for match in found["matches"]}
            own = stored.get(seed)
            found = (
                own
                and own.id in matched
                and (own.annotation.labels, store.references.original("kills", own.id))
            )
            if found != ([label], mark(seed)):
                self.lost.add(seed)
        return stored.keys() - self.kept.keys() - self.unsure


def kill_at_random(victims, store, kills, rng, clients):
    """Gives the kills by victim and moment, and what `check` found after each."""
    tally, faults = Counter(), []
    for done in range(kills):
        name = rng.choice(list(victims))
        time.sleep(rng.uniform(0, 2))
        writing = rng.random() < 0.5 and victims[name].await_write(rng.randint(1, 5))
        victims[name].kill()
        tally[name, "in a write" if writing else "at a random time"] += 1
        report = check(store)
        faults += report.problems + report.orphans
        victims[name].start()
        if name == "api":  # or the workers would have little to do
            victims[name].await_write(1, seconds=10)
        for client in clients:
            assert not client.done(), client.exception()
        print(f"\r{done + 1} kills", end="", file=sys.stderr)
    print(file=sys.stderr)
    return tally, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not used: the pictures are made up")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    forks.set_forkserver_preload(["benchmarks.faults.warm"])

    with (
        tempfile.TemporaryDirectory() as folder,
        Redis(folder) as redis,
        Store(Path(folder, "data")) as store,
    ):
        store.collections.create("kills")
        port, shared = free_port(), ("--data", store.root, "--redis-url", redis.url, "--job-niceness", 0)
        commands = {
            "api": ("serve", "--port", port),
            "request worker": ("worker", "--role", "requests"),
            "job worker": ("worker", "--role", "jobs"),
        }
        victims = {name: Victim(Path(folder, name), *command, *shared) for name, command in commands.items()}
        load = Load(f"http://127.0.0.1:{port}")
        try:
            load.send("GET", "/readyz")
            with ThreadPoolExecutor(arguments.clients + 1) as pool:
                clients = [pool.submit(load.teach_edit_delete, seed) for seed in range(arguments.clients)]
                clients.append(pool.submit(load.import_and_train))
                try:
                    rng = random.Random(arguments.seed)
                    tally, faults = kill_at_random(victims, store, arguments.kills, rng, clients)
                finally:
                    load.stop.set()
            for client in clients:
                client.result()
            wait_for(lambda: not store.jobs.counts().keys() & {"queued", "running"})
            back = load.audit(store)
        finally:
            for victim in victims.values():
                victim.process.kill()
                victim.process.join()
        store.settle()
        report = check(store)
        faults += report.problems + report.orphans
        unused = len(list(store.files.stored())) - report.files

    for (name, moment), number in sorted(tally.items()):
        print(f"{number:4} kills of the {name} {moment}")
    print(f"acknowledged: {dict(load.done)}; references with no answer: {len(load.unsure)}")
    print(*faults, *load.errors, sep="\n")
    counts = {"lost": load.lost, "back": back, "check_faults": faults, "errors": load.errors}
    print(*(f"{name}={len(found)}" for name, found in counts.items()), f"unused_files={unused}")
    sys.exit(any(counts.values()) or unused > 0)


if __name__ == "__main__":
    main()
