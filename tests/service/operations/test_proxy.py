"""Behind a real nginx: as operations.md sets it up, and with its defaults, which rewrite Host."""

import re
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest

from tests.live import Process, Server, free_port, wait_for
from tests.service.talk import archive, mark, ok, refused

MANUAL = (Path(__file__).parents[3] / "docs" / "operations.md").read_text()
LOCATIONS = {
    "documented": re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1],
    "defaults": "location /vision/ { proxy_pass http://127.0.0.1:8000/; }",
    "unstripped": "location /vision/ { proxy_pass http://127.0.0.1:8000; }",
}
SITE = "shop.example"


@pytest.fixture(scope="module")
def behind(installed, server, tmp_path_factory):
    installed("nginx")
    with Server(tmp_path_factory.mktemp("proxied") / "data", "--root-path", "/vision/") as api:
        yield api.wait()


@pytest.fixture(scope="module", params=LOCATIONS)
def site(request, installed, behind, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    location = LOCATIONS[request.param].replace(":8000", f":{behind.port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; error_log stderr; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    # Browsers send Sec-Fetch-Site only over HTTPS, so the documented way must do without.
    headers = {"Host": SITE, "Origin": f"http://{SITE}"}
    headers |= {} if request.param == "documented" else {"Sec-Fetch-Site": "same-origin"}
    with (
        Process(
            [installed("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder / "log"
        ) as nginx,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        ) as http,
    ):
        wait_for(lambda: nginx.check_running() and (folder / "pid").exists())
        yield http


@pytest.mark.parametrize("page", ["/vision/", "/vision/docs"])
def test_all_that_a_page_links_to_is_there(site, page):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", site.get(page).raise_for_status().text)
    assert len(links) >= 3
    for link in links:
        site.get(urljoin(page, link)).raise_for_status()


def test_the_document_names_the_prefix(site):
    assert ok(site.get("/vision/openapi.json"))["servers"] == [{"url": "/vision"}]


def test_the_sites_own_posts_pass_and_their_locations_can_be_followed(site, collection):
    path = f"/vision/v1/collections/{collection}"
    taught = site.post(f"{path}/references", data={"label": "one"}, files={"file": mark(1)})
    imported = site.post(f"{path}/imports", files={"file": archive({"two/a.png": mark(2)})})
    for reply, status in ((taught, 201), (imported, 202)):
        assert ok(reply, status)["id"] == ok(site.get(reply.headers["location"]))["id"]
    foreign = {"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"}
    refused(site.post(f"{path}/recognize", content=mark(1), headers=foreign), 403, "--allowed-origin")
