"""faiss's indexes over the same descriptors, built once and cached on disk.

The inverted files of one size share their centres and their assignment, which cost the most to make.
"""

from pathlib import Path

import faiss
import numpy as np
from faiss.contrib.clustering import two_level_clustering
from faiss.contrib.ivf_tools import add_preassigned

from benchmarks.descriptors import as_floats, batches

# In the words of faiss's index factory. Codes take 16 or 18 bytes, and RaBitQ's 24.
NAMES = (
    "OPQ36_144,IVF16384_HNSW32,PQ36x4fsr",
    "OPQ36_144,IVF4096_HNSW32,PQ36x4fsr",
    "OPQ36_144,IVF2048_HNSW32,PQ36x4fsr",
    "IVF16384_HNSW32,PQ32x4fsr",
    "IVF4096_HNSW32,PQ32x4fsr",
    "IVF16384_HNSW32,PQ32x4fs",
    "RR128,IVF16384_HNSW32,RaBitQfs",
    "IMI2x9,PQ16",
)


def load(name, rows, cache: Path):
    path = cache / f"faiss-{len(rows)}-{name}.index"
    if not path.exists():
        print(f"building {name}", flush=True)
        index = _multi_index(name, rows) if name.startswith("IMI") else _inverted_file(name, rows, cache)
        faiss.write_index(index, str(path.with_suffix(".partial")))
        path.with_suffix(".partial").rename(path)
    return faiss.read_index(str(path))


def settings(name):
    """Series of search parameters, each from the least effort to the most."""
    probes = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]
    if name.startswith("IMI"):
        return [[f"nprobe={8 * count}" for count in probes]]
    return [
        [f"nprobe={count},quantizer_efSearch={max(round(count * depth), 8)}" for count in probes]
        for depth in (0.5, 1, 2)
    ]


def _sample(rows, count):
    return np.sort(np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False))


def _multi_index(name, rows):
    index = faiss.index_factory(rows.shape[1], f"{name}np")  # np: no polysemous training, which goes unused
    index.train(as_floats(rows[_sample(rows, 2**16)]))
    for _, vectors in batches(rows):
        index.add(vectors)
    return index


def _graph(centres):
    graph = faiss.IndexHNSWFlat(centres.shape[1], 32)
    graph.add(centres)
    return graph


def _nearest(rows, centres):
    """Each descriptor's nearest centre, several times sooner than the graph finds it.

    Like descriptors are held only against the centres that are near some of a few among them.
    """
    coarse = faiss.Kmeans(centres.shape[1], 256, niter=5, min_points_per_centroid=1)
    coarse.train(centres)
    groups = np.concatenate([coarse.assign(vectors)[1] for _, vectors in batches(rows)])
    nearest = np.empty(len(rows), np.int64)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        vectors = as_floats(rows[members])
        candidates = np.unique(faiss.knn(vectors[:: len(vectors) // 400 + 1], centres, 16)[1])
        nearest[members] = candidates[faiss.knn(vectors, centres[candidates], 1)[1][:, 0]]
    return nearest


def _lists(count, rows, cache):
    """The centres, and the one that each descriptor belongs to."""
    path = cache / f"faiss-{len(rows)}-lists-{count}.npz"
    if not path.exists():
        chosen = rows[_sample(rows, 40 * count)]
        sample = as_floats(chosen)
        centres, _ = two_level_clustering(sample, int(count**0.5), count, clustering_niter=10)
        for _ in range(3):  # rounds of k-means across the first level's borders
            nearest = _nearest(chosen, centres)
            np.add.at(centres, nearest, sample)
            centres /= np.bincount(nearest, minlength=count)[:, None] + 1
        assigned, checked = _nearest(rows, centres), _sample(rows, 10_000)
        exact = faiss.knn(as_floats(rows[checked]), centres, 1)[1][:, 0] == assigned[checked]
        print(f"{exact.mean():.1%} of the descriptors are in the list of their nearest centre", flush=True)
        np.savez(path, centres=centres, assigned=assigned)
    with np.load(path) as saved:
        return saved["centres"], saved["assigned"]


def _inverted_file(name, rows, cache):
    *transform, lists, code = name.split(",")
    centres, assigned = _lists(int(lists.removeprefix("IVF").split("_")[0]), rows, cache)
    chosen = _sample(rows, 2**14)
    sample, rotation, rotated = as_floats(rows[chosen]), None, np.asarray
    parts = None if code.startswith("RaBitQ") else int(code.removeprefix("PQ").split("x")[0])
    if transform:
        if parts:
            rotation = faiss.OPQMatrix(rows.shape[1], parts, 4 * parts)
            quantiser = faiss.ProductQuantizer(4 * parts, parts, 4)  # named, since faiss keeps only a pointer
            rotation.pq = quantiser
        else:
            rotation = faiss.RandomRotationMatrix(rows.shape[1], rows.shape[1])
        rotation.train(sample - centres[assigned[chosen]])
        rotated = rotation.apply
    graph = _graph(rotated(centres))
    if parts:
        plain = faiss.IndexIVFPQ(graph, graph.d, len(centres), parts, 4)
        plain.by_residual = code.endswith("r")
    else:
        plain = faiss.IndexIVFRaBitQ(graph, graph.d, len(centres))
    plain.train(rotated(sample))
    for start, vectors in batches(rows):
        add_preassigned(plain, rotated(vectors), assigned[start : start + len(vectors)])
    fast = (faiss.IndexIVFPQFastScan if parts else faiss.IndexIVFRaBitQFastScan)(plain)
    fast.referenced_objects = [plain, graph]
    return faiss.IndexPreTransform(rotation, fast) if rotation else fast
