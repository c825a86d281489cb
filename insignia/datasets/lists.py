"""Which of a tree's files are lists, and which reader each one needs."""

import json
import posixpath
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from pydantic import ValidationError

from insignia.datasets import coco, cvat, label_studio, manifest, table, voc, yolo
from insignia.datasets.finding import Finder, Partners, image_folders
from insignia.datasets.samples import Gatherer, Listing, decode_text, explain, printable, several, skip
from insignia.datasets.trees import Tree
from insignia.errors import Invalid, TooLarge

WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

_TABLES = (".csv", ".tsv")
_GLANCE = 2**16
# What a list's start holds. Label Studio's notes.json, which has only categories, is none.
_COCO = re.compile(r'"(images|annotations|categories)"\s*:\s*\[\s*{')
_TASKS = re.compile(r'\s*\[\s*{.*"(annotations|annotator)"\s*:', re.DOTALL)
_CVAT, _VOC = re.compile(r"<annotations[\s>]"), re.compile(r"<annotation[\s>]")


class Lists:
    """`images` is the folder that the lists' paths start from. `max_bytes` holds for all lists together."""

    def __init__(
        self, tree: Tree, encoding: str, images: Path | None, max_bytes: int, labelled: bool = True
    ) -> None:
        self.tree, self.encoding, self.images = tree, encoding, images
        self.max_bytes, self._bytes, self.labelled = max_bytes, 0, labelled

    def read_all(self, names: list[str]) -> Listing | None:
        """What the tree's lists say, or None if it has none. Tools write one for each split."""
        if not (lists := self._lists(names)):
            return self._file_by_file(names)
        if len(lists) == 1:
            return self.read(lists[0])
        whole, good, refusals = Listing(), [], []
        for name in lists:
            try:
                whole.extend(self.read(name))
                good.append(name)
            except Invalid as refusal:
                whole.skipped.append(skip(name, refusal.detail))
                refusals.append(refusal)
        if not good:
            raise refusals[0]
        if len(good) > 1:
            whole.warnings.insert(0, f"There are {len(good)} lists, and all were read: {several(good)}.")
        return whole

    def read(self, name: str) -> Listing:
        text, shown = self._text(name), printable(name)
        if name.lower().endswith(".xml") or text.lstrip().startswith("<"):
            return self._read_xml(name, _parse_xml(name, text))
        if not (name.lower().endswith(".json") or text.lstrip().startswith("{")):
            return table.read(text, name, self._finder(name), self.labelled)
        kind = "COCO file"
        try:
            document = json.loads(text)
            if isinstance(document, dict) and "insignia" in document:
                kind = "export"
                return manifest.read(document, name, self._finder(name))
            if isinstance(document, list) and _TASKS.match(text):
                kind = "Label Studio export, in its format JSON"
                return label_studio.read(document, self._finder(name, "images"))
            # annotations/instances_val2017.json lists val2017/, and CVAT's instances_a_b.json images/a_b/.
            stem = PurePosixPath(name).stem
            splits = stem.partition("_")[2], stem.rpartition("_")[2]
            places = (f"{above}{split}" for split in splits for above in ("", "../", "../images/"))
            return coco.read(document, name, self._finder(name, "images", "data", *places, "../images", ".."))
        except ValidationError as error:
            raise Invalid(f"{shown} is not a valid {kind}. {printable(explain(error))}") from None
        except (ValueError, RecursionError) as error:
            raise Invalid(f"{shown} is not valid JSON: {error}.") from None

    def _read_xml(self, name: str, root: ElementTree.Element) -> Listing:
        if root.tag == "annotations":
            return cvat.read(root, self._finder(name, "images"))
        if root.tag != "annotation":
            raise Invalid(f"{printable(name)} is neither a Pascal VOC file nor CVAT's XML for images.")
        voc.add(gatherer := Gatherer(), root, name, self._voc_image(name, root))
        return gatherer.listing()

    def _lists(self, names: list[str]) -> list[str]:
        """At the top any table counts, so that a bad header is reported and not passed over."""
        top = len(posixpath.commonpath({posixpath.dirname(name) for name in names} or {""}))
        for depth in (0, 1):
            level = [name for name in names if name[top:].lstrip("/").count("/") == depth]
            lists = [name for name in level if posixpath.basename(name) == manifest.NAME] or [
                name
                for name in level
                if (depth == 0 and name.lower().endswith(_TABLES)) or self._is_list(name)
            ]
            if lists:
                return lists
            if depth == 0 and (books := [name for name in level if name.lower().endswith(WORKBOOKS)]):
                raise workbook(books[0])
        return []

    def _is_list(self, name: str) -> bool:
        suffix = PurePosixPath(name).suffix.lower()
        if suffix == ".json" and posixpath.basename(name) != "notes.json":
            return bool(_COCO.search(start := self._glance(name)) or _TASKS.match(start))
        if suffix == ".xml":
            return bool(_CVAT.search(self._glance(name)))
        return suffix in (*_TABLES, ".txt") and table.find_header(self._glance(name)) is not None

    def _file_by_file(self, names: list[str]) -> Listing | None:
        """The formats that have a file for each image."""
        partner = Partners(names)
        if xml := [
            name for name in names if name.lower().endswith(".xml") and _VOC.search(self._glance(name))
        ]:
            return self._read_voc(xml, partner)
        texts = (name for name in names if name.lower().endswith(".txt") and not yolo.NAMES.fullmatch(name))
        paired = {name: image for name in texts if (image := partner(name))}
        rows = (row for name in paired for row in self._glance(name).splitlines()[:10])
        if any(map(yolo.ROW.fullmatch, rows)):  # or they are captions
            return yolo.read(paired, list(filter(yolo.NAMES.fullmatch, names)), self._text)
        return None

    def _read_voc(self, names: list[str], partner: Callable[[str], str | None]) -> Listing:
        gatherer = Gatherer()
        for name in names:
            try:
                root = _parse_xml(name, self._text(name))
                # Its own name first: the one inside goes stale when the files are renamed.
                voc.add(
                    gatherer, root, name, (not self.images and partner(name)) or self._voc_image(name, root)
                )
            except Invalid as refusal:
                gatherer.skipped.append(skip(name, refusal.detail))
        return gatherer.listing()

    def _voc_image(self, name: str, root: ElementTree.Element) -> str | None:
        finder = self._finder(name, "../JPEGImages", "../images")
        finder.bases += [] if self.images else image_folders(posixpath.dirname(name))
        return finder(voc.filename(root))

    def _finder(self, name: str, *places: str) -> Finder:
        if self.images:
            return Finder(self.tree, [self.images.resolve().as_posix()])
        folder = posixpath.dirname(name)
        return Finder(self.tree, [folder, *(posixpath.join(folder, place) for place in places)])

    def _glance(self, name: str) -> str:
        """Only ASCII is looked for. Decoding proper comes later, and says when the encoding is wrong."""
        return self.tree.read(name, _GLANCE).replace(b"\0", b"").decode("ascii", "ignore")

    def _text(self, name: str) -> str:
        self._bytes += self.tree.size(name) or 0
        if self._bytes > self.max_bytes:
            raise TooLarge(
                f"With {printable(name)} the lists are larger than {self.max_bytes // 2**20} MiB, "
                "the limit for one import. Split it."
            )
        return decode_text(self.tree.read(name), name, self.encoding)


def workbook(name: str) -> Invalid:
    return Invalid(f"{printable(name)} is a workbook. Save its sheet as CSV (UTF-8) in its place.")


def _parse_xml(name: str, text: str) -> ElementTree.Element:
    """Expat reads no outside entity, and limits the growth of others."""
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise Invalid(f"{printable(name)} is not valid XML: {error}.") from None
