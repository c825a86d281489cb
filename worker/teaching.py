"""A file and its annotation -> the NewReference that the store keeps."""

import cv2
import numpy as np
from index_store.store import Store

from index_store.codebook import Codebook
from index_store.entries import Entries
from index_store.records import NewReference, NewRegion
from insignia.errors import Invalid
from insignia.models import Annotation, LabelledBox
from worker import features, media, sketch
from worker.features.base import Scheme
from worker.media import Signal
from worker.options import Options
from worker.views import Description, Rectangle, describe_region

_FEWEST = 3  # keypoints, below which nothing could ever be verified
_OVERHANG = 0.1  # of a box's side: labelling tools let boxes stray a little past the edge
_PLAIN = 12  # grey levels by which a plain backdrop may vary


def _inside(box: LabelledBox, signal: Signal) -> Rectangle:
    left, top = max(box.x, 0), max(box.y, 0)
    width, height = min(box.x + box.width, signal.width) - left, min(box.y + box.height, signal.height) - top
    shown = f"The box at x={box.x:g}, y={box.y:g} of {box.width:g} x {box.height:g} pixels"
    if (
        min(width, height) <= 0
        or box.width - width > 2 + _OVERHANG * width
        or box.height - height > 2 + _OVERHANG * height
    ):
        raise Invalid(
            f"{shown} lies outside the image, which is {signal.width:g} x {signal.height:g}. "
            "Give x, y, width and height in pixels of the upright image, from its top left corner."
        )
    if min(width, height) <= 1:
        raise Invalid(
            f"{shown} is too small to learn from. Give its size in pixels, not as shares of the image."
        )
    return left, top, width, height


def _subject(scheme: Scheme, signal: Signal) -> Rectangle:
    """The whole image, less the plain backdrop around a studio shot or a mark."""
    pixels = signal.values
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    backdrop = np.median(corners, axis=0)
    plain = (
        np.abs(corners - backdrop).max() <= _PLAIN
        and (np.abs(rim - backdrop).max(axis=1) <= _PLAIN).mean() > 0.5
    )
    if plain and scheme.purpose == "instances":
        x, y, width, height = cv2.boundingRect(~cv2.inRange(pixels, backdrop - _PLAIN, backdrop + _PLAIN))
        if min(width, height) > 8:
            return x / signal.scale, y / signal.scale, width / signal.scale, height / signal.scale
    return 0, 0, signal.width, signal.height


def _regions(scheme: Scheme, signal: Signal, annotation: Annotation) -> dict[Rectangle, tuple[str, ...]]:
    """The labels of each region. A label with boxes is learnt only from them."""
    regions: dict[Rectangle, tuple[str, ...]] = {}
    for box in annotation.boxes:
        place = _inside(box, signal)
        regions[place] = tuple(dict.fromkeys([*regions.get(place, ()), *filter(None, [box.label])]))
    boxed = {box.label for box in annotation.boxes}
    unboxed = tuple(label for label in annotation.labels if label not in boxed)
    if unboxed or not regions:
        place = _subject(scheme, signal)
        regions[place] = regions.get(place, ()) + unboxed
    return regions


def study(
    scheme: Scheme, options: Options, data: bytes, annotation: Annotation
) -> tuple[Signal, list[NewRegion], list[Description]]:
    """Decode a reference and describe each of its regions."""
    signal = media.decode(scheme, data, options, whole=bool(annotation.boxes))
    regions, descriptions = [], []
    for (x, y, width, height), labels in _regions(scheme, signal, annotation).items():
        scaled = x * signal.scale, y * signal.scale, width * signal.scale, height * signal.scale
        description = describe_region(scheme, signal.values, scaled)
        drawn = sketch.draw(signal.values, scaled) if scheme.purpose == "instances" else b""
        count = len(description.pose) * len(scheme.channels)
        regions.append(NewRegion(labels, (x, y, width, height), drawn, count))
        descriptions.append(description)
    if sum(len(description.frames) for description in descriptions) < _FEWEST:
        raise Invalid(
            f"There is nothing to learn from: the {'boxes are' if annotation.boxes else 'image is'} blank, "
            "too plain or too small. Send a picture in which the thing has visible detail."
        )
    return signal, regions, descriptions


def _hash(codebook: Codebook, channel: str, descriptions: list[Description]) -> Entries:
    return Entries.concatenate(
        codebook.encode(
            description.descriptors[channel], np.full(len(description.pose), ordinal), description.pose
        )
        for ordinal, description in enumerate(descriptions)
    )


def assemble(
    store: Store,
    collection: str,
    data: bytes,
    annotation: Annotation,
    filename: str | None,
    studied: tuple[Signal, list[NewRegion], list[Description]],
) -> NewReference:
    signal, regions, descriptions = studied
    entries = {
        channel: _hash(
            store.codebook(collection, channel, features.codebook_path(channel)), channel, descriptions
        )
        for channel in descriptions[0].descriptors
    }
    return NewReference(
        data, signal.media_type, filename, signal.width, signal.height, annotation, regions, entries
    )


def describe(
    store: Store,
    options: Options,
    collection: str,
    data: bytes,
    annotation: Annotation,
    filename: str | None = None,
) -> NewReference:
    """What to store for a reference of an existing collection. Safe to call from many threads."""
    scheme = features.scheme(store.features(collection), options)
    return assemble(store, collection, data, annotation, filename, study(scheme, options, data, annotation))
