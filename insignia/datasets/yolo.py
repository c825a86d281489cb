"""YOLO: a text file for each image, with a class's number and a box in shares of the image on each line.

An empty one marks a counter-example. The classes' names are in a file of their own.
"""

import posixpath
import re
from collections.abc import Callable
from functools import cache

import yaml

from insignia.datasets.boxes import around, pairs
from insignia.datasets.samples import Gatherer, Listing, Rectangle, explain, number, printable, skip
from insignia.errors import Invalid
from insignia.models import clean_label

ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.,\deE]+){4,}\s*")
NAMES = re.compile(r"(?i)(.*/)?([^/]*\.(ya?ml|names|labels)|classes\.txt|labelmap\.txt)", re.DOTALL)

_FARTHEST = 2  # a share past this is a number of pixels


def read(images: dict[str, str], names_files: list[str], text_of: Callable[[str], str]) -> Listing:
    """`images` gives the image of each label file. That takes its names from the nearest folder above it."""

    @cache
    def classes(folder: str) -> tuple[dict[str, str], bool]:
        for name in names_files:
            if posixpath.dirname(name) == folder and (found := _classes(name, text_of(name)))[0]:
                return found
        if folder:
            return classes(posixpath.dirname(folder))
        raise Invalid(
            "The YOLO files number their classes, and nothing names them. "
            "Put data.yaml, classes.txt or obj.names in their folder, or in one above it."
        )

    gatherer = Gatherer()
    for name, path in images.items():
        names, has_keypoints = classes(posixpath.dirname(name))
        try:
            rows = [
                (line, row.split()) for line, row in enumerate(text_of(name).splitlines(), 1) if row.strip()
            ]
        except Invalid as error:
            gatherer.skipped.append(skip(path, error.detail))
            continue
        gatherer.relative.add(path)
        if not rows:
            gatherer.add_empty(path)
        for line, (id, *cells) in rows:
            try:
                if (label := names.get(re.sub(r"\.0*$", "", id))) is None:
                    raise ValueError(f"the class {id[:20]!r} has no name")
                gatherer.add(path, clean_label(label), _box(cells[:4] if has_keypoints else cells), line)
            except ValueError as error:
                gatherer.skipped.append(skip(path, f"In {posixpath.basename(name)}: {explain(error)}", line))
    return gatherer.listing()


def _classes(name: str, text: str) -> tuple[dict[str, str], bool]:
    """The names by number, and whether rows go on with keypoints."""
    if not name.lower().endswith((".yaml", ".yml")):
        return {str(id): line for id, line in enumerate(filter(str.strip, text.splitlines()))}, False
    try:
        document = yaml.load(text, yaml.BaseLoader)  # all text: a class may be called No, or 007
    except (yaml.YAMLError, RecursionError) as error:
        raise Invalid(
            f"{printable(name)} is not valid YAML: {printable(' '.join(str(error).split()))}"
        ) from None
    names = document.get("names") if isinstance(document, dict) else None
    numbered = (
        names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    )
    classes = {str(id): label for id, label in numbered if isinstance(label, str)}
    return classes, bool(classes) and "kpt_shape" in document


def _box(cells: list[str]) -> Rectangle:
    """From a centre and a size, perhaps with a score after them, or from an outline."""
    shares = [number(cell, "a value") for cell in cells]
    if len(shares) < 4:
        raise ValueError("a row has a class, and then the box's centre x, centre y, width and height")
    if max(shares) > _FARTHEST:
        raise ValueError("a box is given in shares of the image, from 0 to 1, and not in pixels")
    if len(shares) > 5:
        return around(pairs(shares))
    x, y, width, height = shares[:4]
    return x - width / 2, y - height / 2, width, height
