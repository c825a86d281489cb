"""What the stored scans of videos and of files have in common.

The rows that a scan wrote never change. Edits by hand lie in one more row, and are applied on reading, so
taking one back gives exactly what was there.
"""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from index_store.store import Store
from insignia.errors import Conflict, Invalid, NotFound
from insignia.models import Job, Page
from insignia.models.scans import Detection, FileTotals, LabelTotal, VideoTotals
from worker.scans import rows

Totals = TypeVar("Totals", VideoTotals, FileTotals)
Position = tuple[int, int]  # the two numbers of a detection's id, by which detections are in order

_ROWS_AT_ONCE = 50
_PARTS_AT_ONCE = 100
_MOST_EDITS = 5000
_TRIES = 20


class Edits(BaseModel):
    revision: int = 0
    found: dict[str, Any]  # the totals as the scan gave them
    totals: dict[str, Any]  # and as they are now
    detections: dict[str, Detection] = {}
    labels: dict[str, LabelTotal] = {}  # the id and the metadata of each label that was given by hand


class _Overtaken(Exception):
    """Another edit was stored meanwhile."""


class StoredScan(ABC, Generic[Totals]):
    totals: Totals
    _totals_type: type[Totals]

    def __init__(self, store: Store, job: Job) -> None:
        self.store, self.job = store, job
        self.name = job.filename or f"scan {job.id[:8]}"
        self._load()

    @abstractmethod
    def _found(self, first: Position) -> Iterator[Detection]:
        """As the scan gave them, from this one on."""

    @abstractmethod
    def _total_again(self, before: Detection, after: Detection) -> None:
        """Bring `totals` into line with an edit that `edits` has already."""

    def detections(self, first: Position = (0, 0)) -> Iterator[Detection]:
        return (self.edits.detections.get(each.id, each) for each in self._found(first))

    def page(self, after: str | None, limit: int, edited: bool, file: int | None) -> Page[Detection]:
        if not (last := position(after) if after else (0, -1)):
            raise Invalid("cursor: pass the `next` of the page before, unchanged.")
        first = max((last[0], last[1] + 1), (file or 0, 0))
        found = (
            (each for each in self.edited() if _place(each) >= first) if edited else self.detections(first)
        )
        items = list(islice(takewhile(lambda each: file in (None, each.file), found), limit + 1))
        return Page(items=items[:limit], next=items[limit - 1].id if len(items) > limit else None)

    def edited(self) -> list[Detection]:
        return sorted(self.edits.detections.values(), key=_place)

    def find(self, id: str) -> Detection:
        found = next(self.detections(first), None) if (first := position(id)) else None
        if not found or found.id != id:
            raise NotFound(
                f"The scan has no detection {id[:40]!r}. GET /v1/jobs/{self.job.id}/detections lists them."
            )
        return found

    def edit(self, id: str, label: str | None) -> Detection:
        """Give a detection a label, or none. The totals are worked out first, so that the lock is brief."""
        for _ in range(_TRIES):
            before = self.find(id)
            after = before.model_copy(update={"label": label and self._known(label).label})
            self.edits.detections[id] = after
            if after.label == after.found_as:
                del self.edits.detections[id]
            if len(self.edits.detections) > _MOST_EDITS:
                raise Conflict(
                    f"A scan takes at most {_MOST_EDITS:,} edits. Teach the corrections, and scan it again."
                )
            self._total_again(before, after)
            self.totals.edited = len(self.edits.detections)
            try:
                self.store.jobs.revise(self.job.id, rows.EDITS, self._revised)
            except _Overtaken:
                self._load()
                continue
            self._load()
            return after
        raise Conflict("Others are editing this scan at the same time. Try again.")

    def picture(self, number: int) -> str:
        """A JPEG, in base64."""
        return str(self._row(rows.picture(number)))

    def pictured(self) -> set[int]:
        return set(self._row(rows.PICTURES) or ())

    def _load(self) -> None:
        result = self.job.result
        self.edits = Edits.model_validate(self._row(rows.EDITS) or {"found": result, "totals": result})
        self.totals = self._totals_type.model_validate(self.edits.totals)
        self._original: Totals = self._totals_type.model_validate(self.edits.found)

    def _revised(self, _: Any, stored: Any) -> tuple[Any, Any]:
        if (stored["revision"] if stored else 0) != self.edits.revision:
            raise _Overtaken
        totals = self.totals.model_dump(mode="json")
        changes = {"revision": self.edits.revision + 1, "totals": totals}
        return totals, self.edits.model_dump(mode="json") | changes

    def _known(self, label: str) -> LabelTotal:
        """The label's id and metadata: as the scan saw them, or else as they were when it was first given."""
        own: Sequence[LabelTotal] = self._original.labels
        if found := next((each for each in own if each.label == label), self.edits.labels.get(label)):
            return LabelTotal(**found.model_dump(include={"label", "external_id", "metadata"}), score=0)
        new = LabelTotal(label=label, score=0)
        for each in self.store.labels.page(self.job.collection, search=label, limit=1000).items:
            if each.name == label:
                new.external_id, new.metadata = each.external_id, each.metadata
        return self.edits.labels.setdefault(label, new)

    def _row(self, key: str) -> Any:
        found = self.store.jobs.results(self.job.id, after=key[:-1], limit=1)
        return found[0][1] if found and found[0][0] == key else None

    def _rows(self, group: str, after: str = "") -> Iterator[tuple[str, Any]]:
        """Those whose keys start with `group`, or with a digit if it is empty."""
        after = max(group, after)
        while found := self.store.jobs.results(self.job.id, after=after, limit=_ROWS_AT_ONCE):
            wanted = [row for row in found if row[0].startswith(group) and row[0].isdecimal()]
            yield from wanted
            if len(wanted) < _ROWS_AT_ONCE:
                return
            after = wanted[-1][0]


def position(id: str) -> Position | None:
    parts = re.fullmatch(r"([0-9]{1,8})-([0-9]{1,8})", id)
    return (int(parts[1]), int(parts[2])) if parts else None


def _place(detection: Detection) -> Position:
    return position(detection.id) or (0, 0)


def table(columns: Sequence[str], cells: Iterable[dict[str, Any]]) -> Iterator[str]:
    """A CSV."""

    def line(row: Iterable[object]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(row)
        return text.getvalue()

    # Without the byte-order mark, Excel does not read the file as UTF-8.
    return in_chunks(chain(["\ufeff", line(columns)], (line(map(row.get, columns)) for row in cells)))


def in_chunks(parts: Iterator[str]) -> Iterator[str]:
    while chunk := list(islice(parts, _PARTS_AT_ONCE)):
        yield "".join(chunk)
