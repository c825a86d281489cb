"""Merging the segments that the policy chooses, and the merge's commit."""

from collections.abc import Callable
from concurrent.futures import Future
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from index_store.ann.merge import BATCH_ROWS, merge_segments
from index_store.ann.segment import Segment, SegmentError
from index_store.catalog import lookups
from index_store.catalog.connections import Record, chunks
from index_store.catalog.schema import channels, write_buffer
from index_store.errors import Damaged, damaged
from index_store.files.file_store import LocalFile, NewFile, Stage
from index_store.read.region_log import current_regions
from index_store.write.merge_policy import MergePolicy
from index_store.write.scrubber import Scrubber
from index_store.write.writer import Writer

Progress = Callable[[float], object]

_FETCHED_AT_ONCE = 8


class Merger:
    def __init__(self, writer: Writer, policy: MergePolicy, scrubber: Scrubber) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files
        self._policy = policy
        self._scrubber = scrubber

    def is_due(self, collection: str | int) -> bool:
        with self._catalog.read() as db:
            return bool(self._due(db, lookups.collection(db, collection).id))

    def merge(self, collection: str | int, progress: Progress | None = None) -> bool:
        """Do one merge if one is due, unless another process is merging. `progress` may raise to stop it."""
        with self._catalog.read() as db:
            if not self._due(db, id := lookups.collection(db, collection).id):
                return False
        with self._catalog.turn("merging", id) as alone:
            if not alone:
                return False
            with self._catalog.read() as db:
                owner = lookups.collection(db, id)
                if not (due := self._due(db, id)):
                    return False
                dead = current_regions(self._files, db, owner).dead
            channel, sources, tiered = due
            if not tiered:
                rotten = (row for row in sources if self._dead_share(row, dead) >= self._policy.dead_share)
                sources = list(islice(rotten, 1))
            if not sources:
                return False
            with self._files.stage() as stage:
                file, count = self.stage(stage, sources, dead, progress)
                with self._writer.change(id, stage) as change:
                    change.add_segment(file, channel, count, sources)
                    change.drop_files(row.path for row in sources)
        return True

    def stage(
        self, stage: Stage, sources: list[Record], dead: NDArray[np.bool_], progress: Progress | None = None
    ) -> tuple[NewFile, int]:
        """The merged segment, and its number of descriptors."""
        self._files.require_room(sum(row.size for row in sources))
        count, opened = 0, list[Segment]()
        for some in chunks(sources, _FETCHED_AT_ONCE):
            opened += map(self._open, some, list(map(self._files.fetch, some)))

        def write(path: Path) -> None:
            nonlocal count
            count = merge_segments(opened, path, dead, progress)

        try:
            file = stage.add("segments", write)
        except SegmentError as error:
            for row in sources:
                self._files.forget(row.path)  # it may be only this host's copy
                self._scrubber.verify(row)
            raise Damaged(str(error)) from None
        return file, count

    def _open(self, row: Record, fetch: Future[LocalFile]) -> Segment:
        local = fetch.result()
        try:
            if not (cause := local.cause):
                return Segment.open(local.path)
        except (SegmentError, FileNotFoundError) as error:
            cause = str(error)
        raise damaged(f"The index file {row.path}", self._scrubber.verify(row) or cause)

    def _dead_share(self, row: Record, dead: NDArray[np.bool_]) -> float:
        regions = self._open(row, self._files.fetch(row)).owners[:, 0]
        batches = (regions[start : start + BATCH_ROWS] for start in range(0, len(regions), BATCH_ROWS))
        return sum(int(dead.take(batch, mode="clip").sum()) for batch in batches) / len(regions)

    def _due(self, db: Connection, collection: int) -> tuple[str, list[Record], bool] | None:
        """A channel and segments of it: all to be merged, or else some to be purged of their dead."""
        rows = lookups.segment_rows(db, collection)
        if not rows or any(row.damage for row in rows):
            return None
        for channel in db.execute(select(channels).where(channels.c.collection == collection)).all():
            own = [row for row in rows if row.channel == channel.name]
            if chosen := own[self._policy.next_merge([row.descriptors for row in own])]:
                return channel.name, chosen, True
            in_write_buffer = select(func.sum(write_buffer.c.descriptors)).where(
                write_buffer.c.collection == collection, write_buffer.c.channel == channel.name
            )
            stored = sum(row.descriptors for row in own)
            # Only the total of the dead is kept. When it reaches the share, so does some segment's.
            dead = stored + int(db.scalar(in_write_buffer) or 0) - channel.descriptors
            if own and dead / stored >= self._policy.dead_share:
                return channel.name, own, False
        return None
