"""Replacing the descriptors of existing regions in one commit: for pruning, its undoing, and reindexing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select, update

from index_store.ann.entries import Entries
from index_store.catalog import lookups, schema
from index_store.read.region_log import current_regions
from index_store.records import Basis, NewModel
from index_store.resources.models import set_model, stage_model
from index_store.write.change import Change
from index_store.write.flusher import Flusher
from index_store.write.merger import Merger
from index_store.write.writer import Writer

_SEGMENT_ROWS = 2**22  # held in memory at once; merges make larger segments of them


class Rewriter:
    def __init__(self, writer: Writer, flusher: Flusher, merger: Merger) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files
        self._flusher = flusher
        self._merger = merger

    def basis(self, name: str) -> Basis:
        """The same as `snapshot(name).basis`, but it opens no segment, so a damaged one is no obstacle."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            paths = frozenset(row.path for row in lookups.segment_rows(db, owner.id))
            return Basis(
                owner.id, owner.version, owner.edits, paths, current_regions(self._files, db, owner).alive
            )

    def replace_templates(self, name: str, templates: dict[int, bytes]) -> None:
        """By region id. A region without a template, a deleted one among them, gets none."""
        if templates:
            with self._writer.change(name) as change:
                table = schema.templates
                for region, data in templates.items():
                    own = table.c.collection == change.id, table.c.region == region
                    change.db.execute(update(table).where(*own).values(data=data))
                change.update_regions({region: {} for region in templates})  # Readers drop their copies.

    def replace_entries(
        self,
        basis: Basis,
        batches: Iterable[Mapping[str, Entries]],
        model: NewModel | Literal["keep", "drop"] = "keep",
    ) -> None:
        """Make `batches`, by channel, the only descriptors of the regions that were alive in `basis`.

        Their `region` holds real ids. References taught since `basis` keep theirs, and those deleted
        since stay deleted. If `batches` raises, nothing changes.
        """
        id = basis.collection
        counts: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros(len(basis.alive), np.int64))
        with self._files.stage() as stage:
            staged = []
            for channel, entries in _gathered(batches, basis.alive):
                counts[channel] += np.bincount(entries.region, minlength=len(basis.alive))
                staged.append(self._flusher.stage(stage, id, channel, entries))
            trained = stage_model(self._files, stage, model, basis) if isinstance(model, NewModel) else None

            # Flushes and merges since the basis may have mixed its descriptors with later ones.
            with self._catalog.turn("merging", id, wait=True), self._catalog.turn("flushing", id, wait=True):
                with self._catalog.read() as db:
                    current = lookups.segment_rows(db, id)
                later = [row for row in current if row.path not in basis.segments]
                for channel in {row.channel for row in later}:
                    sources = [row for row in later if row.channel == channel]
                    file, count = self._merger.stage(stage, sources, basis.alive)
                    staged.append((file, channel, count))
                with self._writer.change(id, stage) as change:
                    change.drop_files(row.path for row in current)
                    change.drop_write_buffer(basis.version)
                    for segment in staged:
                        change.add_segment(*segment)
                    _recount(change, basis.alive, counts)
                    if model != "keep":
                        set_model(change, trained)


def _gathered(
    batches: Iterable[Mapping[str, Entries]], alive: NDArray[np.bool_]
) -> Iterator[tuple[str, Entries]]:
    """The entries of `alive` regions, a segment's worth at a time."""
    waiting: dict[str, list[Entries]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)
    wanted = np.append(alive, False)
    for batch in batches:
        for channel, entries in batch.items():
            waiting[channel].append(entries.take(np.flatnonzero(wanted.take(entries.region, mode="clip"))))
            sizes[channel] += len(waiting[channel][-1])
            if sizes[channel] >= _SEGMENT_ROWS:
                del sizes[channel]
                yield channel, Entries.concatenate(waiting.pop(channel))
    for channel, parts in waiting.items():
        yield channel, Entries.concatenate(parts)


def _recount(change: Change, replaced: NDArray[np.bool_], counts: dict[str, NDArray[np.int64]]) -> None:
    rows = schema.regions.c
    query = select(rows.id, rows.counts).where(
        rows.collection == change.id, rows.id < len(replaced), rows.alive
    )
    changes = {}
    for id, before in change.db.execute(query):
        after = {channel: int(each[id]) for channel, each in counts.items() if each[id]}
        if replaced[id] and after != before:
            change.descriptors.subtract(before)
            change.descriptors.update(after)
            changes[id] = {"counts": after, "descriptors": sum(after.values())}
    change.update_regions(changes)
