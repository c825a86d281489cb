"""What a scan answers. Times are seconds as a player counts them, and boxes are in the pixels it shows."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from insignia.models.common import Input, LabelName, Page
from insignia.models.recognition import Box, LabelResult, RecognizeOptions, Segment, Truncation

ALL_LABELS = 10**6  # A scan's default `limit`.


class TimedBox(Box):
    """It holds from `time` until the next box, or the end of its track. Its score is the track's so far."""

    time: float
    recognized: bool = Field(default=False, description="Found in this very frame, and not only followed.")


class Track(Segment):
    """One copy of a thing within one shot."""

    id: str | None = Field(default=None, description="By which it is struck out or relabelled.")
    found_as: str | None = Field(default=None, description="The label that the scan gave it.")
    boxes: list[TimedBox] = Field(description="One for each frame.")


class Detection(BaseModel):
    """What can be struck out or relabelled: a track or a box, or else a segment or a whole file's label."""

    id: str
    label: str | None = Field(description="Null if it is struck out.")
    found_as: str = Field(description="The label that the scan gave it.")
    score: float
    file: int | None = Field(default=None, description="In a zip, its file's `number`.")
    path: str | None = None
    start: float | None = None
    end: float | None = None
    time: float | None = Field(default=None, description="Of the frame that shows a track best.")
    box: Box | None = Field(default=None, description="In its photo, or in that frame.")

    @property
    def segment(self) -> Segment | None:
        if self.start is None or self.end is None:
            return None
        return Segment(start=self.start, end=self.end, score=self.score)


class DetectionEdit(Input):
    label: LabelName | None = Field(description="What it really is. Null strikes it out.")


class ScanRecord(BaseModel):
    """How a scan was made."""

    date: datetime = Field(description="When it ended.")
    release: str = Field(description="Of Insignia.")
    collection: str
    version: int = Field(description="The collection's, which each change to it raises.")
    labels: int
    references: int = Field(description="That took part.")
    features: str
    network: bool
    method: str = Field(description="`vote`, or the encoding of the trained model that took part.")
    threshold: float
    options: RecognizeOptions
    filename: str | None = None
    bytes: int
    sha256: str
    start_crc32: int = Field(description="Of the file's first 2^20 bytes: a quick way to know it again.")

    @property
    def limited(self) -> bool:
        return self.options.limit < ALL_LABELS


class _Totals(BaseModel):
    record: ScanRecord | None = Field(default=None, description="Null if an older release made the scan.")
    edited: int = Field(default=0, description="How many detections are struck out or relabelled by hand.")


class LabelTotal(BaseModel):
    label: str
    external_id: str | None = Field(default=None, description="The label's own.")
    score: float = Field(description="Its best.")
    metadata: dict[str, Any] = Field(default={}, description="The label's own.")


class LabelInVideo(LabelTotal):
    seconds: float = Field(description="Time on screen, counted once however many copies show.")
    share: float | None = Field(
        default=None, description="The mean part of the frame that it covers meanwhile, if it has outlines."
    )


class LabelInFiles(LabelTotal):
    files: int = Field(description="How many show it.")
    boxes: int = Field(description="Its copies in all of them.")


class Timeline(LabelInVideo):
    segments: list[Segment] = []
    tracks: list[Track] = Field(default=[], description="None for kinds and for sounds.")


class _Video(_Totals):
    medium: Literal["video"] = "video"
    duration: float
    width: int | None = Field(default=None, description="Null if only the sound was judged.")
    height: int | None = None
    warnings: list[str] = Field(default=[], description="Such as that the file is cut short.")
    truncated: list[Truncation] = Field(default=[], description="What a limit left out of some frame.")


class VideoTotals(_Video):
    """The `result` of a video's job."""

    labels: list[LabelInVideo] = Field(description="Longest on screen first.")


class VideoScan(_Video):
    labels: list[Timeline] = Field(description="Longest on screen first.")
    cuts: list[float] = Field(default=[], description="When each shot but the first starts.")


class FileTotals(_Totals):
    """The `result` of a zip's job."""

    medium: Literal["files"] = "files"
    files: int = Field(default=0, description="How many were answered.")
    failed: int = Field(default=0, description="How many more have an `error`.")
    truncated: list[Truncation] = Field(
        default=[], description="What a limit left out of some file's answer."
    )
    labels: list[LabelInFiles] = Field(default=[], description="In most files first.")


class ScannedFile(BaseModel):
    """A file of a zip, with the fields of its recognition or else with `error`."""

    number: int = Field(default=0, description="Its place among the zip's files, from 0.")
    path: str
    error: str | None = None
    width: int | None = None
    height: int | None = None
    duration: float | None = None
    method: str | None = None
    labels: list[LabelResult] = []
    truncated: list[Truncation] = []


class ScannedFiles(Page[ScannedFile], FileTotals):
    """A page of files in the order of their paths, and the totals of the whole zip."""


def clock(seconds: float, decimals: int = 0) -> str:
    """As a player writes a time: 0:07, 12:30.5 or 1:02:03."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    tail = f"{rest:0{2 + decimals + bool(decimals)}.{decimals}f}"
    return f"{hours}:{minutes:02d}:{tail}" if hours else f"{minutes}:{tail}"
