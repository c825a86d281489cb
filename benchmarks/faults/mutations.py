"""Sends seeded mutations of the project's own images and archives, and counts any 5xx or hang.

make bench-mutations ARGS="--count 10000"
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from PIL import Image

from tests import pictures
from tests.live import Server
from tests.service.talk import Shelf, archive

HANG_SECONDS = 60
_EXTREMES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\0\0\0\1", b"\x80\0", b"\xff", b"\0")
_NUMBERS = (b"-1", b"0", b"1e999", b"NaN", b"null", b"[]", b'"', b"99999999999999999999", b"../..", b"\n")


def images() -> list[bytes]:
    logo = pictures.logo(1, (48, 48))
    exif = Image.Exif()
    exif[0x0112] = 6
    frames = {"save_all": True, "append_images": [logo.rotate(90)]}
    forms: list[tuple[Image.Image, str, dict[str, Any]]] = [
        (logo, "JPEG", {"exif": exif}),
        (logo, "JPEG", {"progressive": True}),
        (logo.convert("CMYK"), "JPEG", {}),
        (logo.convert("RGBA"), "PNG", {}),
        (logo.convert("P"), "PNG", {"transparency": 0}),
        (Image.fromarray(np.asarray(logo.convert("L"), "uint16") * 257), "PNG", {}),
        (logo, "WEBP", {"exif": exif}),
        (logo, "WEBP", {"lossless": True, **frames}),
        (logo, "AVIF", {}),
        (logo, "TIFF", {"compression": "tiff_lzw"}),
        (logo.convert("F"), "TIFF", {}),
        (logo.convert("P"), "BMP", {}),
        (logo, "GIF", frames),
    ]
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
        forms.append((logo, "HEIF", {}))
    return [pictures.encode(image, format, **options) for image, format, options in forms]


def archives(image: bytes) -> list[dict[str, bytes]]:
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 48, "height": 48}],
        "categories": [{"id": 1, "name": "one"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 2, 40, 40]}],
    }
    return [
        {"one/a.jpg": image},
        {"list.csv": b"path,label,x,y,width,height\na.jpg,one,2,2,40,40\n", "a.jpg": image},
        {"coco.json": json.dumps(coco).encode(), "a.jpg": image},
    ]


def mutate(original: bytes, rng: random.Random, tokens: Sequence[bytes] = _EXTREMES) -> bytes:
    data = bytearray(original)
    for _ in range(rng.choice((1, 1, 2, 4, 12))):
        # Headers and trailers decide the most.
        near = rng.randrange(min(len(data), 200) + 1)
        at = rng.choice((near, near, len(data) - near, rng.randrange(len(data) + 1)))
        length = rng.choice((1, 2, 4, 64))
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[rng.randrange(len(data) + 1) :][:length]
            case 3 | 4:
                token = rng.choice(tokens)
                data[at : at + len(token)] = token
            case 5:
                data[at : at + length] = rng.randbytes(length)
            case _:
                data[at : at + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
    return bytes(data)


def mutate_archive(files: dict[str, bytes], rng: random.Random) -> bytes:
    """Damage the zip itself, or what it holds, which a zip's checksum would otherwise shield."""
    if rng.random() < 0.5:
        return mutate(archive(files), rng)
    name = next(iter(files))
    return bytes(archive({**files, name: mutate(files[name], rng, _NUMBERS)}))


def run(api: Server, count: int, seed: int = 0) -> tuple[Counter[tuple[str, int | str]], list[object]]:
    """How often each route gave each outcome, and the faults, each with its mutation's number."""
    originals = images()
    bundles = archives(originals[0])
    asked, taught = Shelf(api, f"mutations-asked-{seed}"), Shelf(api, f"mutations-taught-{seed}")
    asked.teach(1, label="one").raise_for_status()
    outcomes, jobs = Counter[tuple[str, int | str]](), {}
    faults: list[object] = []
    routes = itertools.cycle(["recognize"] * 6 + ["draw", "preview", "teach", "import"])
    for number, route in zip(range(count), routes, strict=False):
        rng = random.Random(f"{seed} {number}")
        data = mutate(rng.choice(originals), rng)
        start = time.monotonic()
        try:
            if route == "import":
                reply = taught.send_archive(mutate_archive(rng.choice(bundles), rng))
            elif route == "teach":
                reply = taught.teach(data, label=f"label {number % 7}")
            elif route == "preview":
                reply = api.http.post("/v1/preview", content=data)
            else:
                reply = asked.ask(data, {"Accept": "image/png"} if route == "draw" else None)
        except httpx.TransportError as error:
            return outcomes, [*faults, (number, route, repr(error))]
        outcomes[route, reply.status_code] += 1
        if reply.is_server_error or time.monotonic() - start > HANG_SECONDS:
            faults.append((number, route, reply.text[:300]))
        if reply.status_code == 202:
            jobs[number] = reply.json()
    for number, queued in jobs.items():
        job = api.finished(queued)
        outcomes["import job", job["status"]] += 1
        if "unexpected" in (job["error"] or ""):
            faults.append((number, "import job", job["error"]))
    return outcomes, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        outcomes, faults = run(server.wait(), arguments.count, arguments.seed)
        faults += [line for line in server.log.splitlines() if '"error"' in line or "process died" in line]
    for (route, outcome), times in sorted(outcomes.items()):
        print(f"{route:<11}{outcome!s:<10}{times:>6}")
    print(*faults, f"faults={len(faults)}", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
