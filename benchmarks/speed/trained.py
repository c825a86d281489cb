"""A whole HTTP request with the classifier, over the same by voting alone, as before training.

make bench-trained DATA=folder ARGS="--set logos"
"""

from functools import partial

import numpy as np

from benchmarks.speed import timing
from insignia import Client
from insignia.models import Method
from tests.live import Server


def main() -> None:
    name, folder, queries = timing.taught_set(__doc__, "-trained")
    with Server(folder) as server, Client(server.wait().url) as client:
        if not client.collection(name).model:
            client.wait(client.train(name))
    with timing.one_core(), Server(folder) as server, Client(server.wait().url) as client:
        times: dict[Method, list[float]] = {"vote": [], "auto": []}
        for turn, file in enumerate(queries):
            for method in sorted(
                times, reverse=turn % 2 > 0
            ):  # the second finds the photo's buckets in cache
                times[method].append(timing.seconds(partial(client.recognize, name, file, method=method)))
    vote, auto = (1e3 * np.mean(seconds[4:]) for seconds in times.values())
    print(f"ms: vote {vote:.1f}, auto {auto:.1f}\ntrained_over_untrained={auto / vote:.2f}")


if __name__ == "__main__":
    main()
