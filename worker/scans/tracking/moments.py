"""What a frame shows."""

from dataclasses import dataclass

from worker.features.base import Floats


@dataclass(frozen=True)
class Appearance:
    """A label in a frame. Kinds have no track and no outline."""

    label: str
    score: float
    track: int | None = None
    outline: Floats | None = None
    mirrored: bool = False
    recognized: bool = False


@dataclass(frozen=True)
class Moment:
    time: float
    end: float
    after_cut: bool
    things: list[Appearance]
