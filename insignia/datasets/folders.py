"""Label folders: each file shows the label that its top folder is named after."""

import posixpath

from insignia.datasets.samples import Gatherer, Listing, skip

BACKGROUND = "_background"


def read(names: list[str], root: str = "", label: str | None = None) -> Listing:
    """With `label`, every file shows that, wherever it lies."""
    gatherer = Gatherer()
    for name in names:
        folder, inside, _ = name.removeprefix(root).partition("/")
        try:
            if label is None and not (inside and folder.strip() and name.startswith(root)):
                raise ValueError("it is not in a label's folder. Move it into one, or give --label")
            chosen = folder if label is None else label
            gatherer.add(name, "" if chosen == BACKGROUND else chosen)
        except ValueError as error:
            gatherer.skipped.append(skip(name, error))
    return gatherer.listing()


def wrapper(names: list[str]) -> str:
    """The folders, with their slash, that zipping a folder of label folders put around them."""
    # A stray README beside the label folders must not make their parent a label.
    folders = {posixpath.dirname(name) for name in names if not _is_note(name)} - {""}
    common = posixpath.commonpath(folders) if folders else ""
    root = posixpath.dirname(common) if folders == {common} else common
    return f"{root}/" if root else ""


def _is_note(name: str) -> bool:
    return name.lower().endswith((".txt", ".md", ".pdf", ".html", "license", "licence", "readme"))
