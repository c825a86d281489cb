"""Workers, Redis and the API itself going away."""

import re
import signal
import socket
import time

import psutil
import pytest
from redis import Redis

from service.dispatch.quarantine import MAX_DEATHS
from tests import live
from tests.live import wait_for
from tests.relay import Relay
from tests.service.puppets import Puppets
from tests.service.talk import ok, refused


@pytest.fixture(scope="module")
def shared(redis_installed, tmp_path_factory):
    with Puppets(tmp_path_factory.mktemp("faults"), queued=True) as running:
        yield running


@pytest.fixture
def queue(shared):
    """Ready, with exactly one live worker: the last in `workers`."""
    if shared.workers[-1].process.poll() is not None:
        shared.add_worker()
    shared.workers[-1].wait()
    shared.api.wait()
    return shared


def test_a_killed_workers_request_is_answered_by_another(queue):
    reply, victim, release = queue.hold()
    other = queue.add_worker().wait()
    victim.kill()
    killed = time.monotonic()
    release()
    assert ok(reply.result())["method"] == str(other.process.pid)
    assert time.monotonic() - killed < 15


def test_a_long_wait_is_not_taken_for_a_fault(queue):
    logged = len(queue.api.log)
    held, worker, release = queue.hold()
    waiting = []
    for turn in range(3):
        waiting.append(queue.later(f"pass turn-{turn}"))
        queue.wait_until_waiting(turn + 1)
    time.sleep(1.5)  # the API looks after its requests once a second
    release()
    for reply in (held, *waiting):
        ok(reply.result())
    assert re.findall(r"turn-(\d)", worker.log) == ["0", "1", "2"]
    assert "warning" not in queue.api.log[logged:]


def test_sigterm_drains_a_worker_and_then_requests_fail_fast(queue):
    reply, worker, release = queue.hold()
    worker.process.terminate()
    release()
    ok(reply.result())
    assert worker.process.wait(60) == 0
    refused(queue.ask("pass"), 503, "No worker")
    refused(queue.api.http.get("/readyz"), 503, "No worker")
    ok(queue.api.http.get("/healthz"))


def test_everything_recovers_when_redis_returns(queue):
    queue.redis.kill()
    refused(queue.ask("pass"), 503, "Redis")
    refused(queue.api.http.get("/readyz"), 503, "Redis")
    ok(queue.api.http.get("/v1/collections"))
    queue.workers[-1].wait_for_log("waiting for redis")
    queue.redis.start()
    queue.api.wait()
    ok(queue.ask("pass"))


def test_a_silent_redis_gives_503(queue):
    queue.redis.process.send_signal(signal.SIGSTOP)
    try:
        refused(queue.ask("pass"), 503, "Redis")
    finally:
        queue.redis.process.send_signal(signal.SIGCONT)
    wait_for(lambda: queue.ask("pass").is_success)


def test_a_request_that_redis_loses_is_queued_again(queue):
    held, _, release = queue.hold()
    waiting = queue.later("pass")
    queue.wait_until_waiting(1)
    with Redis.from_url(queue.redis.url) as redis:
        redis.delete(*(key for key in redis.scan_iter() if not key.endswith(b":workers")))
    release()
    ok(held.result())
    ok(waiting.result())


@pytest.mark.parametrize(("command", "seconds"), [("serve", 100), ("serve", -100), ("worker", -100)])
def test_hosts_need_not_agree_on_the_time(queue, command, seconds):
    logged = len(queue.api.log)
    (skew := queue.api.data / f"skew-{command}").write_text(str(seconds))
    try:
        time.sleep(1.1 if command == "worker" else 0.3)  # until the next beat, or the next look at the beats
        ok(queue.ask("pass"))
        ok(queue.api.http.get("/readyz"))
    finally:
        skew.unlink()
    assert "warning" not in queue.api.log[logged:]


def test_a_demoted_redis_is_left_for_its_successor(redis_installed, tmp_path):
    with (
        live.Redis(tmp_path) as old,
        live.Redis(tmp_path) as new,
        Relay(old.port) as address,
        Puppets(tmp_path, redis_url=f"redis://127.0.0.1:{address.port}") as puppets,
    ):
        ok(puppets.api.wait() and puppets.ask("pass"))
        held, _, release = puppets.hold()
        address.target = "127.0.0.1", new.port
        with Redis.from_url(old.url) as redis:
            redis.replicaof("127.0.0.1", new.port)
        release()
        ok(held.result())
        for reply in [puppets.later("pass") for _ in range(4)]:
            ok(reply.result())


def test_a_request_costs_redis_few_commands(queue):
    with Redis.from_url(queue.redis.url) as redis:
        redis.config_resetstat()
        for _ in range(50):
            ok(queue.ask("pass"))
        assert redis.info("stats")["total_commands_processed"] / 50 < 30


def test_a_file_that_kills_workers_is_refused_in_the_end(queue):
    for _ in range(MAX_DEATHS):
        reply = queue.later("die")
        assert queue.workers[-1].process.wait(60) == -signal.SIGKILL
        with Redis.from_url(queue.redis.url) as redis:
            redis.delete(*redis.keys("insignia:*:workers"))  # rather than wait until its heartbeat has lapsed
        refused(reply.result(), 503, "No worker")
        queue.add_worker().wait()
    refused(queue.ask("die"), 422, "died on this file")
    ok(queue.ask("pass"))


def test_sigterm_drains_the_api_and_ends_its_job_process(tmp_path):
    with Puppets(tmp_path) as puppets:
        api = puppets.api.wait()
        (child,) = wait_for(psutil.Process(api.process.pid).children)
        held, _, release = puppets.hold()
        waiting = puppets.later("pass")
        puppets.wait_until_waiting(1)
        api.process.terminate()
        wait_for(lambda: not listening(api.port))
        release()
        ok(held.result())
        ok(waiting.result())
        assert api.process.wait(60) == 0 and not child.is_running()


def test_the_job_process_is_replaced_and_dies_with_its_parent(tmp_path):
    with Puppets(tmp_path) as puppets:
        children = psutil.Process(puppets.api.process.pid).children
        (first,) = wait_for(children)
        first.kill()
        (second,) = wait_for(lambda: [child for child in children() if child != first])
        wait_for(lambda: "--role" in second.cmdline())
        puppets.api.kill()
        wait_for(lambda: has_ended(second))
        assert "the job process died" in puppets.api.log


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
