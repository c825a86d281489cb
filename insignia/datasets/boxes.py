"""A list's boxes, held against the image that they are said to be in."""

import math

from insignia import images, media
from insignia.datasets.samples import Corners, Rectangle, Sample, skip
from insignia.errors import FILE_REFUSALS, Invalid
from insignia.images import vectors
from insignia.images.bounds import inside
from insignia.models import Annotation, LabelledBox, Skipped


def in_pixels(sample: Sample, data: bytes, max_pixels: int = images.MAX_PIXELS) -> Annotation:
    """With the boxes in the pixels of the file, `data`. They may be shares, or drawn on a resized copy."""
    as_drawn = sample.as_drawn and not sample.size and media.media_type(data) in vectors.NAMES
    if not (sample.annotation.boxes and (sample.size or sample.relative or as_drawn)):
        return sample.annotation
    width, height = images.size(data, max_pixels)
    zoom = vectors.SIDE / max(width, height)
    listed_width, listed_height = sample.size or (
        (1, 1) if sample.relative else (width * zoom, height * zoom)
    )
    across, down = width / listed_width, height / listed_height
    # Resizing rounds each side to a whole pixel.
    if not sample.relative and abs(across - down) > 1.5 * max(across, down, 1) / min(
        listed_width, listed_height
    ):
        raise Invalid(
            f"Its boxes were drawn on an image of {listed_width:g} x {listed_height:g} pixels, and the file, "
            f"upright, has {width:g} x {height:g}. Use the very file that was labelled, turned as it was."
        )
    boxes = [_scaled(box, across, down) for box in sample.annotation.boxes]
    return sample.annotation.model_copy(update={"boxes": boxes})


def teachable(sample: Sample, data: bytes, max_pixels: int) -> tuple[Annotation | None, list[Skipped]]:
    """`in_pixels`, less the boxes that would be refused, so that a bad row costs only itself."""
    said = in_pixels(sample, data, max_pixels)
    if not said.boxes:
        return said, []
    try:
        size = images.size(data, max_pixels)
    except FILE_REFUSALS:  # teaching says why, unless it is a sound
        return said, []
    good, bad = [], []
    lines = sample.box_lines or [sample.line] * len(said.boxes)
    for box, line in zip(said.boxes, lines, strict=True):
        try:
            inside(box, *size)
            good.append(box)
        except Invalid as refusal:
            bad.append(skip(sample.path, refusal.detail, line))
    if not (good or said.labels):
        return None, bad
    return said.model_copy(update={"boxes": good}), bad


def turned(
    box: Rectangle, degrees: float, pivot: tuple[float, float] = (0.5, 0.5)
) -> tuple[Rectangle, Corners | None]:
    """The box around one that is turned clockwise, and its corners if it is left at a slant.

    `pivot` is in shares of the box.
    """
    if not degrees % 360:
        return box, None
    x, y, width, height = box
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = x + pivot[0] * width, y + pivot[1] * height
    arms = [((u - pivot[0]) * width, (v - pivot[1]) * height) for u, v in ((0, 0), (1, 0), (1, 1), (0, 1))]
    corners = [(round(x + cos * u - sin * v, 3), round(y + sin * u + cos * v, 3)) for u, v in arms]
    return around(corners), corners if degrees % 90 else None


def quadrilateral(points: Corners) -> Corners | None:
    """Four corners, clockwise, if they are convex and say more than the box around them."""
    if len(points) != 4 or all(len(set(values)) <= 2 for values in zip(*points, strict=True)):
        return None
    sides = [(points[at - 3][0] - x, points[at - 3][1] - y) for at, (x, y) in enumerate(points)]
    turns = [sides[at - 1][0] * down - sides[at - 1][1] * across for at, (across, down) in enumerate(sides)]
    return points if min(turns) > 0 else [points[0], *points[:0:-1]] if max(turns) < 0 else None


def around(points: Corners) -> Rectangle:
    across, down = zip(*points, strict=True)
    return min(across), min(down), max(across) - min(across), max(down) - min(down)


def pairs(numbers: list[float]) -> Corners:
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError("an outline is a list of x and y, for two points or more")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _scaled(box: LabelledBox, across: float, down: float) -> LabelledBox:
    if across == down == 1:
        return box
    sides = {"x": box.x * across, "y": box.y * down, "width": box.width * across, "height": box.height * down}
    polygon = box.polygon and [(x * across, y * down) for x, y in box.polygon]
    rounded = {name: round(side, 2) for name, side in sides.items()}
    return box.model_copy(update={**rounded, "polygon": polygon})
