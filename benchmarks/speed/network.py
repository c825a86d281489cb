"""What the network adds to a request on one core, beside one pass of its model, and among many references.

make bench-network EXTRAS=network DATA=path/to/data
"""

import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.arguments import argument_parser
from benchmarks.speed import timing
from index_store.store import Store
from insignia.errors import Invalid
from insignia.models import Annotation, RecognizeOptions
from scripts.trials import photos
from worker import pipeline
from worker.media import pictures
from worker.network import model
from worker.options import Options
from worker.teaching import reference

NAME = "logos"
_BATCH, _LABELS = 10_000, 5000


def compare(store: Store, files: list[bytes]) -> None:
    network, snapshot = model.load(Options()), store.snapshot(NAME)
    ask = partial(pipeline.recognize, request=RecognizeOptions(), options=Options())
    seconds = [
        (
            timing.seconds(ask, replace(snapshot, network=False), file),
            timing.seconds(ask, snapshot, file),
            timing.seconds(network.tokens, pictures.decode(file, Options().max_pixels).values),
        )
        for file in files
    ]
    without, both, one_pass = 1e3 * np.mean(seconds[1:], axis=0)
    print(
        f"{len(snapshot.regions):,} regions; ms: without {without:.0f}, with {both:.0f}, pass {one_pass:.0f}"
    )
    print(f"over_request_and_pass={both / (without + one_pass):.2f}", flush=True)


def beside_onnx_runtime(files: list[bytes]) -> None:
    """Where the CPU has only AVX2, a pass runs on the project's own kernels."""
    networks = [model.load(Options())]
    with patch("kernels.linear.suits_this_cpu", lambda: False):
        networks.append(model.Model(Options().network_model))
    pixels = [pictures.decode(file, Options().max_pixels).values for file in files]
    seconds = [[timing.seconds(network.tokens, each) for network in networks] for each in pixels]
    ours, theirs = np.mean(seconds[1:], axis=0)
    print(f"pass_over_onnx_runtime={ours / theirs:.2f}", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--references", type=int, default=100_000, help="filler, with random embeddings")
    arguments = parser.parse_args()
    timing.prepare_sift()
    lists, rng = arguments.data / NAME, np.random.default_rng(0)
    files = list(timing.spread(timing.files(lists / "query.csv"), 50))
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store, threadpool_limits(1):
        beside_onnx_runtime(files[:10])
        store.collections.ensure(NAME)
        store.collections.configure(NAME, network=True)
        real = []
        for photo in photos(lists / "reference.csv")[::8]:
            with suppress(Invalid):
                real.append(reference.describe(store, Options(), NAME, *photo))
        store.adder.add(NAME, real)
        store.settle()
        compare(store, files)
        region, one = real[0].regions[0], {"sift": real[0].entries["sift"].take(np.arange(1))}
        for start in range(0, arguments.references, _BATCH):
            batch = []
            for number in range(start, min(start + _BATCH, arguments.references)):
                label = f"filler {number % _LABELS}"
                own = replace(region, labels=(label,), embedding=rng.bytes(len(region.embedding or b"")))
                said = Annotation(labels=[label], external_id=str(number))
                batch.append(replace(real[0], data=b"filler", annotation=said, regions=[own], entries=one))
            store.adder.add(NAME, batch)
        store.settle()
        compare(store, files)


if __name__ == "__main__":
    main()
