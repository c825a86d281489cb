"""Recognitions of key frames -> what each frame shows.

What a key frame shows is followed forwards and backwards. A frame is settled only some seconds later, when
later key frames have had their say about each thing in it.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from insignia.models import LabelResult
from worker.features.base import Floats
from worker.media import Rectangle
from worker.scans.tracking import outlines
from worker.scans.tracking.detections import Detection, TrackedFrame
from worker.scans.tracking.follower import Follower
from worker.scans.tracking.pyramids import Pyramid
from worker.scans.tracking.sampling import Window

_HINDSIGHT_SECONDS = 5.0
_HINDSIGHT_BYTES, _HINDSIGHT_FRAMES = 256 * 2**20, 600  # Half the bytes above HD, where all else takes more.
_COVER_SECONDS = 0.8  # that a thing may be hidden, and still be one track
_COVER_SHARE = 2 / 3  # of the time that it is seen before or after. Hidden for longer, it was not there.
_FLASH_SECONDS = 0.13  # that it may always be hidden
_FOLLOWED, _REGAINED = 0.5, 0.7  # likeness to go on, and to be taken up again
_FALL = 0.35  # of likeness from one frame to the next: the thing is gone, and its ground is left
_SAME, _RIVALS = 0.3, 0.5  # overlaps of one copy's outlines, and of two labels that claim one place
_NEAR = 1.5  # sizes that a thing may move while hidden
_LOOKS = 2.5  # looks at one thing share their errors: however many, they count as these
_FAINTEST = 5  # times lower odds than the threshold's, at which a thing is worth following
_PATIENCE = 3  # looks that a faint thing gets


def odds(score: float) -> float:
    return score / max(1 - score, 1e-6)


def faintest(threshold: float) -> float:
    """The score down to which key frames must be answered."""
    return odds(threshold) / (odds(threshold) + _FAINTEST)


@dataclass(frozen=True)
class _Spot:
    outline: Floats
    likeness: float  # 0 where it is only bridged
    recognized: bool = False


@dataclass(eq=False)
class _Track:
    """`spots` are by frame number, without gaps. `odds` is the sum over its `looks`."""

    id: int
    label: str
    follower: Follower
    mirrored: bool
    spots: dict[int, _Spot]
    last: int  # the newest frame in which it was seen
    last_time: float
    anchor: int  # the newest in which it was recognised
    odds: float = 0
    looks: int = 0
    misses: int = 0  # in a row
    shown: bool = False
    seen_seconds: float = 0  # of its settled frames, since it was last absent
    gap: tuple[int, bool] = (
        0,
        False,
    )  # the frame that ends its latest gap, and whether it was absent in that
    companions: set[int] = field(default_factory=set)  # recognised in the same place at once

    @property
    def score(self) -> float:
        together = self.odds / max(self.looks / _LOOKS, 1)
        return together / (1 + together)

    def bridge(self, first: int, last: int) -> None:
        """Fill the frames between two spots."""
        start = self.spots[first].outline
        end = outlines.ordered_like(self.spots[last].outline, start)
        for at in range(first + 1, last):
            self.spots[at] = _Spot(start + (end - start) * ((at - first) / (last - first)), 0)


class Tracker:
    def __init__(self, threshold: float, region: Rectangle | None = None) -> None:
        self._threshold = threshold
        self._region = outlines.rectangle(*region) if region else None
        self._pyramids: deque[Pyramid] = deque()
        self._first = 0  # the number of the oldest pyramid
        self._looked: deque[int] = deque(maxlen=_HINDSIGHT_FRAMES)
        self._after_cut = False
        self._tracks: list[_Track] = []
        self._ids = itertools.count()

    def feed(self, window: Window, labels: list[LabelResult]) -> Iterator[TrackedFrame]:
        """Takes a window with its key frame's answer, and gives the frames that are settled by now."""
        if window.after_cut:
            yield from self.finish()
            self._after_cut = True
        for at, pyramid in enumerate(window.pyramids):
            self._pyramids.append(pyramid)
            for track in self._tracks:
                self._advance(track, pyramid)
            if at == window.key:
                self._look(labels, window.frame is not None, window.frame.focus if window.frame else None)
        mean = sum(each.bytes for each in window.pyramids) // len(window.pyramids)
        room = min(_HINDSIGHT_FRAMES, (_HINDSIGHT_BYTES >> window.pyramids[window.key].skipped) // mean)
        while (
            len(self._pyramids) > room or self._pyramids[-1].time > self._pyramids[0].end + _HINDSIGHT_SECONDS
        ):
            yield self._settle()

    def finish(self) -> Iterator[TrackedFrame]:
        """The end of a shot."""
        while self._pyramids:
            yield self._settle()

    @property
    def _now(self) -> int:
        return self._first + len(self._pyramids) - 1

    def _pyramid(self, number: int) -> Pyramid:
        return self._pyramids[number - self._first]

    def _advance(self, track: _Track, pyramid: Pyramid) -> None:
        if pyramid.time > track.last_time + _COVER_SECONDS:
            return
        unbroken = track.last == self._now - 1 and track.misses < 2
        if found := track.follower.step(pyramid, _needed(track.spots[track.last] if unbroken else None)):
            track.spots[self._now] = _Spot(*found)
            track.bridge(track.last, self._now)
            track.last, track.last_time = self._now, pyramid.end

    def _look(self, labels: list[LabelResult], is_news: bool, focus: Rectangle | None) -> None:
        """Join a key frame's answer to the tracks. One that only repeats the last adds no evidence.

        Nor does a look at only a `focus` speak against what it did not find.
        """
        now, pyramid, floor = self._now, self._pyramids[-1], faintest(self._threshold)
        boxes = [(label.label, box) for label in labels for box in label.boxes if box.score >= floor]
        seen: dict[_Track, float] = {}
        for label, box in sorted(boxes, key=lambda each: -each[1].score):
            outline = outlines.of_box(box)
            if outlines.area(outline) < 1:
                continue
            track = self._track_at(label, now, outline)
            if track in seen:
                continue
            if track:
                self._anchor(track, outline)
            else:
                spots = {now: _Spot(outline, 1, True)}
                new = _Track(
                    next(self._ids),
                    label,
                    Follower(pyramid, outline),
                    box.mirrored,
                    spots,
                    now,
                    pyramid.end,
                    now,
                )
                track = self._trace_back(new)
            seen[track] = box.score
        for track in self._tracks:
            if now in track.spots and (track in seen or not focus) and (is_news or not track.looks):
                track.looks += 1
                track.odds += odds(seen.get(track, 0))
                track.misses = 0 if track in seen else track.misses + 1
        if is_news and not focus:
            self._looked.append(now)
        sure = [track for track, score in seen.items() if score >= self._threshold]
        for one, other in itertools.permutations(sure, 2):
            if one.label != other.label and _contest(one.spots[now], other.spots[now]):
                one.companions.add(other.id)
        self._tracks = [t for t in self._tracks if t.misses < _PATIENCE or t.shown or t.score >= floor]

    def _track_at(self, label: str, number: int, outline: Floats) -> _Track | None:
        there = [track for track in self._tracks if track.label == label and number in track.spots]
        overlaps = {track: outlines.overlap(track.spots[number].outline, outline) for track in there}
        best = max(there, key=overlaps.__getitem__, default=None)
        return best if best and overlaps[best] >= _SAME else None

    def _anchor(self, track: _Track, outline: Floats) -> None:
        """Go on from the recognised outline. The correction is spread back, so that nothing jumps."""
        now, followed = self._now, track.spots[self._now].outline
        outline = outlines.ordered_like(outline, followed)
        since = max(track.anchor, self._first - 1)
        for at in range(since + 1, now):
            spot = track.spots[at]
            part = (at - since) / (now - since)
            track.spots[at] = replace(spot, outline=spot.outline + (outline - followed) * part)
        follower = Follower(self._pyramids[-1], outline)
        follower.moving_like(track.follower)
        track.follower, track.anchor, track.spots[now] = follower, now, _Spot(outline, 1, True)

    def _trace_back(self, new: _Track) -> _Track:
        """Follow a new thing back to where it appeared, or to a track that had lost it."""
        first = self._now
        follower = Follower(self._pyramids[-1], new.spots[first].outline)
        for at in range(first - 1, self._first - 1, -1):
            if self._pyramid(at).end < self._pyramid(first).time - _COVER_SECONDS:
                break
            unbroken = at == first - 1 and new.looks < 2
            if not (
                found := follower.step(self._pyramid(at), _needed(new.spots[first] if unbroken else None))
            ):
                continue
            if old := self._track_at(new.label, at, found[0]):
                if old.anchor > at:  # it is another copy, which went its own way
                    break
                return self._join(old, at, new, first)
            new.spots[at] = _Spot(*found)
            new.bridge(at, first)
            new.looks += sum(at <= looked < first for looked in self._looked)
            first = at
        start, time = new.spots[first].outline, self._pyramid(first).time
        lost = {
            old: outlines.distance(old.spots[old.last].outline, start)
            for old in self._tracks
            if old.label == new.label and old.last < first and time <= old.last_time + _COVER_SECONDS
        }
        if lost and lost[nearest := min(lost, key=lost.__getitem__)] <= _NEAR:
            return self._join(nearest, nearest.last, new, first)
        self._tracks.append(new)
        return new

    def _join(self, old: _Track, last: int, new: _Track, first: int) -> _Track:
        old.spots = {at: spot for at, spot in old.spots.items() if at <= last} | new.spots
        old.bridge(last, first)
        old.follower, old.last, old.last_time, old.anchor = new.follower, new.last, new.last_time, new.anchor
        return old

    def _settle(self) -> TrackedFrame:
        number, pyramid = self._first, self._pyramids.popleft()
        self._first += 1
        here = {track: track.spots[number] for track in self._tracks if number in track.spots}
        for track in here:
            # Once shown, it takes more to drop it, so that a track near the threshold does not flicker.
            track.shown = odds(track.score) * (2 if track.shown else 1) >= odds(self._threshold)
        kept: list[_Track] = []
        present = [track for track in here if not self._is_absent(track, number, pyramid)]
        for track in sorted(present, key=lambda each: -_claim(each, here[each])):
            rivals = (other for other in kept if other.id not in track.companions)
            if (
                track.shown
                and self._is_wanted(here[track])
                and not any(_contest(here[track], here[other]) for other in rivals)
            ):
                kept.append(track)
        things = [
            Detection(
                t.label, max(t.score, self._threshold), t.id, here[t].outline, t.mirrored, here[t].recognized
            )
            for t in kept
        ]
        for track in here:
            del track.spots[number]
        self._tracks = [track for track in self._tracks if track.spots]
        tracked = TrackedFrame(pyramid.time, pyramid.end, self._after_cut, things)
        self._after_cut = False
        return tracked

    def _is_absent(self, track: _Track, number: int, pyramid: Pyramid) -> bool:
        """A gap between two brief showings is no cover, and must not count as time on screen."""
        if track.spots[number].likeness:
            track.seen_seconds += pyramid.end - pyramid.time
            return False
        if number >= track.gap[0]:
            back = next(at for at in itertools.count(number) if track.spots[at].likeness)
            gone = next(
                at for at in itertools.count(back) if at not in track.spots or not track.spots[at].likeness
            )
            seen = max(track.seen_seconds, self._pyramid(gone - 1).end - self._pyramid(back).time)
            is_absent = self._pyramid(back).time - pyramid.time > max(_COVER_SHARE * seen, _FLASH_SECONDS)
            track.gap, track.seen_seconds = (back, is_absent), 0 if is_absent else track.seen_seconds
        return track.gap[1]

    def _is_wanted(self, spot: _Spot) -> bool:
        """A thing may be followed out of the request's region."""
        if self._region is None or spot.recognized:
            return True
        return (
            outlines.common(spot.outline, self._region)
            >= min(map(outlines.area, (spot.outline, self._region))) / 2
        )


def _needed(previous: _Spot | None) -> float:
    """The likeness that the next frame must have. It is more where the track is in doubt."""
    return max(_FOLLOWED, previous.likeness - _FALL) if previous else _REGAINED


def _contest(one: _Spot, other: _Spot) -> bool:
    return outlines.overlap(one.outline, other.outline) >= _RIVALS


def _claim(track: _Track, spot: _Spot) -> float:
    """The surer track has a place, unless the frame looks much more like the other: boards change."""
    return min(math.log(odds(track.score) + 1e-9), 6) + 10 * min(spot.likeness or _FOLLOWED, 0.9)
