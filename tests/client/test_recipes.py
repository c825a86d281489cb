"""The recipes in docs/recipes, run as they are written. Only the port is another."""

import csv
import io
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.client.files import photo, write, zipped
from tests.client.test_docs import examples, run
from tests.pictures import clutter, encode, logo

FIRST, SECOND, THIRD = (logo(seed, (160, 160)) for seed in (911, 912, 913))


def follow(recipe, server, folder, **variables):
    """The output of each step."""
    env = {**server.env, "INSIGNIA_URL": server.url, "no_proxy": "127.0.0.1", **variables}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    user = SimpleNamespace(url=server.url, cwd=folder, env=env)
    return [run(user, *step) for step in examples(f"docs/recipes/{recipe}.md", user)]


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def film(pictures):
    """Five of them a second."""
    av, file = pytest.importorskip("av", reason="the video extra is not installed"), io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream(
            "mpeg4", 5, width=pictures[0].width, height=pictures[0].height, bit_rate=10**7
        )
        for frame in (*map(av.VideoFrame.from_image, pictures), None):
            container.mux(stream.encode(frame))
    return file.getvalue()


def test_brand_monitoring(server, tmp_path):
    posts = {"1.png": encode(photo(FIRST)), "2.png": encode(photo(SECOND, 1)), "3.png": encode(photo(seed=2))}
    files = {"brands/Acme/a.png": encode(FIRST), "brands/Globex/g.png": encode(SECOND), **posts}
    files |= {"checked.csv": "path,label\n1.png,Acme\n3.png,\n", "posts.zip": zipped(posts)}
    write(tmp_path, {**files, "match.mp4": film([photo(seed=2)] * 5 + [photo(FIRST)] * 5)})
    measured, configured, *_ = follow("brand-monitoring", server, tmp_path)
    assert "too few" in measured.lower() and re.search("threshold +0.7", configured)
    found = {row["path"]: row["label"] for row in rows(tmp_path / "posts.csv")}
    assert found == {"1.png": "Acme", "2.png": "Globex", "3.png": ""}
    (shown,) = rows(tmp_path / "match.csv")
    assert (shown["label"], float(shown["start"])) == ("Acme", pytest.approx(1, abs=0.25))
    assert "Acme" in (tmp_path / "exposure.html").read_text("utf-8")


def test_shelf_audit(server, tmp_path):
    shelf = clutter(3, (560, 380))
    for place, pack in enumerate([FIRST, FIRST, FIRST, SECOND, SECOND, THIRD]):
        shelf.paste(pack, (20 + 180 * (place % 3), 20 + 180 * (place // 3)))
    packs = {"packs/tea.png": FIRST, "packs/coffee.png": SECOND, "packs/cocoa.png": THIRD}
    write(
        tmp_path, {**{name: encode(pack) for name, pack in packs.items()}, "shelf.jpg": encode(shelf, "JPEG")}
    )
    imported, conflicts, counted, _ = follow("shelf-audit", server, tmp_path)
    assert "Imported 3" in imported and conflicts == ""
    assert counted == "Tea: 3 of 3\nCoffee: 2 of 3\n" and (tmp_path / "audit.png").exists()
    assert sorted(row["label"] for row in rows(tmp_path / "facings.csv")) == ["Coffee"] * 2 + ["Tea"] * 3


def test_several_customers(server, start_server, tmp_path):
    write(tmp_path, {"chart.png": encode(FIRST), "visit.jpg": encode(photo(FIRST), "JPEG")})
    keyed = start_server("--api-key", "main")
    _, _, answer, keys = follow("several-customers", keyed, tmp_path, INSIGNIA_API_KEY="main")
    (found,) = json.loads(answer)["labels"]
    assert (found["metadata"], found["matches"][0]["external_id"]) == ({"audio": "/guide/17.mp3"}, "1921.4")
    assert re.search(r"Harbour visitors +recognize +harbour-\*", keys)
