"""A trained model's arrays, in one safetensors file that workers map.

The catalog has each array's place, which is all that `load` needs. So it also opens the models of format
0001, which are bare arrays end to end. The library's own loader would give each worker a copy.
"""

import json
import math
import mmap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Places = dict[str, tuple[str, tuple[int, ...], int]]  # dtype, shape, offset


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


def save(path: Path, arrays: Arrays) -> Places:
    data = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    path.write_bytes(data)
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    return {
        name: (array.dtype.str, array.shape, start + header[name]["data_offsets"][0])
        for name, array in arrays.items()
    }


def load(path: Path, places: Places) -> Arrays:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {
        name: np.frombuffer(mapped, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in places.items()
    }
