"""Hashed descriptors as parallel arrays. Needs only numpy, so the catalog can import it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

RECORD = np.dtype(
    [("bucket", "<u4"), ("bits", "<u8", 2), ("correction", "u1", 2), ("region", "<u4"), ("pose", "<u4")]
)


@dataclass(frozen=True)
class Entries:
    """One row a descriptor, in no particular order.

    `bucket` (n,) names the nearest centre, `bits` (n, 2) holds the 128 signs of the residual to it,
    and `correction` (n, 2) the two factors of the distance estimate. `region` (n,) is the owner and
    `pose` (n,) a word that search hands back untouched.
    """

    bucket: NDArray[np.uint32]
    bits: NDArray[np.uint64]
    correction: NDArray[np.uint8]
    region: NDArray[np.uint32]
    pose: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.bucket)

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.bucket, self.bits, self.correction, self.region, self.pose

    def take(self, rows: NDArray[np.integer[Any]] | NDArray[np.bool_] | slice) -> "Entries":
        if isinstance(rows, np.ndarray) and rows.dtype != np.bool_:
            # Several times faster than indexing, for the two-dimensional columns.
            return Entries(*(column.take(rows, axis=0) for column in self._columns()))
        return Entries(*(column[rows] for column in self._columns()))

    def with_regions(self, mapping: NDArray[np.integer[Any]]) -> "Entries":
        """The same entries with each region `r` renamed to `mapping[r]`."""
        return replace(self, region=np.asarray(mapping)[self.region].astype(np.uint32))

    def to_bytes(self) -> bytes:
        records = np.empty(len(self), RECORD)
        for name in RECORD.names or ():
            records[name] = getattr(self, name)
        return records.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Entries":
        """The inverse of `to_bytes`. Joined outputs of it give the concatenated entries."""
        records = np.frombuffer(data, RECORD)
        return cls(*(records[name].copy() for name in RECORD.names or ()))

    @classmethod
    def empty(cls) -> "Entries":
        return cls.from_bytes(b"")

    @classmethod
    def concatenate(cls, parts: Iterable["Entries"]) -> "Entries":
        columns = zip(*(part._columns() for part in (cls.empty(), *parts)), strict=True)
        return cls(*(np.concatenate(column) for column in columns))
