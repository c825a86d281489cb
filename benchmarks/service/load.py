"""The service under load, through Redis on loopback: two workers over one, then 64 clients for ten minutes.

make bench-load DATA=path/to/data
"""

import argparse
import csv
import http.client
import itertools
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import psutil
from redis import Redis as RedisClient

from service.cli.remote import PARTIAL
from tests.live import INSIGNIA, Process, Redis, Server, Worker

PHOTOS = 30


def drive(
    apis: Sequence[Server],
    collection: str,
    bodies: Iterator[bytes],
    clients: int,
    watch: Callable[[], None] = lambda: None,
) -> tuple[float, Counter[int], list[float]]:
    """Each client takes the next body when it has its answer. Gives answers a second, statuses and times."""
    statuses: list[int] = []
    seconds: list[float] = []

    def client(api: Server) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", api.port, timeout=120)) as connection:
            for body in bodies:
                sent = time.monotonic()
                connection.request("POST", f"/v1/collections/{collection}/recognize", body)
                reply = connection.getresponse()
                reply.read()
                statuses.append(reply.status)
                seconds.append(time.monotonic() - sent)
                time.sleep(int(reply.getheader("Retry-After", 0)))

    start = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, apis[number % len(apis)]) for number in range(clients)]
        while wait(running, timeout=5).not_done:
            watch()
    for each in running:
        each.result()
    return statuses.count(200) / (time.monotonic() - start), Counter(statuses), seconds


def best_rate(
    api: Server, photos: list[bytes], rounds: int, client_counts: Sequence[int], title: str
) -> float:
    rates = [drive([api], "load", iter(photos * rounds), clients)[0] for clients in client_counts]
    for clients, rate in zip(client_counts, rates, strict=True):
        print(f"{title}, {clients} clients: {rate:.2f} answers/s", flush=True)
    return max(rates)


def soak(
    api: Server, photos: list[bytes], clients: int, duration: int, processes: Mapping[str, Process]
) -> float:
    end, endless = time.monotonic() + duration, itertools.cycle(photos)
    memory: list[dict[str, float]] = []
    watched = {name: psutil.Process(each.process.pid) for name, each in processes.items()}
    before = {name: sum(each.cpu_times()[:2]) for name, each in watched.items()}
    rate, statuses, seconds = drive(
        [api],
        "load",
        iter(lambda: next(endless) if time.monotonic() < end else None, None),
        clients,
        lambda: memory.append({name: each.memory_info().rss / 1e6 for name, each in watched.items()}),
    )
    percentiles = statistics.quantiles(seconds, n=100)
    print(f"{clients} clients for {duration} s: {rate:.2f} answers/s, statuses {dict(statuses)}")
    print(f"seconds to answer: median {percentiles[49]:.2f}, 99th percentile {percentiles[98]:.2f}")
    print("CPU ms an answer; then resident MB, the median of each tenth of the run:")
    tenths = [memory[i * len(memory) // 10 :][: max(1, len(memory) // 10)] for i in range(10)]
    for name, process in watched.items():
        cpu = 1000 * (sum(process.cpu_times()[:2]) - before[name]) / statuses[200]
        medians = [statistics.median(sample[name] for sample in tenth) for tenth in tenths]
        print(f"  {name:<9}{cpu:6.1f} |", *(f"{median:4.0f}" for median in medians))
    return rate


def redis_cost(api: Server, url: str, photos: list[bytes]) -> tuple[float, float]:
    """Commands and kB for each request of one client, with the heartbeats of that time."""
    with RedisClient.from_url(url) as redis:
        redis.config_resetstat()
        drive([api], "load", iter(photos), 1)
        stats: Any = redis.info("stats")
    traffic = stats["total_net_input_bytes"] + stats["total_net_output_bytes"]
    return stats["total_commands_processed"] / len(photos), traffic / 1e3 / len(photos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="logos")
    parser.add_argument("--rounds", type=int, default=4, help=f"passes over {PHOTOS} photos, for each worker")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--max-queue", type=int, default=100)
    parser.add_argument(
        "--store", type=Path, help="a data folder to keep, so that a second run starts sooner"
    )
    arguments = parser.parse_args()
    lists, rounds = arguments.data / arguments.set, arguments.rounds
    with (lists / "query.csv").open() as rows:
        paths = sorted({row["path"] for row in csv.DictReader(rows)})
    photos = [(lists / path).read_bytes() for path in paths[:: len(paths) // PHOTOS][:PHOTOS]]

    with ExitStack() as stack:
        data = arguments.store or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "data"
        redis = stack.enter_context(Redis(data.parent))
        api = stack.enter_context(Server(data, "--redis-url", redis.url, "--max-queue", arguments.max_queue))
        first, second, jobs = (
            stack.enter_context(Worker(data, redis.url, "--role", role))
            for role in ("requests", "requests", "jobs")
        )
        first.wait(), second.wait(), api.wait()
        importing = [*INSIGNIA, "import", "load", lists / "reference.csv", "--url", api.url]
        assert subprocess.run(importing).returncode in (0, PARTIAL)
        drive([api], "load", iter(photos * 2), 4)  # also gives the last merge time to end

        two = best_rate(api, photos, 2 * rounds, (2, 4, 16), "two workers")
        processes = {"api": api, "redis": redis, "worker 1": first, "worker 2": second, "jobs": jobs}
        held = soak(api, photos, arguments.clients, arguments.seconds, processes)
        second.stop()
        one = best_rate(api, photos, rounds, (2, 4), "one worker")
        commands, kilobytes = redis_cost(api, redis.url, photos)
    print(f"redis_commands={commands:.1f} redis_kb={kilobytes:.0f}")
    print(f"soak_over_best={held / max(two, held):.2f}")
    print(f"two_over_one={two / one:.2f}")


if __name__ == "__main__":
    main()
