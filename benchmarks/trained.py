"""A whole HTTP request with the classifier, over the same by voting alone, as before training.

make bench-trained DATA=folder ARGS="--set logos"
"""

from functools import partial

import numpy as np

from benchmarks import timing
from benchmarks.descriptors import argument_parser
from insignia import Client
from tests.live import Server


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--set", default="logos")
    arguments = parser.parse_args()
    lists, folder = arguments.data / arguments.set, arguments.cache / f"store-{arguments.set}-trained"
    folder.mkdir(parents=True, exist_ok=True)
    timing.teach(folder, arguments.set, lists / "reference.csv")
    with Server(folder) as server, Client(server.wait().url) as client:
        if not client.collection(arguments.set).model:
            client.wait(client.train(arguments.set))
    with timing.one_core(), Server(folder) as server, Client(server.wait().url) as client:
        times = {"vote": [], "auto": []}
        for turn, file in enumerate(timing.files(lists / "query.csv")):
            for method in sorted(times, reverse=turn % 2):  # the second finds the photo's buckets in cache
                times[method].append(
                    timing.seconds(partial(client.recognize, arguments.set, file, method=method))
                )
    vote, auto = (1e3 * np.mean(seconds[4:]) for seconds in times.values())
    print(f"ms: vote {vote:.1f}, auto {auto:.1f}\ntrained_over_untrained={auto / vote:.2f}")


if __name__ == "__main__":
    main()
