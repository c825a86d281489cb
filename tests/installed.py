"""Uses an installed `insignia` that has no extras, in a folder whose files are named like its packages.

Run by .ci/packaging: python -m tests.installed /path/to/insignia
"""

import sys
import tempfile
from pathlib import Path

from tests.live import Server


def main(program, folder):
    for name in ("worker", "service", "index_store", "insignia"):
        (folder / f"{name}.py").write_text("raise SystemExit('the current folder was imported')")
    with Server(folder / "data", "--demo", program=[program], cwd=folder) as server:
        http = server.wait().http
        photo = http.get("/v1/demo/" + http.get("/v1/demo").json()["items"][0]).content
        assert http.post("/v1/collections/demo/recognize", content=photo).json()["labels"]
        for page in ("/", "/docs", "/docs/static/swagger-ui-bundle.js"):
            http.get(page).raise_for_status()
        for extra in ("deep", "audio"):
            refusal = http.put(f"/v1/collections/{extra}", json={"features": extra})
            assert refusal.status_code == 422 and f"[{extra}]" in refusal.json()["detail"]
        job = server.finished(http.post("/v1/collections/demo/train").json())
        assert job["started_at"], job
        assert "the current folder was imported" not in server.log
    print("The installed package works.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
