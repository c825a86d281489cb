"""A whole HTTP request over OpenCV's SIFT alone on the same photo and core, for photos of three sizes.

make bench-request DATA=path/to/data ARGS="--sizes small"
"""

import math

from benchmarks.arguments import argument_parser
from benchmarks.speed import timing
from tests.live import Server

SETS = {"small": "logos", "2": "shelves", "12": "shelves"}  # by megapixels


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--photos", type=int, default=270, help="of each size, at most")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    timing.prepare_sift()
    for size in arguments.sizes:
        name = SETS[size]
        lists, folder = arguments.data / name, arguments.cache / f"store-{name}"
        timing.teach_once(folder, name, lists / "reference.csv")
        photos = timing.spread(timing.files(lists / "query.csv"), arguments.photos)
        if size == "2":
            photos = [timing.resized(file, lambda *sides: (2e6 / math.prod(sides)) ** 0.5) for file in photos]
        with timing.one_core(), Server(folder, "--request-timeout", 600) as server:
            about = server.wait().http.get(f"/v1/collections/{name}").json()
            print(f"{name}: {about['references']:,} references, {about['descriptors']:,} descriptors")
            print(
                f"request_over_sift_{size}={timing.request_over_sift(server, name, photos):.2f}", flush=True
            )


if __name__ == "__main__":
    main()
