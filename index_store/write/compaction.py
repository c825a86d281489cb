"""Which segments to merge, and the merge's commit."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from index_store.ann.merge import BATCH_ROWS, merge_segments
from index_store.ann.segment import Segment, SegmentError
from index_store.catalog import lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import channels, files, segments, tail
from index_store.errors import Damaged, damaged
from index_store.files.file_store import NewFile, Stage
from index_store.files.locks import locked
from index_store.read.region_log import current_regions
from index_store.write.scrubbing import Scrubbing

LARGEST = 2**28  # descriptors in a merged segment: about 7 GB, which a merge needs as free space
DEAD_SHARE = 0.1  # at which a segment is rewritten for its dead alone
_WIDEST = 256  # sources of one merge, each an open file

Progress = Callable[[float], object]


def tier(sizes: Sequence[int]) -> int:
    """How many of these ascending sizes to merge, from the smallest.

    The largest source must at least double, so a descriptor is rewritten at most log2 times, and
    what stays unmerged falls in size tiers a factor of two apart.
    """
    count = total = 0
    for taken, size in enumerate(sizes[:_WIDEST], 1):
        if total + size > LARGEST:
            break
        count = taken if size <= total else count
        total += size
    return count


def next_merge(sizes: Sequence[int]) -> slice:
    """The run of these ascending sizes to merge. A few small ones must not keep large ones apart."""
    runs = (slice(first, first + tier(sizes[first:])) for first in range(len(sizes)))
    return next((run for run in runs if run.stop > run.start), slice(0))


class Merging(Scrubbing):
    def merge(self, collection: str | int, progress: Progress | None = None) -> bool:
        """Do one merge if one is due, unless another process is merging. `progress` may raise to stop it."""
        with locked(self.root / "segments") as alone:
            if not alone:
                return False
            with self.catalog.read() as db:
                owner = lookups.collection(db, collection)
                if not (due := _due(db, owner.id)):
                    return False
                dead = current_regions(self.root, db, owner).dead
            channel, sources, tiered = due
            if not tiered:
                sources = list(islice((r for r in sources if self._dead_share(r, dead) >= DEAD_SHARE), 1))
            if not sources:
                return False
            with self.files.stage() as stage:
                file, count = self._stage_merge(stage, sources, dead, progress)
                with self.change(owner.id) as change:
                    change.add_segment(stage, file, channel, count)
                    change.drop_files(row.path for row in sources)
        return True

    def _stage_merge(
        self, stage: Stage, sources: list[Record], dead: NDArray[np.bool_], progress: Progress | None = None
    ) -> tuple[NewFile, int]:
        count = 0

        def write(opened: list[Segment], path: Path) -> None:
            nonlocal count
            count = merge_segments(opened, path, dead, progress)

        self.files.require_room(sum(row.size for row in sources))
        try:
            file = stage.add("segments", partial(write, list(map(self._open_segment, sources))))
        except SegmentError as error:
            for row in sources:
                self.verify(row)
            raise Damaged(str(error)) from None
        return file, count

    def _open_segment(self, row: Record) -> Segment:
        try:
            return Segment.open(self.root / row.path)
        except (SegmentError, FileNotFoundError) as error:
            raise damaged(f"The index file {row.path}", self.verify(row) or str(error)) from None

    def _dead_share(self, row: Record, dead: NDArray[np.bool_]) -> float:
        regions = self._open_segment(row).owners[:, 0]
        batches = (regions[start : start + BATCH_ROWS] for start in range(0, len(regions), BATCH_ROWS))
        return sum(int(dead.take(batch, mode="clip").sum()) for batch in batches) / len(regions)


def segment_rows(db: Connection, collection: int) -> list[Record]:
    query = select(files, segments.c.channel, segments.c.descriptors).join(
        segments, segments.c.path == files.c.path
    )
    return list(db.execute(query.where(segments.c.collection == collection).order_by(segments.c.descriptors)))


def _due(db: Connection, collection: int) -> tuple[str, list[Record], bool] | None:
    """A channel and segments of it: all to be merged, or else some of them to be purged of their dead."""
    rows = segment_rows(db, collection)
    if not rows or any(row.damage for row in rows):
        return None
    for channel in db.execute(select(channels).where(channels.c.collection == collection)).all():
        own = [row for row in rows if row.channel == channel.name]
        if chosen := own[next_merge([row.descriptors for row in own])]:
            return channel.name, chosen, True
        unsealed = select(func.sum(tail.c.descriptors)).where(
            tail.c.collection == collection, tail.c.channel == channel.name
        )
        stored = sum(row.descriptors for row in own)
        # Only the total of the dead is kept. When it reaches the share, so does some segment's.
        if own and (stored + (db.scalar(unsealed) or 0) - channel.descriptors) / stored >= DEAD_SHARE:
            return channel.name, own, False
    return None
