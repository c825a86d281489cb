"""SVG and PDF -> PNG.

A few bytes of either can ask for any amount of time or memory, and PDFium is not safe in threads. So each
is drawn by a process of its own, with limits: `rasterizer.py`.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from insignia import fonts, media
from insignia.errors import Invalid, TooLarge

NAMES = {"image/svg+xml": "SVG", "application/pdf": "PDF"}
SIDE = 1600  # the longer one, in pixels
MEMORY = 2**29
SECONDS = 10  # of processor time

_REFUSED = 3  # the rasterizer's exit code when its output is a message


class Drawing(NamedTuple):
    """`size` is the file's own, which boxes refer to: CSS pixels of an SVG, and points of a PDF."""

    png: bytes
    size: tuple[float, float]
    pages: int


def draw(data: bytes, side: int = SIDE) -> Drawing:
    """The drawing, or the first page, on a transparent ground."""
    name = NAMES[str(media.media_type(data))]
    order = {"format": name, "side": side, "memory": MEMORY, "seconds": SECONDS, "refused": _REFUSED}
    order["fonts"] = fonts.generic_families() if name == "SVG" else {}
    command = [sys.executable, "-P", str(Path(__file__).with_name("rasterizer.py")), json.dumps(order)]
    done = subprocess.run(command, input=data, capture_output=True)
    if done.returncode == _REFUSED:
        raise Invalid(f"The {name} cannot be drawn: {done.stdout.decode()}")
    if done.returncode:
        raise TooLarge(
            f"The {name} could not be drawn within {SECONDS} seconds and {MEMORY // 2**20} MiB. "
            "Export it as a PNG."
        )
    about, _, png = done.stdout.partition(b"\n")
    width, height, pages = json.loads(about)
    return Drawing(png, (max(round(width, 2), 0.01), max(round(height, 2), 0.01)), pages)
