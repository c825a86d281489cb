"""The peak memory of the API and of a worker, on the costliest images that the default limits let in.

make bench-memory
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from tests import pictures
from tests.live import Process, Redis, Server, Worker
from tests.service.talk import Shelf, mark

AT_ONCE = 4  # previews


def files() -> Iterator[tuple[str, bytes]]:
    tile = pictures.clutter(0, (1000, 1000))
    tile.paste(pictures.logo(1).convert("RGB"))

    def crowded(columns: int, rows: int) -> Image.Image:
        return Image.fromarray(np.tile(np.asarray(tile), (rows, columns, 1)))

    yield "12 MP JPEG, crowded", pictures.encode(crowded(4, 3), "JPEG")
    flat = Image.new("RGBA", (10_000, 10_000), (200, 0, 0, 128))
    yield "100 MP PNG with alpha, flat", pictures.encode(flat, "PNG", compress_level=1)
    yield (
        "100 MP progressive JPEG, crowded",
        pictures.encode(crowded(10, 10), "JPEG", progressive=True, quality=50),
    )


def peak_mb(process: Process) -> float:
    """Resident, since the last call. Linux only."""
    folder = Path(f"/proc/{process.process.pid}")
    peak = int(re.findall(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[0]) * 1024 / 1e6
    (folder / "clear_refs").write_text("5")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not used: the pictures are made up")
    parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Redis(folder) as redis,
        Server(Path(folder, "data"), "--redis-url", redis.url, "--request-timeout", 900) as api,
        Worker(api.data, redis.url, "--role", "requests") as worker,
        ThreadPoolExecutor(AT_ONCE) as pool,
    ):
        shelf, api.http.timeout = Shelf(api.wait(), "memory"), None
        shelf.teach(mark(1), label="one").raise_for_status()
        print(f"peak MB at the start: API {peak_mb(api):.0f}, worker {peak_mb(worker):.0f}")
        for name, file in files():
            previews = [pool.submit(api.http.post, "/v1/preview", content=file) for _ in range(AT_ONCE)]
            for reply in previews:
                reply.result().raise_for_status()
            shelf.ask(file, {"Accept": "image/png"}).raise_for_status()
            print(
                f"{name}, {len(file):,} bytes: API {peak_mb(api):.0f}, worker {peak_mb(worker):.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
