"""Merging segments as a stream: memory stays bounded whatever their size."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index_store.ann.entries import Entries
from index_store.ann.segment import Layout, Segment, by_bucket, write_sorted

BATCH_ROWS = 2**17


def merge_segments(
    sources: Sequence[Segment],
    path: Path,
    dead: NDArray[Any] | None = None,
    progress: Callable[[float], object] | None = None,
) -> int:
    """Write the sources' entries to one new segment, but for `dead` regions, and return their count.

    `dead` is a flag for each region id; regions past its end are alive. `progress` is told the
    fraction done after each batch, and may raise to stop the merge, which then leaves no file.
    """
    if len({source.codebook_id for source in sources}) != 1:
        raise ValueError("a merge needs one or more segments, all of the same codebook")
    for source in sources:
        source.verify()  # or damage would be sealed under a fresh checksum
    # A copy, so that both passes agree even if regions die meanwhile. The last flag is for later ids.
    alive = None if dead is None or not dead.any() else np.append(dead == 0, True)
    total = sum(map(len, sources))

    def batches() -> Iterator[Entries]:
        done = 0
        for batch in _in_bucket_order(sources):
            yield (
                batch if alive is None else batch.take(np.flatnonzero(alive.take(batch.region, mode="clip")))
            )
            done += len(batch)
            if progress:
                progress(done / total)

    rows = total if alive is None else sum(_count_alive(source, alive) for source in sources)
    like = sources[0].layout
    write_sorted(path, Layout.plan(like.codebook_id, like.cells, like.sub_buckets, rows), batches())
    return rows


def _count_alive(source: Segment, alive: NDArray[np.bool_]) -> int:
    batches = (source.owners[start : start + BATCH_ROWS, 0] for start in range(0, len(source), BATCH_ROWS))
    return sum(int(np.count_nonzero(alive.take(regions, mode="clip"))) for regions in batches)


def _in_bucket_order(sources: Sequence[Segment]) -> Iterator[Entries]:
    """Every entry, in batches of whole buckets; a bucket larger than a batch comes in pieces."""
    starts = np.zeros(sources[0].layout.buckets + 1, np.int64)
    for source in sources:
        starts += source.bucket_starts
    first = 0
    while starts[first] < starts[-1]:
        last = max(first + 1, int(np.searchsorted(starts, starts[first] + BATCH_ROWS, side="right")) - 1)
        spans = [(s, int(s.bucket_starts[first]), int(s.bucket_starts[last])) for s in sources]
        pieces = (
            source.entries(row, min(row + BATCH_ROWS, stop))
            for source, start, stop in spans
            for row in range(start, stop, BATCH_ROWS)
        )
        yield from pieces if last == first + 1 else [by_bucket(Entries.concatenate(pieces))]
        first = last
