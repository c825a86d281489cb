"""From a path as a list has it to the file that it means. Tools write those of their own machine."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote

from insignia.datasets.trees import Tree

_FOREIGN = re.compile(r"[/\\]|\.\.[/\\]|[A-Za-z][\w+.-]*:")  # from a root, from above, or a URL or a drive
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # which Label Studio puts before the name of an upload
_DEEPEST = 16  # folders of a foreign path that are tried
_MEDIA = re.compile(
    r"(?i).*\.(jpe?g|jfif|png|webp|avif|hei[cf]|tiff?|bmp|gif|svg|pdf|wav|flac|og[ga]|opus|mp3|m4a)",
    re.DOTALL,
)
_SUFFIXES = ("png", "jpg", "jpeg", "webp", "bmp", "tif", "tiff")
_ANNOTATIONS = re.compile(r"(?i)(.*/|)(labels|labelTxt|annotations)(/.*|)", re.DOTALL)


class Finder:
    """For one list, whose paths start from the first of `bases` that has the file."""

    def __init__(self, tree: Tree, bases: list[str]) -> None:
        self.tree, self.bases = tree, bases
        self._guessed: dict[str, str] = {}

    def __call__(self, written: str) -> str | None:
        if (path := self._find(written)) or not _FOREIGN.match(written):
            return path
        parts = re.split(r"[/\\]|\?d=", written)[-_DEEPEST:]  # Label Studio: /data/local-files/?d=a/b.jpg
        ends = ["/".join(part for part in parts[at:] if part not in ("", "..")) for at in range(len(parts))]
        for end in (*ends, _UPLOAD_PREFIX.sub("", parts[-1])):
            if path := self._find(end) or self._find(unquote(end)):
                # Two files of one name, from two folders, must not both be taken for the one that is here.
                return path if self._guessed.setdefault(path, written) == written else None
        return None

    def by_stem(self, stem: str) -> str | None:
        """The image of this name and any ending, if there is just one."""
        paths = (self._find(f"{stem}.{end}") or self._find(f"{stem}.{end.upper()}") for end in _SUFFIXES)
        found = list(filter(None, paths))
        return found[0] if len(found) == 1 else None

    def _find(self, written: str) -> str | None:
        return next(filter(None, (self.tree.find(base, written) for base in self.bases)), None)


class Partners:
    """Formats with a file for each image name it like the image: beside it, or in `labels` for `images`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._images = {posixpath.splitext(name)[0]: name for name in names if is_media_name(name)}

    def __call__(self, name: str) -> str | None:
        folder, file = posixpath.split(posixpath.splitext(name)[0])
        places = (posixpath.join(place, file) for place in [folder, *image_folders(folder)])
        return next(filter(None, map(self._images.get, places)), None)


def image_folders(folder: str) -> list[str]:
    """Where the images may be, for a folder of annotations."""
    if not (found := _ANNOTATIONS.fullmatch(folder)):
        return []
    return [f"{found[1]}{images}{found[3]}" for images in ("images", "Images", "JPEGImages")]


def is_media_name(name: str) -> bool:
    return bool(_MEDIA.fullmatch(name))
