"""What the layout for several hosts costs and gives, on real PostgreSQL, MinIO and Redis on loopback.

make bench-hosts EXTRAS=cluster DATA=path/to/data ARGS="--measure warm scaling"

`joining` needs the store that bench-scale builds, and twice its size in free disk.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import redis
from obstore.store import S3Store

from benchmarks.arguments import argument_parser
from benchmarks.service.load import drive
from benchmarks.speed import distractors, timing
from index_store.admin.backup import import_store
from index_store.store import Store
from tests.live import Process, Redis, Server, Worker
from tests.relay import Relay
from tests.servers import S3, Postgres
from worker.options import Options
from worker.warm_up import warm_up

MEASURES = ("warm", "scaling", "joining")
COLLECTION = "logos"


class Cluster(ExitStack):
    """The shared servers, with a copy of a data folder's store. `flags` name it."""

    def __init__(self, source: Path, scratch: Path) -> None:
        super().__init__()
        self.folder = folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
        self.postgres, self.s3 = self.enter_context(Postgres(folder)), self.enter_context(S3(folder))
        self.redis = self.enter_context(Redis(folder))
        os.environ.update(self.s3.variables)
        catalog_url, self.files_url = self.postgres.database(), self.s3.prefix()
        self.flags = "--catalog-url", catalog_url, "--files-url", self.files_url
        with Store(folder / "restoring", catalog_url, self.files_url) as store:
            import_store(source, store)
        shutil.rmtree(folder / "restoring")

    @contextmanager
    def host(self, name: str, core: int) -> Iterator[tuple[Server, Worker]]:
        """An API and a request worker, which share one core."""
        cache, url = self.folder / name, self.redis.url
        with (
            Server(cache, "--redis-url", url, *self.flags) as api,
            Worker(cache, url, "--role", "requests", *self.flags) as worker,
        ):
            worker.wait(), api.wait()
            for each in (api, worker):
                for thread in psutil.Process(each.process.pid).threads():
                    os.sched_setaffinity(thread.id, {core})
            yield api, worker


def warm(source: Path, cluster: Cluster, photos: Sequence[bytes]) -> None:
    """The three take turns on each photo, and each is first as often as the others."""
    with Relay(cluster.s3.port, delay=0.02) as slow, ExitStack() as stack:
        far = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{slow.port}"}
        servers = [
            stack.enter_context(Server(source, "--threads", 1)),
            stack.enter_context(Server(cluster.folder / "near", "--threads", 1, *cluster.flags)),
            stack.enter_context(Server(cluster.folder / "far", "--threads", 1, *cluster.flags, env=far)),
        ]
        for server in servers:
            drive([server.wait()], COLLECTION, iter(photos[:5]), 1)
        totals = [0.0] * 3
        for turn, photo in enumerate([*photos] * 3):
            for place in range(turn, turn + 3):
                totals[place % 3] += timing.seconds(timing.ask, servers[place % 3], COLLECTION, photo)
    print(f"ms a request on SQLite: {1e3 * totals[0] / 3 / len(photos):.1f}")
    print(f"over_sqlite={totals[1] / totals[0]:.3f} with_slow_s3={totals[2] / totals[0]:.3f}", flush=True)


def cpu_seconds(process: Process) -> float:
    parent = psutil.Process(process.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (parent, *parent.children()))


def scaling(cluster: Cluster, photos: Sequence[bytes]) -> None:
    cores, counters = sorted(os.sched_getaffinity(0)), redis.Redis.from_url(cluster.redis.url)
    shared: dict[str, Process] = {"PostgreSQL": cluster.postgres, "Redis": cluster.redis, "S3": cluster.s3}

    def readings(api: Server, worker: Worker) -> dict[str, float]:
        cpu = {name: cpu_seconds(each) for name, each in {**shared, "API": api, "worker": worker}.items()}
        stats = dict(counters.info("stats"))
        return {
            **{f"CPU ms of {name}": 1e3 * seconds for name, seconds in cpu.items()},
            "Redis commands": stats["total_commands_processed"],
            "kB through Redis": (stats["total_net_input_bytes"] + stats["total_net_output_bytes"]) / 1e3,
        }

    with cluster.host("one", cores[0]) as (api, worker):
        drive([api], COLLECTION, iter(photos[:5]), 1)
        before, bodies = readings(api, worker), [*photos] * 3
        one = drive([api], COLLECTION, iter(bodies), 3)[0]
        for name, after in readings(api, worker).items():
            print(f"{name}, a request: {(after - before[name]) / len(bodies):.2f}")
        with cluster.host("two", cores[1]) as (other, _):
            drive([api, other], COLLECTION, iter(photos[:10]), 4)
            start, used = time.monotonic(), sum(map(cpu_seconds, shared.values()))
            two = drive([api, other], COLLECTION, iter(bodies * 2), 6)[0]
            taken = (sum(map(cpu_seconds, shared.values())) - used) / (time.monotonic() - start)
    # With only two cores, the shared servers run on the hosts' own.
    net = two / one * (2 / (2 - taken) if len(cores) == 2 else 1)
    print(f"answers a second: one host {one:.2f}, two {two:.2f}; the shared servers took {taken:.3f} cores")
    print(f"two_over_one={two / one:.2f} net={net:.2f}", flush=True)


def joining(cluster: Cluster, photo: bytes) -> None:
    """From a worker's start on an empty cache to its first answer. Its kernels are compiled already."""
    warm_up(Options())
    objects, copy = S3Store.from_url(cluster.files_url), cluster.folder / "download"
    copy.mkdir()
    start = time.monotonic()
    for number, segment in enumerate(objects.list("segments").collect()):
        with (copy / str(number)).open("wb") as file:
            file.writelines(objects.get(segment["path"]).stream())
    plain, size = time.monotonic() - start, sum(path.stat().st_size for path in copy.iterdir())
    shutil.rmtree(copy)
    seconds, url = [], cluster.redis.url
    with Server(cluster.folder / "api", "--redis-url", url, *cluster.flags) as api:
        api.wait("/healthz")
        for _ in ("empty", "full"):
            start = time.monotonic()
            with Worker(cluster.folder / "new", url, "--role", "requests", *cluster.flags):
                timing.ask(api.wait(), distractors.COLLECTION, photo)
                seconds.append(time.monotonic() - start)
    print(f"{size / 1e6:,.0f} MB of segments; seconds: plain download {plain:.1f},", end=" ")
    print(f"first answer {seconds[0]:.1f}, and {seconds[1]:.1f} with a full cache")
    print(f"ready_over_download={seconds[0] / plain:.2f}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--measure", nargs="*", choices=MEASURES, default=MEASURES)
    parser.add_argument("--photos", type=int, default=40)
    parser.add_argument("--descriptors", type=float, default=100e6, help="for joining")
    arguments = parser.parse_args()
    lists, cache = arguments.data / COLLECTION, arguments.cache.absolute()
    cache.mkdir(parents=True, exist_ok=True)
    photos = timing.files(lists / "query.csv")
    photos = photos[:: max(len(photos) // arguments.photos, 1)][: arguments.photos]
    if {"warm", "scaling"} & set(arguments.measure):
        if not (source := cache / f"store-{COLLECTION}").exists():
            timing.teach(source, COLLECTION, lists / "reference.csv")
        with Cluster(source, cache) as cluster:
            if "warm" in arguments.measure:
                warm(source, cluster, photos)
            if "scaling" in arguments.measure:
                scaling(cluster, photos)
    if "joining" in arguments.measure:
        with Cluster(distractors.build(arguments.data, cache, int(arguments.descriptors)), cache) as cluster:
            joining(cluster, photos[0])


if __name__ == "__main__":
    main()
