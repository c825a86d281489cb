"""What a scan answers. Times are seconds as a player counts them, and boxes are in the pixels it shows."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from insignia.models.common import Page
from insignia.models.recognition import Box, LabelResult, Segment, Truncation


class TimedBox(Box):
    """It holds from `time` until the next box, or the end of its track. Its score is the track's so far."""

    time: float
    recognized: bool = Field(default=False, description="Found in this very frame, and not only followed.")


class Track(Segment):
    """One copy of a thing within one shot."""

    boxes: list[TimedBox] = Field(description="One for each frame.")


class LabelTotal(BaseModel):
    label: str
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


class _Video(BaseModel):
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


class FileTotals(BaseModel):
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
