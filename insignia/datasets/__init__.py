"""Labelled files as people keep them: label folders, a CSV, a COCO file or an export, zipped or not."""

import json
import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from insignia import media
from insignia.datasets import coco, folders, manifest, table
from insignia.datasets.samples import Listing, Sample, decode_text, explain, printable
from insignia.datasets.trees import Archive, Folder, Tree
from insignia.errors import Invalid, NotFound, TooLarge

__all__ = ["Archive", "Dataset", "Folder", "Sample", "read", "read_tree"]

MAX_LIST_BYTES = 2**30
_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_GLANCE = 2**16


@dataclass(kw_only=True)
class Dataset(Listing):
    tree: Tree

    def read(self, sample: Sample) -> bytes:
        return self.tree.read(sample.path)

    def size(self, sample: Sample) -> int:
        return self.tree.size(sample.path) or 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tree.close()


def read(
    path: str | os.PathLike[str],
    encoding: str = "utf-8",
    label: str | None = None,
    images: Path | None = None,
) -> Dataset:
    """Read a folder, a zip, a CSV or a COCO file. `images` is the folder that a list's paths start from.

    With `label`, every file of a folder or a zip shows that label, and `path` may be one image or sound.
    """
    path = Path(path)
    if not path.exists():
        raise NotFound(f"There is no file or folder {printable(str(path))}.")
    if path.is_dir():
        return read_tree(Folder(path), encoding, label, images)
    tree = Folder(path.parent)
    start = tree.read(path.name, 64)
    if path.suffix.lower() in _WORKBOOKS:
        raise _workbook(path.name)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return read_tree(Archive(path, encoding), encoding, label)
    if label is not None and media.media_type(start):
        return _dataset(tree, folders.read([path.name], label=label))
    if media.media_type(start):
        raise Invalid(f"{printable(path.name)} is a single image or sound. Say what it shows with --label.")
    if label is not None:
        raise Invalid(
            f"{printable(path.name)} is not an image, a sound, a folder or a zip. Leave out --label."
        )
    return _dataset(tree, _read_list(tree, path.name, encoding, images, MAX_LIST_BYTES))


def read_tree(
    tree: Tree,
    encoding: str = "utf-8",
    label: str | None = None,
    images: Path | None = None,
    max_list_bytes: int = MAX_LIST_BYTES,
) -> Dataset:
    """By the one list that the tree holds, or else as label folders. The dataset closes the tree."""
    try:
        names = tree.names()
        if label is None and (name := _the_list(tree, names)):
            return _dataset(tree, _read_list(tree, name, encoding, images, max_list_bytes))
        root = folders.wrapper(names) if isinstance(tree, Archive) else ""
        return _dataset(tree, folders.read(names, root, label))
    except BaseException:
        tree.close()
        raise


def _dataset(tree: Tree, listing: Listing) -> Dataset:
    listing.skipped[:0] = tree.skipped
    return Dataset(**vars(listing), tree=tree)


def _the_list(tree: Tree, names: list[str]) -> str | None:
    """At the top any table counts, so that a bad header is reported and not passed over."""
    top = len(posixpath.commonpath({posixpath.dirname(name) for name in names} or {""}))
    for depth in (0, 1):
        level = [name for name in names if name[top:].lstrip("/").count("/") == depth]
        lists = [name for name in level if posixpath.basename(name) == manifest.NAME] or [
            name
            for name in level
            if (depth == 0 and name.lower().endswith(_TABLES)) or _looks_listed(tree, name)
        ]
        if len(lists) > 1:
            raise Invalid(
                f"There are several lists ({printable(', '.join(lists[:5]))}). "
                "Name the one to read, or leave only one in the archive."
            )
        if lists:
            return lists[0]
        if depth == 0 and (books := [name for name in level if name.lower().endswith(_WORKBOOKS)]):
            raise _workbook(books[0])
    return None


def _looks_listed(tree: Tree, name: str) -> bool:
    if not name.lower().endswith((*_TABLES, ".txt", ".json")):
        return False
    # Only ASCII names are looked for. Decoding proper comes later, and says when the encoding is wrong.
    start = tree.read(name, _GLANCE).replace(b"\0", b"").decode("ascii", "ignore")
    if name.lower().endswith(".json"):
        return bool(re.search(r'"(images|annotations|categories)"\s*:\s*\[\s*{', start))
    return table.find_header(start) is not None


def _read_list(tree: Tree, name: str, encoding: str, images: Path | None, max_bytes: int) -> Listing:
    shown = printable(name)
    if (tree.size(name) or 0) > max_bytes:
        raise TooLarge(f"{shown} is larger than {max_bytes // 2**20} MiB, the limit for a list. Split it.")
    text = decode_text(tree.read(name), name, encoding)
    bases = [images.resolve().as_posix() if images else posixpath.dirname(name)]

    def find(written: str) -> str | None:
        return next(filter(None, (tree.find(base, written) for base in bases)), None)

    if not (name.lower().endswith(".json") or text.lstrip().startswith("{")):
        return table.read(text, name, find)
    kind = "COCO file"
    try:
        document = json.loads(text)
        if isinstance(document, dict) and "insignia" in document:
            kind = "export"
            return manifest.read(document, name, find)
        split = Path(name).stem.rpartition("_")[2]  # annotations/instances_val2017.json lists val2017/
        places = ("images", "data", split, f"../{split}", f"../images/{split}", "../images", "..")
        bases += [] if images else [posixpath.join(bases[0], place) for place in places]
        return coco.read(document, name, find)
    except ValidationError as error:
        raise Invalid(f"{shown} is not a valid {kind}. {printable(explain(error))}") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{shown} is not valid JSON: {error}.") from None


def _workbook(name: str) -> Invalid:
    return Invalid(f"{printable(name)} is a workbook. Save its sheet as CSV (UTF-8) in its place.")
