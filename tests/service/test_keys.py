"""Keys that are made over HTTP: what each role may do, and that none learns of others' collections."""

import itertools
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests import pictures
from tests.live import INSIGNIA, free_port, wait_for
from tests.service.compose import KEY, RECOGNIZE_KEY
from tests.service.talk import Shelf, archive, ok, photo, refused

ROLES = ("recognize", "read", "write")
SECRET = "hush"  # in the other customer's collection name, labels, ids, metadata and file names


def make_key(api, role, *collections, **limits):
    settings = {"name": f"a {role} key", "role": role, "collections": collections, **limits}
    made = ok(api.http.post("/v1/keys", json=settings), 201)
    return made["id"], {"Authorization": f"Bearer {made['key']}"}


def operations(api):
    paths = ok(api.http.get("/openapi.json"))["paths"]
    return [(method.upper(), template) for template, methods in paths.items() for method in methods]


def filled(template, name, id):
    return re.sub(r"{\w+}", id, template.replace("{name}", name))


def turned(seed, degrees):
    return pictures.encode(pictures.logo(seed, (120, 120)).rotate(degrees))


def furnish(shelf, word):
    """A trained collection with a job of each kind. Gives all its ids."""
    reference = shelf.learn(1, label=word, external_id=word, metadata={word: word}, filename=f"{word}.png")
    files = {f"{word}-{seed}/{word}-{turn}.png": turned(seed, turn) for seed in (2, 3) for turn in range(5)}
    jobs = [ok(shelf.send_archive(archive(files)), 202)]
    jobs.append(ok(shelf.request("POST", "/scans", files={"file": (f"{word}.zip", archive(files))}), 202))
    jobs.append(ok(shelf.request("POST", "/train"), 202))
    for job in jobs:
        assert shelf.api.finished(job)["status"] == "succeeded"
    return [reference, shelf.label_id(word), *(job["id"] for job in jobs)]


@pytest.fixture(scope="module")
def theirs(stack):
    shelf = Shelf(stack.api, f"Acme-{SECRET}")
    shelf.ids = furnish(shelf, SECRET)
    return shelf


@pytest.fixture(scope="module")
def ours(stack):
    shelf = Shelf(stack.api, "acme-own")
    shelf.ids = furnish(shelf, "own")
    return shelf


@pytest.mark.parametrize("role", ROLES)
def test_no_route_tells_a_key_of_other_collections(stack, theirs, ours, role):
    """Whatever is asked of them is answered as if they were not there, and changes nothing."""
    api, before = stack.api, theirs.get()
    _, headers = make_key(api, role, "acme-*", "Acme.hus*")
    paths = ok(api.http.get("/openapi.json"))["paths"]

    def ask(method, template, name, id):
        body = {"files": {"file": photo(1)}} if method == "POST" else {"json": {}}
        taken = {each["name"] for each in paths[template][method.lower()].get("parameters", ())}
        params = {"collection": name, "cursor": id, "job": id}
        path, params = filled(template, name, id), {key: params[key] for key in taken & params.keys()}
        reply = api.http.request(method, path, headers=headers, params=params, **body)
        text = re.sub(r'"request_id":"\w+"', "", reply.text)
        text = text.replace(id, "ID") if len(id) > 4 else text
        assert SECRET not in text and not any(each in text for each in theirs.ids if len(each) > 4), path
        return reply.status_code, text

    for (method, template), id in itertools.product(operations(api), theirs.ids):
        absent = re.sub(r"[0-9a-f]", "7", id)
        # In a list of collections, a cursor is only a place in the alphabet.
        if "{" in template or (method == "GET" and template != "/v1/collections"):
            assert ask(method, template, theirs.name, id) == ask(method, template, "Acme-none", absent)
        if "{name}" in template and "{id}" in template and len(id) > 4:  # their ids, under our name
            assert ask(method, template, ours.name, id) == ask(method, template, ours.name, absent)
    for method, template in operations(api):
        if "{" not in template:
            assert SECRET not in api.http.request(method, template, headers=headers).text
    assert theirs.get() == before


def test_lists_hold_a_keys_own(stack, theirs, ours):
    _, headers = make_key(stack.api, "read", "acme-o*")
    listed = ok(stack.api.http.get("/v1/collections?limit=1", headers=headers))
    assert ([each["name"] for each in listed["items"]], listed["next"]) == ([ours.name], None)
    jobs = ok(stack.api.http.get("/v1/jobs", headers=headers))["items"]
    assert {job["id"] for job in jobs} == set(ours.ids[2:])
    refused(stack.api.http.get("/metrics", headers=headers), 403, "all collections")
    assert theirs.name in stack.api.http.get("/metrics", headers=make_key(stack.api, "read", "*")[1]).text


def test_each_role_does_what_it_is_for(stack):
    def allowed(role):
        _, headers = make_key(stack.api, role, "role-*")
        return {
            (method, path.removeprefix("/v1/collections/{name}"))
            for method, path in operations(stack.api)
            if stack.api.http.request(method, filled(path, "role-x", "1"), headers=headers).status_code != 403
        }

    recognize, read, write = map(allowed, ROLES)
    asking = {"/recognize", "/search", "/scans", "/v1/preview", "/v1/preview/labels"}
    assert recognize < read < write
    assert {path for method, path in read if method != "GET"} <= asking
    assert not [path for _, path in recognize if re.search("references|labels/|jobs|queries|usage", path)]
    assert {("GET", "/references"), ("GET", "/v1/jobs")} <= read and {("PUT", ""), ("DELETE", "")} <= write
    assert not [path for _, path in write if "keys" in path]


def test_a_key_that_recognises_follows_scans_and_reads_nothing(stack, ours):
    http, (_, _, imported, scanned, _) = stack.api.http, ours.ids
    for headers in (
        make_key(stack.api, "recognize", ours.name)[1],
        {"Authorization": f"Bearer {RECOGNIZE_KEY}"},
    ):
        assert ok(ours.ask(photo(1), headers))["labels"][0]["label"] == "own"
        refused(ours.ask(photo(1), headers, metadata=True), 403, "metadata", "may read")
        assert ok(ours.request("GET", headers=headers))["model"]["figures"] is None
        assert ok(http.get(f"/v1/jobs/{scanned}/results", headers=headers))["items"]
        refused(http.get(f"/v1/jobs/{imported}", headers=headers), 403)
    assert ours.get()["model"]["figures"]["labels"]


def test_a_key_is_shown_once_and_ends_at_once(stack):
    http = stack.api.http
    id, headers = make_key(stack.api, "write", "a", "b-*")
    secret = headers["Authorization"].split()[1]
    access = {"role": "write", "keyed": True, "collections": ["a", "b-*"], "name": "a write key"}
    assert ok(http.get("/v1/access", headers=headers)) == access
    listed = http.get("/v1/keys?limit=1000").text
    assert id in listed and secret not in listed
    assert not any(secret.encode() in path.read_bytes() for path in stack.api.data.glob("catalog*"))
    ok(http.delete(f"/v1/keys/{id}"), 204)
    refused(http.get("/v1/access", headers=headers), 401, "ended")
    refused(http.delete(f"/v1/keys/{id}"), 404)
    refused(http.post("/v1/keys", json={"name": "x", "role": "read", "collections": ["a b"]}), 422, "'a b'")


def test_a_key_that_recognises_filters_only_on_public_keys(stack, ours):
    phone, reader = (make_key(stack.api, role, ours.name)[1] for role in ("recognize", "read"))
    for route in ("/recognize", "/search", "/scans"):
        reply = ours.request("POST", f"{route}?filter=own:own", headers=phone, files={"file": photo(1)})
        refused(reply, 403, "'own'", "public_filters")
    assert ok(ours.ask(photo(1), reader, filter="own:own"))["labels"]
    assert ok(ours.request("PATCH", json={"public_filters": ["own"]}))["public_filters"] == ["own"]
    assert ok(ours.ask(photo(1), phone, filter="OWN:own"))["labels"]
    refused(ours.ask(photo(1), phone, filter=["own:own", "cost:73"]), 403, "'cost'")
    assert ok(ours.request("PATCH", json={"public_filters": []}))["public_filters"] == []


def test_a_key_expires_and_shows_its_last_use(stack):
    http, start = stack.api.http, datetime.now(UTC)
    id, headers = make_key(stack.api, "read", "*", expires=(start + timedelta(seconds=2)).isoformat())

    def last_used():
        return next(
            each["last_used"] for each in ok(http.get("/v1/keys?limit=1000"))["items"] if each["id"] == id
        )

    assert last_used() is None
    ok(http.get("/v1/access", headers=headers))
    assert start <= datetime.fromisoformat(last_used()) <= datetime.now(UTC)
    wait_for(lambda: not http.get("/v1/access", headers=headers).is_success)
    refused(http.get("/v1/access", headers=headers), 401, "expired")
    settings = {"name": "x", "role": "read", "collections": ["*"]}
    assert (
        ok(http.post("/v1/keys", json=settings | {"expires": "2999-01-31"}), 201)["expires"]
        == "2999-01-31T00:00:00Z"
    )
    refused(http.post("/v1/keys", json=settings | {"expires": "2001-01-31"}), 422, "still to come")


def test_a_rate_holds_across_api_processes(stack, start_server):
    redis = f"redis://127.0.0.1:{stack.redis_port}"
    second = start_server("--api-key", KEY, "--redis-url", redis, data=stack.api.data, until="/healthz")
    _, headers = make_key(stack.api, "recognize", "*", per_minute=5)
    replies = [api.http.get("/v1/access", headers=headers) for api in [stack.api, second] * 4]
    assert [reply.status_code for reply in replies] == [200] * 5 + [429] * 3
    refused(replies[-1], 429, "5 requests a minute")
    assert 1 < int(replies[-1].headers["Retry-After"]) <= 60
    ok(second.http.get("/v1/access"))


def test_a_store_that_has_keys_does_not_start_open(stack):
    make_key(stack.api, "read", "*")
    command = [*INSIGNIA, "serve", "--data", stack.api.data, "--port", str(free_port())]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, env={})
    assert ended.returncode == 1 and "--api-key" in ended.stderr and "choose any new one" in ended.stderr


def test_a_service_without_a_key_makes_none(server):
    assert ok(server.http.get("/v1/access"))["keyed"] is False
    settings = {"name": "x", "role": "read", "collections": ["*"]}
    refused(server.http.post("/v1/keys", json=settings), 403, "--api-key")
