"""A reader's copy of a collection's labels. All its snapshots share it, so they see later renames."""

from copy import copy

from sqlalchemy import Connection, bindparam, case, select

from index_store.catalog import lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import label_sets, labels
from insignia.models.common import appearance

# A label without references is only the user's record. It has no name here, so that no model answers it.
_CHANGED = select(
    labels.c.id,
    case((labels.c.reference_count > 0, labels.c.name)),
    labels.c.external_id,
    labels.c.merged_into,
    labels.c.metadata.is_not(None),
).where(labels.c.collection == bindparam("collection"), labels.c.version > bindparam("since"))
_NEW_SETS = (
    select(label_sets.c.members)
    .where(label_sets.c.collection == bindparam("collection"), label_sets.c.id >= bindparam("first"))
    .order_by(label_sets.c.id)
)


class LabelBook:
    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self.ids: dict[str, int] = {}
        self.external_ids: dict[int, str] = {}
        self.sets: list[tuple[int, ...]] = []
        self.merged: dict[int, int] = {}
        self.with_metadata: set[int] = set()
        self._unusual: dict[str, str] = {}  # names that are not their own appearance, by that
        self._version = 0

    def advance(self, db: Connection, owner: Record) -> None:
        changed = db.execute(_CHANGED, {"collection": owner.id, "since": self._version})
        for id, name, external_id, merged_into, has_metadata in changed:
            (self.with_metadata.add if has_metadata else self.with_metadata.discard)(id)
            old = self.names.get(id)
            if old is not None and old != name and self.ids.get(old) == id:
                del self.ids[old]
            if name is None:
                self.names.pop(id, None)
            else:
                self.names[id], self.ids[name] = name, id
                if appearance(name) != name:
                    self._unusual[appearance(name)] = name
            if external_id:
                self.external_ids[id] = external_id
            else:
                self.external_ids.pop(id, None)
            if merged_into:
                self.merged[id] = merged_into
        if owner.label_set_count > len(self.sets):
            new = db.scalars(_NEW_SETS, {"collection": owner.id, "first": len(self.sets)})
            self.sets.extend(map(lookups.members, new))
        self._version = owner.version

    def copy(self) -> "LabelBook":
        book = LabelBook()
        vars(book).update({name: copy(value) for name, value in vars(self).items()})
        return book

    def id(self, name: str) -> int | None:
        """Of the label that has this name, or one that looks the same."""
        plain = appearance(name)
        return self.ids.get(name) or self.ids.get(plain) or self.ids.get(self._unusual.get(plain, ""))

    def heir(self, id: int) -> int:
        """The label that this one has been merged into, or itself."""
        while id in self.merged:
            id = self.merged[id]
        return id
