"""Which of a tree's files are lists, and which reader each one needs."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from pydantic import ValidationError

from insignia.datasets import coco, cvat, label_studio, manifest, table, voc, yolo
from insignia.datasets.finding import Finder, Partners, image_folders, is_media_name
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


@dataclass(frozen=True)
class Limits:
    """For all the lists of one import together. Once parsed, an entry takes far more than its few bytes."""

    size: int = 2**30
    entries: int = 2**30  # rows, XML elements, and JSON's objects and arrays

    @classmethod
    def of_upload(cls, archive_bytes: int) -> "Limits":
        """In proportion to the upload. Real lists pack far less tightly, and their files take room too."""
        return cls(min(2 * 2**20 + 50 * archive_bytes, 256 * 2**20), min(20_000 + archive_bytes // 2, 10**6))


class Lists:
    """`images` is the folder that the lists' paths start from. `unrelated` tables list no files."""

    def __init__(
        self, tree: Tree, encoding: str, images: Path | None, limits: Limits, labelled: bool = True
    ) -> None:
        self.tree, self.encoding, self.images = tree, encoding, images
        self.limits, self.labelled = limits, labelled
        self.unrelated: list[str] = []
        self._bytes = self._entries = 0

    def read_all(self, names: list[str], classes: str | None = None) -> Listing | None:
        """What the tree's lists say, or None if it has none. Tools write one for each split.

        `classes` is the file that names YOLO's classes, if the user has said which.
        """
        if classes or not (lists := self._lists(names)):
            listing = self._file_by_file(names, classes)
            return listing and _sourced(listing, "labels")
        if len(lists) == 1:
            return self.read(lists[0])
        whole, good, refusals = Listing(), [], []
        for name in lists:
            try:
                whole.extend(self.read(name, alone=False))
                good.append(name)
            except Invalid as refusal:
                whole.skipped.append(skip(name, refusal.detail))
                whole.incomplete = True
                refusals.append(refusal)
        if not good:
            raise refusals[0]
        if len(good) > 1:
            whole.warnings.insert(0, f"There are {len(good)} lists, and all were read: {several(good)}.")
        return whole

    def read(self, name: str, alone: bool = True) -> Listing:
        """A list that is `alone` is the same list in whichever folder it lies. Splits differ by theirs."""
        listing, (folder, file) = self._read(name), posixpath.split(name)
        if file == manifest.NAME:
            return listing
        return _sourced(listing, file, folder) if alone else _sourced(listing, name)

    def _read(self, name: str) -> Listing:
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
        """Those of the highest level that has any."""
        top = len(posixpath.commonpath({posixpath.dirname(name) for name in names} or {""}))
        levels = defaultdict(list)
        for name in names:
            levels[name[top:].lstrip("/").count("/")].append(name)
        for depth, level in sorted(levels.items()):
            lists = [name for name in level if posixpath.basename(name) == manifest.NAME]
            lists = lists or [name for name in level if self._is_list(name, depth)]
            if depth == 0:
                tables = [name for name in level if name.lower().endswith(_TABLES + WORKBOOKS)]
                for name in sorted(set(tables) - set(lists)):
                    if name.lower().endswith(_TABLES) and self._names_a_file(name, names):
                        lists.append(name)  # so that its bad header is reported, and not passed over
                    elif name.lower().endswith(WORKBOOKS) and not (lists or _has_label_folders(names)):
                        raise workbook(name)
                    else:
                        self.unrelated.append(name)
            if lists:
                return lists
        return []

    def _is_list(self, name: str, depth: int) -> bool:
        """Deeper down, text files are YOLO's, which come by the thousand."""
        if name.lower().endswith(".json") and posixpath.basename(name) != "notes.json":
            return bool(_COCO.search(start := self._glance(name)) or _TASKS.match(start))
        if name.lower().endswith(".xml"):
            return bool(_CVAT.search(self._glance(name)))
        is_table = name.lower().endswith(_TABLES if depth > 1 else (*_TABLES, ".txt"))
        return is_table and table.find_header(self._glance(name)) is not None

    def _names_a_file(self, table: str, names: list[str]) -> bool:
        cells = {cell.strip() for cell in re.split(r'[,;|"/\\\t\r\n]', self._glance(table))}
        files = (
            posixpath.basename(name).encode("ascii", "ignore").decode()
            for name in names
            if is_media_name(name)
        )
        return not any(map(is_media_name, names)) or not cells.isdisjoint(files)

    def _file_by_file(self, names: list[str], classes: str | None) -> Listing | None:
        """The formats that have a file for each image."""
        partner = Partners(names)
        if xml := [
            name for name in names if name.lower().endswith(".xml") and _VOC.search(self._glance(name))
        ]:
            return self._read_voc(xml, partner)
        texts = (name for name in names if name.lower().endswith(".txt") and not yolo.NAMES.fullmatch(name))
        paired = {name: image for name in texts if (image := partner(name))}
        rows = ((name, row) for name in paired for row in self._glance(name).splitlines()[:10])
        if any(yolo.is_row(*row) for row in rows):  # or they are captions
            return yolo.read(
                paired, [classes] if classes else list(filter(yolo.NAMES.fullmatch, names)), self._text
            )
        return None

    def _read_voc(self, names: list[str], partner: Callable[[str], str | None]) -> Listing:
        gatherer = Gatherer()
        for name in names:
            try:
                root = _parse_xml(name, self._text(name))
                voc.add(
                    gatherer, root, name, (not self.images and partner(name)) or self._voc_image(name, root)
                )
            except Invalid as refusal:
                gatherer.skipped.append(skip(name, refusal.detail))
        return gatherer.listing()

    def _voc_image(self, name: str, root: ElementTree.Element) -> str | None:
        """Its own name comes first: the one inside goes stale when the files are renamed."""
        finder = self._finder(name, "../JPEGImages", "../images")
        finder.bases += [] if self.images else image_folders(posixpath.dirname(name))
        written = voc.filename(root)
        return finder.by_stem(PurePosixPath(name).stem) or finder(written) or finder.by_stem(written)

    def _finder(self, name: str, *places: str) -> Finder:
        if self.images:
            return Finder(self.tree, [self.images.resolve().as_posix()])
        folder = posixpath.dirname(name)
        return Finder(
            self.tree, [folder, *(posixpath.join(folder, place) for place in dict.fromkeys(places))]
        )

    def _glance(self, name: str) -> str:
        """Only ASCII is looked for. Decoding proper comes later, and says when the encoding is wrong."""
        return self.tree.read(name, _GLANCE).replace(b"\0", b"").decode("ascii", "ignore")

    def _text(self, name: str) -> str:
        self._bytes += self.tree.size(name) or 0
        if self._bytes > self.limits.size:
            raise _too_large(name, f"{self.limits.size / 2**20:,.0f} MiB")
        text = decode_text(self.tree.read(name), name, self.encoding)
        self._entries += _entries(text)
        if self._entries > self.limits.entries:
            raise _too_large(name, f"{self.limits.entries:,} entries")
        return text


def _entries(text: str) -> int:
    """About how many objects parsing it would make. Twenty plain values cost as much as one."""
    kind = text[:_GLANCE].lstrip()[:1]
    if kind == "<":
        return text.count("<") - text.count("</")
    values = sum(map(text.count, ",;|\t")) // 20
    if kind in ("{", "["):
        return text.count("{") + text.count("[") + values
    return max(text.count("\n"), text.count("\r")) + values


def _too_large(name: str, limit: str) -> TooLarge:
    return TooLarge(
        f"With {printable(name)} the lists have more than {limit}, the limit for this import. "
        "Split it. `insignia import` sends large lists in parts."
    )


def _sourced(listing: Listing, name: str, folder: str = "") -> Listing:
    for at, sample in enumerate(listing.samples):
        source = f"{name}: {sample.path.removeprefix(f'{folder}/')}"
        listing.samples[at] = replace(sample, source=printable(source)[-1000:])
    return listing


def _has_label_folders(names: list[str]) -> bool:
    """Several, that is. A workbook cannot be looked into, and beside one folder it is likely the list."""
    return len({posixpath.dirname(name) for name in names if is_media_name(name)}) > 1


def workbook(name: str) -> Invalid:
    return Invalid(f"{printable(name)} is a workbook. Save its sheet as CSV (UTF-8) in its place.")


def _parse_xml(name: str, text: str) -> ElementTree.Element:
    """Expat reads no outside entity, and limits the growth of others."""
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise Invalid(f"{printable(name)} is not valid XML: {error}.") from None
