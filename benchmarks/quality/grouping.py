"""How the history groups photos of things that a collection was never taught.

make bench-grouping DATA=path/to/data
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.arguments import argument_parser
from insignia import Client, datasets
from tests.live import Server

SETS = ("logos", "products", "buildings")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        client = Client(server.wait().url, trust_env=False)
        for name in arguments.sets:
            client.create_collection(name)
            client.edit_collection(name, history_days=1)
            with datasets.read(arguments.data / name / "query.csv") as dataset:
                shows = {
                    client.recognize(
                        name, dataset.read(sample), detail="coarse"
                    ).query_id: sample.annotation.all_labels
                    for sample in dataset.samples
                }
            start = time.monotonic()
            client.wait(client.group_queries(name))
            seconds = time.monotonic() - start
            groups = [[shows[query.id] for query in group.queries] for group in client.groups(name)]
            several = [group for group in groups if len(group) > 1]
            agreeing = sum(
                max(Counter(label for each in group for label in each).values(), default=0)
                for group in several
            )
            grouped = sum(map(len, several))
            print(
                f"{name}: photos={len(shows)} groups={len(groups)} largest={len(groups[0])} "
                f"in_a_group={grouped} purity={agreeing / max(grouped, 1):.3f} seconds={seconds:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
