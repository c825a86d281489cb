"""A thing cut out of a photo, and how it compares with the user's reference and with other crops."""

import io
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from insignia.models import Box, LabelledBox
from worker.features.base import Floats
from worker.media import Pixels, pictures
from worker.self_training.parameters import PARAMETERS as P
from worker.verification.hypotheses import CORNERS
from worker.verification.template import Template

_TIE_SIDE = 48  # mean side, in pixels, at which a crop is compared with a template
_EDGE = 0.12  # of a template's greatest contrast
_THUMBNAIL = 16
_PLACE_BYTES = 32  # of a fingerprint, which hold the outline in the photo


@dataclass(frozen=True, eq=False)
class Crop:
    """`outline` is in `pixels`, and `place` in the photo. Both start at the reference's top left corner."""

    pixels: Pixels
    outline: Floats
    place: Floats

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        left, top = self.outline.min(axis=0).clip(0).tolist()
        right, bottom = np.minimum(self.outline.max(axis=0), self.pixels.shape[1::-1]).tolist()
        return left, top, right - left, bottom - top

    def box(self, label: str) -> LabelledBox:
        x, y, width, height = (round(side, 1) for side in self.bounds)
        polygon = self.outline.astype(float).round(1).tolist()
        return LabelledBox(label=label, x=x, y=y, width=width, height=height, polygon=polygon)

    @cached_property
    def fingerprint(self) -> bytes:
        """Its place and a tiny thumbnail, by which it is known again."""
        return self.place.astype("<f4").tobytes() + thumbnail(pictures.crop(self.pixels, self.bounds)[0])


def cut(photo: Pixels, place: Floats, mirrored: bool) -> Crop | None:
    """None if the thing is too small, or too much of it lies outside the photo."""
    frame = CORNERS * np.array(photo.shape[1::-1], np.float32)
    side = cv2.contourArea(place) ** 0.5
    if side < P.min_side or not cv2.isContourConvex(place):
        return None
    if cv2.intersectConvexConvex(place, frame)[0] < P.min_visible * side**2:
        return None
    pixels, left, top = pictures.crop(photo, cv2.boundingRect(place), P.margin * side)  # type: ignore[arg-type]
    outline = place - np.array([left, top], np.float32)
    if (zoom := P.max_crop_side / side) < 1:
        size = np.maximum(np.rint(np.array(pixels.shape[1::-1]) * zoom), 1).astype(int)
        outline *= size / pixels.shape[1::-1]
        pixels = np.asarray(cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    if mirrored:  # it is turned back, so that answers go on telling a thing from its mirror image
        pixels, outline[:, 0] = pixels[:, ::-1], pixels.shape[1] - outline[:, 0]
    return Crop(pixels.copy(), outline, place)


def file(crop: Crop, template: Template) -> bytes:
    """The crop as a JPEG, smoothed wherever the user's reference has no detail.

    What shows there is the wall or the shirt behind a mark. Learned, it would be found without the mark.
    """
    edges, corners = _edges(template)
    size, side = crop.pixels.shape[1::-1], cv2.contourArea(crop.outline) ** 0.5
    warp = cv2.getPerspectiveTransform(corners - 0.5, crop.outline - 0.5)
    sharp = cv2.GaussianBlur(cv2.warpPerspective(edges, warp, size), (0, 0), 0.015 * side)[..., None]
    # The thing's own colours are left out of the smoothing, or they would bleed into the ground.
    pixels, ground = crop.pixels.astype(np.float32), 1.01 - sharp
    total, share = (cv2.stackBlur(each, (int(side / 6) | 1,) * 2) for each in (pixels * ground, ground))
    blend = sharp * pixels + (1 - sharp) * total / share.reshape(ground.shape)
    encoded = io.BytesIO()
    Image.fromarray(blend.round().clip(0, 255).astype(np.uint8)).save(
        encoded, "JPEG", quality=95, subsampling=0
    )
    return encoded.getvalue()


def _edges(template: Template) -> tuple[Floats, Floats]:
    """A map that is 1 near the template's edges and 0 elsewhere, and the corners of its outline in that."""
    colours, reach = np.ascontiguousarray(template.pixels[..., :3]), round(P.detail_reach * template.side) + 1
    backdrop = np.median(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0).tolist()
    padded = cv2.copyMakeBorder(colours, *[2 * reach] * 4, cv2.BORDER_CONSTANT, value=backdrop)  # type: ignore[call-overload]
    steps = cv2.morphologyEx(padded, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach - 1,) * 2)
    near = cv2.dilate((steps > _EDGE * steps.max()).astype(np.float32), disc)
    return np.asarray(near, np.float32), (template.outline * colours.shape[1::-1] + 2 * reach).astype(
        np.float32
    )


def outline_of(box: Box) -> Floats:
    return np.array(box.polygon, np.float32)


def overlap(one: Floats, other: Floats) -> float:
    """Intersection over union."""
    shared = max(cv2.intersectConvexConvex(one, other)[0], 0)
    return float(shared / max(cv2.contourArea(one) + cv2.contourArea(other) - shared, 1))


def tie(crop: Crop, template: Template) -> float:
    """How well the crop, seen from the front, correlates with a template: from 0 to 1.

    Light on dark counts as well as dark on light, since marks come in both.
    """
    own = template.at(_TIE_SIDE)[0]
    size = np.array(own.shape[1::-1], np.float32)
    # Warping alone would alias, so it goes to three times the size and is then reduced.
    warp = cv2.getPerspectiveTransform(crop.outline - 0.5, template.outline * 3 * size - 0.5)
    large = cv2.warpPerspective(
        crop.pixels, warp, (3 * size).astype(int).tolist(), borderMode=cv2.BORDER_REPLICATE
    )
    seen = cv2.resize(large, own.shape[1::-1], interpolation=cv2.INTER_AREA)
    inside = own[..., 3] > 0
    wanted = _detail(cv2.cvtColor(own, cv2.COLOR_RGBA2GRAY), inside)
    # A mark may differ from its ground in colour alone.
    planes = [cv2.cvtColor(seen, cv2.COLOR_RGB2GRAY), *cv2.split(seen)]
    return max(abs(float(wanted @ _detail(plane, inside))) for plane in planes)


def _detail(grey: cv2.typing.MatLike, inside: np.ndarray) -> Floats:
    """The pixels `inside`, without the light that varies slowly over them, as a vector of length 1."""
    weight = inside.astype(np.float32)

    def blurred(sigma: float) -> Floats:
        total, share = (cv2.GaussianBlur(each, (0, 0), sigma)[inside] for each in (grey * weight, weight))
        return np.asarray(total / share, np.float32)

    return _unit(blurred(0.8) - blurred(5))


def thumbnail(pixels: Pixels) -> bytes:
    small = cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(small[..., :3]).tobytes()


def look(fingerprint: bytes) -> Floats:
    """A vector whose product with another's is 1 for equal thumbnails, whatever their brightness."""
    colours = np.frombuffer(fingerprint[-3 * _THUMBNAIL**2 :], np.uint8).astype(np.float32)
    return _unit(colours)


def place(fingerprint: bytes) -> Floats:
    return np.frombuffer(fingerprint[:_PLACE_BYTES], "<f4").reshape(4, 2)


def _unit(values: Floats) -> Floats:
    centred = values - values.mean()
    return np.asarray(centred / (np.linalg.norm(centred) + 1e-6), np.float32)
