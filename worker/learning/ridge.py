"""One-against-rest ridge classifiers, fitted on the examples' inner products.

Vectors are far longer than examples are many, so the dual problem is the small one. Its inverse also
gives, exactly and without a refit, what a classifier that never saw a reference would say of it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from kernels.jit import compiled
from worker.encodings.base import Vector
from worker.features.base import Floats
from worker.learning.weights import Weights

Rows = NDArray[np.intp]
Doubles = NDArray[np.float64]

TOGETHER = 4000  # up to this many examples, every label is fitted on all of them
BATCH = 1500  # beyond, a few labels at a time are fitted on this many: their own, and the most alike
_POSITIVES = BATCH // 3
_PENALTIES = (0.03, 0.1, 0.3, 1.0)  # times the variance of the vectors
_WEIGHTS = 8_000_000  # about the most that a model keeps
_SKETCH = 1024
_COLUMNS = 8192  # that are made dense at a time


@dataclass(frozen=True)
class Fit:
    """`held_out[i, label]` is the margin of example i under a fit that left out its group.

    It is missing where the label was fitted without that example, as too unlike its own.
    """

    weights: Weights
    held_out: sparse.csr_array


def fit(
    vectors: Sequence[Vector],
    truth: sparse.csr_array,
    groups: NDArray[np.integer],
    report: Callable[[float], None] = lambda share: None,
) -> Fit:
    """`truth` is (examples, labels), 1 where an example shows a label. A group is left out as one."""
    labels, width = truth.shape[1], vectors[0].values.shape[1]
    most_rows = max(_WEIGHTS // (labels * width), 128)
    batches = list(_batches(vectors, truth))
    pieces: list[list[Vector]] = [[] for _ in range(labels)]
    held_out = []
    penalties: Sequence[float] = _PENALTIES
    for done, (rows, columns) in enumerate(batches):
        report(done / len(batches))
        keys, matrix = _stack([vectors[row] for row in rows])
        targets = truth[rows][:, columns].toarray().astype(np.float64)
        penalty, dual, margins = _solve(gram(matrix), targets, groups[rows], penalties)
        penalties = (penalty,)  # one for all batches keeps their margins on one scale
        for label, weights in zip(columns, _primal(matrix, dual), strict=True):
            pieces[label].append(_strongest(keys, weights, most_rows))
        held_out.append((margins.ravel(), np.repeat(rows, len(columns)), np.tile(columns, len(rows))))
    margin, row, column = (np.concatenate(part) for part in zip(*held_out, strict=True))
    first = np.unique(row * labels + column, return_index=True)[1]
    table = sparse.csr_array((margin[first], (row[first], column[first])), truth.shape)
    return Fit(Weights.join([_mean(parts) for parts in pieces]), table)


def gram(matrix: sparse.bsr_array) -> Doubles:
    """All inner products. Rows of the vectors that many examples have go through dense products."""
    examples, width = matrix.shape[0], matrix.blocksize[1]
    owner = np.repeat(np.arange(examples), np.diff(matrix.indptr))
    common = np.bincount(matrix.indices) > 0.1 * examples
    rare = ~common[matrix.indices]
    starts = np.searchsorted(owner[rare], np.arange(examples + 1))
    rest = sparse.bsr_array((matrix.data[rare], matrix.indices[rare], starts), matrix.shape)
    products: Doubles = (rest @ rest.T).toarray().astype(np.float64)
    step = max(_COLUMNS // width, 1)
    chunk, slot = np.divmod(np.where(rare, -1, np.cumsum(common)[matrix.indices] - 1), step)
    for number in range(chunk.max(initial=-1) + 1):
        blocks = np.flatnonzero(chunk == number)
        for start in range(0, width, _COLUMNS):
            values = matrix.data[blocks, 0, start : start + _COLUMNS]
            dense = np.zeros((examples, step, values.shape[1]), np.float32)
            dense[owner[blocks], slot[blocks]] = values
            flat = dense.reshape(examples, -1)
            products += flat @ flat.T
    return products


def _stack(vectors: Sequence[Vector]) -> tuple[NDArray[np.int32], sparse.bsr_array]:
    """The keys in use, and the vectors as a matrix with a block of columns for each."""
    keys, columns = np.unique(np.concatenate([vector.keys for vector in vectors]), return_inverse=True)
    values = np.concatenate([vector.values for vector in vectors])
    starts = np.cumsum([0, *(len(vector.keys) for vector in vectors)])
    return keys, sparse.bsr_array(
        (values[:, None], columns, starts), (len(vectors), len(keys) * values.shape[1])
    )


def _primal(matrix: sparse.bsr_array, dual: Doubles) -> Iterator[Floats]:
    """Each label's weights, a few labels at a time: together they would not fit in memory."""
    width = matrix.blocksize[1]
    for start in range(0, dual.shape[1], 32):
        factors = np.ascontiguousarray(dual[:, start : start + 32], np.float32)
        weights = np.zeros((matrix.shape[1] // width, factors.shape[1], width), np.float32)
        _combine(matrix.data.reshape(-1, width), matrix.indices, matrix.indptr, factors, weights)
        yield from weights.swapaxes(0, 1)


@compiled
def _combine(blocks: Floats, columns: Rows, starts: Rows, factors: Floats, weights: Floats) -> None:
    """`matrix.T @ factors`, for which scipy would first copy the whole matrix."""
    for example in range(len(factors)):
        for block in range(starts[example], starts[example + 1]):
            for label in range(factors.shape[1]):
                total, factor = weights[columns[block], label], factors[example, label]
                for i in range(len(total)):
                    total[i] += factor * blocks[block, i]


def _solve(
    products: Doubles, targets: Doubles, groups: NDArray[np.integer], penalties: Sequence[float]
) -> tuple[float, Doubles, Doubles]:
    """The penalty with the least held-out error, its dual coefficients, and its held-out margins."""
    count = len(targets)
    variance = max(np.trace(products) / count - products.mean(), 1e-3)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]

    def attempt(penalty: float) -> tuple[float, Doubles, Doubles]:
        inverse = _inverse(products + penalty * variance * np.eye(count))
        dual = inverse @ targets
        margins = targets.copy()
        for rows in members:
            margins[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], dual[rows])
        return penalty, dual, margins

    return min(map(attempt, penalties), key=lambda result: np.square(result[2] - targets).sum())


def _inverse(matrix: Doubles) -> Doubles:
    try:
        return np.asarray(linalg.cho_solve(linalg.cho_factor(matrix), np.eye(len(matrix)), overwrite_b=True))
    except linalg.LinAlgError:  # among near copies, the products' rounding can outweigh the penalty
        return np.asarray(linalg.pinvh(matrix))


def _batches(vectors: Sequence[Vector], truth: sparse.csr_array) -> Iterator[tuple[Rows, Rows]]:
    """Examples, and the labels to fit on them. A label with very many examples is in several batches."""
    if len(vectors) <= TOGETHER:
        yield np.arange(len(vectors)), np.arange(truth.shape[1])
        return
    sketches = _sketches(vectors)
    by_label = truth.tocsc()
    for parts in _pack(np.split(by_label.indices, by_label.indptr[1:-1])):
        labels = np.array(list(parts))
        own = np.concatenate(list(parts.values()))
        likeness = sketches @ np.stack([sketches[rows].mean(axis=0) for rows in parts.values()]).T
        # Each label in turn takes its next most alike. Its own other examples are for other batches.
        likeness[by_label[:, labels].toarray() > 0] = -np.inf
        ranked = np.concatenate([own, np.argsort(-likeness, axis=0)[:BATCH].ravel()])
        first = np.sort(np.unique(ranked, return_index=True)[1])
        yield np.sort(ranked[first[:BATCH]]), labels


def _pack(positives: list[Rows]) -> Iterator[dict[int, Rows]]:
    batch: dict[int, Rows] = {}
    for label, rows in enumerate(positives):
        count = -(-len(rows) // _POSITIVES)
        for part in (rows[offset::count] for offset in range(count)):
            if label in batch or sum(map(len, batch.values())) + len(part) > _POSITIVES:
                yield batch
                batch = {}
            batch[label] = part
    yield batch


def _sketches(vectors: Sequence[Vector]) -> Floats:
    """Short vectors with about the same inner products, less their mean (a count sketch)."""
    width = vectors[0].values.shape[1]
    rng = np.random.default_rng(0)
    period = 2**20 - 3
    slots, signs = rng.integers(_SKETCH, size=period), rng.choice(np.array([-1, 1], np.float32), period)
    sketches = np.empty((len(vectors), _SKETCH), np.float32)
    for sketch, vector in zip(sketches, vectors, strict=True):
        columns = (vector.keys[:, None].astype(np.int64) * width + np.arange(width)).ravel() % period
        sketch[:] = np.bincount(slots[columns], signs[columns] * vector.values.ravel(), _SKETCH)
    sketches -= sketches.mean(axis=0)
    return sketches


def _strongest(keys: NDArray[np.int32], weights: Floats, count: int) -> Vector:
    kept = np.sort(np.argsort(-np.einsum("ij,ij->i", weights, weights))[:count])
    return Vector(keys[kept], weights[kept])


def _mean(vectors: list[Vector]) -> Vector:
    keys, rows = np.unique(np.concatenate([vector.keys for vector in vectors]), return_inverse=True)
    values = np.zeros((len(keys), vectors[0].values.shape[1]), np.float32)
    np.add.at(values, rows, np.concatenate([vector.values for vector in vectors]))
    return Vector(keys, values / np.float32(len(vectors)))
