"""What an operator sees: health, metrics, logs, settings, and the compose file."""

import json
import os
import re
import subprocess
from dataclasses import fields
from pathlib import Path

import psutil
import pytest

from service.settings import ServeSettings, WorkerSettings
from tests.live import INSIGNIA, wait_for
from tests.service.compose import SERVICES
from tests.service.puppets import metric
from tests.service.talk import Shelf, ok, photo

DOCS = Path(__file__).parents[3] / "docs"


def test_health(api):
    assert [ok(api.http.get(path))["status"] for path in ("/healthz", "/readyz")] == ["alive", "ready"]
    assert api.http.head("/readyz").is_success


def test_metrics_count_requests_stages_and_the_index(known):
    def counts():
        route = "/v1/collections/{name}/recognize"
        requests = metric(known.api, "insignia_requests_total", route=route, status="200")
        return requests, metric(known.api, "insignia_stage_seconds_count", stage="search")

    before = counts()
    ok(known.ask(photo(1)))
    assert counts() == (before[0] + 1, before[1] + 1)
    assert metric(known.api, "insignia_index_bytes", collection=known.name) == known.get()["index_bytes"]
    assert metric(known.api, "insignia_workers") >= 1


def test_the_request_id_reaches_the_worker(puppets):
    reply = puppets.ask("pass traced", {"X-Request-ID": "trace-1"})
    assert reply.headers["x-request-id"] == "trace-1"
    (process,) = puppets.obeyed("pass traced")
    lines = [json.loads(line) for line in process.log.splitlines()]
    assert [line["request_id"] for line in lines if line["event"] == "obeying pass traced"] == ["trace-1"]


def test_a_problem_carries_the_id_of_its_log_line(api):
    reply = api.http.get("/v1/jobs/none", headers={"X-Request-ID": 'not "an" id'})
    assert reply.json()["request_id"] == reply.headers["x-request-id"] != 'not "an" id'
    api.wait_for_log(reply.headers["x-request-id"])


@pytest.mark.skipif(not psutil.LINUX, reason="reads a process's libraries as Linux lists them")
def test_with_redis_the_api_loads_neither_opencv_nor_numba(stack, collection):
    shelf = Shelf(stack.api, collection)
    shelf.request("GET", f"/references/{shelf.learn(1, label='one')}/thumbnail").raise_for_status()
    shelf.ask(photo(1), {"Accept": "image/png"}).raise_for_status()
    ok(shelf.request("DELETE"), 204)

    def heavy(process):
        paths = " ".join(each.path for each in psutil.Process(process.process.pid).memory_maps())
        return set(re.findall(r"/(cv2|numba)/", paths))

    assert heavy(stack.api) == set()
    assert heavy(stack.workers[0]) == {"cv2", "numba"}


def test_a_frozen_worker_fails_its_health_check(stack):
    worker = psutil.Process(stack.jobs.process.pid)
    worker.suspend()
    try:
        wait_for(lambda: worker.status() == psutil.STATUS_STOPPED)
        os.utime(stack.jobs.env["INSIGNIA_ALIVE_FILE"], (0, 0))
        assert not stack.healthy("jobs-1")
    finally:
        worker.resume()
    wait_for(lambda: stack.healthy("jobs-1"))


def test_compose_publishes_only_the_api_and_restarts_everything():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert all(service["restart"] and service["healthcheck"] for service in SERVICES.values())


def test_without_flags_it_listens_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_a_port_in_use_is_one_line(server):
    command = [*INSIGNIA, "serve", "--data", server.data, "--port", str(server.port)]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1 and "--port" in ended.stderr and ended.stderr.count("\n") == 1


def test_every_setting_is_documented():
    flags = {each.name.replace("_", "-") for kind in (ServeSettings, WorkerSettings) for each in fields(kind)}
    assert flags == set(re.findall(r"^\| `--([\w-]+)`", (DOCS / "settings.md").read_text(), re.MULTILINE))
