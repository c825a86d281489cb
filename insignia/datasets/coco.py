"""COCO annotation files. An image without annotations shows none of the categories: a counter-example."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict

from insignia.datasets.samples import Gatherer, Listing, Rectangle, explain, skip
from insignia.models import clean_label

Id = int | str


class _Image(BaseModel):
    id: Id
    file_name: str


class _Category(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id
    name: str


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    iscrowd: bool | None = False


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
            cause = "There is no such file beside the list or in `images`. Name its folder with --images."
            gatherer.skipped.append(skip(image.file_name, cause))
            continue
        image_ids[path] = image.id
        if not annotations:
            gatherer.add(path, "")
        for id, annotation in annotations:
            try:
                gatherer.add(path, *_row(_Annotation.model_validate(annotation), labels))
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


def _row(annotation: _Annotation, labels: dict[str, str]) -> tuple[str, Rectangle | None]:
    if str(annotation.category_id) not in labels:
        raise ValueError(f"the category {annotation.category_id} is not listed")
    label = clean_label(labels[str(annotation.category_id)])
    if annotation.iscrowd or not annotation.bbox:  # a crowd's box is not the outline of one thing
        return label, None
    if len(annotation.bbox) != 4:
        raise ValueError("a bbox has four numbers: x, y, width and height")
    x, y, width, height = annotation.bbox
    return label, (x, y, width, height)
