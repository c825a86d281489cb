"""COCO annotation files. An image without annotations shows none of the categories: a counter-example."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from insignia.datasets.boxes import around, pairs, turned
from insignia.datasets.samples import MISSING, Corners, Gatherer, Listing, Rectangle, explain, number, skip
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
    attributes: Any = None


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[dict[str, Any]] = []  # checked one by one, so that a bad one costs only itself


def read(document: Any, name: str, find: Callable[[str], str | None]) -> Listing:
    file = _File.model_validate(document)
    labels = {str(category.id): category.name for category in file.categories}
    by_image = defaultdict(list)
    for position, annotation in enumerate(file.annotations):
        image_id = str(annotation.get("image_id")).removesuffix(".0")  # data frames write ids as floats
        by_image[image_id].append((annotation.get("id", position), annotation))
    gatherer, image_ids = Gatherer(), {}
    for image in file.images:
        annotations = by_image.pop(str(image.id).removesuffix(".0"), [])
        if not (path := find(image.file_name.strip())):
            gatherer.skipped.append(skip(image.file_name, MISSING))
            continue
        image_ids[path] = image.id
        gatherer.declare_size(path, image.width, image.height)
        if not annotations:
            gatherer.add_empty(path)
        for id, annotation in annotations:
            try:
                said = _Annotation.model_validate(annotation)
                if str(said.category_id) not in labels:
                    raise ValueError(f"the category {said.category_id} is not listed")
                box, polygon = _outline(said)
                gatherer.add(path, clean_label(labels[str(said.category_id)]), box, polygon=polygon)
            except ValueError as error:
                gatherer.skipped.append(skip(path, f"Annotation {id}: {explain(error)}"))
    gatherer.skipped += [
        skip(name, f"Annotations name the image {id}, which is not listed.") for id in by_image
    ]
    listing = gatherer.listing()
    listing.image_ids, listing.category_ids = (
        image_ids,
        {each.name.strip(): each.id for each in file.categories},
    )
    return listing


def _outline(annotation: _Annotation) -> tuple[Rectangle | None, Corners | None]:
    """`iscrowd` makes no difference: CVAT sets it for every mask."""
    if not annotation.bbox:
        if not (annotation.segmentation and isinstance(annotation.segmentation, list)):
            return None, None
        return around(
            [xy for part in _POLYGONS.validate_python(annotation.segmentation) for xy in pairs(part)]
        ), None
    if len(annotation.bbox) != 4:
        raise ValueError("a bbox has four numbers: x, y, width and height")
    x, y, width, height = annotation.bbox
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    return turned((x, y, width, height), number(attributes.get("rotation") or 0, "the rotation"))  # CVAT's
