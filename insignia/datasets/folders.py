"""Label folders: each file shows the label that its top folder is named after."""

import posixpath
from collections import Counter

from insignia.datasets.finding import is_media_name
from insignia.datasets.samples import Gatherer, Listing, several, skip

BACKGROUND = "_background"

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def read(names: list[str], root: str = "", label: str | None = None) -> Listing:
    """With `label`, every file shows that, wherever it lies."""
    gatherer, splits = Gatherer(), _splits(names, root) if label is None else []
    for name in names:
        folder, inside, rest = name.removeprefix(root).partition("/")
        if folder in splits:
            folder, inside, _ = rest.partition("/")
        try:
            if label is None and not (inside and folder.strip() and name.startswith(root)):
                raise ValueError(
                    "it is not in a label's folder. Move it into one, or give all files one label"
                )
            chosen = folder if label is None else label
            gatherer.add(name, "" if chosen == BACKGROUND else chosen)
        except ValueError as error:
            if not (splits and _is_note(name)):
                gatherer.skipped.append(skip(name, error))
    listing = gatherer.listing()
    if len(splits) > 1:
        listing.warnings.append(f"The folders {several(splits)} were taken for splits, and all were read.")
    return listing


def wrapper(names: list[str]) -> str:
    """The folders, with their slash, that zipping a folder of label folders put around them."""
    # A stray README beside the label folders must not make their parent a label.
    files = Counter(posixpath.dirname(name) for name in names if "/" in name and not _is_note(name))
    common = posixpath.commonpath(files) if files else ""
    own = sum(
        posixpath.dirname(name) == common and is_media_name(name) and not _is_pdf(name) for name in names
    )
    below = {folder[len(common) :].split("/")[1] for folder in files if common and folder != common}
    # Pictures of its own make it a label's folder, unless they are a few strays beside several labels.
    is_label = not below or (own and (len(below) == 1 or 2 * own >= files.total()))
    root = posixpath.dirname(common) if is_label else common
    return f"{root}/" if root else ""


def _splits(names: list[str], root: str) -> list[str]:
    """The top folders, if all are named as a dataset's parts. A lone one with its own files is a label."""
    paths = [
        name.removeprefix(root).split("/") for name in names if name.startswith(root) and not _is_note(name)
    ]
    tops = sorted({parts[0] for parts in paths if len(parts) > 1})
    if {top.lower() for top in tops} <= _SPLITS and (
        len(tops) > 1 or all(len(parts) != 2 for parts in paths)
    ):
        return tops
    return []


def _is_note(name: str) -> bool:
    return name.lower().endswith((".txt", ".md", ".html", "license", "licence", "readme"))


def _is_pdf(name: str) -> bool:
    """Beside folders it is more likely a note than a logo."""
    return name.lower().endswith(".pdf")
