"""What the kernels compute, in plain numpy."""

import numpy as np

from kernels.codes import BITS, CENTRE_AXES


def numbered(codebook, vectors):
    """Entries whose region is their row, and whose pose is seven times that."""
    rows = np.arange(len(vectors))
    return codebook.encode(vectors, rows, 7 * rows)


def signs(entries):
    return 2.0 * np.unpackbits(entries.bits.view(np.uint8), axis=1, bitorder="little") - 1


def padded(centres):
    return np.pad(centres, ((0, 0), (0, BITS - CENTRE_AXES)))


def centres(codebook, entries):
    cell, sub = np.divmod(entries.bucket, len(codebook.subs))
    return padded(codebook.cells[cell]), padded(codebook.subs[sub])


def distances(left, right):
    return np.vecdot(left, left)[:, None] - 2 * left @ right.T + np.vecdot(right, right)


def estimates(codebook, entries, vectors):
    """The estimator of `index_store.codebooks.get`, from each vector to each entry."""
    points, (cell, sub) = codebook.project(vectors), centres(codebook, entries)
    offset = codebook.steps[0] + codebook.steps[1] * entries.correction[:, 0]
    decoded = codebook.steps[2] * entries.correction[:, 1:] * signs(entries) @ codebook.decoder
    return distances(points, cell) - 2 * points @ (sub + decoded).T + offset
