"""Train the codebooks that a feature scheme ships, from the references of a data folder.

    python scripts/train_codebook.py DATA --features sift

DATA holds one folder a set. Only files that a set's `reference.csv` lists are read, never a query.
A collection keeps its own copy of its codebook, so a new one affects new collections only.
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from index_store.ann.codebook import Codebook
from kernels.codes import CENTRE_AXES, Floats
from worker import strategies
from worker.features import codebook_path, scheme
from worker.features.sift import negative
from worker.options import Options


def references(data: Path, sets: list[str], rng: np.random.Generator) -> list[Path]:
    """The sets' reference files, shuffled and taken in turns, so that a large set does not dominate."""
    listed = []
    for name in sets:
        with (data / name / "reference.csv").open(encoding="utf-8-sig", newline="") as rows:
            paths = sorted({data / name / row["path"] for row in csv.DictReader(rows)})
        listed.append([paths[i] for i in rng.permutation(len(paths))])
    return list(filter(None, chain.from_iterable(zip_longest(*listed))))


def whitened(vectors: Floats, cells: int, sub_buckets: int) -> Codebook:
    """A codebook whose axes are scaled half way to white, at the same total variance.

    On a grid, a few axes (the main direction, the contrast) would otherwise decide every distance.
    """
    pca = PCA(CENTRE_AXES).fit(vectors)
    variance = pca.explained_variance_
    axes = pca.components_.T * variance**-0.25 * (variance.sum() / np.sqrt(variance).sum()) ** 0.5
    codebook = Codebook.train((vectors - pca.mean_) @ axes, cells, sub_buckets)
    return replace(codebook, mean=pca.mean_, axes=axes @ codebook.axes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", default="sift")
    parser.add_argument("--sets", nargs="+", default=["logos", "products", "buildings", "flowers", "scenes"])
    parser.add_argument("--files", type=int, default=1500, help="most files to read")
    parser.add_argument("--descriptors", type=int, default=500_000, help="most descriptors to learn from")
    parser.add_argument("--cells", type=int, default=1024)
    parser.add_argument("--sub-buckets", type=int, default=256)
    arguments = parser.parse_args()

    rng, options = np.random.default_rng(0), Options()
    chosen = scheme(arguments.features, options)
    paths = list(islice(references(arguments.data, arguments.sets, rng), arguments.files))
    samples = defaultdict(list)
    for number, path in enumerate(paths):
        features = chosen.extract(strategies.of(chosen).decode(path.read_bytes(), options).values)
        features = features.take(rng.permutation(len(features))[: arguments.descriptors // len(paths)])
        if arguments.features == "sift" and number % 2:
            features = negative(features)  # which are indexed too
        for channel, vectors in features.descriptors.items():
            samples[channel].append(vectors)
    for channel, parts in samples.items():
        vectors = np.concatenate(parts)
        train = whitened if channel == "dense-sift" else Codebook.train
        codebook = train(vectors, arguments.cells, arguments.sub_buckets)
        codebook.save(codebook_path(channel))
        print(f"{codebook_path(channel)}: {codebook.id}, from {len(vectors):,} descriptors")


if __name__ == "__main__":
    main()
