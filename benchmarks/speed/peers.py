"""faiss's indexes over the same descriptors, built as its manual says, and cached on disk."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np

from benchmarks.speed.descriptors import Bytes, as_floats, batches

# In the words of faiss's index factory. Codes take 16 or 18 bytes.
NAMES = (
    "OPQ36_144,IVF4096_HNSW32,PQ36x4fs",
    "OPQ36_144,IVF4096_HNSW32,PQ36x4fsr",
    "IVF16384_HNSW32,PQ32x4fs",
)
_PROBES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_SAMPLES_A_LIST = 40  # the least that faiss asks for


def load(name: str, rows: Bytes, cache: Path) -> Any:
    path = cache / f"faiss-{len(rows)}-{name}.index"
    if not path.exists():
        print(f"building {name}", flush=True)
        index = faiss.index_factory(rows.shape[1], name)
        count = min(_SAMPLES_A_LIST * faiss.extract_index_ivf(index).nlist, len(rows))
        index.train(as_floats(rows[np.sort(np.random.default_rng(0).choice(len(rows), count, False))]))
        for _, vectors in batches(rows):
            index.add(vectors)
        faiss.write_index(index, str(path.with_suffix(".partial")))
        path.with_suffix(".partial").rename(path)
    return faiss.read_index(str(path))


def settings(name: str) -> list[list[str]]:
    """Series of search parameters, each from the least effort to the most."""
    if "HNSW" not in name:
        return [[f"nprobe={count}" for count in _PROBES]]
    return [
        [f"nprobe={count},quantizer_efSearch={max(round(count * depth), 8)}" for count in _PROBES]
        for depth in (0.5, 1, 2)
    ]
