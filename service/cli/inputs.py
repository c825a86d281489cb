"""The files that a command is asked about: loose, in folders and zips, or named in lists."""

import mimetypes
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from insignia import media
from insignia.errors import FILE_REFUSALS, Invalid
from insignia.models import Skipped
from service.cli import remote

if TYPE_CHECKING:
    from insignia.datasets.trees import Tree

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Images or sounds, folders, zips, or lists of files.")
]
Answer = TypeVar("Answer")
_LISTS = (".csv", ".tsv", ".json", ".xml")


@dataclass
class Inputs:
    """How to read each file, by the path that is shown for it. The ids are those of a COCO list."""

    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    image_ids: dict[str, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)
    answered: int = 0

    def add(
        self, path: Path, encoding: str, zip_encoding: str | None, images: Path | None, stack: ExitStack
    ) -> None:
        from insignia import datasets

        tree: Tree
        suffix = path.suffix.lower()
        if not path.exists():
            self.skipped.append(Skipped(path=str(path), cause="There is no such file or folder."))
        elif path.is_dir() or suffix == ".zip":
            tree = (
                datasets.Folder(path) if path.is_dir() else datasets.Archive(path, zip_encoding or encoding)
            )
            stack.callback(tree.close)
            self._take(tree, path, [name for name in tree.names() if _may_be_media(tree, name)])
            self.skipped += tree.skipped
        elif suffix in _LISTS:
            dataset = stack.enter_context(
                datasets.read(path, encoding, None, images, zip_encoding, labelled=False)
            )
            self._take(dataset.tree, path.parent, [sample.path for sample in dataset.samples])
            self.skipped += dataset.skipped
            self.image_ids |= {_shown(path.parent, name): id for name, id in dataset.image_ids.items()}
            self.category_ids |= dataset.category_ids
        elif path.is_file():
            self._take(datasets.Folder(path.parent), path.parent, [path.name])
        else:  # a pipe, such as /dev/stdin
            self.files[str(path)] = path.read_bytes

    def answers(
        self, title: str, ask: Callable[[bytes], Answer], parallel: int
    ) -> Iterator[tuple[str, Answer]]:
        """Each file's answer, in order. A file that the service refuses is named, and joins `skipped`."""
        from insignia import bulk

        def attempt(name: str) -> Answer | Skipped:
            try:
                return ask(self.files[name]())
            except FILE_REFUSALS as refusal:
                return Skipped(path=name, cause=refusal.detail)

        with remote.progress(title, len(self.files)) as show:
            answers = zip(self.files, bulk.in_order(attempt, self.files, parallel), strict=True)
            for done, (name, answer) in enumerate(answers, 1):
                if isinstance(answer, Skipped):
                    remote.show_skipped([answer])
                    self.skipped.append(answer)
                else:
                    self.answered += 1
                    yield name, answer
                show(done)

    def _take(self, tree: "Tree", root: Path, names: list[str]) -> None:
        self.files |= {_shown(root, name): partial(tree.read, name) for name in names}


@contextmanager
def opened(
    paths: list[Path], encoding: str, zip_encoding: str | None, images: Path | None
) -> Iterator[Inputs]:
    """On leaving, the command's exit code tells whether any file was skipped."""
    inputs = Inputs()
    with ExitStack() as stack:
        for path in paths:
            inputs.add(path, encoding, zip_encoding, images, stack)
        remote.show_skipped(inputs.skipped)
        if not inputs.files:
            raise Invalid("There is no image or sound to recognise.")
        yield inputs
    remote.finish(inputs.answered, len(inputs.skipped))


def _shown(root: Path, name: str) -> str:
    return os.path.normpath(root / name)


def _may_be_media(tree: "Tree", name: str) -> bool:
    """A folder's notes are passed over. What is only named like an image is sent, so that it is reported."""
    try:
        named = (mimetypes.guess_type(name)[0] or "").startswith(("image/", "audio/"))
        return named or bool(media.media_type(tree.read(name, media.SIGNATURE_BYTES)))
    except Invalid:
        return True
