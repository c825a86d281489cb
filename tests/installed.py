"""Uses each library of an installed `insignia` once, in a folder whose files are named like its packages.

Run by .ci/packaging: python -m tests.installed /path/to/insignia [--extras | PYTHON_WITH_THE_CLIENT...]
"""

import os
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, run

import pillow_heif

from tests import pictures
from tests.live import Redis, Server, Worker
from tests.service.talk import Shelf, archive, mark, ok, photo, refused
from tests.sounds.made_up import take

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><circle r="5"/></svg>'


def without_extras(program, folder):
    with Server(folder / "data", "--demo", program=[program], cwd=folder) as server:
        http, demo = server.wait().http, Shelf(server, "demo")
        sample = http.get("/v1/demo/" + ok(http.get("/v1/demo"))["items"][0]).content
        assert demo.sees(sample)
        demo.ask(sample, {"Accept": "image/png"}).raise_for_status()
        for page in ("/", "/docs", "/docs/static/swagger-ui-bundle.js", "/openapi.json", "/metrics"):
            http.get(page).raise_for_status()
        for file in (SVG, *(pictures.encode(pictures.logo(1), format) for format in ("PDF", "TIFF"))):
            http.post("/v1/preview", content=file).raise_for_status()
        for extra in ("deep", "audio"):
            refused(http.put(f"/v1/collections/{extra}", json={"features": extra}), 422, f"[{extra}]")
        shelf = Shelf(server, "marks")
        succeeds(server, shelf.send_archive(archive({f"{n % 2}/{n}.png": mark(n) for n in range(6)})))
        succeeds(server, shelf.request("POST", "/train"))
        (folder / "photo.jpg").write_bytes(photo(1))
        env = {**os.environ, "INSIGNIA_URL": server.url}
        for command in ("serve --help", "recognize marks photo.jpg", "check", "backup copy"):
            run([program, *command.split()], cwd=folder, env=env, check=True, stdout=DEVNULL)
        (folder / "mark.png").write_bytes(mark(1))
        for python in sys.argv[2:]:
            script = Path(__file__).with_name("installed_client.py")
            run([python, "-I", script, "mark.png", "photo.jpg"], cwd=folder, env=env, check=True)
        assert "the current folder was imported" not in server.log


def with_extras(program, folder):
    data, where = folder / "data", {"program": [program], "cwd": folder}
    with (
        Redis(folder) as redis,
        Worker(data, redis.url, **where),
        Server(data, "--demo", "--redis-url", redis.url, **where) as server,
    ):
        http, demo = server.wait().http, Shelf(server, "demo")
        pillow_heif.register_heif_opener()
        ok(demo.ask(pictures.encode(pictures.logo(1), "HEIF")))
        clip = http.get("/v1/demo/" + ok(http.get("/v1/demo/videos"))["items"][0]).content
        assert succeeds(server, demo.request("POST", "/scans", files={"file": clip}))
        for features, file in (("audio", take("alarm", 1)), ("deep", mark(1))):
            shelf = Shelf(server, features)
            ok(shelf.request("PUT", json={"features": features}), 201)
            shelf.learn(file, label="one")
            ok(shelf.ask(file))


def succeeds(server, reply):
    job = server.finished(ok(reply, 202))
    assert job["status"] == "succeeded", job
    return job["result"]


if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("worker", "service", "index_store", "insignia"):
            Path(scratch, f"{name}.py").write_text("raise SystemExit('the current folder was imported')")
        (with_extras if "--extras" in sys.argv else without_extras)(sys.argv[1], Path(scratch))
    print("The installed package works.")
