"""A request with the history on, over one with it off: on the clock, and in the service's CPU time.

make bench-history DATA=path/to/data
"""

import statistics
import time

import psutil

from benchmarks.speed import timing
from tests.live import Server

ROUNDS, PHOTOS = 6, 45


def main() -> None:
    name, folder, photos = timing.taught_set(__doc__, "-history")
    photos, path = list(timing.spread(photos, PHOTOS)), f"/v1/collections/{name}"
    walls: dict[int, list[float]] = {0: [], 30: []}
    cpus: dict[int, list[float]] = {0: [], 30: []}
    # On one core, so that the thread which stores the queries takes its time from the requests.
    with timing.one_core(), Server(folder) as server:
        process = psutil.Process(server.wait().process.pid)
        for photo in photos:
            timing.ask(server, name, photo)
        for round in range(ROUNDS):
            for days in (0, 30) if round % 2 else (30, 0):
                server.http.patch(path, json={"history_days": days}).raise_for_status()
                start, used = time.perf_counter(), sum(process.cpu_times()[:2])
                for photo in photos:
                    timing.ask(server, name, photo)
                # Listing waits until all are stored.
                kept = server.http.get(f"{path}/queries", params={"limit": PHOTOS}).json()["items"]
                walls[days].append(time.perf_counter() - start)
                cpus[days].append(sum(process.cpu_times()[:2]) - used)
                assert len(kept) == (PHOTOS if days else 0)
                for query in kept:  # The next round must store each file anew.
                    server.http.delete(f"{path}/queries/{query['id']}").raise_for_status()
    print(f"request_ms={1000 * statistics.median(walls[0]) / PHOTOS:.1f}")
    for title, times in (("history_on_over_off", walls), ("history_on_over_off_cpu", cpus)):
        print(
            f"{title}={statistics.median(on / off for off, on in zip(times[0], times[30], strict=True)):.3f}"
        )


if __name__ == "__main__":
    main()
