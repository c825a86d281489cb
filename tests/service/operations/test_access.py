import httpx
import pytest

from tests.service.compose import KEY, RECOGNIZE_KEY
from tests.service.talk import Shelf, ok, photo, refused


@pytest.fixture
def anybody(stack):
    with httpx.Client(base_url=stack.api.url, trust_env=False, timeout=120) as client:
        yield client


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def operations(client):
    for template, methods in ok(client.get("/openapi.json"))["paths"].items():
        yield from (
            (method.upper(), template.format(name="nothing", id="1", detection="1")) for method in methods
        )


def test_every_route_but_health_needs_the_key(anybody):
    open_to_all = [each for each in operations(anybody) if anybody.request(*each).status_code != 401]
    assert open_to_all == [("GET", "/healthz"), ("GET", "/readyz")]
    reply = anybody.get("/v1/collections", headers=bearer(KEY + "x"))
    refused(reply, 401, "wrong")
    assert reply.headers["www-authenticate"] == "Bearer"
    assert anybody.get("/").is_success and anybody.get("/docs").is_success


def test_the_second_key_can_only_recognise(stack, anybody, collection):
    shelf = Shelf(stack.api, collection)
    shelf.learn(1, label="one")
    headers = bearer(RECOGNIZE_KEY)
    assert ok(shelf.ask(photo(1), headers))["labels"][0]["label"] == "one"
    allowed = {
        each for each in operations(anybody) if anybody.request(*each, headers=headers).status_code != 403
    }
    asking = {"recognize", "search", "scans", "preview", "preview/labels"}
    sent = {
        path.removeprefix("/v1/").removeprefix("collections/nothing/")
        for method, path in allowed
        if method != "GET"
    }
    assert {"recognize", "preview"} <= sent <= asking
    assert not [path for _, path in allowed if "references" in path or "jobs" in path or "metrics" in path]


def test_keys_are_never_logged(stack, anybody):
    anybody.get("/v1/collections", params={"key": KEY}, headers={"Authorization": RECOGNIZE_KEY})
    ok(anybody.get("/v1/collections", headers={**bearer(KEY), "X-Request-ID": "after-the-keys"}))
    stack.api.wait_for_log("after-the-keys")
    for process, _ in stack.containers.values():
        assert KEY not in process.log and RECOGNIZE_KEY not in process.log


@pytest.mark.parametrize(
    ("headers", "remedy"),
    [
        ({"Origin": "https://other.example"}, "--allowed-origin"),
        ({"Origin": "null"}, "--allowed-origin"),
        ({"Origin": "http://127.0.0.1:1"}, "--allowed-origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, "--allowed-origin"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "--allowed-host"),
    ],
)
def test_without_a_key_other_sites_are_refused(server, collection, headers, remedy):
    refused(server.http.put(f"/v1/collections/{collection}", headers=headers), 403, remedy)
    ok(server.http.get("/healthz", headers=headers))


def test_without_a_key_its_own_pages_are_served(server):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        ok(server.http.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}))


def test_its_own_pages_are_served_through_a_proxy_that_rewrites_the_host(server):
    page = {"Origin": "https://vision.example"}
    ok(server.http.get("/v1/jobs", headers={**page, "Sec-Fetch-Site": "same-origin"}))
    ok(server.http.get("/v1/jobs", headers={**page, "X-Forwarded-Host": "vision.example"}))
    refused(server.http.get("/v1/jobs", headers={**page, "X-Forwarded-Host": "other.example"}), 403)


def test_named_hosts_and_origins_are_served(puppets):
    headers = {"Host": "vision.example", "Origin": "https://shop.example"}
    reply = puppets.api.http.get("/v1/jobs", headers=headers)
    assert reply.is_success and reply.headers["access-control-allow-origin"] == "https://shop.example"
