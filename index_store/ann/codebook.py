"""The hash: a descriptor becomes a bucket, 128 bits and two correction bytes.

The bucket is a cell (one of the first-level centres) and a sub-bucket (one of the second-level
centres, which all cells share). The bits start as the signs of the rotated residual r to the sum c
of the two, and about ten are then flipped to decode closer to r. With RaBitQ's estimator,
r ~ scale * signs @ decoder, the squared distance to a query q is

    |q - cell|^2 - 2 <q, sub> + offset - 2 scale <q @ decoder.T, signs>

where `offset` gathers every term without q. So a query is quantised once, not once a bucket.
"""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from index_store.ann.entries import Entries
from kernels.codes import BITS, CENTRE_AXES, CODE_BYTES
from kernels.codes import LANES as LANES
from kernels.codes import Floats as Floats

if TYPE_CHECKING:
    from index_store.ann.hashing import Hash

_ROTATION_ROUNDS = 20
_METRIC_POWER = 0.4  # an error weighs its axis's variance to this power, since queries vary there too
_LARGEST = 1e9  # of a descriptor's values: no square of them comes near the kernels' FAR
_BATCH = 4096  # rows projected at once


@dataclass(frozen=True, eq=False)
class Codebook:
    mean: Floats  # (d,)
    axes: Floats  # (d, BITS) principal axes; zero columns where d < BITS
    cells: Floats  # (cells, CENTRE_AXES)
    subs: Floats  # (sub-buckets, CENTRE_AXES)
    rotation: Floats  # (BITS, BITS) residual -> the space whose signs are kept
    decoder: Floats  # (BITS, BITS) signs -> residual, by least squares
    weighted: Floats  # (BITS, BITS) decoder.T under the metric in which the signs are refined
    steps: Floats  # (3,) offset of byte 0, offset per unit, scale per unit

    @cached_property
    def id(self) -> str:
        """A digest of the contents. Codes mean something only under the codebook that made them."""
        return hashlib.sha256(b"".join(a.tobytes() for a in self._arrays().values())).hexdigest()[:16]

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @cached_property
    def compiled(self) -> "Hash":
        from index_store.ann.hashing import Hash  # loads numba, which the API process does without

        return Hash.of(self.cells, self.subs, self.rotation, self.decoder, self.weighted)

    def project(self, vectors: Floats) -> Floats:
        """(n, d) descriptors as (n, BITS) coordinates on the principal axes."""
        if vectors.ndim != 2 or vectors.shape[1] != self.dimension:
            raise ValueError(f"expected descriptors of shape (n, {self.dimension}), got {vectors.shape}")
        if not -_LARGEST <= vectors.min(initial=0) <= vectors.max(initial=0) <= _LARGEST:
            raise ValueError(f"descriptors must be finite, and at most {_LARGEST:g} in size")
        return (vectors.astype(np.float32, copy=False) - self.mean) @ self.axes

    def encode(self, vectors: Floats, region: NDArray[Any], pose: NDArray[Any]) -> Entries:
        """Hash (n, d) descriptors. `region` and `pose` are (n,) and pass through."""
        if not len(vectors) == len(region) == len(pose):
            raise ValueError("each descriptor needs one region and one pose")
        lowest, offset_step, scale_step = self.steps
        bucket = np.empty(len(vectors), np.uint32)
        bits = np.empty((len(vectors), CODE_BYTES), np.uint8)
        correction = np.empty((len(vectors), 2), np.uint8)
        for start in range(0, len(vectors), _BATCH):
            rows = slice(start, start + _BATCH)
            bucket[rows], bits[rows], offset, along, scale = self.compiled.apply(self.project(vectors[rows]))
            scale = np.clip(np.rint(scale / scale_step), 0, 255)
            offset += 2 * scale * scale_step * along
            correction[rows, 0] = np.clip(np.rint((offset - lowest) / offset_step), 0, 255)
            correction[rows, 1] = scale
        return Entries(
            bucket, bits.view(np.uint64), correction, region.astype(np.uint32), pose.astype(np.uint32)
        )

    @classmethod
    def train(cls, vectors: Floats, cells: int = 256, sub_buckets: int = 64, seed: int = 0) -> "Codebook":
        """Learn from (n, d) descriptors; a hundred for each cell are enough.

        The defaults suit up to some tens of millions of descriptors.
        """
        if min(cells, sub_buckets) < LANES or cells % LANES or sub_buckets % LANES or sub_buckets > 256:
            raise ValueError(f"cells and sub-buckets come in multiples of {LANES}, the latter up to 256")
        if len(vectors) < 2 * max(cells, sub_buckets):
            raise ValueError(f"training needs at least {2 * max(cells, sub_buckets)} descriptors")
        rng = np.random.default_rng(seed)
        vectors = rng.permutation(vectors.astype(np.float32, copy=False))
        mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        leading = np.linalg.eigh(np.cov(vectors[:100_000].T))[1][:, ::-1][:, :BITS]
        axes = np.zeros((len(mean), BITS), np.float32)
        axes[:, : leading.shape[1]] = leading
        residual = (vectors - mean) @ axes
        sample = residual[:50_000].copy()
        levels = []
        for count in (cells, sub_buckets):
            centres, nearest = _k_means(residual[:, :CENTRE_AXES], count, seed)
            residual[:, :CENTRE_AXES] -= centres[nearest]
            levels.append(centres)
        quantiser = _sign_quantiser(residual[: len(sample)], rng)
        draft = cls(mean, axes, levels[0], _in_groups(levels[1]), *quantiser, np.ones(3, np.float32))
        _, _, offset, along, scale = draft.compiled.apply(sample)
        offset += 2 * scale * along
        margin = 0.25 * np.ptp(offset) + 1e-6  # for descriptors unlike those of the training set
        steps = offset.min() - margin, (np.ptp(offset) + 2 * margin) / 255, (1.5 * scale.max() + 1e-6) / 255
        return replace(draft, steps=np.array(steps, np.float32))

    def _arrays(self) -> dict[str, Floats]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    def save(self, path: Path) -> None:
        path.write_bytes(save(self._arrays()))

    @classmethod
    def load(cls, path: Path) -> "Codebook":
        return cls(**load_file(path))


def _squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.vecdot(rows, rows)
    return norms


def _signs(positive: NDArray[np.bool_]) -> Floats:
    return (positive.view(np.int8) * np.int8(2) - np.int8(1)).astype(np.float32)


def _k_means(points: Floats, count: int, seed: int) -> tuple[Floats, NDArray[np.int32]]:
    from sklearn.cluster import KMeans  # slow to import, and only training needs it

    model = KMeans(count, init="random", n_init=1, max_iter=20, random_state=seed).fit(points)
    return np.ascontiguousarray(model.cluster_centers_, np.float32), model.labels_


def _in_groups(centres: Floats) -> Floats:
    """The same centres, reordered as `LANES` equal runs of like ones."""
    from scipy.optimize import linear_sum_assignment

    size = len(centres) // LANES
    for _ in range(20):
        means = centres.reshape(LANES, size, -1).mean(axis=1)
        cost = _squared_norms(means)[:, None] - 2 * means @ centres.T
        centres = centres[linear_sum_assignment(cost.repeat(size, axis=0))[1]]
    return centres


def _sign_quantiser(residual: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The rotation under which signs lose least (iterative quantisation), `decoder` and `weighted`."""
    unit = residual / np.sqrt(_squared_norms(residual) + 1e-12)[:, None]
    rotation = np.linalg.qr(rng.standard_normal((BITS, BITS)))[0].astype(np.float32)
    for _ in range(_ROTATION_ROUNDS):
        left, _, right = np.linalg.svd(unit.T @ _signs(unit @ rotation > 0))
        rotation = left @ right
    signs = _signs(unit @ rotation > 0)
    # The ridge pulls towards RaBitQ's own decoder, the inverse rotation, where samples are few.
    prior = BITS * rotation.T / np.sqrt(BITS)
    decoder = np.linalg.solve(signs.T @ signs + BITS * np.eye(BITS), signs.T @ unit + prior)
    variance, axes = np.linalg.eigh(unit.T @ unit / len(unit))
    metric = (axes * np.maximum(variance, 1e-6) ** _METRIC_POWER) @ axes.T
    return rotation, decoder.astype(np.float32), (metric @ decoder.T).astype(np.float32)
