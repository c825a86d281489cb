"""Observation -> Prediction: an encoding, linear weights for each label, and calibrated scores."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index_store.store import Snapshot
from worker import encodings, strategies
from worker.encodings.base import Arrays, Encoding
from worker.features.base import Floats, Scheme
from worker.findings import Prediction
from worker.learning.calibration import Calibration
from worker.learning.normalisation import Normalisation
from worker.learning.palette import Palette
from worker.learning.weights import Weights
from worker.observation import Observation

_ENCODING = "encoding."


@dataclass(frozen=True)
class Classifier:
    """`label_ids` is in the weights' order. Labels merged since training have the same id in it."""

    encoding: Encoding
    weights: Weights
    label_ids: NDArray[np.int64]
    normalisation: Normalisation
    palette: Palette
    calibration: Calibration

    @property
    def k(self) -> int | None:
        return self.encoding.k

    def predict(self, scheme: Scheme, observation: Observation) -> Prediction:
        code = self.encoding.encode(scheme, observation)
        margins = self.weights.apply(code.vector)
        # Merged labels were fitted as rivals, so the whole is the sum of the parts.
        label_ids, owner = np.unique(self.label_ids[margins.labels], return_inverse=True)
        normalised = self.normalisation(margins.labels, margins.margin)
        normalised += self.palette(observation.signal.values, margins.labels)
        margin = np.bincount(owner, normalised, len(label_ids)).astype(np.float32)

        def contributions(i: int) -> tuple[Floats, Floats]:
            return code.frames, code.shares(margins.credit(margins.labels[owner == i]))

        return Prediction(label_ids, margin, self.calibration(margin), contributions)

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The `meta` and `arrays` of `Store.save_model`."""
        meta, arrays = self.encoding.state()
        return (
            {"encoding": meta, "calibration": asdict(self.calibration)},
            vars(self.weights)
            | vars(self.normalisation)
            | vars(self.palette)
            | {_ENCODING + name: array for name, array in arrays.items()},
        )


def restore(scheme: Scheme, meta: dict[str, Any], arrays: Arrays, label_ids: NDArray[np.int64]) -> Classifier:
    """The inverse of `Classifier.state`. It copies no array."""
    own = {name.removeprefix(_ENCODING): a for name, a in arrays.items() if name.startswith(_ENCODING)}
    weights = Weights(*(arrays[field.name] for field in fields(Weights)))
    encoding = encodings.restore(meta["encoding"], own, strategies.of(scheme).traits.blocks)
    normalisation = Normalisation(arrays["gain"], arrays["shift"])
    palette = Palette(arrays["landmarks"], arrays["votes"])
    return Classifier(
        encoding, weights, label_ids, normalisation, palette, Calibration(**meta["calibration"])
    )


def load(snapshot: Snapshot, scheme: Scheme, only_used: bool = False) -> Classifier | None:
    """The collection's classifier, if any of what it learnt is left. A view on the mapped model.

    `only_used` passes over one that did worse than voting.
    """
    if (model := snapshot.model) is None or not snapshot.basis.alive[: model.region_limit].any():
        return None
    if only_used and not (model.meta.get("figures") or {}).get("used", True):
        return None
    return restore(scheme, model.meta, model.arrays, model.label_array)
