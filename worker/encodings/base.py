"""What every encoding gives the classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats, Scheme
from worker.observation import Observation

Arrays = Mapping[str, NDArray[Any]]
# Leads an array back to the query: each feature's share of it, summing to the array's own sum.
Backward = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Vector:
    """A representation that is sparse by whole rows: `values[i]` is row `keys[i]`, and the rest is zero.

    SNN has a row for each region that the matches touch. A codebook encoding has one long row.
    """

    keys: NDArray[np.int32]  # ascending
    values: Floats  # (len(keys), width)


@dataclass(frozen=True)
class Code:
    """A query's vector, and the way back from it to the features at `frames`.

    `shares` takes the credit of each value (its product with a weight).
    """

    vector: Vector
    frames: Floats
    shares: Backward


class Encoding(Protocol):
    @property
    def k(self) -> int | None:
        """The neighbours that it wants for each feature, or None if it reads no matches."""

    def encode(self, scheme: Scheme, observation: Observation) -> Code: ...

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """JSON and arrays, from which `worker.encodings.restore` makes it again."""


def normalise(raw: Floats, power: float, floor: float = 0) -> Floats:
    """The power law (equation 5.1), then unit length. Vectors not well above `floor` stay shorter."""
    values: Floats = np.copysign(np.abs(raw) ** np.float32(power), raw)
    values /= np.sqrt(np.vdot(values, values) + floor**2 + 1e-20)
    return values


def per_unit(credit: Floats, raw: Floats) -> Floats:
    """The credit that each unit of a pooled value has earned."""
    return np.divide(credit, raw, out=np.zeros_like(credit), where=raw != 0)
