"""Storing a collection's trained model."""

import time
from typing import Any

from sqlalchemy import select

from index_store.catalog.schema import models
from index_store.files import model_file
from index_store.files.file_store import FileStore, NewFile, Stage
from index_store.read.snapshot import Snapshot
from index_store.records import Basis, NewModel
from index_store.write.change import Change
from index_store.write.writer import Writer
from insignia.errors import Conflict

StagedModel = tuple[NewFile, dict[str, Any]]  # with its row


class Models:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._files = writer, writer.files

    def save(
        self,
        name: str,
        snapshot: Snapshot,
        meta: dict[str, Any],
        arrays: model_file.Arrays,
        label_ids: list[int],
    ) -> None:
        """Swap in a model that was trained on `snapshot`."""
        with self._files.stage() as stage:
            staged = stage_model(self._files, stage, NewModel(meta, arrays, label_ids), snapshot.basis)
            with self._writer.change(snapshot.basis.collection, stage) as change:
                set_model(change, staged)

    def delete(self, name: str) -> None:
        """The collection answers by voting again. A pruned index is of little use to that."""
        with self._writer.change(name) as change:
            if change.db.scalar(select(models.c.pruned).where(models.c.collection == change.id)):
                raise Conflict(
                    f"The index of {name!r} was pruned for its model, and votes badly without it. "
                    "Undo the pruning first."
                )
            set_model(change, None)


def stage_model(files: FileStore, stage: Stage, model: NewModel, basis: Basis) -> StagedModel:
    files.require_room(sum(array.nbytes for array in model.arrays.values()))
    places: model_file.Places = {}
    file = stage.add("models", lambda path: places.update(model_file.save(path, model.arrays)))
    figures = model.meta.get("figures") or {}
    return file, {
        "path": file.path,
        "created": time.time(),
        "pruned": bool(model.meta.get("pruned")),
        "top1": figures.get("top1") if figures.get("cross_validated", True) else None,
        "edits": basis.edits,
        "region_limit": len(basis.alive),
        "meta": model.meta,
        "label_ids": list(map(int, model.label_ids)),
        "arrays": places,
    }


def set_model(change: Change, staged: StagedModel | None) -> None:
    change.drop_files(change.db.scalars(select(models.c.path).where(models.c.collection == change.id)))
    if staged:
        change.add_file(staged[0])
        change.insert(models, [staged[1]])
