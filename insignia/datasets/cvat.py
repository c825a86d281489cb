"""CVAT for images 1.1: one XML file, with each image's shapes and tags."""

import posixpath
from xml.etree import ElementTree

from insignia.datasets.boxes import around, pairs, turned
from insignia.datasets.finding import Finder
from insignia.datasets.samples import MISSING, Corners, Gatherer, Listing, Rectangle, explain, number, skip
from insignia.errors import Invalid
from insignia.models import clean_label


def read(root: ElementTree.Element, find: Finder) -> Listing:
    if root.find("track") is not None:
        raise Invalid("This is CVAT's format for videos. Export the task as 'CVAT for images', or as COCO.")
    gatherer = Gatherer()
    for image in root.iterfind("image"):
        written = image.get("name", "")
        forms = posixpath.join(image.get("subset", ""), written), written
        # The frames of a video are listed without their ending.
        found = (look(form) for look in (find, find.by_stem) for form in forms)
        if not (path := next(filter(None, found), None)):
            gatherer.skipped.append(skip(written, MISSING))
            continue
        gatherer.declare_size(path, image.get("width"), image.get("height"))
        if not len(image):
            gatherer.add_empty(path)
        for position, shape in enumerate(image, 1):
            try:
                box, polygon = (None, None) if shape.tag == "tag" else _outline(shape)
                gatherer.add(path, clean_label(shape.get("label", "")), box, polygon=polygon)
            except ValueError as error:
                gatherer.skipped.append(skip(path, f"Shape {position}: {explain(error)}"))
    return gatherer.listing()


def _outline(shape: ElementTree.Element) -> tuple[Rectangle, Corners | None]:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name), name) for name in names]

    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        box = left, top, right - left, bottom - top
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        box = x - across, y - down, 2 * across, 2 * down
    elif shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        box = left, top, width, height
    elif shape.tag == "polygon":
        cells = shape.get("points", "").replace(";", ",").split(",")
        box = around(pairs([number(cell, "points") for cell in cells]))
    else:
        raise ValueError(f"the shape {shape.tag[:40]!r} encloses nothing. Draw a box, a polygon or a mask")
    return turned(box, number(shape.get("rotation", 0), "rotation"))
