"""More work than there is room or time for."""

import pytest

from tests.live import wait_for
from tests.service.puppets import Puppets, metric, send
from tests.service.talk import ok, refused

RECOGNIZE = "/v1/collections/any/recognize"


def test_a_full_queue_gives_503_and_the_rest_goes_on(puppets):
    held, _, release = puppets.hold()
    waiting = [puppets.later("pass") for _ in range(2)]
    puppets.wait_until_waiting(2)
    reply = puppets.ask("pass")
    refused(reply, 503, "queue is full")
    assert int(reply.headers["retry-after"]) >= 1
    ok(puppets.api.http.get("/v1/collections"))
    ok(puppets.api.http.get("/readyz"))
    release()
    for admitted in (held, *waiting):
        ok(admitted.result())


def test_waiting_uploads_have_a_bound_on_their_memory(puppets):
    with send(puppets.api, RECOGNIZE, bytes(900_000), length=10**6):
        wait_for(lambda: metric(puppets.api, "insignia_upload_bytes") == 900_000)
        refused(puppets.ask(bytes(500_000)), 503, "memory")
    wait_for(lambda: metric(puppets.api, "insignia_uploads") == 0)
    assert metric(puppets.api, "insignia_upload_bytes") == 0


def test_work_whose_client_has_gone_is_dropped(puppets):
    held, _, release = puppets.hold()
    with send(puppets.api, RECOGNIZE, b"pass abandoned"):
        puppets.wait_until_waiting(1)
    puppets.wait_until_waiting(0)
    release()
    ok(held.result())
    ok(puppets.ask("pass wanted"))
    assert puppets.obeyed("pass wanted") and not puppets.obeyed("pass abandoned")


@pytest.mark.parametrize("queued", [False, True], ids=["threads", "redis"])
def test_each_request_has_a_deadline(request, tmp_path, queued):
    if queued:
        request.getfixturevalue("redis_installed")
    with Puppets(tmp_path, "--request-timeout", 1.5, queued=queued) as puppets:
        puppets.api.wait()
        held, _, release = puppets.hold()
        with send(puppets.api, RECOGNIZE, b"half", length=8) as stalled:
            refused(puppets.ask("pass late"), 503, "deadline", "--request-timeout")
            assert stalled.recv(100).startswith(b"HTTP/1.1 408")
        refused(held.result(), 503, "deadline")
        release()
        wait_for(lambda: puppets.ask("pass").is_success)
        assert not puppets.obeyed("pass late")
