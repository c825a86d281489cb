"""What was learned from unlabelled photos: listing it, and taking it back. `Adder` stores it."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import and_, func, select, tuple_

from index_store.catalog import lookups
from index_store.catalog.schema import jobs, learned, reference_labels, references, struck
from index_store.files.file_store import original_name
from index_store.resources.jobs import end
from index_store.resources.references import shown
from index_store.write.change import Change
from index_store.write.writer import Writer
from insignia.errors import Invalid
from insignia.models import Page
from insignia.models.learning import LearnedLabel

_REMOVED_AT_ONCE = 500
_WITH_LABEL = learned.join(
    reference_labels,
    and_(
        reference_labels.c.collection == learned.c.collection,
        reference_labels.c.reference == learned.c.reference,
    ),
)


class Learned:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog = writer, writer.catalog

    def page(self, name: str, *, after: str | None = None, limit: int = 100) -> Page[LearnedLabel]:
        """By label. Both the labels and each one's references come least sure first."""
        label, least = reference_labels.c.label, func.min(learned.c.score)
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            own = select(label, least).select_from(_WITH_LABEL).where(learned.c.collection == owner.id)
            query = own.group_by(label).order_by(least, label).limit(limit + 1)
            found = db.execute(query.having(tuple_(least, label) > _cursor(after))).all()
            ids = [id for id, _ in found[:limit]]
            theirs = own.with_only_columns(learned.c.reference).where(label.in_(ids))
            rows = select(references).where(references.c.collection == owner.id, references.c.id.in_(theirs))
            crops = sorted(shown(db, owner, list(db.execute(rows))), key=lambda each: each.learned_score or 0)
            names = lookups.label_names(db, owner.id, ids)
        items = {names[id]: LearnedLabel(label=names[id], references=[]) for id in ids}
        for crop in crops:
            items[crop.labels[0]].references.append(crop)
        more = f"{found[limit - 1][1]!r}_{ids[-1]}" if len(found) > limit else None
        return Page(items=list(items.values()), next=more)

    def counts(self, name: str, job: str) -> Counter[str]:
        """Of the references that a job has learned and that are still there, by label."""
        label = reference_labels.c.label
        with self._catalog.read() as db:
            collection = lookups.collection(db, name).id
            query = select(label, func.count()).select_from(_WITH_LABEL).group_by(label)
            rows = db.execute(query.where(learned.c.collection == collection, learned.c.job == job)).all()
            names = lookups.label_names(db, collection, (id for id, _ in rows))
        return Counter({names[id]: count for id, count in rows})

    def from_photo(self, name: str, data: bytes) -> list[str]:
        """The ids of the references that were cut from this file."""
        with self._catalog.read() as db:
            owner = lookups.collection(db, name)
            same = learned.c.collection == owner.id, learned.c.photo == original_name(data)
            numbers = db.scalars(select(learned.c.reference).where(*same))
            return [lookups.reference_id(owner.salt, number) for number in numbers]

    def fingerprints(self, name: str, labels: Iterable[int]) -> list[tuple[str, bytes, bool]]:
        """Of these labels' crops, and of all that were struck out: photo, fingerprint, and whether struck."""
        with self._catalog.read() as db:
            collection = lookups.collection(db, name).id
            own = select(learned).select_from(_WITH_LABEL).where(learned.c.collection == collection)
            kept = list(lookups.among(db, own, reference_labels.c.label, labels))
            gone = db.execute(select(struck).where(struck.c.collection == collection)).all()
        return [(row.photo, row.fingerprint, rows is gone) for rows in (kept, gone) for row in rows]

    def undo(self, name: str, job: str | None = None) -> int:
        """Remove what one job has learned, or all, and say how many. A job that still learns is stopped."""
        removed: list[int] = []

        def remove_some(change: Change) -> None:
            learning = and_(jobs.c.collection == name, jobs.c.kind == "learn")
            end(change.db, and_(learning, jobs.c.id == job) if job else learning, status="cancelled")
            query = select(learned.c.reference).where(learned.c.collection == change.id)
            some = (query.where(learned.c.job == job) if job else query).limit(_REMOVED_AT_ONCE)
            rows = list(change.rows(references, change.db.scalars(some)).values())
            change.remove(rows)
            change.row.edits += len(rows)
            removed.append(len(rows))

        while not removed or removed[-1] == _REMOVED_AT_ONCE:
            self._writer.deletion(name, remove_some)
        return sum(removed)


def _cursor(after: str | None) -> tuple[float, int]:
    score, _, label = (after or "-1_0").partition("_")
    try:
        return float(score), lookups.number(label)
    except ValueError:
        raise Invalid("cursor: this is not one of this list's. Pass the `next` of the page before.") from None
