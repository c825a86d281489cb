"""Large photos: time over OpenCV's SIFT, on two cores and at ten times the pixels, and memory.

make bench-large DATA=path/to/data
"""

import re
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.arguments import argument_parser
from benchmarks.speed import timing
from scripts.made_up import decode, encode
from tests.live import Server


def _timer(server: Server, collection: str, **parameters: str) -> Callable[[bytes], float]:
    def ask(file: bytes) -> None:
        path = f"/v1/collections/{collection}/recognize"
        server.http.post(path, content=file, params={"limit": 100, **parameters}).raise_for_status()

    return lambda file: float(timing.seconds(ask, file))


def _megabytes(server: Server, field: str) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def _filled(file: bytes) -> bytes:
    """A reference enlarged to 12 megapixels, with a sensor's noise."""
    pixels = cv2.resize(decode(file), (4000, 3000), interpolation=cv2.INTER_CUBIC)
    return encode(pixels + np.random.default_rng(0).normal(0, 3, (3000, 4000, 1)))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--photos", type=int, default=9)
    arguments = parser.parse_args()
    data, folder = arguments.data, arguments.cache / "store-large"
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("shelves", "buildings"):
        timing.teach(folder, name, data / name / "reference.csv")
    shelves = timing.files(data / "shelves" / "query.csv")[: arguments.photos]
    filled = list(map(_filled, timing.files(data / "buildings" / "reference.csv")[: arguments.photos]))
    tenth = [timing.resized(file, lambda *_: 0.1**0.5) for file in shelves]
    timing.prepare_sift()
    with timing.one_core(), Server(folder) as server:
        shelf, fine, coarse = (
            _timer(server.wait(), "shelves"),
            _timer(server, "buildings"),
            _timer(server, "buildings", detail="coarse"),
        )
        shelf(tenth[0]), fine(tenth[0])
        idle = _megabytes(server, "VmRSS")
        one, sift = np.sum(
            [(shelf(file), timing.seconds(timing.sift, timing.grey(file))) for file in shelves], axis=0
        )
        print(f"a shelf: {one / len(shelves):.1f} s, over SIFT {one / sift:.2f}")
        print(f"memory: {idle:.0f} MB before, {_megabytes(server, 'VmHWM'):.0f} MB at the peak")
        print(f"over a tenth of the pixels: {one / sum(map(shelf, tenth)):.1f}")
        ratios = [fine(file) / coarse(file) for file in filled]
        print(f"one large thing, fine over coarse: median {np.median(ratios):.2f}, most {max(ratios):.2f}")
    with Server(folder) as server:
        shelf = _timer(server.wait(), "shelves")
        shelf(tenth[0])
        print(f"all cores over one: {one / sum(map(shelf, shelves)):.2f} times as quick")


if __name__ == "__main__":
    main()
