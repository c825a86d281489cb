"""A recognition as a picture: outlines, names and a heat map over an image, or a timeline for a sound."""

import base64
import io
import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from insignia import images
from insignia.fonts import text_mask
from insignia.models import Box, LabelResult, Recognition

LONGEST_SIDE = 4096

Colour = tuple[int, int, int]
Point = tuple[float, float]
Corners = tuple[int, int, int, int]

# Light enough for dark lettering, and none like the heat map's reds and yellows.
COLOURS = [
    (52, 235, 170),
    (90, 200, 255),
    (240, 160, 255),
    (190, 242, 100),
    (255, 255, 255),
    (175, 175, 255),
]
_INK, _PANEL, _MUTED = (15, 20, 32), (32, 39, 56), (150, 160, 180)
_HEAT = np.array([(90, 20, 160, 0), (190, 40, 130, 80), (250, 100, 50, 110), (255, 220, 70, 125)])
_MOST_NAMES = 60  # more would hide the picture
_CROWD = 12  # boxes, past which a label is named only once
_LONGEST_NAME = 40


def render(data: bytes, recognition: Recognition, max_pixels: int = images.MAX_PIXELS) -> bytes:
    """The query `data` with its recognition drawn on it, as a PNG."""
    return png(draw(data, recognition, max_pixels))


def draw(
    data: bytes,
    recognition: Recognition,
    max_pixels: int = images.MAX_PIXELS,
    longest_side: int = LONGEST_SIDE,
) -> Image.Image:
    if recognition.duration is not None:
        return _timeline(recognition.labels[:_MOST_NAMES], recognition.duration, min(longest_side, 1200))
    picture = images.decode(data, max_pixels, longest_side)
    image = picture.image
    image.thumbnail((longest_side, longest_side))
    annotate(image, recognition.labels, image.width / picture.width)
    return image


def png(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=2)
    return encoded.getvalue()


def open_map(data_url: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])), formats=["PNG"]).convert("L")


def heat(labels: Iterable[LabelResult], size: tuple[int, int]) -> Image.Image:
    """The strongest of the labels' saliency maps at each pixel."""
    strongest: dict[tuple[int, int], Image.Image] = {}
    for each in (open_map(label.saliency) for label in labels if label.saliency):
        strongest[each.size] = ImageChops.lighter(each, strongest.get(each.size, each))
    merged = Image.new("L", size)
    for each in strongest.values():  # enlarged once for all maps of a size
        merged = ImageChops.lighter(merged, each.resize(size, Image.Resampling.BILINEAR))
    return merged


def _glow(strength: Image.Image) -> Image.Image:
    """Grey levels as RGBA: clear, through violet and orange, to yellow."""
    stops = np.linspace(0, 255, len(_HEAT))
    tables = (np.interp(range(256), stops, channel).round().astype(int).tolist() for channel in _HEAT.T)
    return Image.merge("RGBA", [strength.point(table) for table in tables])


def annotate(
    image: Image.Image, labels: Sequence[LabelResult], scale: float, colours: Sequence[Colour] | None = None
) -> None:
    """Draw on `image`, which is the query times `scale`. `colours` go with `labels`."""
    colours = colours or [COLOURS[rank % len(COLOURS)] for rank in range(len(labels))]
    outlines = [[_outline(box, scale) for box in label.boxes] for label in labels]
    sides = [float(np.ptp(points, axis=0).min()) for each in outlines for points in each]
    crowded = len(sides) > _CROWD
    unit = math.sqrt(image.width * image.height) / 300  # the width of a line
    unit = max(min(unit, float(np.median(sides)) / 35) if crowded else unit, 1.5)
    if any(label.saliency for label in labels):
        glow = _glow(heat(labels, image.size))
        image.paste(glow, mask=glow)
    for each, colour in reversed(list(zip(outlines, colours, strict=True))):
        for points in reversed(each):
            _stroke(image, points, colour, unit)
    tags = _Tags(image, unit)
    for rank, (label, each, colour) in enumerate(zip(labels, outlines, colours, strict=True), 1):
        if crowded and each:
            tags.name_once(label.label, rank, each, colour)
        elif each:
            for box, points in zip(label.boxes, each, strict=True):
                tags.beside(_caption(label.label, box.score), points, colour)
        elif len(tags.taken) < _MOST_NAMES:
            tags.above(_caption(label.label, label.score), (3 * unit, 3 * unit), colour)


class _Tags:
    """Puts names on a picture, clear of each other."""

    def __init__(self, image: Image.Image, unit: float) -> None:
        self.image, self.unit, self.letters = image, unit, max(round(5.5 * unit), 11)
        self.taken: list[Corners] = []

    def beside(self, text: str, outline: list[Point], colour: Colour) -> None:
        (left, top), bottom = np.min(outline, axis=0), max(y for _, y in outline)
        height = 1.5 * self.letters
        y, lowest = top - self.unit, bottom + self.unit + height
        if y < height and lowest < self.image.height:  # no room above: below, not over the thing
            y = lowest
        self.above(text, (left - self.unit / 2, y), colour)

    def above(self, text: str, corner: Point, colour: Colour) -> None:
        tag = _tag(text, colour, self.letters, self.image.width)
        self._put(tag, _free_place(tag.size, corner, self.image.size, self.taken))

    def name_once(self, name: str, number: int, outlines: list[list[Point]], colour: Colour) -> None:
        """In a crowd each box bears its label's number, and one of them its name and count too."""
        count = f"  x{len(outlines)}" if len(outlines) > 1 else ""
        named = _tag(f"{number}  {_shortened(name)}{count}", colour, self.letters, self.image.width)
        badge, is_named = _tag(str(number), colour, self.letters, self.image.width), False
        for outline in sorted(outlines):
            (left, top), bottom = np.min(outline, axis=0), max(y for _, y in outline)
            below = left, top + named.height
            place = _free_place(named.size, below, self.image.size, self.taken)
            if not is_named and place[1] < bottom:
                self._put(named, place)
                is_named = True
            else:
                self._put(badge, _free_place(badge.size, below, self.image.size, self.taken))

    def _put(self, tag: Image.Image, place: Corners) -> None:
        self.taken.append(place)
        self.image.paste(tag, place[:2], tag)


def _caption(label: str, score: float) -> str:
    return f"{_shortened(label)}  {score:.0%}"


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_NAME else label[: _LONGEST_NAME - 3] + "..."


def _outline(box: Box, scale: float) -> list[Point]:
    right, bottom = box.x + box.width, box.y + box.height
    points = box.polygon or [(box.x, box.y), (right, box.y), (right, bottom), (box.x, bottom)]
    return [(x * scale, y * scale) for x, y in points]


def _stroke(image: Image.Image, points: list[Point], colour: Colour, width: float) -> None:
    """Pillow does not smooth lines, so they are drawn larger and reduced. A shadow sets them off."""
    margin, zoom = 3 * width, 3 if width < 5 else 1
    left, top = np.maximum(np.min(points, axis=0) - margin, 0).astype(int).tolist()
    right, bottom = np.minimum(np.max(points, axis=0) + margin, image.size).astype(int).tolist()
    if left >= right or top >= bottom:
        return
    mask = Image.new("L", ((right - left) * zoom, (bottom - top) * zoom))
    path = [((x - left) * zoom, (y - top) * zoom) for x, y in points + points[:2]]
    ImageDraw.Draw(mask).line(path, 255, round(width * zoom), "curve")
    mask = mask.reduce(zoom)
    image.paste(_INK, (left, top), mask.filter(ImageFilter.BoxBlur(width)))
    image.paste(colour, (left, top), mask)


def _tag(text: str, colour: Colour, size: int, widest: int) -> Image.Image:
    letters, padding = text_mask(text, size), size // 2
    tag = Image.new("RGBA", (letters.width + 2 * padding, letters.height), colour)
    tag.paste((*_INK, 255), (padding, 0), letters)
    shape = Image.new("L", (3 * tag.width, 3 * tag.height))
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, shape.width - 1, shape.height - 1), size, 255)
    tag.putalpha(shape.reduce(3))
    tag.thumbnail((widest, tag.height))
    return tag


def _free_place(
    size: tuple[int, int], corner: Point, bounds: tuple[int, int], taken: list[Corners]
) -> Corners:
    """Above the corner, inside the picture, and moved down past the names that are there already."""
    width, height = size
    x = max(min(round(corner[0]), bounds[0] - width), 0)
    y = round(corner[1]) - height if corner[1] >= height else max(round(corner[1]), 0)
    for left, top, right, bottom in sorted(taken, key=lambda place: place[1]):
        if x < right and left < x + width and y < bottom and top < y + height:
            y = bottom + 2
    y = max(min(y, bounds[1] - height), 0)
    return x, y, x + width, y + height


def _timeline(labels: Sequence[LabelResult], duration: float, width: int) -> Image.Image:
    """A lane for each label: its saliency over time, and a frame around each segment."""
    margin, lane, strip = 20, 84, 44
    span = max(width - 2 * margin, 1)
    per_second = span / max(duration, 0.001)
    image = Image.new("RGB", (width, max(len(labels), 1) * lane + 2 * margin + 16), _INK)
    pen = ImageDraw.Draw(image)
    if not labels:
        image.paste(_MUTED, (margin, margin + lane // 3), text_mask("Nothing recognised", 16))
    for rank, label in enumerate(labels):
        colour, top = COLOURS[rank % len(COLOURS)], margin + rank * lane + 30
        tag = _tag(_caption(label.label, label.score), colour, 15, span)
        image.paste(tag, (margin, top - 30), tag)
        pen.rectangle((margin, top, margin + span - 1, top + strip - 1), _PANEL)
        glow = _glow(heat([label], (span, strip)))
        image.paste(glow, (margin, top), glow.getchannel("A").point(lambda alpha: 2 * alpha))
        for segment in label.segments:
            start, end = margin + segment.start * per_second, margin + segment.end * per_second
            pen.rounded_rectangle((start, top - 2, max(end, start + 3), top + strip + 1), 4, None, colour, 2)
    steps = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800)
    step = next((step for step in steps if step * per_second >= 70), duration or 1)
    axis = image.height - margin - 18
    for seconds in np.arange(0, duration + 1e-6, step).round(2).tolist():
        x = margin + round(seconds * per_second)
        pen.line((x, axis, x, axis + 5), _MUTED)
        text = text_mask(
            f"{seconds:g} s" if duration < 120 else f"{seconds // 60:.0f}:{seconds % 60:02.0f}", 12
        )
        image.paste(_MUTED, (x - text.width // 2, axis + 7), text)
    return image
