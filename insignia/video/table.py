"""A video's segments as the rows of a CSV."""

from insignia.models import Segment
from insignia.outputs import inert

COLUMNS = ("label", "start", "end", "seconds", "score")


def row(label: str, segment: Segment) -> tuple[object, ...]:
    return inert(label), segment.start, segment.end, round(segment.end - segment.start, 3), segment.score
