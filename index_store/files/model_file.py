"""A trained model's arrays, end to end in one file that workers map. The catalog has their layout."""

import math
import mmap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 64

Arrays = dict[str, NDArray[Any]]
Layout = dict[str, tuple[str, tuple[int, ...], int]]  # dtype, shape, offset


@dataclass(frozen=True, eq=False)
class Model:
    """`label_ids` are in trained order, followed through merges. Regions from `region_limit` came later."""

    meta: dict[str, Any]
    arrays: Arrays
    label_ids: list[int]
    region_limit: int
    file: str = ""

    # Cached, so that no request pays for the number of labels.
    @cached_property
    def label_array(self) -> NDArray[np.int64]:
        return np.asarray(self.label_ids, np.int64)

    @cached_property
    def labels(self) -> frozenset[int]:
        return frozenset(self.label_ids)


def layout(arrays: Arrays) -> Layout:
    places, offset = {}, 0
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise TypeError(f"the array {name!r} holds {array.dtype}, not plain numbers")
        places[name] = array.dtype.str, array.shape, offset
        offset += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
    return places


def save(path: Path, arrays: Arrays) -> None:
    with path.open("wb") as file:
        for name, (_, _, offset) in layout(arrays).items():
            file.seek(offset)
            file.write(arrays[name].ravel().data)
        file.write(bytes(_ALIGNMENT))  # an empty file cannot be mapped


def load(path: Path, places: Layout) -> Arrays:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {
        name: np.frombuffer(mapped, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in places.items()
    }
