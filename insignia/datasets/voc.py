"""Pascal VOC: an XML file for each image."""

import posixpath
from xml.etree import ElementTree

from insignia.datasets.boxes import turned
from insignia.datasets.samples import MISSING, Gatherer, explain, number, skip
from insignia.models import clean_label


def add(gatherer: Gatherer, root: ElementTree.Element, name: str, path: str | None) -> None:
    """`path` is the image that the file `name` is about, if that was found."""
    if not path:
        gatherer.skipped.append(skip(filename(root) or name, MISSING))
        return
    gatherer.declare_size(path, root.findtext("size/width"), root.findtext("size/height"))
    if not (things := root.findall("object")):
        gatherer.add_empty(path)
    for position, thing in enumerate(things, 1):
        try:
            _add_object(gatherer, path, thing)
        except ValueError as error:
            cause = f"Object {position} of {posixpath.basename(name)}: {explain(error)}"
            gatherer.skipped.append(skip(path, cause))


def filename(root: ElementTree.Element) -> str:
    return (root.findtext("filename") or "").strip()


def _add_object(gatherer: Gatherer, path: str, thing: ElementTree.Element) -> None:
    label = clean_label(thing.findtext("name") or "")
    if (box := thing.find("bndbox")) is None:
        raise ValueError("it has no bndbox")
    left, top, right, bottom = (number(box.findtext(side), side) for side in ("xmin", "ymin", "xmax", "ymax"))
    degrees = number(thing.findtext("attributes/attribute[name='rotation']/value") or 0, "rotation")  # CVAT's
    outline, polygon = turned((left, top, right - left, bottom - top), degrees)
    gatherer.add(path, label, outline, polygon=polygon)
