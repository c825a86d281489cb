"""COCO annotation files."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, FailFast, Field, NonNegativeInt, PositiveInt, TypeAdapter

from insignia.datasets.boxes import around, pairs, turned
from insignia.datasets.samples import (
    MISSING,
    Corners,
    Gatherer,
    Listing,
    Rectangle,
    explain,
    number,
    several,
    skip,
)
from insignia.models import clean_label

Id = int | str

_POLYGONS = TypeAdapter(list[list[float]])


class _Image(BaseModel):
    id: Id
    file_name: str
    width: Any = None
    height: Any = None


class _Category(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id
    name: str


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: Any = None
    keypoints: Any = None
    attributes: Any = None


class _Mask(BaseModel):
    """Runs of pixels down the columns, outside and inside in turn."""

    size: tuple[PositiveInt, PositiveInt]  # height, width
    counts: Annotated[list[NonNegativeInt], Field(fail_fast=True)] | str


class _File(BaseModel):
    images: Annotated[list[_Image], FailFast()]
    categories: Annotated[list[_Category], FailFast()]
    annotations: Annotated[list[Any], FailFast()] = []  # checked one by one, so a bad one costs only itself


def read(document: Any, name: str, find: Callable[[str], str | None]) -> Listing:
    file = _File.model_validate(document)
    # Lists that were joined may give one id to several images, or to several categories.
    labels, files, by_image = defaultdict(set), defaultdict(set), defaultdict(list)
    for category in file.categories:
        labels[_id(category.id)].add(category.name)
    for image in file.images:
        files[_id(image.id)].add(image.file_name)
    for position, annotation in enumerate(file.annotations):
        fields = annotation if isinstance(annotation, dict) else {}
        by_image[_id(fields.get("image_id"))].append((fields.get("id", position), annotation))
    gatherer, image_ids = Gatherer(), {}
    for image in file.images:
        annotations = by_image.pop(_id(image.id), [])
        path = find(image.file_name.strip())
        if not path or len(files[_id(image.id)]) > 1:
            shared = f"The image id {_id(image.id)[:40]} is repeated, so its annotations may be another's."
            gatherer.skipped.append(skip(path or image.file_name, shared if path else MISSING))
            continue
        image_ids[path] = image.id
        gatherer.declare_size(path, image.width, image.height)
        if not annotations:
            gatherer.add_empty(path)
        for id, annotation in annotations:
            try:
                said = _Annotation.model_validate(annotation)
                if len(names := labels[_id(said.category_id)]) != 1:
                    how = f"is repeated, for {several(sorted(names))}" if names else "is not listed"
                    raise ValueError(f"the category id {_id(said.category_id)[:40]} {how}")
                box, polygon = _outline(said)
                gatherer.add(path, clean_label(*names), box, polygon=polygon)
            except ValueError as error:
                gatherer.skipped.append(skip(path, f"Annotation {str(id)[:40]}: {explain(error)}"))
    gatherer.skipped += [
        skip(name, f"Annotations name the image {id[:40]}, which is not listed.") for id in by_image
    ]
    listing = gatherer.listing()
    listing.image_ids, listing.category_ids = (
        image_ids,
        {each.name.strip(): each.id for each in file.categories},
    )
    return listing


def _id(value: object) -> str:
    return str(value).removesuffix(".0")  # Data frames write ids as floats.


def _outline(annotation: _Annotation) -> tuple[Rectangle | None, Corners | None]:
    """`iscrowd` makes no difference: CVAT sets it for every mask. With no shape, it is a tag."""
    if annotation.segmentation and not any(annotation.bbox or ()):
        if isinstance(annotation.segmentation, dict):
            return _around_mask(_Mask.model_validate(annotation.segmentation)), None
        parts = _POLYGONS.validate_python(annotation.segmentation)
        return around([point for part in parts for point in pairs(part)]), None
    if not annotation.bbox:
        if annotation.keypoints:
            raise ValueError("it has only keypoints, which enclose nothing")
        return None, None
    if len(annotation.bbox) != 4:
        raise ValueError("a bbox has four numbers: x, y, width and height")
    x, y, width, height = annotation.bbox
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    return turned((x, y, width, height), number(attributes.get("rotation") or 0, "the rotation"))  # CVAT's


def _around_mask(mask: _Mask) -> Rectangle:
    height = mask.size[0]
    ends = list(itertools.accumulate(_unpacked(mask.counts) if isinstance(mask.counts, str) else mask.counts))
    points: Corners = []
    for start, end in zip(ends[::2], ends[1::2], strict=False):
        if not 0 <= start <= end <= height * mask.size[1] < 2**53:
            raise ValueError("its mask's runs do not fit its size")
        if start < end:
            (left, top), (right, bottom) = divmod(start, height), divmod(end - 1, height)
            top, bottom = (top, bottom) if left == right else (0, height - 1)
            points += [(left, top), (right + 1, bottom + 1)]
    if not points:
        raise ValueError("its mask is empty")
    return around(points)


def _unpacked(text: str) -> list[int]:
    """COCO packs a run as a signed number, five bits a character with the lowest first. A sixth bit says
    that more follow. From the fourth on, a run is given as its difference from the last but one."""
    runs: list[int] = []
    for word in re.findall(r"[P-o]{0,12}[0-O]", text):
        value = sum((ord(character) - 48 & 31) << 5 * at for at, character in enumerate(word))
        value -= (ord(word[-1]) - 48 & 16) << 5 * len(word) - 4
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    return runs
