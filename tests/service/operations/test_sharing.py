"""Keys, idle connections and whole deployments that share something, and must not crowd each other out."""

import asyncio
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from PIL import Image

from benchmarks.faults.memory import peak_mb
from insignia.errors import Unavailable
from service.decoding import Allowance
from service.load import STALLED_SECONDS, Load, Ticket
from tests import pictures
from tests.live import Redis, Server, wait_for
from tests.relay import Relay
from tests.service.puppets import Puppets, create, metric, rigged, send
from tests.service.talk import Shelf, ok, refused
from worker import budget

RECOGNIZE = "/v1/collections/any/recognize"
FLOODER = {"Authorization": "Bearer flooder"}
QUEUE = 6


@pytest.fixture(scope="module", params=["threads", "redis"])
def keyed(request, tmp_path_factory):
    if request.param == "redis":
        request.getfixturevalue("redis_installed")
    flags = ["--api-key", "main", "--recognize-key", "flooder"]
    flags += ["--max-queue", QUEUE, "--max-queue-bytes", "1MiB"]
    with Puppets(tmp_path_factory.mktemp("keyed"), *flags, queued=request.param == "redis") as running:
        running.api.wait()
        yield running


def test_a_flood_neither_shuts_another_key_out_nor_makes_it_wait_behind_all(keyed):
    held, worker, release = keyed.hold()
    flood = []
    for turn in range(QUEUE - 1):
        flood.append(keyed.later(f"pass turn-{turn}", FLOODER))
        keyed.wait_until_waiting(turn + 1)
    refused(keyed.ask("pass", FLOODER), 503, "queue is full")
    other = keyed.later("pass turn-other")
    refused(flood.pop().result(), 503, "its share")
    keyed.wait_until_waiting(QUEUE - 1)
    release()
    for reply in (held, other, *flood):
        ok(reply.result())
    turns = re.findall(r"turn-(\w+)", worker.log)
    assert turns.index("other") <= 2 and sorted(turns) == ["0", "1", "2", "3", "other"]


def test_stalled_uploads_do_not_shut_another_key_out(keyed):
    with ExitStack() as stalled:
        for _ in range(QUEUE):
            stalled.enter_context(send(keyed.api, RECOGNIZE, bytes(170_000), 10**6, key="flooder"))
        wait_for(lambda: metric(keyed.api, "insignia_upload_bytes") == QUEUE * 170_000)
        ok(keyed.ask(b"pass" + b" " * 400_000))
    wait_for(lambda: metric(keyed.api, "insignia_uploads") == 0)
    assert metric(keyed.api, "insignia_upload_bytes") == 0


def test_a_stalled_upload_gives_way_even_to_its_own_key():
    async def compete():
        load, old, new = Load(), Ticket("same", True), Ticket("same", True)
        load.enter(old)
        load.enter(new)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(60) as old.listening:
                assert not load.displace_for(new, lambda _: 1)
                old.heard -= STALLED_SECONDS + 1
                assert load.displace_for(new, lambda _: 1)
                await asyncio.Event().wait()
        assert old.displaced and load.requests == 1

    asyncio.run(compete())


def test_work_that_has_begun_stops_when_its_client_goes(keyed):
    with send(keyed.api, RECOGNIZE, b"toil", key="main"):
        wait_for(lambda: keyed.obeyed("toil "))
    ok(keyed.ask("pass"))  # there is one worker


def test_idle_connections_are_closed_and_shut_nobody_out(tmp_path):
    if not psutil.LINUX:
        pytest.skip("lowers another process's limit")
    create(tmp_path / "data", "any")
    with Server(tmp_path / "data", **rigged("puppet")) as api, ExitStack() as stack:
        psutil.Process(api.wait().process.pid).rlimit(psutil.RLIMIT_NOFILE, (256, 256))
        for _ in range(400):
            idle = stack.enter_context(socket.create_connection(("127.0.0.1", api.port), timeout=60))
        idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: loc")
        ok(httpx.post(api.url + RECOGNIZE, content=b"pass", trust_env=False))
        assert idle.recv(100) == b""


@pytest.fixture(scope="module")
def queue(redis_installed, tmp_path_factory):
    with Puppets(tmp_path_factory.mktemp("groups"), queued=True) as running:
        running.api.wait()
        yield running


def test_another_stores_workers_are_not_this_ones(queue, tmp_path):
    create(tmp_path / "data", "any")
    with Server(tmp_path / "data", "--redis-url", queue.redis.url, **rigged("puppet")) as other:
        refused(other.wait("/healthz").http.get("/readyz"), 503, "No worker", "this store")
        refused(Shelf(other, "any").ask("pass"), 503, "No worker")
    ok(queue.ask("pass"))


def test_options_of_a_redis_url_do_not_change_its_replies(queue):
    url = queue.redis.url + "?protocol=3&decode_responses=true&db=1"
    with (
        Server(queue.api.data, "--redis-url", url, **rigged("puppet")) as api,
        queue.add_worker(redis_url=url) as worker,
    ):
        assert ok(Shelf(api.wait(), "any").ask("pass"))["method"] == str(worker.process.pid)


def test_an_old_redis_is_named(queue, tmp_path):
    def older(data):
        return re.sub(rb"redis_version:\d\.\d", b"redis_version:6.0", data)

    with Redis(tmp_path) as redis, Relay(redis.port, edit=older) as relay:
        url = f"redis://127.0.0.1:{relay.port}"
        with Server(queue.api.data, "--redis-url", url) as api, queue.add_worker(redis_url=url) as worker:
            worker.wait_for_log("too old")
            refused(api.wait("/healthz").http.get("/readyz"), 503, "Redis 6.0", "6.2 or newer")


def test_workers_can_be_kept_to_some_collections(queue):
    def answerer(collection):
        return int(ok(Shelf(queue.api, collection).ask("pass"))["method"])

    general = queue.workers[0]
    create(queue.api.data, "acme", "acme-1", "acme-2", "big", "bigger")
    with queue.add_worker("--only-collection", "acme-*", "--only-collection", "big") as kept:
        kept.wait()
        assert {answerer(name) for name in ("acme-1", "acme-2", "big") * 2} == {kept.process.pid}
        assert {answerer(name) for name in ("acme", "bigger") * 2} == {general.process.pid}
        general.stop()
        refused(queue.ask("pass"), 503, "--only-collection")
        general.start()
    assert general.wait_for_log("taking requests", 2).process.pid == answerer("big")


def test_large_decodes_take_turns_and_small_ones_pass():
    allowance, entered = Allowance(800), threading.Event()

    def decode(size):
        with allowance.reserve(size):
            entered.set()

    with ThreadPoolExecutor() as pool:
        with allowance.reserve(5000):
            large = pool.submit(decode, 101)
            with budget.allow(0), pytest.raises(Unavailable, match="deadline"), allowance.reserve(101):
                pass
            assert not entered.is_set()
            decode(100)
        large.result(60)


@pytest.mark.skipif(not psutil.LINUX, reason="reads a process's peak memory as Linux gives it")
def test_previews_at_once_take_the_memory_of_one(start_server):
    api = start_server("--max-decoding-bytes", "100MiB", **rigged("puppet"))
    file = pictures.encode(Image.new("RGBA", (4000, 4000)), "WEBP", lossless=True, method=0)

    def preview(_=None):
        api.http.post("/v1/preview?size=64", content=file).raise_for_status()

    idle = peak_mb(api)
    preview()
    alone = peak_mb(api) - idle
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(preview, range(2)))
    assert peak_mb(api) - idle < 1.4 * alone
