"""What each frame shows -> each label's tracks, segments and totals.

Only what is still open is held, as JSON, and is the job's checkpoint. The rest leaves as rows to store.
"""

from typing import Any

from pydantic import BaseModel, Field

from insignia.models import LabelResult, Segment, Truncation
from insignia.models.scans import LabelInVideo
from worker.features.base import Floats
from worker.scans import rows
from worker.scans.evidence import Evidence
from worker.scans.tracking import outlines
from worker.scans.tracking.detections import Detection, TrackedFrame

_BOXES_A_ROW = 500
_TOUCHING = 1e-3  # seconds
_SAME = 0.3  # the overlap by which a resumed scan knows a track again


class _Stretch(Segment):
    number: int

    def head(self) -> dict[str, float]:
        return {"start": _rounded(self.start), "end": _rounded(self.end), "score": self.score}


class _OpenTrack(_Stretch):
    label: str
    parts: int = 0
    last: list[tuple[float, float]] = Field(default_factory=list)


class _Tally(BaseModel):
    number: int
    external_id: str | None = None
    metadata: dict[str, Any] = {}
    score: float = 0
    seconds: float = 0
    covered: float | None = None  # the part of the frame, times seconds
    segment: _Stretch | None = None


class State(BaseModel):
    """All before `done` seconds is entered."""

    done: float = 0
    stretches: int = 0
    tallies: dict[str, _Tally] = {}
    tracks: list[_OpenTrack] = []
    truncated: list[Truncation] = []
    evidence: Evidence = Evidence()


class Aggregator:
    def __init__(self, state: State) -> None:
        self.state = state
        self._known: dict[str, dict[str, Any]] = {}  # the ids and metadata of labels that may yet be entered
        self._rows: dict[str, Any] = {}
        self._open: dict[int, _OpenTrack] = {}  # by the tracker's ids, which a restart does not keep
        self._boxes: dict[int, list[dict[str, Any]]] = {}  # not yet in a row, by their track's number

    def enter(self, tracked: TrackedFrame, size: tuple[int, int]) -> None:
        """The next frame."""
        if tracked.after_cut:
            self._rows[rows.key(rows.CUTS, self._number())] = _rounded(tracked.time)
            self._close_tracks({})
        frame = outlines.rectangle(0, 0, *size)
        covered: dict[str, float] = {}
        going_on: dict[int, _OpenTrack] = {}
        for thing in tracked.detections:
            self.extend(thing.label, tracked.time, tracked.end, thing.score)
            if thing.track is not None and thing.outline is not None:
                covered[thing.label] = covered.get(thing.label, 0) + outlines.common(thing.outline, frame)
                track = self._open.get(thing.track) or self._adopt(thing.label, thing.outline, going_on)
                track = going_on[thing.track] = track or self._start(thing.label, tracked.time)
                track.end, track.score = tracked.end, max(track.score, thing.score)
                box = _box(tracked.time, thing, thing.outline, size)
                track.last = box["polygon"]
                self._boxes.setdefault(track.number, []).append(box)
                if len(self._boxes[track.number]) >= _BOXES_A_ROW:
                    self._store_boxes(track)
        for label, pixels in covered.items():
            tally, share = self.state.tallies[label], min(pixels / (size[0] * size[1]), 1)
            tally.covered = (tally.covered or 0) + share * (tracked.end - tracked.time)
        self._close_tracks(going_on)
        self.state.done = tracked.end

    def extend(self, label: str, start: float, end: float, score: float, pause: float = _TOUCHING) -> None:
        """The label is there for this time. A `pause` since its last does not end its segment."""
        tallies = self.state.tallies
        if label not in tallies:
            tallies[label] = _Tally(number=len(tallies) + 1, **self._known.get(label, {}))
        tally = tallies[label]
        if tally.segment and start > tally.segment.end + pause:
            self._close_segment(tally)
        if not tally.segment:
            tally.segment = _Stretch(number=self._number(), start=start, end=start, score=0)
        segment = tally.segment
        tally.seconds += max(end - segment.end, 0)
        segment.end, segment.score = max(segment.end, end), max(segment.score, score)
        tally.score = max(tally.score, score)

    def keep(self, pictures: dict[str, Any]) -> None:
        self._rows |= pictures

    def note(self, labels: list[LabelResult], truncated: list[Truncation]) -> None:
        """What an answer says besides where things are."""
        self._known |= {each.label: each.model_dump(include={"external_id", "metadata"}) for each in labels}
        self.state.truncated = sorted({*self.state.truncated, *truncated})

    def take_rows(self) -> dict[str, Any]:
        """To be stored together with `state`."""
        for track in self.state.tracks:
            self._store_boxes(track)
        taken, self._rows = self._rows, {}
        return taken

    def close(self) -> list[LabelInVideo]:
        """The end of the video."""
        self._close_tracks({})
        ranked = sorted(self.state.tallies.items(), key=lambda each: (-round(each[1].seconds, 3), each[0]))
        for _, tally in ranked:
            self._close_segment(tally)
        self._rows[rows.key(rows.ORDER, 0)] = [tally.number for _, tally in ranked]
        self.keep(self.state.evidence.index())
        return [
            LabelInVideo(
                label=label,
                score=tally.score,
                external_id=tally.external_id,
                metadata=tally.metadata,
                seconds=round(tally.seconds, 3),
                share=None if tally.covered is None else round(tally.covered / tally.seconds, 6),
            )
            for label, tally in ranked
        ]

    def _number(self) -> int:
        self.state.stretches += 1
        return self.state.stretches

    def _adopt(self, label: str, outline: Floats, taken: dict[int, _OpenTrack]) -> _OpenTrack | None:
        """The track that was open here when the scan was stopped."""
        for track in () if self._open else self.state.tracks:
            free = track.label == label and track not in taken.values()
            if free and outlines.overlap(outlines.of_points(track.last), outline) >= _SAME:
                return track
        return None

    def _start(self, label: str, time: float) -> _OpenTrack:
        return _OpenTrack(number=self._number(), label=label, start=time, end=time, score=0)

    def _close_tracks(self, going_on: dict[int, _OpenTrack]) -> None:
        numbers = {track.number for track in going_on.values()}
        for track in self.state.tracks:
            if track.number not in numbers:
                self._store_boxes(track)
                self._rows[self._key(track, 0)] = track.head()
        self._open, self.state.tracks = going_on, list(going_on.values())

    def _close_segment(self, tally: _Tally) -> None:
        if segment := tally.segment:
            self._rows[rows.key(rows.group(tally.number, rows.SEGMENTS), segment.number)] = segment.head()
            tally.segment = None

    def _store_boxes(self, track: _OpenTrack) -> None:
        if boxes := self._boxes.pop(track.number, None):
            track.parts += 1
            self._rows[self._key(track, track.parts)] = boxes

    def _key(self, track: _OpenTrack, part: int) -> str:
        return rows.key(rows.group(self.state.tallies[track.label].number, rows.TRACKS), track.number, part)


def millisecond(seconds: float) -> int:
    """Rounded down, so that a frame's own time lies within what starts with it."""
    return int(seconds * 1000 + 1e-6)


def _rounded(seconds: float) -> float:
    return millisecond(seconds) / 1000


def _box(time: float, thing: Detection, outline: Floats, size: tuple[int, int]) -> dict[str, Any]:
    """A TimedBox. The box ends at the frame's edge, and the polygon need not."""
    corners = [(round(x, 1), round(y, 1)) for x, y in outline.tolist()]
    (left, right), (top, bottom) = (
        [round(min(max(edge(values), 0), side)) for edge in (min, max)]
        for values, side in zip(zip(*corners, strict=True), size, strict=True)
    )
    place = {"x": left, "y": top, "width": right - left, "height": bottom - top, "polygon": corners}
    flags = {"mirrored": thing.mirrored, "recognized": thing.recognized}
    return {"time": _rounded(time), **place, "score": round(thing.score, 4), **flags}
