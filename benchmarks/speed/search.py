"""The product's search beside faiss, on one thread, over real RootSIFT descriptors.

make bench-search DATA=path/to/data

Recall is the share of the true 10 nearest among those returned. The first run builds the descriptors and
faiss's indexes into --cache, which takes about half an hour and 3 GB.
"""

import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from llvmlite.binding import get_host_cpu_name
from matplotlib.figure import Figure
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks.arguments import argument_parser
from benchmarks.speed import descriptors, peers
from benchmarks.speed.descriptors import Bytes, Floats
from index_store.ann.codebook import Codebook
from index_store.ann.search import search
from index_store.ann.segment import Segment, write_segment
from worker.features import codebook_path

Rows = NDArray[np.integer[Any]]
Run = Callable[[int], Rows]  # is given how many to return
Curve = list[tuple[float, float]]  # recall, and queries a second

OPERATING_POINTS = {100: 0.8, 24: 0.6}  # returned, and recall. A request asks for 24.
RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9)
QUALITIES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 40)
OURS = "Insignia"
_SLOWEST = 400e-6  # seconds a query, beyond which more effort is of no interest


def sweep(runs: Iterable[Run], returned: int, truth: Rows, repeats: int) -> Curve:
    points = []
    for run in runs:
        seconds = []
        for _ in range(repeats):
            start = time.process_time()
            found = run(returned)
            seconds.append(time.process_time() - start)
        recall = float((found[:, :, None] == truth[:, None, :]).any(axis=1).mean())
        points.append((recall, len(truth) / min(seconds)))
        if recall > max(RECALLS) or min(seconds) / len(truth) > _SLOWEST:
            break
    return points


def frontier(points: Curve) -> Curve:
    """The points that no other beats in both recall and speed, by recall."""
    return sorted({(r, s) for r, s in points if not any(r2 >= r and s2 > s for r2, s2 in points)})


def speed_at(curve: Curve, recall: float) -> float:
    """Between the two nearest measurements, and 0 beyond the last."""
    recalls, speeds = np.transpose(curve)
    return float(np.exp(np.interp(recall, recalls, np.log(speeds), right=-np.inf)))


def ours(rows: Bytes, vectors: Floats, cache: Path) -> list[list[Run]]:
    codebook = Codebook.load(codebook_path("sift"))
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        write_segment(Path(folder, "segment"), codebook, descriptors.hashed(rows, codebook, cache))
        segment = Segment.open(Path(folder, "segment"))
    print(f"{OURS}: {segment.nbytes / len(segment):.2f} bytes a descriptor, with its region and pose")

    def run(quality: float, returned: int) -> Rows:
        return search(codebook, [segment], vectors, returned, quality).region

    return [[partial(run, quality) for quality in QUALITIES]]


def theirs(name: str, rows: Bytes, vectors: Floats, cache: Path) -> list[list[Run]]:
    index = peers.load(name, rows, cache)

    def run(parameters: str, returned: int) -> Rows:
        faiss.ParameterSpace().set_index_parameters(index, parameters)  # type: ignore[arg-type]
        return np.asarray(index.search(vectors, returned)[1])

    return [[partial(run, each) for each in series] for series in peers.settings(name)]


def plot(curves: dict[int, dict[str, Curve]], path: Path) -> None:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, (returned, named) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        for name, curve in named.items():
            style = {"color": "black", "linewidth": 2.5} if name == OURS else {"linewidth": 1}
            axes.plot(*np.transpose(curve), marker="o", markersize=3, label=name, **style)
        axes.set(
            xlabel=f"recall: the true 10 nearest among {returned}", ylabel="queries a second, one thread"
        )
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--descriptors", type=float, default=1e7)
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--peers", nargs="+", default=peers.NAMES)
    parser.add_argument("--plot", type=Path, help="where to draw speed against recall")
    arguments = parser.parse_args()
    data, cache = arguments.data, arguments.cache
    cache.mkdir(parents=True, exist_ok=True)
    rows = descriptors.base(data, cache, int(arguments.descriptors))
    vectors = descriptors.queries(data, cache, arguments.queries)
    truth = descriptors.true_neighbours(rows, vectors, cache)
    sides = {OURS: ours(rows, vectors, cache)}
    sides |= {name: theirs(name, rows, vectors, cache) for name in arguments.peers}  # built on every core

    threadpool_limits(1)
    faiss.omp_set_num_threads(1)
    print(f"queries a CPU second among {len(rows):,}, on {get_host_cpu_name()}")
    print(f"faiss {faiss.__version__}: {faiss.get_compile_options()}")
    print(f"{OURS}'s recall at the greatest effort, which only its codes limit:", end=" ")
    print(*(f"{sweep(sides[OURS][0][-1:], each, truth, 1)[0][0]:.2f} of {each}" for each in OPERATING_POINTS))
    curves: dict[int, dict[str, Curve]] = {}
    for returned, wanted in OPERATING_POINTS.items():
        print(f"{f'{returned} returned, at recall':40}", *(f"{recall:8}" for recall in RECALLS))
        named = curves[returned] = {}
        for name, series in sides.items():
            named[name] = frontier(
                [p for runs in series for p in sweep(runs, returned, truth, arguments.repeats)]
            )
            print(f"{name:40}", *(f"{speed_at(named[name], recall):8,.0f}" for recall in RECALLS), flush=True)
        best = max(speed_at(named[name], wanted) for name in arguments.peers)
        print(f"speedup_{returned}={speed_at(named[OURS], wanted) / best:.2f}")
    if arguments.plot:
        plot(curves, arguments.plot)


if __name__ == "__main__":
    main()
