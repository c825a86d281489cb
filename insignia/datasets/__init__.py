"""Labelled files as people keep them: label folders, a CSV, a labelling tool's export or our own."""

import os
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from insignia import media
from insignia.datasets import folders, yolo
from insignia.datasets.finding import is_media_name
from insignia.datasets.lists import WORKBOOKS, Limits, Lists, workbook
from insignia.datasets.samples import MISSING, Listing, Sample, WrongEncoding, printable, several
from insignia.datasets.trees import Archive, Folder, Tree
from insignia.errors import Invalid, NotFound
from insignia.models import LabelRecord
from insignia.models.common import appearance
from insignia.models.jobs import Unannotated

__all__ = ["Archive", "Dataset", "Folder", "Limits", "Sample", "read", "read_tree"]

_LOCAL = Limits()
_UNANNOTATED = (
    "Nothing is marked in it, so it may not be labelled yet. "
    "To teach such images as counter-examples, give `unannotated` as background."
)


@dataclass(kw_only=True)
class Dataset(Listing):
    tree: Tree

    def read(self, sample: Sample) -> bytes:
        return self.tree.read(sample.path)

    def size(self, sample: Sample) -> int:
        return self.tree.size(sample.path) or 0

    def prepare(self, unannotated: Unannotated = "skip", sync: bool = False) -> None:
        """Make it what an import teaches. A counter-example by mistake would suppress the very thing.

        For a sync, a list with columns of labels' metadata gives all of it, so what it lacks is removed.
        """
        if unannotated == "skip":
            self.skipped += [sample.skip(_UNANNOTATED) for sample in self.samples if sample.unannotated]
        self.samples = [
            replace(sample, unannotated=False) if sample.unannotated else sample
            for sample in self.samples
            if unannotated == "background" or not sample.unannotated
        ]
        self.decisive |= sync
        if sync and self.has_label_metadata:
            for name in {
                label for each in self.samples for label in each.annotation.all_labels
            } - self.failed:
                record = self.labels.setdefault(appearance(name), LabelRecord(name=name))
                record.metadata, record.fields = record.metadata_over({}), {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tree.close()


def read(
    path: str | os.PathLike[str],
    encoding: str = "utf-8",
    label: str | None = None,
    images: Path | None = None,
    zip_encoding: str | None = None,
    *,
    labelled: bool = True,
) -> Dataset:
    """Read a folder, a zip or a list. `images` is the folder that a list's paths start from.

    With `label`, every file of a folder or a zip shows that label, and `path` may be one image or sound.
    `encoding` is that of the lists, and of a zip's names too unless `zip_encoding` is given.
    Unless `labelled`, a CSV that `path` names needs no labels.
    """
    try:
        dataset = _read(Path(path), encoding, label, images, zip_encoding, labelled)
    except WrongEncoding as error:
        raise Invalid(f"{error.detail} The flag is --{error.option.replace('_', '-')}.") from None
    if isinstance(dataset.tree, Folder) and not images and any(e.cause == MISSING for e in dataset.skipped):
        dataset.warnings.append("If the files lie elsewhere, name their folder with --images.")
    return dataset


def _read(
    path: Path,
    encoding: str,
    label: str | None,
    images: Path | None,
    zip_encoding: str | None,
    labelled: bool,
) -> Dataset:
    if not path.exists():
        raise NotFound(f"There is no file or folder {printable(str(path))}.")
    if path.is_dir():
        return read_tree(Folder(path), encoding, label, images)
    tree = Folder(path.parent)
    start = tree.read(path.name, media.SIGNATURE_BYTES)
    if path.suffix.lower() in WORKBOOKS:
        raise workbook(path.name)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return read_tree(Archive(path, zip_encoding or encoding), encoding, label)
    if label is not None and media.media_type(start):
        return _dataset(tree, folders.read([path.name], label=label))
    if media.media_type(start):
        raise Invalid(f"{printable(path.name)} is a single image or sound. Say what it shows with --label.")
    if label is not None:
        raise Invalid(
            f"{printable(path.name)} is not an image, a sound, a folder or a zip. Leave out --label."
        )
    if yolo.NAMES.fullmatch(path.name):
        return read_tree(tree, encoding, images=images, classes=path.name)
    listing = Lists(tree, encoding, images, _LOCAL, labelled).read(path.name)
    # A list may lie anywhere, so only the folders that it draws on are looked through.
    used = {posixpath.dirname(sample.path) for sample in listing.samples}
    return _listed(tree, listing, [name for folder in sorted(used) for name in tree.files_in(folder)])


def read_tree(
    tree: Tree,
    encoding: str = "utf-8",
    label: str | None = None,
    images: Path | None = None,
    limits: Limits = _LOCAL,
    classes: str | None = None,
) -> Dataset:
    """By the lists that the tree holds, or else as label folders. The dataset closes the tree."""
    try:
        names, lists = tree.names(), Lists(tree, encoding, images, limits)
        if label is None and (listing := lists.read_all(names, classes)):
            dataset = _listed(tree, listing, [] if images else names)
        else:
            names = sorted(set(names).difference(lists.unrelated))
            root = folders.wrapper(names) if isinstance(tree, Archive) else ""
            dataset = _dataset(tree, folders.read(names, root, label))
        if lists.unrelated:
            dataset.warnings.append(f"These were not taken for lists of files: {several(lists.unrelated)}.")
        return dataset
    except BaseException:
        tree.close()
        raise


def _listed(tree: Tree, listing: Listing, names: list[str]) -> Dataset:
    """With a word on those of `names` that the list leaves out."""
    named = {sample.path for sample in listing.samples} | {each.path for each in listing.skipped}
    if left := [name for name in names if is_media_name(name) and not {name, printable(name)} & named]:
        files = (
            "1 file is not listed, and was"
            if len(left) == 1
            else f"{len(left):,} files are not listed, and were"
        )
        listing.warnings.append(f"{files} left out: {several(left)}.")
    return _dataset(tree, listing)


def _dataset(tree: Tree, listing: Listing) -> Dataset:
    listing.skipped[:0] = tree.skipped
    return Dataset(**vars(listing), tree=tree)
