"""The regions of a collection as arrays: a saved file that all workers share, plus the changes since.

The file is mapped copy-on-write, so a worker pays only for the pages that changes have touched.
"""

import mmap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

COLUMNS: dict[str, np.dtype[Any]] = {
    "box": np.dtype(("<f4", 4)),
    "reference": np.dtype("<i4"),
    "descriptors": np.dtype("<i4"),
    "label_set": np.dtype("<i4"),
    "alive": np.dtype("?"),
    "dead": np.dtype("?"),
}
ROW_BYTES = sum(kind.itemsize for kind in COLUMNS.values())


@dataclass(frozen=True)
class Regions:
    """Arrays indexed by region id. Ids that a crashed write reserved but never used are dead.

    `parents` is not in the file. It leads from each learned region to the user's that it was learned from.
    """

    box: NDArray[np.float32]
    reference: NDArray[np.int32]
    descriptors: NDArray[np.int32]
    label_set: NDArray[np.int32]
    alive: NDArray[np.bool_]
    dead: NDArray[np.bool_]
    parents: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.alive)


def _capacity(length: int) -> int:
    return length + length // 4 + 2**14


def save(path: Path, regions: Regions) -> None:
    """Write the columns one after another, each followed by a hole for regions to come."""
    capacity = _capacity(len(regions))
    with path.open("wb") as file:
        start = 0
        for name, kind in COLUMNS.items():
            file.seek(start)
            file.write(getattr(regions, name).data)
            start += capacity * kind.itemsize
        file.truncate(start)


def _columns(buffer: mmap.mmap) -> dict[str, NDArray[Any]]:
    capacity, start, columns = len(buffer) // ROW_BYTES, 0, {}
    for name, kind in COLUMNS.items():
        columns[name] = np.frombuffer(buffer, kind, capacity, start)
        start += capacity * kind.itemsize
    return columns


class RegionTable:
    """Hands out `Regions` that later changes do not touch."""

    def __init__(self, path: Path | None = None, length: int = 0) -> None:
        self._file = path.open("rb") if path else None  # kept open: a newer file may replace it
        self._saved = self._length = length
        self._changes: list[NDArray[np.float64]] = []
        self._rebuild(length)

    def __del__(self) -> None:
        if file := getattr(self, "_file", None):
            file.close()

    def apply(self, rows: NDArray[np.float64], length: int) -> Regions:
        """Take in rows of (id, reference, descriptors, label set, alive, x, y, width, height)."""
        if len(rows):
            self._changes.append(rows)
        if length > len(self._arrays["alive"]) or (rows[:, 0] < self._length).any():
            self._rebuild(length)
        else:  # past the end of every earlier view
            self._arrays["dead"][self._length : length] = True
            self._write(rows)
        self._length = length
        return Regions(**{name: column[:length] for name, column in self._arrays.items()}, parents={})

    def _rebuild(self, length: int) -> None:
        """Start again from the file, which costs as much as the changes since and not the whole table."""
        saved = _columns(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)) if self._file else {}
        self._arrays = saved
        if not saved or length > len(saved["alive"]):
            self._arrays = _columns(mmap.mmap(-1, _capacity(length) * ROW_BYTES, access=mmap.ACCESS_COPY))
            for name, column in saved.items():
                self._arrays[name][: self._saved] = column[: self._saved]
        self._arrays["dead"][self._saved : length] = True
        if self._changes:
            newest_first = np.concatenate(self._changes)[::-1]
            self._changes = [newest_first[np.unique(newest_first[:, 0], return_index=True)[1]]]
            self._write(self._changes[0])

    def _write(self, rows: NDArray[np.float64]) -> None:
        ids, alive = rows[:, 0].astype(np.intp), rows[:, 4] > 0
        values: list[NDArray[Any]] = [rows[:, 5:].astype(np.float32), *rows[:, 1:4].T, alive, ~alive]
        for column, value in zip(self._arrays.values(), values, strict=True):
            differs = column[ids] != value  # an equal value would still make its page private
            differs = differs.any(axis=1) if differs.ndim > 1 else differs
            column[ids[differs]] = value[differs]
