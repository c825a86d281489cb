"""A whole HTTP request on the logos, over OpenCV's SIFT alone on the same image and core.

make bench-request DATA=path/to/data
"""

from benchmarks import timing
from benchmarks.descriptors import argument_parser
from tests.live import Server


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--set", default="logos")
    arguments = parser.parse_args()
    lists, folder = arguments.data / arguments.set, arguments.cache / f"store-{arguments.set}"
    folder.mkdir(parents=True, exist_ok=True)
    timing.prepare_sift()
    timing.teach(folder, arguments.set, lists / "reference.csv")
    with timing.one_core(), Server(folder) as server:
        about = server.wait().http.get(f"/v1/collections/{arguments.set}").json()
        print(f"{about['references']:,} references, {about['descriptors']:,} descriptors")
        ratio = timing.request_over_sift(server, arguments.set, timing.files(lists / "query.csv"))
    print(f"request_over_sift={ratio:.2f}")


if __name__ == "__main__":
    main()
