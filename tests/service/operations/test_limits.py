"""A server with low limits, little memory to spare, and a disk that can fill."""

import random
import struct
import subprocess
import zlib

import psutil
import pytest
from PIL import Image

from tests import pictures
from tests.live import INSIGNIA, Server, wait_for
from tests.service.puppets import rigged, send
from tests.service.talk import Shelf, archive, mark, ok, photo, refused

LIMITS = {
    "--max-bytes": "100KiB",
    "--max-pixels": 200_000,
    "--max-boxes": 2,
    "--max-metadata-bytes": 100,
    "--max-archive-bytes": "200KiB",
    "--max-archive-entries": 3,
    "--max-unpacked-bytes": "1MiB",
    "--max-page-size": 5,
    "--job-niceness": 1,
    "--threads": 1,
}
SPARE_MEMORY = 300 * 2**20


@pytest.fixture(scope="module")
def tight(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    flags = [part for limit in LIMITS.items() for part in limit]
    with Server(folder / "data", *flags, cwd=folder, **rigged("full")) as api:
        shelf = Shelf(api.wait(), "tight")
        shelf.learn(1, label="one")
        if psutil.LINUX:
            process = psutil.Process(api.process.pid)
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_MEMORY,) * 2)
        yield shelf


def png_header(width, height):
    """A PNG that claims a size. Decoding it would run out of memory or say that it is cut short."""
    data = bytearray(pictures.encode(Image.new("RGB", (1, 1))))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def test_the_default_limits_come_before_decoding(known):
    refused(known.ask(bytes(32 * 2**20 + 1)), 413, "32 MiB", "--max-bytes")
    refused(known.ask(png_header(10_001, 10_000)), 413, "100 megapixels", "--max-pixels")


def test_a_file_may_be_exactly_as_large_as_the_limit(tight):
    assert tight.sees(photo(1).ljust(100 * 2**10, b"\0")) == ["one"]
    refused(tight.ask(photo(1).ljust(100 * 2**10 + 1, b"\0")), 413, "--max-bytes")


def test_a_declared_size_is_refused_before_the_body_comes(tight):
    with send(tight.api, tight.path + "/recognize", b"", length=2**40) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_stream_is_refused_without_being_kept(tight):
    refused(tight.ask(bytes(2**20) for _ in range(SPARE_MEMORY // 2**20 + 100)), 413, "--max-bytes")


def test_pixels(tight):
    for size in ((500, 401), (60_000, 60_000)):
        refused(tight.ask(png_header(*size)), 413, "--max-pixels")
        refused(tight.teach(png_header(*size), label="one"), 413, "--max-pixels")
        refused(tight.api.http.post("/v1/preview", content=png_header(*size)), 413, "--max-pixels")


def test_annotations_and_pages(tight):
    box = {"label": "one", "x": 0, "y": 0, "width": 99, "height": 99}
    path = "/references/" + tight.get("/references")["items"][0]["id"]
    refused(tight.teach(1, boxes=[box] * 3), 413, "--max-boxes")
    refused(tight.request("PATCH", path, json={"boxes": [box] * 3}), 413, "--max-boxes")
    refused(tight.teach(1, label="one", metadata={"a": "x" * 100}), 413, "--max-metadata-bytes")
    refused(tight.request("PATCH", path, json={"metadata": {"a": "x" * 10**6}}), 413, "--max-metadata-bytes")
    refused(tight.request("GET", "/labels?limit=6"), 422, "--max-page-size")


def test_archives(tight):
    noise = random.Random(0).randbytes(201 * 2**10)
    refused(tight.send_archive(archive({"a/a.png": noise})), 413, "--max-archive-bytes")
    for flag, files in {
        "--max-archive-entries": {f"a/{i}.png": b"a" for i in range(4)},
        "--max-unpacked-bytes": {"a/a.png": bytes(2**20 + 1)},
    }.items():
        job = tight.api.finished(ok(tight.send_archive(archive(files)), 202))
        assert job["status"] == "failed" and flag in job["error"]


def test_long_jobs_give_way_to_requests(tight):
    api = psutil.Process(tight.api.process.pid)
    (jobs,) = api.children()
    assert wait_for(lambda: jobs.nice() == min(api.nice() + 1, 19))


def test_a_full_disk_gives_507_and_leaves_the_store_whole(tight):
    full = tight.api.data.parent / "full"
    full.touch()
    try:
        refused(tight.teach(2, label="two"), 507, "full")
        refused(tight.send_archive(archive({"two/a.png": mark(2)})), 507, "full")
        assert tight.sees(photo(1, 2)) == ["one"]
    finally:
        full.unlink()
    subprocess.run([*INSIGNIA, "check", "--data", tight.api.data], check=True)
    tight.learn(2, label="two")
    assert sorted(tight.sees(photo(1, 2))) == ["one", "two"]
