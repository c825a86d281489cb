"""A video as something to learn from: its sure finds, and the hard views along their tracks."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from insignia.models import Recognition
from insignia.models.scans import clock
from insignia.video import frames
from insignia.video.frames import Frame
from worker import pipeline
from worker.features.base import Floats
from worker.scans import pictures
from worker.scans.tracking.detections import Detection
from worker.self_training import crops
from worker.self_training.crops import Crop
from worker.self_training.finding import REQUEST, Find, Finder, Seen
from worker.self_training.parameters import PARAMETERS as P

_TRACKED = REQUEST.model_copy(update={"threshold": 0.5})


@dataclass(frozen=True)
class Video:
    """A position is a time in seconds."""

    path: Path
    digest: str
    filename: str

    def look(self, finder: Finder, start: float, cores: int) -> Generator[Seen, None, None]:
        keys: dict[float, tuple[Frame, list[Find]]] = {}  # until the tracker has settled them

        def recognize(frame: Frame) -> Recognition:
            pixels = frame.rgb()
            answer = pipeline.recognize_picture(finder.snapshot, pixels, REQUEST, finder.options)
            finds = (finder.find(pixels, *each, *self._origin(frame)) for each in finder.sure(answer))
            keys[frame.time] = frame, list(filter(None, finds))
            return answer

        limits = finder.options.max_video_seconds, finder.options.max_video_pixels
        tracks, count = _Tracks(finder), 0
        with (
            self.path.open("rb") as file,
            frames.opened(file, *limits, min(cores, 8)) as video,
            closing(pictures.key_frames(video.frames(start), recognize, cores)) as answers,
        ):
            for tracked in pictures.followed(answers, _TRACKED):
                if tracked.time in keys:
                    frame, finds = keys.pop(tracked.time)
                    finds += tracks.hard_views(frame, tracked.detections, finds, self._origin(frame))
                    count += 1
                    length = video.container.declared
                    share = min(frame.end / length, 1) if length else video.container.progress
                    yield Seen(frame.end, share, count % P.batch_size == 0, finds)

    def _origin(self, frame: Frame) -> tuple[str, str]:
        return f"{self.digest} {frame.time:.3f}", f"{self.filename[-200:]} at {clock(frame.time)}"


class _Tracks:
    """A track is sure once a find lies on it. Its views from before that wait for it."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._anchors: dict[int | None, Find] = {}
        self._waiting: dict[int | None, list[tuple[Crop, tuple[str, str]]]] = {}

    def hard_views(
        self, frame: Frame, detections: list[Detection], finds: list[Find], origin: tuple[str, str]
    ) -> list[Find]:
        """Those that this key frame shows to be sure, of itself and of earlier ones."""
        going = {each.track for each in detections}
        self._anchors = {track: find for track, find in self._anchors.items() if track in going}
        self._waiting = {track: self._waiting.get(track, [])[-P.max_per_label :] for track in going}
        pixels, views = frame.rgb() if detections else None, []
        for each in detections:
            assert pixels is not None and each.outline is not None
            outline, label = each.outline.astype("float32"), self._finder.snapshot.label_id(each.label)
            if anchor := _on(outline, label, finds):
                self._anchors[each.track] = anchor
            elif crop := crops.cut(pixels, outline, each.mirrored):
                self._waiting[each.track].append((crop, origin))
            if anchor := self._anchors.get(each.track):
                for crop, (photo, filename) in self._waiting.pop(each.track):
                    views.append(
                        self._finder.along_track(replace(anchor, photo=photo, filename=filename), crop)
                    )
        return list(filter(None, views))


def _on(outline: Floats, label: int | None, finds: list[Find]) -> Find | None:
    own = (find for find in finds if find.label == label)
    return next((find for find in own if crops.overlap(find.crop.place, outline) > 0.5), None)
