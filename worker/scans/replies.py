"""A scan's stored rows as JSON or CSV, written a part at a time. Light to import: the API process does it."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import Any

from index_store.store import Store
from insignia import outputs
from insignia.errors import Invalid
from insignia.models import Recognition, Segment
from insignia.models.scans import LabelInVideo, ScannedFile, VideoTotals
from insignia.video import table
from worker.scans import rows

_ROWS_AT_ONCE = 50
_PARTS_AT_ONCE = 100


class StoredScan:
    def __init__(self, store: Store, job: str) -> None:
        self._store, self._job = store, job

    def video_json(self, totals: VideoTotals, tracks: bool = True) -> Iterator[str]:
        """A VideoScan."""
        return _in_chunks(self._video_json(totals, tracks))

    def video_csv(self, totals: VideoTotals) -> Iterator[str]:
        """A row for each segment."""
        segments = (
            table.row(label.label, Segment.model_validate(each))
            for label, number in self._labels(totals)
            for _, each in self._rows(rows.group(number, rows.SEGMENTS))
        )
        return _table(table.COLUMNS, segments)

    def files(self, after: str | None, limit: int, metadata: bool) -> dict[str, Any]:
        """A page. Without `metadata`, that of the references is left out, whatever the scan was asked for."""
        if after and not (after.isascii() and after.isdecimal()):
            raise Invalid("cursor: pass the `next` of the page before, unchanged.")
        found = self._store.jobs.results(self._job, after=after, limit=limit + 1)
        items = [body for _, body in found[:limit]]
        for label in chain.from_iterable(item.get("labels", ()) for item in items if not metadata):
            for match in label["matches"]:
                match["metadata"] = None
        return {"items": items, "next": found[limit - 1][0] if len(found) > limit else None}

    def files_csv(self) -> Iterator[str]:
        """The table of `insignia recognize --csv`, with a column for errors."""
        columns = (*outputs.COLUMNS, "error")
        cells = chain.from_iterable(_cells(ScannedFile.model_validate(body)) for _, body in self._rows(""))
        return _table(columns, ([each.get(column) for column in columns] for each in cells))

    def _rows(self, group: str) -> Iterator[tuple[str, Any]]:
        after = group
        while found := self._store.jobs.results(self._job, after=after, limit=_ROWS_AT_ONCE):
            yield from takewhile(lambda row: row[0].startswith(group), found)
            if len(found) < _ROWS_AT_ONCE or not (after := found[-1][0]).startswith(group):
                return

    def _labels(self, totals: VideoTotals) -> Iterator[tuple[LabelInVideo, int]]:
        ((_, numbers),) = self._store.jobs.results(self._job, after=rows.ORDER, limit=1)
        return zip(totals.labels, numbers, strict=True)

    def _video_json(self, totals: VideoTotals, tracks: bool) -> Iterator[str]:
        yield _opened(totals.model_dump(mode="json", exclude={"labels"}), "labels")
        for rank, (label, number) in enumerate(self._labels(totals)):
            yield "," * bool(rank) + _opened(label.model_dump(mode="json"), "segments")
            yield from self._items(rows.group(number, rows.SEGMENTS))
            yield '],"tracks":['
            closing, comma = "", ""
            for key, body in self._rows(rows.group(number, rows.TRACKS)) if tracks else ():
                if rows.is_head(key):
                    yield closing + "," * bool(closing) + _opened(body, "boxes")
                    closing, comma = "]}", ""
                else:
                    yield comma + _json(body)[1:-1]
                    comma = ","
            yield closing + "]}"
        yield '],"cuts":['
        yield from self._items(rows.CUTS)
        yield "]}"

    def _items(self, group: str) -> Iterator[str]:
        return ("," * bool(at) + _json(body) for at, (_, body) in enumerate(self._rows(group)))


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _opened(fields: dict[str, Any], last: str) -> str:
    """An object up to the bracket that opens its last field, a list."""
    return f'{_json(fields)[:-1]},"{last}":['


def _cells(file: ScannedFile) -> Iterator[dict[str, Any]]:
    answer = Recognition.model_construct(**dict(file))
    return (row | {"error": outputs.inert(file.error or "")} for row in outputs.rows(file.path, answer))


def _table(columns: Sequence[str], cells: Iterable[Sequence[object]]) -> Iterator[str]:
    def line(row: Sequence[object]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(row)
        return text.getvalue()

    # Without the byte-order mark, Excel does not read the file as UTF-8.
    return _in_chunks(chain(["\ufeff", line(columns)], map(line, cells)))


def _in_chunks(parts: Iterator[str]) -> Iterator[str]:
    while chunk := list(islice(parts, _PARTS_AT_ONCE)):
        yield "".join(chunk)
