"""A box, held against the edges of its image."""

from insignia.errors import Invalid
from insignia.models import LabelledBox

_OVERHANG = 0.1  # of a box's side: labelling tools let boxes stray a little past the edge


def inside(box: LabelledBox, image_width: float, image_height: float) -> tuple[float, float, float, float]:
    """The part of the box that lies in the image. Refuses one that cannot be meant for this image."""
    left, top = max(box.x, 0), max(box.y, 0)
    width, height = min(box.x + box.width, image_width) - left, min(box.y + box.height, image_height) - top
    shown = f"The box at x={box.x:g}, y={box.y:g} of {box.width:g} x {box.height:g} pixels"
    if (
        min(width, height) <= 0
        or box.width - width > 2 + _OVERHANG * width
        or box.height - height > 2 + _OVERHANG * height
    ):
        raise Invalid(
            f"{shown} lies outside the image, which is {image_width:g} x {image_height:g}. "
            "Give x, y, width and height in pixels of the upright image, from its top left corner."
        )
    if min(width, height) <= 1:
        raise Invalid(
            f"{shown} is too small to learn from. Give its size in pixels, not as shares of the image."
        )
    return left, top, width, height
