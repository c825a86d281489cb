"""The commands and examples of the README, the tutorial and the client's page, run as they are written.

Only the port is another, and `.venv` is the environment that runs the tests.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.client.files import MARKS, photo, small, write, zipped
from tests.live import Api, free_port
from tests.pictures import encode

ROOT = Path(__file__).parents[2]
RUN = "make run"


@pytest.fixture(scope="module")
def clone(server, tmp_path_factory):
    """`make run`, in a folder that looks as if `make install` had run. `server` has compiled the kernels."""
    folder, port = tmp_path_factory.mktemp("clone"), free_port()
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(ROOT / name, folder)
    write(folder, {f".venv/.{mark}": "" for mark in ("created", "installed-core", "installed-demo")})
    (folder / ".venv/bin").symlink_to(Path(sys.executable).parent)
    write(folder, {"logo.png": encode(MARKS["Acme"]), "photo.jpg": encode(photo(MARKS["Acme"]), "JPEG")})
    env = {"INSIGNIA_PORT": str(port), "INSIGNIA_URL": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1"}
    env |= dict.fromkeys(("MAKEFLAGS", "EXTRAS", "ARGS"), "")  # those of an outer `make test`
    with Api(RUN.split(), folder / "data", port, env=env, cwd=folder) as running:
        yield running.wait_for_log("Insignia is ready")


def examples(page, clone):
    text = (ROOT / page).read_text("utf-8").replace("http://127.0.0.1:8000", clone.url)
    return re.findall(r"^```(sh|python)\n(.*?)\n```", text, re.DOTALL | re.MULTILINE)


def run(clone, language, code):
    command = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    # A user's shell stays activated from one example to the next.
    env = {**clone.env, "PATH": f"{clone.cwd / '.venv/bin'}:{clone.env['PATH']}"}
    ended = subprocess.run([*command, "-c", code], cwd=clone.cwd, env=env, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def labels(output):
    return {found["label"] for found in json.loads(output)["labels"]}


def test_the_readme(clone):
    start, recognize = examples("README.md", clone)
    assert start == ("sh", RUN) and recognize[1] in clone.log
    assert labels(run(clone, *recognize)) == {"Northwind Freight", "Ember Coffee", "Motorcycle engine"}


def test_the_tutorial(clone):
    start, *steps = examples("docs/tutorial.md", clone)
    assert start == ("sh", RUN)
    taught, found, _, bulk, measured, python = (run(clone, *step) for step in steps)
    assert json.loads(taught)["labels"] == ["Acme"] and labels(found) == {"Acme"}
    assert Image.open(clone.cwd / "found.png").size == Image.open(clone.cwd / "drawn/photo.png").size
    assert "already there 1" in bulk and "Acme" in (clone.cwd / "found.csv").read_text()
    assert re.search(r"top1 +1.000", measured) and (clone.cwd / "report.html").exists()
    assert python.startswith("Acme ")


def test_the_clients_page(clone):
    write(clone.cwd, {"brands.zip": zipped({"Globex/1.png": small(1)})})
    output = run(
        clone,
        "python",
        "\n".join(code for kind, code in examples("docs/client.md", clone) if kind == "python"),
    )
    assert output.startswith("Acme ") and "'imported': 1" in output
    assert output.endswith("Acme ['Acme', 'Globex']\n")


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings), anchor
