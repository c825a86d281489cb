"""One host, whose PostgreSQL and S3 are behind relays that can be cut."""

import threading
from urllib.parse import urlsplit

from index_store.store import Store
from insignia.models import Annotation
from service import runtime
from service.settings import Settings
from tests.live import Server, wait_for
from tests.relay import Relay
from tests.servers import PASSWORD
from tests.service.talk import Shelf, mark, ok, photo, refused
from worker.engine import Engine
from worker.options import Options


def taught(folder, variables, *collections):
    """Gives the two URLs."""
    urls = variables["INSIGNIA_CATALOG_URL"], variables["INSIGNIA_FILES_URL"]
    with Store(folder, *urls) as store:
        for name in collections:
            Engine(store, Options()).teach(name, mark(1), Annotation(labels=["one"]))
            store.flusher.flush(name, fullness=0)
    return urls


def test_a_host_says_503_until_it_can_answer(server, variables, s3, tmp_path, collection):
    database, _ = taught(tmp_path / "teacher", variables, collection)
    flowing, cut = threading.Event(), threading.Event()
    flowing.set()

    def unless_cut(data):
        if cut.is_set():
            raise ConnectionResetError
        return data

    port = urlsplit(database).port
    with (
        Relay(s3.port, edit=lambda data: flowing.wait() and data) as files,
        Relay(port, edit=unless_cut) as catalog,
    ):
        env = variables | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{files.port}",
            "INSIGNIA_CATALOG_URL": database.replace(f":{port}/", f":{catalog.port}/"),
        }
        with Server(tmp_path / "cache", env=env) as host:
            shelf = Shelf(host.wait(), collection)
            flowing.clear()
            refused(shelf.ask(photo(1)), 503, "still fetching")
            flowing.set()
            wait_for(lambda: shelf.ask(photo(1)).is_success)
            cut.set()
            for reply in (shelf.ask(photo(1)), shelf.teach(2, label="two"), host.http.get("/readyz")):
                refused(reply, 503, "PostgreSQL")
                assert PASSWORD not in reply.text
            ok(host.http.get("/healthz"))
            assert "insignia_requests_total" in host.http.get("/metrics").raise_for_status().text
            cut.clear()
            assert Shelf(host.wait(), collection).sees(photo(1)) == ["one"]
    assert PASSWORD not in host.log


def test_a_new_worker_first_fetches_its_own_collections(variables, tmp_path, monkeypatch):
    catalog_url, files_url = taught(tmp_path / "teacher", variables, "mine", "theirs")
    monkeypatch.setattr(runtime, "SMALL_BYTES", 0)
    settings = Settings(tmp_path / "cache", catalog_url=catalog_url, files_url=files_url)
    with runtime.open_store(settings) as store:
        runtime.fetch_collections(store, lambda name: name == "mine")
        assert len(list(settings.data.rglob("segments-*"))) == 1
