"""S3's errors are told apart by their code. A stub sends those that MinIO cannot be made to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from index_store.errors import Outage

module = pytest.importorskip("index_store.files.s3")


@pytest.fixture
def failures(monkeypatch):
    """The statuses and codes with which the stub answers, before it succeeds."""
    waiting = []

    class Stub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, code = waiting.pop(0) if waiting else (200, "")
            body = f"<Error><Code>{code}</Code></Error>".encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body)

        do_PUT = do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Stub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
            monkeypatch.setenv(name, "stub")
        yield waiting
        server.shutdown()


def calls(objects):
    yield lambda: list(objects.blocks("a"))
    yield lambda: objects.exists("a")
    yield lambda: list(objects.names("originals"))
    yield lambda: objects.delete(["a"])
    yield lambda: objects.put({"a": b"a"})


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (403, "AccessDenied", "policy"),
        (403, "SignatureDoesNotMatch", "credentials"),
        (400, "ExpiredToken", "expired"),
        (301, "PermanentRedirect", "region"),
        (400, "AuthorizationHeaderMalformed", "region"),
        (403, "RequestTimeTooSkewed", "clock"),
        (403, "InvalidObjectState", "InvalidObjectState"),
    ],
)
def test_what_waiting_will_not_mend_is_named(failures, status, code, cause):
    for call in calls(module.Objects("s3://bucket/prefix")):
        failures.append((status, code))
        with pytest.raises(Outage, match=cause) as raised:
            call()
        assert "later" not in raised.value.detail


@pytest.mark.parametrize("refusals", [[(400, "RequestTimeout")], [(503, "SlowDown")] * 6])
def test_a_call_is_repeated_while_s3_is_busy(failures, refusals):
    failures += refusals
    module.Objects("s3://bucket/prefix").put({"a": b"a"})
    assert not failures


def test_a_missing_bucket_is_not_a_missing_file(s3):
    for call in calls(module.Objects("s3://no-such-bucket/prefix")):
        with pytest.raises(Outage, match=r"bucket .* does not exist"):
            call()
    assert not module.Objects(s3.prefix()).exists("a")


def test_a_listing_goes_on_past_its_pages(s3, monkeypatch):
    monkeypatch.setattr(module, "_PAGE", 2)
    objects, names = module.Objects(s3.prefix()), [f"jobs/{n}" for n in range(5)]
    objects.put(dict.fromkeys([*names, "models/0"], b""))
    assert list(objects.names("jobs")) == names
