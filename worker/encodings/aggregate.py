"""An encoding of fixed size: descriptors reduced by PCA, then coded by one coder or several side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from worker.encodings.base import Arrays, Code, Vector
from worker.encodings.dictionary import Coder, Points, Sample
from worker.encodings.pooling import square
from worker.features.base import Features, Floats, Scheme
from worker.features.dense_sift import GridScheme, unit
from worker.media import Signal
from worker.observation import Observation

SAMPLE_IMAGES = 300  # that a dictionary is learnt from
_SAMPLE_POINTS = 72_000
_POINTS_AN_IMAGE = 600  # at most: the rest overlap these


@dataclass(frozen=True)
class Aggregate:
    mean: Floats
    axes: Floats  # scaled half way to white, so that the strongest few do not decide every distance
    coders: tuple[Coder, ...]
    k: None = None

    @classmethod
    def learn(
        cls, kinds: Sequence[type[Coder]], scheme: Scheme, images: Iterable[tuple[Signal, int]], count: int
    ) -> "Aggregate":
        """From `count` images, each with the number of its label."""
        from sklearn.decomposition import PCA  # slow to import, and requests do not need it

        rng = np.random.default_rng(0)
        parts, sizes, quota = [], [], min(_SAMPLE_POINTS // count, _POINTS_AN_IMAGE)
        for signal, label in images:
            features = scheme.extract(signal.values, dense=True)
            sizes.append(len(features))
            features = features.take(rng.permutation(len(features))[:quota])
            parts.append((_joined(features), _place(features, signal), np.full(len(features), label)))
        descriptors, place, labels = (np.concatenate(part) for part in zip(*parts, strict=True))
        pca = PCA(min(64 if descriptors.shape[1] < 256 else 96, len(descriptors))).fit(descriptors)
        axes = np.ascontiguousarray(pca.components_.T * (pca.explained_variance_ + 1e-6) ** -0.25)
        sample = Sample(unit((descriptors - pca.mean_) @ axes)[0], place, labels, float(np.mean(sizes)))
        return cls(pca.mean_, axes, tuple(kind.learn(sample) for kind in kinds))

    def points(self, features: Features, signal: Signal) -> Points:
        place = _place(features, signal)
        return Points(unit(_joined(features) @ self.axes - self.mean @ self.axes)[0], place, square(*place.T))

    def encode(self, scheme: Scheme, observation: Observation) -> Code:
        features = observation.features
        if isinstance(scheme, GridScheme):
            features = scheme.extract(observation.signal.values, dense=True)
        return self.code(features, observation.signal)

    def code(self, features: Features, signal: Signal) -> Code:
        points = self.points(features, signal)
        parts, backwards = zip(*(coder.code(points) for coder in self.coders), strict=True)
        values = np.concatenate(parts)[None] / np.float32(len(parts) ** 0.5)
        rows = min(len(features), 1)  # a blank image touches no label

        def shares(credit: Floats) -> Floats:
            pieces = np.split(credit[0], np.cumsum([len(part) for part in parts])[:-1])
            total: Floats = np.sum([back(piece) for back, piece in zip(backwards, pieces, strict=True)], 0)
            return total

        return Code(Vector(np.zeros(rows, np.int32), values[:rows]), features.frames, shares)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {f"{c.name}.{name}": array for c in self.coders for name, array in vars(c).items()}
        return {"name": "+".join(c.name for c in self.coders)}, arrays | {
            "mean": self.mean,
            "axes": self.axes,
        }

    @classmethod
    def restore(cls, kinds: Sequence[Any], arrays: Arrays) -> "Aggregate":
        coders = (kind(*(arrays[f"{kind.name}.{field.name}"] for field in fields(kind))) for kind in kinds)
        return cls(arrays["mean"], arrays["axes"], tuple(coders))


def _joined(features: Features) -> Floats:
    """Channels share their frames, so their descriptors can stand side by side."""
    first, *rest = features.descriptors.values()
    return np.hstack([first, *rest]) if rest else first


def _place(features: Features, signal: Signal) -> Floats:
    return np.asarray(features.frames[:, :2] / signal.values.shape[1::-1], np.float32)
