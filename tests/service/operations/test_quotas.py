"""What one key may have waiting, and arriving."""

import pytest

from insignia.models import KeySettings
from tests.live import Redis, Server, wait_for
from tests.service.puppets import send
from tests.service.talk import archive, ok, refused

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
HEAD = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.zip"\r\n\r\n'


@pytest.fixture(scope="module")
def idle(redis_installed, tmp_path_factory):
    """It has no workers, so its jobs wait."""
    folder = tmp_path_factory.mktemp("quotas")
    flags = "--api-key", "main", "--max-jobs", 2, "--max-job-bytes", "1MB", "--max-spool-bytes", "4MB"
    with Redis(folder) as redis, Server(folder / "data", "--redis-url", redis.url, *flags) as api:
        yield api.wait("/healthz")


def new_key(api):
    settings = KeySettings(name="app", role="write", collections=["*"]).model_dump(mode="json")
    return ok(api.http.post("/v1/keys", json=settings), 201)["key"]


def post(api, key):
    files = {"file": archive({"a/b.png": b""})}
    headers = {"Authorization": f"Bearer {key}"}
    return api.http.post("/v1/collections/any/imports", files=files, headers=headers)


def test_a_key_with_too_many_jobs_gets_a_429_and_another_does_not(idle):
    key = new_key(idle)
    first = ok(post(idle, key), 202)
    with send(idle, "/v1/collections/any/imports", b"", 1_500_000, key, FORM) as unsent:
        assert b" 429 " in unsent.recv(100), "it is refused before its body is sent"
    ok(post(idle, key), 202)
    refused(reply := post(idle, key), 429, "--max-jobs")
    assert int(reply.headers["Retry-After"]) > 0
    ok(post(idle, new_key(idle)), 202)
    ok(idle.http.delete(f"/v1/jobs/{first['id']}"))
    ok(post(idle, key), 202)


def test_one_key_may_fill_half_the_spool(idle):
    key = new_key(idle)

    def status():
        with send(idle, "/v1/collections/any/imports", b"x" * 20_000, 20_000, key, FORM) as connection:
            return connection.recv(100).split()[1]

    with send(idle, "/v1/collections/any/imports", HEAD + bytes(1_990_000), 3_000_000, key, FORM):
        wait_for(lambda: status() == b"429", 10)
        ok(post(idle, new_key(idle)), 202)
    wait_for(lambda: status() != b"429", 10)
