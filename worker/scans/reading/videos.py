"""A video's stored scan. Its JSON and CSV are written a part at a time, since they can be huge."""

import heapq
import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

from insignia.models import Box, Segment
from insignia.models.scans import Detection, LabelInVideo, VideoTotals
from insignia.outputs import inert
from worker.scans import rows
from worker.scans.reading.stored import Position, StoredScan, in_chunks, table

COLUMNS = ("label", "start", "end", "seconds", "score", "path", "label_external_id", "edited", "scan_edits")

Json = dict[str, Any]
# A track, or a segment where there are no tracks: its id, start, end and score, and its boxes in parts.
Stretch = tuple[Json, Iterator[list[Json]]]

_TOUCHING = 2e-3  # seconds, since times are rounded


class StoredVideo(StoredScan[VideoTotals]):
    _totals_type = VideoTotals

    def json(self, tracks: bool = True) -> Iterator[str]:
        """A VideoScan."""
        return in_chunks(self._json(tracks))

    def csv(self) -> Iterator[str]:
        """A row for each segment."""

        def cells() -> Iterator[Json]:
            scan = {"path": inert(self.name), "scan_edits": self.totals.edited}
            for label in self.totals.labels:
                names = {"label": inert(label.label), "label_external_id": inert(label.external_id or "")}
                given = [
                    each.start or 0 for each in self.edits.detections.values() if each.label == label.label
                ]
                for each in self.segments(label.label):
                    edited = sum(each.start <= start < each.end for start in given)
                    yield (
                        scan
                        | names
                        | dict(each)
                        | {"seconds": round(each.end - each.start, 3), "edited": edited}
                    )
            if self.totals.edited and not self.totals.labels:
                yield scan

        return table(COLUMNS, cells())

    def cuts(self) -> Iterator[float]:
        return (time for _, time in self._rows(rows.CUTS))

    def segments(self, label: str) -> Iterator[Segment]:
        if self._is_edited(label):
            return iter(united(Segment.model_validate(head) for head, _ in self.stretches(label)))
        group = rows.group(self._numbers[label], rows.SEGMENTS)
        return (Segment.model_validate(body) for _, body in self._rows(group))

    def stretches(self, label: str) -> Iterator[Stretch]:
        """Those that have the label now, in the order of their starts."""
        edits = self.edits.detections

        def of(source: str) -> Iterator[Stretch]:
            for head, parts in self._stretches(source):
                if (edits[head["id"]].label if head["id"] in edits else source) == label:
                    yield head | {"found_as": source}, parts

        sources = {label, *(each.found_as for each in edits.values() if each.label == label)}
        return heapq.merge(
            *map(of, sorted(sources & self._numbers.keys())), key=lambda each: each[0]["start"]
        )

    def shares(self, head: Json, parts: Iterator[list[Json]]) -> Iterator[tuple[Json, float, float]]:
        """Each of a track's boxes with its seconds, and the part of the frame that it covers."""
        boxes = (box for part in (parts, [[{"time": head["end"]}]]) for boxes in part for box in boxes)
        pixels = (self.totals.width or 1) * (self.totals.height or 1)
        return ((box, later["time"] - box["time"], _area(box) / pixels) for box, later in pairwise(boxes))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        numbers = self._row(rows.key(rows.ORDER, 0))
        return dict(zip((each.label for each in self._original.labels), numbers, strict=True))

    @property
    def _has_tracks(self) -> bool:
        return any(each.share is not None for each in self._original.labels)

    def _is_edited(self, label: str) -> bool:
        return any(label in (each.label, each.found_as) for each in self.edits.detections.values())

    def _stretches(self, label: str, first: int = 0) -> Iterator[Stretch]:
        """As the scan gave them. The boxes of one must be read before the next is taken."""
        number = self._numbers[label]
        group = rows.group(number, rows.TRACKS if self._has_tracks else rows.SEGMENTS)
        found = self._rows(group, rows.key(group, first)[:-1])
        for stretch, parts in groupby(found, lambda row: rows.stretch(row[0])):
            bodies = (body for _, body in parts)
            yield {"id": f"{number}-{stretch}", **next(bodies)}, bodies

    def _found(self, first: Position) -> Iterator[Detection]:
        for number, label in sorted((n, label) for label, n in self._numbers.items() if n >= first[0]):
            for head, parts in self._stretches(label, first[1] if number == first[0] else 0):
                best = max((box for part in parts for box in part), key=_rating, default=None)
                where = {"time": best["time"], "box": Box.model_validate(best)} if best else {}
                yield Detection(**head, **where, label=label, found_as=label)

    def _total_again(self, before: Detection, after: Detection) -> None:
        changed = set(filter(None, (before.label, after.label)))
        labels = [each for each in self.totals.labels if each.label not in changed]
        labels += [
            each
            for each in self._original.labels
            if each.label in changed and not self._is_edited(each.label)
        ]
        labels += filter(None, map(self._total, filter(self._is_edited, changed)))
        self.totals.labels = sorted(labels, key=lambda each: (-each.seconds, each.label))

    def _total(self, label: str) -> LabelInVideo | None:
        heads, covered = [], 0.0
        for head, parts in self.stretches(label):
            heads.append(Segment.model_validate(head))
            covered += sum(seconds * share for _, seconds, share in self.shares(head, parts))
        if not heads:
            return None
        seconds = round(sum(each.end - each.start for each in united(heads)), 3)
        share = round(min(covered / max(seconds, 1e-3), 1), 6) if self._has_tracks else None
        names: dict[str, Any] = self._known(label).model_dump() | {"score": max(each.score for each in heads)}
        return LabelInVideo(**names, seconds=seconds, share=share)

    def _json(self, tracks: bool) -> Iterator[str]:
        yield _opened(self.totals.model_dump(mode="json", exclude={"labels"}), "labels")
        for rank, label in enumerate(self.totals.labels):
            yield "," * bool(rank) + _opened(label.model_dump(mode="json"), "segments")
            yield from _listed(each.model_dump_json() for each in self.segments(label.label))
            yield '],"tracks":['
            for at, (head, parts) in enumerate(
                self.stretches(label.label) if tracks and self._has_tracks else ()
            ):
                yield "," * bool(at) + _opened(head, "boxes")
                yield from _listed(_json(part)[1:-1] for part in parts)
                yield "]}"
            yield "]}"
        yield '],"cuts":['
        yield from _listed(map(_json, self.cuts()))
        yield "]}"


def united(segments: Iterable[Segment]) -> list[Segment]:
    """The unbroken stretches in which any of them lies. They come in the order of their starts."""
    whole: list[Segment] = []
    for each in segments:
        if whole and each.start <= whole[-1].end + _TOUCHING:
            whole[-1].end, whole[-1].score = max(whole[-1].end, each.end), max(whole[-1].score, each.score)
        else:
            whole.append(each.model_copy())
    return whole


def _rating(box: Json) -> tuple[bool, float]:
    """How well a box shows its thing: recognised in this very frame, large and sure."""
    return box["recognized"], box["score"] * box["width"] * box["height"]


def _area(box: Json) -> float:
    """Of its outline, unless the frame's edge cuts the box to less."""
    corners = box["polygon"]
    twice = sum(x * v - y * u for (x, y), (u, v) in zip(corners, corners[1:] + corners[:1], strict=True))
    return float(min(abs(twice) / 2, box["width"] * box["height"]))


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _opened(fields: Json, last: str) -> str:
    """An object up to the bracket that opens its last field, a list."""
    return f'{_json(fields)[:-1]},"{last}":['


def _listed(items: Iterable[str]) -> Iterator[str]:
    return ("," * bool(at) + item for at, item in enumerate(items))
