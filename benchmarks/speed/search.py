"""The product's search beside faiss, on one thread, over ten million real RootSIFT descriptors.

make bench-search DATA=path/to/data

Recall is the share of the true 10 nearest among the 100 returned. The first run builds the descriptors and
faiss's indexes into --cache, which takes about 20 minutes and 4 GB.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.arguments import argument_parser
from benchmarks.speed import descriptors, peers
from index_store.ann.codebook import Codebook
from index_store.ann.search import search
from index_store.ann.segment import Segment, write_segment
from worker.features import codebook_path

RETURNED = 100
RECALLS = (0.6, 0.7, 0.8, 0.9)
QUALITIES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 4)
OURS = "Insignia"


def sweep(runs, truth, repeats):
    """(recall, queries a second) of each run, until more effort is of no use."""
    points = []
    for run in runs:
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            found = run()
            seconds.append(time.perf_counter() - start)
        recall = (found[:, :, None] == truth[:, None, :]).any(axis=1).mean()
        points.append((recall, len(truth) / min(seconds)))
        if recall > RECALLS[-1] or min(seconds) / len(truth) > 500e-6:
            break
    return points


def frontier(points):
    """The points that no other beats in both recall and speed, by recall."""
    return sorted({(r, s) for r, s in points if not any(r2 >= r and s2 > s for r2, s2 in points)})


def speed_at(curve, recall):
    """Between the two nearest measurements, and 0 beyond the last."""
    recalls, speeds = np.transpose(curve)
    return float(np.exp(np.interp(recall, recalls, np.log(speeds), right=-np.inf)))


def ours(rows, vectors, cache, measure):
    codebook = Codebook.load(codebook_path("sift"))
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        write_segment(Path(folder, "segment"), codebook, descriptors.hashed(rows, codebook, cache))
        segment = Segment.open(Path(folder, "segment"))
    print(f"{OURS}: {segment.nbytes / len(segment):.2f} bytes a descriptor, with its region and pose")
    return measure(lambda q=q: search(codebook, [segment], vectors, RETURNED, q).region for q in QUALITIES)


def theirs(name, rows, vectors, cache, measure):
    index = peers.load(name, rows, cache)

    def run(parameters):
        faiss.ParameterSpace().set_index_parameters(index, parameters)
        return index.search(vectors, RETURNED)[1]

    return [p for series in peers.settings(name) for p in measure(partial(run, each) for each in series)]


def plot(curves, path):
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        style = {"color": "black", "linewidth": 2.5} if name == OURS else {"linewidth": 1}
        axes.plot(*np.transpose(curve), marker="o", markersize=3, label=name, **style)
    axes.set(xlabel="recall: the true 10 nearest among 100 returned", ylabel="queries a second, one thread")
    axes.set(xlim=(0.45, 0.95), ylim=(0, 1.2 * speed_at(curves[OURS], 0.45)))
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=110)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--descriptors", type=float, default=1e7)
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--peers", nargs="+", default=peers.NAMES)
    parser.add_argument("--plot", type=Path, help="where to draw speed against recall")
    arguments = parser.parse_args()
    data, cache = arguments.data, arguments.cache
    cache.mkdir(parents=True, exist_ok=True)
    rows = descriptors.base(data, cache, int(arguments.descriptors))
    vectors = descriptors.queries(data, cache, arguments.queries)
    truth = descriptors.true_neighbours(rows, vectors, cache)
    for name in arguments.peers:  # built on every core
        peers.load(name, rows, cache)

    threadpool_limits(1)
    faiss.omp_set_num_threads(1)
    measure = partial(sweep, truth=truth, repeats=arguments.repeats)
    curves = {OURS: frontier(ours(rows, vectors, cache, measure))}
    curves |= {name: frontier(theirs(name, rows, vectors, cache, measure)) for name in arguments.peers}

    print(f"queries a second among {len(rows):,}, beside faiss {faiss.__version__}")
    print(f"{'at recall':40}", *(f"{recall:8}" for recall in RECALLS))
    for name, curve in curves.items():
        print(f"{name:40}", *(f"{speed_at(curve, recall):8,.0f}" for recall in RECALLS))
    if arguments.plot:
        plot(curves, arguments.plot)
    best = max(speed_at(curves[name], 0.8) for name in arguments.peers)
    print(f"speedup={speed_at(curves[OURS], 0.8) / best:.2f}")


if __name__ == "__main__":
    main()
