"""A text file for each image, with a line for each thing.

YOLO's lines have a class's number and a shape in shares of the image, and the classes' names are in a file of
their own. DOTA's have four corners in pixels, a name and a flag.
"""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import yaml

from insignia.datasets.boxes import around, pairs, quadrilateral
from insignia.datasets.samples import Corners, Gatherer, Listing, explain, number, printable, several, skip
from insignia.errors import Invalid, TooLarge
from insignia.models import clean_label

ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.,\deE]+){4,}\s*")
NAMES = re.compile(r"(?i)(.*/)?([^/]*\.(ya?ml|names|labels)|classes\.txt|labelmap\.txt)", re.DOTALL)

_DOTA_ROW = re.compile(r"\s*((?:[-+.\deE]+[ \t]+){8})(\S.*?)([ \t]+[012])?\s*")
_DOTA_HEAD = ("imagesource:", "gsd:")
_USUAL_NAMES = ("data.yaml", "classes.txt", "obj.names")
_LONGEST_YAML = 2**20  # characters, which take its parser seconds
_FARTHEST = 2  # a share past this is a number of pixels


class _Classes(NamedTuple):
    """`names` are by number, and empty for a blank line. Rows may go on with `keypoints`."""

    file: str
    names: dict[str, str]
    keypoints: bool = False


def is_row(name: str, row: str) -> bool:
    return bool(ROW.fullmatch(row)) or _is_dota(name, row)


def _is_dota(name: str, row: str) -> bool:
    """A class may be named by a number, so only a word or the folder tells the two formats apart."""
    found = _DOTA_ROW.fullmatch(row)
    return bool(found and ("labeltxt" in name.lower().split("/") or re.search(r"[^-+.,\deE\s]", found[2])))


def read(images: dict[str, str], names_files: list[str], text_of: Callable[[str], str]) -> Listing:
    """`images` gives the image of each label file. That takes its names from the nearest folder above it."""

    @cache
    def classes(folder: str) -> _Classes:
        here = [name for name in names_files if posixpath.dirname(name) == folder]
        for files in [name for name in here if posixpath.basename(name).lower() in _USUAL_NAMES], here:
            if found := [each for name in files if (each := _classes(name, text_of(name))).names]:
                if any(each.names != found[0].names for each in found):
                    rivals = several([each.file for each in found])
                    raise Invalid(f"These files name the YOLO classes differently: {rivals}. Keep one.")
                return max(found, key=lambda each: each.keypoints)
        if folder:
            return classes(posixpath.dirname(folder))
        raise Invalid(
            "The YOLO files number their classes, and nothing names them. "
            "Put data.yaml, classes.txt or obj.names in their folder, or in one above it."
        )

    gatherer = Gatherer()
    for name, path in images.items():
        try:
            lines = enumerate(text_of(name).splitlines(), 1)
        except Invalid as error:
            gatherer.skipped.append(skip(path, error.detail))
            continue
        if not (
            rows := [(line, row) for line, row in lines if row.strip() and not row.startswith(_DOTA_HEAD)]
        ):
            gatherer.add_empty(path)
        elif not _is_dota(name, rows[0][1]):
            gatherer.relative.add(path)
        for line, row in rows:
            try:
                is_yolo = path in gatherer.relative
                label, points = _yolo(row, classes(posixpath.dirname(name))) if is_yolo else _dota(row)
                gatherer.add(path, clean_label(label), around(points), line, polygon=quadrilateral(points))
            except ValueError as error:
                gatherer.skipped.append(skip(path, f"In {posixpath.basename(name)}: {explain(error)}", line))
    return gatherer.listing()


def _classes(name: str, text: str) -> _Classes:
    if not name.lower().endswith((".yaml", ".yml")):
        lines = text.rstrip().splitlines()  # A class's number is that of its line, blank ones counted.
        return _Classes(name, {str(id): line.strip() for id, line in enumerate(lines)})
    if len(text) > _LONGEST_YAML:
        raise TooLarge(f"{printable(name)} is larger than 1 MiB, the limit for YAML. Use classes.txt.")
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
    return _Classes(name, classes, bool(classes) and "kpt_shape" in document)


def _dota(row: str) -> tuple[str, Corners]:
    if not (found := _DOTA_ROW.fullmatch(row)):
        raise ValueError("a row of DOTA has the x and y of four corners, and then a name")
    return found[2], pairs([number(cell, "a corner") for cell in found[1].split()])


def _yolo(row: str, classes: _Classes) -> tuple[str, Corners]:
    id, *cells = row.split()
    if (label := classes.names.get(re.sub(r"\.0*$", "", id))) is None:
        raise ValueError(f"the class {id[:20]!r} has no name")
    if not label:
        raise Invalid(
            f"The class {id[:20]} is a blank line of {printable(classes.file)}, so the names after it may "
            "be shifted. Put one name on each line."
        )
    values = [number(cell, "a value") for cell in cells]
    # A score or a track's id may follow the shape. A box may have both.
    is_box = (
        classes.keypoints or len(values) < 6 or (len(values) == 6 and cells[5].isdecimal() and values[5] > 1)
    )
    shares = values[: 4 if is_box else len(values) // 2 * 2]
    if len(shares) < 4:
        raise ValueError("a row has a class, and then the box's centre x, centre y, width and height")
    if max(shares) > _FARTHEST:
        raise ValueError("a box is given in shares of the image, from 0 to 1, and not in pixels")
    if not is_box:
        if cells[5:] == ["1"]:
            raise ValueError("the row may be a triangle, or a box with a score and a track. Remove those two")
        return label, pairs(shares)
    x, y, width, height = shares
    if min(width, height) <= 0:
        raise ValueError("a box needs a width and a height greater than 0")
    return label, [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
