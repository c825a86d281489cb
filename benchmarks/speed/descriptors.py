"""Real SIFT descriptors from the photos of a data folder, and their true neighbours, cached on disk."""

import csv
import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from index_store.ann.codebook import Codebook
from index_store.ann.entries import Entries
from insignia.images import decode
from worker.features import scheme
from worker.options import Options

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

SETS = ("shelves", "marks")  # the shipped codebook has seen neither

_PIECE = 800  # pixels across the parts of a large photo, each of which is described alone
_LEVELS = 512  # descriptors rest as bytes, on the scale that OpenCV uses
_STEP = 2**17  # descriptors held as floats at once


def _photos(data: Path, asked: bool) -> list[Path]:
    """The photos of `SETS`, shuffled. A fifth are asked for, and the others are indexed."""
    paths: set[Path] = set()
    for name, listing in itertools.product(SETS, ("reference.csv", "query.csv")):
        with (data / name / listing).open(newline="") as rows:
            paths.update(data / name / row["path"] for row in csv.DictReader(rows))
    found = sorted(paths)
    order = np.random.default_rng(0).permutation(len(found))
    return [found[i] for place, i in enumerate(order) if (place % 5 == 0) == asked]


def as_floats(rows: Bytes) -> Floats:
    return np.multiply(rows, np.float32(1 / _LEVELS), dtype=np.float32)


def batches(rows: Bytes) -> Iterator[tuple[int, Floats]]:
    """Each batch's first row, and its descriptors."""
    for start in range(0, len(rows), _STEP):
        yield start, as_floats(rows[start : start + _STEP])


def _warped(pixels: Bytes, rng: np.random.Generator) -> Bytes:
    """A random crop under a random perspective, mirrored half the time."""
    height, width = pixels.shape[:2]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    crop = np.abs(corners - rng.uniform(0, 0.25, (4, 2))) * (width, height)
    size = (np.array([width, height]) * rng.uniform(0.8, 1.1)).astype(int)
    target = corners[[1, 0, 3, 2]] if rng.random() < 0.5 else corners
    transform = cv2.getPerspectiveTransform(crop.astype(np.float32), (target * size).astype(np.float32))
    return np.asarray(cv2.warpPerspective(pixels, transform, size.tolist()), np.uint8)


def _described(paths: list[Path]) -> Iterator[Bytes]:
    """Each photo's descriptors, then those of ever more warped views."""
    rng, sift = np.random.default_rng(0), scheme("sift", Options())
    for view, path in ((view, path) for view in itertools.count() for path in paths):
        pixels = np.asarray(decode(path.read_bytes()).image)
        pixels = _warped(pixels, rng) if view else pixels
        rows, columns = (max(side // _PIECE, 1) for side in pixels.shape[:2])
        pieces = (p for band in np.array_split(pixels, rows) for p in np.array_split(band, columns, axis=1))
        vectors = np.concatenate([sift.extract(piece).descriptors["sift"] for piece in pieces])
        yield np.minimum(np.rint(vectors * _LEVELS), 255).astype(np.uint8)


def base(data: Path, cache: Path, count: int) -> Bytes:
    """`count` descriptors of the indexed photos, mapped from the cache."""
    path = cache / f"base-{count}.npy"
    if not path.exists():
        print(f"extracting {count:,} descriptors", flush=True)
        partial = path.with_suffix(".partial")
        rows = np.lib.format.open_memmap(partial, "w+", np.uint8, (count, 128))
        filled = 0
        for raw in _described(_photos(data, asked=False)):
            kept = raw[: count - filled]
            rows[filled : filled + len(kept)] = kept
            filled += len(kept)
            if filled == count:
                break
        partial.rename(path)
    mapped: Bytes = np.load(path, mmap_mode="r")
    return mapped


def queries(data: Path, cache: Path, count: int) -> Floats:
    """RootSIFT descriptors of the other photos, equally many from each, so that few share a bucket."""
    path = cache / f"queries-{count}.npy"
    if not path.exists():
        rng, paths = np.random.default_rng(0), _photos(data, asked=True)
        images = itertools.islice(_described(paths), len(paths))
        chosen = np.concatenate([rng.permutation(raw)[: count // len(paths) + 1] for raw in images])
        np.save(path, rng.permutation(chosen)[:count])
    return as_floats(np.load(path))


def true_neighbours(rows: Bytes, vectors: Floats, cache: Path, k: int = 10) -> NDArray[np.int64]:
    """The rows of each vector's `k` nearest descriptors, by exhaustive search."""
    import faiss

    path = cache / f"truth-{len(rows)}-{len(vectors)}-{k}.npy"
    if not path.exists():
        print("finding the true neighbours", flush=True)
        heap = faiss.ResultHeap(len(vectors), k)
        for start, block in batches(rows):
            distance, row = faiss.knn(vectors, block, k)
            heap.add_result(distance, row + start)
        heap.finalize()
        np.save(path, heap.I)
    return np.asarray(np.load(path), np.int64)


def hashed(rows: Bytes, codebook: Codebook, cache: Path) -> Entries:
    """The descriptors as the index holds them. Each one's region is its row."""
    path = cache / f"entries-{len(rows)}-{codebook.id}.bin"
    if not path.exists():
        print(f"hashing {len(rows):,} descriptors", flush=True)
        with path.with_suffix(".partial").open("wb") as file:
            for start, vectors in batches(rows):
                numbers = start + np.arange(len(vectors))
                file.write(codebook.encode(vectors, numbers, numbers).to_bytes())
        path.with_suffix(".partial").rename(path)
    return Entries.from_bytes(path.read_bytes())
