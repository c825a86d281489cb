"""A video's scan as one HTML page, which needs no other file: totals, a timeline and the best frames."""

import base64
import io
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from insignia import drawing
from insignia.errors import UnsupportedMedia
from insignia.models.scans import TimedBox, Timeline, VideoScan, clock
from insignia.video import frames
from insignia.video.drawing import at, colour

_PICTURED_LABELS, _PICTURES, _PICTURE_SIDE = 50, 3, 800
_LANE = 1000  # units across the timeline
_MOST_CUTS = 150  # more would be a grey wash
_MOST_LISTED = 12  # of a label's segments
_TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)


@dataclass
class _Label:
    timeline: Timeline
    colour: str
    bars: list[tuple[float, float]]
    largest: float | None
    pictures: list[tuple[float, str]] = field(default_factory=list)

    @property
    def longest(self) -> float:
        return max(each.end - each.start for each in self.timeline.segments)


def render(source: Path, scan: VideoScan) -> str:
    duration = max(scan.duration, 1e-3)
    labels = [
        _Label(each, _css(colour(rank)), _bars(each, duration), _largest(each, scan))
        for rank, each in enumerate(scan.labels)
    ]
    with suppress(UnsupportedMedia):  # a recording has no frames
        _add_pictures(source, labels[:_PICTURED_LABELS])
    step = next((step for step in _TICKS if duration / step <= 8), duration)
    environment = Environment(loader=PackageLoader("insignia"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"clock": clock, "span": _span, "percent": _percent}
    return environment.get_template("video_report.html").render(
        name=source.name.encode(errors="replace").decode(),
        scan=scan,
        duration=duration,
        labels=labels,
        any_seconds=_union(scan),
        sized=any(each.share is not None for each in scan.labels),
        ticks=[step * count for count in range(int(0.97 * duration / step) + 1)],
        cuts=[_LANE * cut / duration for cut in scan.cuts] if len(scan.cuts) <= _MOST_CUTS else [],
        pictured=_PICTURED_LABELS,
        listed=_MOST_LISTED,
    )


def _css(light: drawing.Colour) -> str:
    """The outline's colour, dark enough for white paper."""
    return "#" + bytes(round(0.72 * part) for part in light).hex()


def _span(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 59.95 else clock(seconds)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}"


def _union(scan: VideoScan) -> float:
    """The seconds in which any label is there."""
    total = reached = 0.0
    for start, end in sorted((each.start, each.end) for label in scan.labels for each in label.segments):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total


def _bars(label: Timeline, duration: float) -> list[tuple[float, float]]:
    """Each bar's left and right. One is never too thin to see, and those that would touch are one."""
    bars: list[tuple[float, float]] = []
    for segment in label.segments:
        left, right = (_LANE * time / duration for time in (segment.start, segment.end))
        right = max(right, left + 1.5)
        bars.append((bars.pop()[0] if bars and left <= bars[-1][1] else left, right))
    return bars


def _largest(label: Timeline, scan: VideoScan) -> float | None:
    """The greatest part of a frame that its copies cover together."""
    if not (label.tracks and scan.width and scan.height):
        return None
    areas: dict[float, float] = defaultdict(float)
    for box in (box for track in label.tracks for box in track.boxes):
        areas[box.time] += _area(box)
    return min(max(areas.values()) / (scan.width * scan.height), 1)


def _area(box: TimedBox) -> float:
    """Of its outline, unless the frame's edge cuts the box to less."""
    corners = box.polygon or []
    twice = sum(x * v - y * u for (x, y), (u, v) in zip(corners, corners[1:] + corners[:1], strict=True))
    return min(abs(twice) / 2, box.width * box.height)


def _best_times(label: Timeline) -> list[float]:
    """Where it is recognised largest and surest, and far enough apart not to be the same picture."""
    rated = [
        (box.score * box.width * box.height, box.time)
        for track in label.tracks
        for box in track.boxes
        if box.recognized
    ] or [(each.score * (each.end - each.start), (each.start + each.end) / 2) for each in label.segments]
    times: list[float] = []
    for _, time in sorted(rated, reverse=True):
        if len(times) < _PICTURES and all(abs(time - other) >= label.seconds / 6 for other in times):
            times.append(time)
    return times


def _add_pictures(source: Path, labels: list[_Label]) -> None:
    wanted: dict[float, list[int]] = defaultdict(list)
    for rank, label in enumerate(labels):
        for time in _best_times(label.timeline):
            wanted[time + 1e-3].append(rank)  # times are rounded down, into the frame before
    if not wanted:
        return
    with source.open("rb") as file, frames.opened(file) as video:
        for time, frame in video.frames_at(wanted):
            plain = Image.fromarray(frame.rgb())
            plain.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
            for rank in wanted[time]:
                image, encoded = plain.copy(), io.BytesIO()
                if (found := at(labels[rank].timeline, frame.time)) and found.boxes:
                    drawing.annotate(image, [found], image.width / frame.size[0], [colour(rank)])
                image.save(encoded, "JPEG", quality=82)
                url = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
                labels[rank].pictures.append((frame.time, url))
