"""A whole HTTP request on the logos, over OpenCV's SIFT alone on the same image and core.

make bench-request DATA=path/to/data
"""

from benchmarks.speed import timing
from tests.live import Server


def main():
    timing.prepare_sift()
    name, folder, queries = timing.taught_set(__doc__)
    with timing.one_core(), Server(folder) as server:
        about = server.wait().http.get(f"/v1/collections/{name}").json()
        print(f"{about['references']:,} references, {about['descriptors']:,} descriptors")
        ratio = timing.request_over_sift(server, name, queries)
    print(f"request_over_sift={ratio:.2f}")


if __name__ == "__main__":
    main()
