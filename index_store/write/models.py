"""What a collection has learnt besides its references: its codebooks and its trained model."""

import time
from pathlib import Path
from typing import Any

from sqlalchemy import select, update

from index_store.ann.codebook import Codebook
from index_store.catalog import lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import channels, models
from index_store.errors import Damaged
from index_store.files import model_file
from index_store.files.file_store import NewFile, Stage, damage
from index_store.read.reader import codebook_file
from index_store.read.snapshot import Snapshot
from index_store.records import Basis, NewModel
from index_store.write.change import Change
from index_store.write.core import Core


class Models(Core):
    def codebook(self, name: str, channel: str, default: Path) -> Codebook:
        """The collection's own copy, taken from `default` at first use: an upgrade cannot change it."""
        with self.catalog.connect() as db:
            collection = lookups.collection(db, name).id
            file = codebook_file(db, collection, channel)
        if file:
            try:
                return self.readers.load_codebook(file)
            except Damaged:
                if damage(default, file.size, file.checksum):  # then it is not the same codebook
                    raise
        self._copy_codebook(collection, channel, default, file)
        return self.readers.codebook(collection, channel)

    def _copy_codebook(self, collection: int, channel: str, source: Path, old: Record) -> None:
        self.files.require_room(source.stat().st_size)
        with self.files.stage() as stage:
            copy = stage.add("codebooks", lambda path: path.write_bytes(source.read_bytes()))
            with self.change(collection) as change:
                now = codebook_file(change.db, collection, channel)
                if not now:
                    change.add_file(stage, copy)
                    change.insert(channels, [{"name": channel, "codebook": copy.path}])
                elif old and now.path == old.path:
                    change.add_file(stage, copy)
                    change.drop_files([old.path])
                    own = channels.c.collection == collection, channels.c.name == channel
                    change.db.execute(update(channels).where(*own).values(codebook=copy.path))

    def save_model(
        self,
        name: str,
        snapshot: Snapshot,
        meta: dict[str, Any],
        arrays: model_file.Arrays,
        label_ids: list[int],
    ) -> None:
        """Swap in a model that was trained on `snapshot`."""
        model = NewModel(meta, arrays, label_ids)
        with self.files.stage() as stage:
            file = self._stage_model(stage, model)
            with self.change(snapshot.basis.collection) as change:
                install(change, stage, file, model, snapshot.basis)

    def _stage_model(self, stage: Stage, model: NewModel) -> NewFile:
        self.files.require_room(sum(array.nbytes for array in model.arrays.values()))
        return stage.add("models", lambda path: model_file.save(path, model.arrays))


def drop_model(change: Change) -> None:
    change.drop_files(change.db.scalars(select(models.c.path).where(models.c.collection == change.id)))


def install(change: Change, stage: Stage, file: NewFile, model: NewModel, basis: Basis) -> None:
    drop_model(change)
    change.add_file(stage, file)
    figures = model.meta.get("figures") or {}
    row = {
        "path": file.path,
        "created": time.time(),
        "pruned": bool(model.meta.get("pruned")),
        "top1": figures.get("top1") if figures.get("cross_validated", True) else None,
        "edits": basis.edits,
        "region_limit": len(basis.alive),
        "meta": model.meta,
        "label_ids": list(map(int, model.label_ids)),
        "arrays": model_file.layout(model.arrays),
    }
    change.insert(models, [row])
