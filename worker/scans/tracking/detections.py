"""What a frame shows."""

from dataclasses import dataclass

from worker.features.base import Floats


@dataclass(frozen=True)
class Detection:
    """A label in a frame. Kinds have no track and no outline."""

    label: str
    score: float
    track: int | None = None
    outline: Floats | None = None
    mirrored: bool = False
    recognized: bool = False


@dataclass(frozen=True)
class TrackedFrame:
    time: float
    end: float
    after_cut: bool
    detections: list[Detection]
