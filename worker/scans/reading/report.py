"""One or more scans as an HTML page that needs no other file: totals, how they were made, and evidence."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from insignia.drawing import COLOURS
from insignia.models import Box, Segment
from insignia.models.scans import LabelTotal, clock
from worker.scans.reading.files import StoredFiles
from worker.scans.reading.videos import StoredVideo, united

_PICTURED_LABELS, _PICTURES = 50, 3
_LANE = 1000  # units across a timeline
_MOST_CUTS = 150  # More would be a grey wash.
_MOST_LISTED = 500  # of a scan's files, and of its edits
_TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)

Scan = StoredVideo | StoredFiles


@dataclass
class _Picture:
    """One that a scan has kept, with the boxes of one label. Of one `stretch`, a report shows few."""

    scan: Scan
    number: int
    caption: str
    size: tuple[int, int]
    boxes: list[Box]
    stretch: object

    @property
    def rating(self) -> float:
        return max(
            (b.score * b.width * b.height / (self.size[0] * self.size[1]) for b in self.boxes), default=0
        )


@dataclass
class _Label:
    """A label's totals over all the scans."""

    name: str
    external_id: str | None
    colour: str = ""
    seconds: float = 0
    appearances: int = 0
    longest: float = 0
    covered: float = 0  # the part of the frame, times seconds
    largest: float = 0
    files: int = 0
    boxes: int = 0
    pictures: list[_Picture] = field(default_factory=list)

    def best_pictures(self) -> list[_Picture]:
        """The best of each appearance come first."""
        taken = Counter[object]()

        def turn(picture: _Picture) -> int:
            taken[picture.scan, picture.stretch] += 1
            return taken[picture.scan, picture.stretch]

        return sorted(sorted(self.pictures, key=lambda each: -each.rating), key=turn)[:_PICTURES]


@dataclass
class _Section:
    """What the report says of one scan."""

    scan: Scan
    lanes: list[tuple[_Label, float, list[Segment]]] = field(default_factory=list)
    any_seconds: float = 0
    cuts: list[float] = field(default_factory=list)
    files: list[tuple[str, str | None, list[tuple[_Label, int]]]] = field(default_factory=list)
    with_labels: int = 0


class _Labels(dict[str, _Label]):
    """A label that was renamed between two scans is known by its external id, and has its newest name."""

    def __init__(self, scans: Sequence[Scan]) -> None:
        by_date = sorted(scans, key=lambda scan: scan.job.created_at)
        self._names = {
            x.external_id: x.label for scan in by_date for x in scan.totals.labels if x.external_id
        }

    def of(self, found: LabelTotal) -> _Label:
        name = self._names.get(found.external_id or "", found.label)
        label = self.setdefault(name, _Label(name, None))
        label.external_id = label.external_id or found.external_id
        return label


def render(scans: Sequence[Scan], title: str | None = None) -> str:
    labels = _Labels(scans)
    sections = [_video(s, labels) if isinstance(s, StoredVideo) else _files(s, labels) for s in scans]
    ranked = sorted(labels.values(), key=lambda each: (-each.seconds, -each.files, -each.boxes, each.name))
    for label, light in zip(ranked, cycle(COLOURS)):
        label.colour = "#" + bytes(round(0.72 * part) for part in light).hex()  # dark enough for white paper
    videos = [scan.totals for scan in scans if isinstance(scan, StoredVideo)]
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "clock": clock,
        "span": _span,
        "percent": _percent,
        "bars": _bars,
        "ticks": _ticks,
    }
    environment.filters |= {"number": "{:,}".format, "date": _date, "points": _points}
    return environment.get_template("report.html").render(
        title=title or (scans[0].name if len(scans) == 1 else f"{len(scans)} scans"),
        now=datetime.now(UTC),
        sections=sections,
        labels=ranked,
        cautions=_cautions(scans),
        duration=sum(max(each.duration, 1e-3) for each in videos),
        heard=bool(videos) and not any(each.width for each in videos),
        files=sum(scan.totals.files for scan in scans if isinstance(scan, StoredFiles)),
        edited=sum(scan.totals.edited for scan in scans),
        pictured=_PICTURED_LABELS,
        listed=_MOST_LISTED,
        most_cuts=_MOST_CUTS,
    )


def _video(scan: StoredVideo, labels: _Labels) -> _Section:
    section, pictured = _Section(scan, cuts=list(scan.cuts())), scan.pictured()
    size = scan.totals.width or 1, scan.totals.height or 1
    for total in scan.totals.labels:
        label, segments = labels.of(total), list(scan.segments(total.label))
        section.lanes.append((label, total.seconds, segments))
        label.seconds += total.seconds
        label.appearances += len(segments)
        label.longest = max(label.longest, *(each.end - each.start for each in segments))
        label.covered += (total.share or 0) * total.seconds
        shares, shown = defaultdict[float, float](float), dict[int, _Picture]()
        for head, parts in scan.stretches(total.label):
            seen: list[tuple[int, list[Box]]] = []
            for box, _, share in scan.shares(head, parts):
                shares[box["time"]] += share
                if (number := round(1000 * box["time"])) in pictured:
                    seen.append((number, [Box.model_validate(box)]))
            if total.share is None:
                seen = [(number, []) for number in pictured if head["start"] <= number / 1000 < head["end"]]
            for number, boxes in seen:
                picture = _Picture(scan, number, clock(number / 1000, 1), size, [], head["id"])
                shown.setdefault(number, picture).boxes += boxes
        label.largest = min(max(label.largest, total.share or 0, *shares.values()), 1)
        label.pictures += shown.values()
    every = sorted((each for *_, segments in section.lanes for each in segments), key=lambda each: each.start)
    section.any_seconds = sum(each.end - each.start for each in united(every))
    return section


def _files(scan: StoredFiles, labels: _Labels) -> _Section:
    section, pictured = _Section(scan), scan.pictured()
    named = {total.label: labels.of(total) for total in scan.totals.labels}
    for total in scan.totals.labels:
        named[total.label].files += total.files
        named[total.label].boxes += total.boxes
    for file in scan.files():
        section.with_labels += bool(file.labels)
        if len(section.files) < _MOST_LISTED:
            counts = [(named[each.label], len(each.boxes)) for each in file.labels]
            section.files.append((file.path, file.error, counts))
        for each in file.labels if file.number in pictured else ():
            size = file.width or 1, file.height or 1
            named[each.label].pictures.append(
                _Picture(scan, file.number, file.path, size, each.boxes, file.number)
            )
    return section


def _cautions(scans: Sequence[Scan]) -> list[str]:
    """What makes a sum of scans say less than it seems to."""
    records = [scan.totals.record for scan in scans if scan.totals.record]
    settings = {
        (each.collection, each.version, each.method, each.options.model_dump_json()) for each in records
    }
    same = Counter(each.sha256 for each in records)
    twice = sorted({each.filename or "A file" for each in records if same[each.sha256] > 1})
    cautions = [f"The same file is counted more than once: {', '.join(twice)}."] * bool(twice)
    return cautions + [
        "The scans differ in their collection, its state or their options. See each one below."
    ] * (len(settings) > 1)


def _span(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 59.95 else clock(seconds)


def _percent(share: float) -> str:
    return (
        f"{share:.0%}" if share >= 0.1 or not share else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}"
    )


def _date(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _points(box: Box) -> str:
    right, bottom = box.x + box.width, box.y + box.height
    corners = box.polygon or [(box.x, box.y), (right, box.y), (right, bottom), (box.x, bottom)]
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in corners)


def _ticks(duration: float) -> list[float]:
    step = next((step for step in _TICKS if duration / step <= 8), duration)
    return [step * count for count in range(int(0.97 * duration / step) + 1)]


def _bars(segments: list[Segment], duration: float) -> list[tuple[float, float]]:
    """Each bar's left and right. One is never too thin to see, and those that would touch are one."""
    bars: list[tuple[float, float]] = []
    for segment in segments:
        left, right = (_LANE * time / duration for time in (segment.start, segment.end))
        right = max(right, left + 1.5)
        bars.append((bars.pop()[0] if bars and left <= bars[-1][1] else left, right))
    return bars
