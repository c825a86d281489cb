"""A snapshot that lasts for hours. An ordinary one follows renames, and loses what is deleted meanwhile."""

import copy
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from index_store.read.filtering import FilteredSnapshot
from index_store.store import Snapshot

_READ_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class _Pinned(FilteredSnapshot):
    """Region n's template lies from `bounds[n]` to `bounds[n + 1]` of the open `file`."""

    file: int = field(kw_only=True)
    bounds: NDArray[np.int64] = field(kw_only=True)

    @property
    def edition(self) -> str:
        names = repr(sorted(self._labels.names.items())).encode()
        return f"{super().edition} {self.network} {hashlib.sha256(names).hexdigest()}"

    def templates(self, regions: Iterable[int]) -> list[bytes]:
        spans = (self.bounds[region : region + 2].tolist() for region in regions)
        return [os.pread(self.file, end - start, start) for start, end in spans]


@contextmanager
def pinned(snapshot: Snapshot) -> Iterator[Snapshot]:
    own = {name: getattr(snapshot, name) for name in snapshot.__dataclass_fields__}
    own["_labels"] = copy.deepcopy(own["_labels"])
    alive, sizes = np.flatnonzero(snapshot.regions.alive), np.zeros(len(snapshot.regions) + 1, np.int64)
    with tempfile.TemporaryFile() as file:
        for start in range(0, len(alive), _READ_AT_ONCE):
            regions = alive[start : start + _READ_AT_ONCE]
            sizes[regions + 1] = [file.write(template) for template in snapshot.templates(regions)]
        file.flush()
        yield _Pinned(**own, file=file.fileno(), bounds=np.cumsum(sizes))
