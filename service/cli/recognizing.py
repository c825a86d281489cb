"""`insignia recognize`."""

import json
import mimetypes
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from insignia import media
from insignia.errors import FILE_REFUSALS, Invalid
from insignia.models import LabelResult, Recognition, Skipped, clean_label
from service.cli import remote
from service.cli.remote import URL, CollectionName, Images, Key, Parallel, TextEncoding, Url, say

if TYPE_CHECKING:
    from insignia.datasets.trees import Tree
    from insignia.result import Result

_LISTS = (".csv", ".tsv", ".json")
_OUTPUT = "Output"


def recognize(
    collection: CollectionName,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Images or sounds, folders, zips, or CSV or COCO lists."),
    ],
    threshold: Annotated[float, typer.Option(help="The lowest score shown.", min=0, max=1)] = 0.5,
    limit: Annotated[int, typer.Option(help="Most labels for a file.", min=1)] = 10,
    label: Annotated[
        list[str] | None,
        typer.Option(help="Look only for this. Repeatable.", parser=clean_label, metavar="TEXT"),
    ] = None,
    method: remote.MethodOption = "auto",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each file.", rich_help_panel=_OUTPUT)
    ] = False,
    saliency: Annotated[
        bool, typer.Option("--saliency", help="Put the maps in the JSON.", rich_help_panel=_OUTPUT)
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(help="Write a CSV.", dir_okay=False, rich_help_panel=_OUTPUT)
    ] = None,
    coco: Annotated[
        Path | None, typer.Option(help="Write COCO results.", dir_okay=False, rich_help_panel=_OUTPUT)
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(help="Write drawn images here.", file_okay=False, rich_help_panel=_OUTPUT)
    ] = None,
    encoding: TextEncoding = "utf-8",
    images: Images = None,
    parallel: Parallel = 4,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Find known things in images or sounds."""
    from insignia import bulk, outputs

    if {path.resolve() for path in (csv, coco) if path} & {path.resolve() for path in files}:
        raise typer.BadParameter("the results would overwrite one of the inputs. Name another file")
    with remote.connected(url, api_key) as client, ExitStack() as stack:
        client.collection(collection)
        inputs = _Inputs()
        for path in files:
            inputs.add(path, encoding, images, stack)
        remote.show_skipped(inputs.skipped)
        if not inputs.files:
            raise Invalid("There is no image or sound to recognise.")
        writers: list[outputs.Writer] = [partial(_print_json, saliency) if as_json else _print_text]
        if csv:
            writers.append(stack.enter_context(outputs.csv_writer(csv)))
        if coco:
            writers.append(
                stack.enter_context(outputs.coco_writer(coco, inputs.image_ids, inputs.category_ids))
            )
        if draw:
            writers.append(outputs.picture_writer(draw, map(Path, inputs.files)))

        def ask(name: str) -> "Result | str":
            try:
                return client.recognize(
                    collection,
                    inputs.files[name](),
                    threshold=threshold,
                    limit=limit,
                    label=label or (),
                    saliency=saliency or bool(draw),
                    method=method,
                )
            except FILE_REFUSALS as refusal:
                return refusal.detail

        answered = 0
        show = stack.enter_context(remote.progress("Recognising", len(inputs.files)))
        results = zip(inputs.files, bulk.in_order(ask, inputs.files, parallel), strict=True)
        for done, (name, result) in enumerate(results, 1):
            if isinstance(result, str):
                remote.note(f"skipped {name}: {result}")
            else:
                answered += 1
                for write in writers:
                    write(name, result)
            show(done)
    remote.finish(answered, len(inputs.files) - answered + len(inputs.skipped))


@dataclass
class _Inputs:
    """How to read each file, by the path that is shown for it. The ids are those of a COCO list."""

    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    image_ids: dict[str, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)

    def add(self, path: Path, encoding: str, images: Path | None, stack: ExitStack) -> None:
        from insignia import datasets

        tree: Tree
        suffix = path.suffix.lower()
        if not path.exists():
            self.skipped.append(Skipped(path=str(path), cause="There is no such file or folder."))
        elif path.is_dir() or suffix == ".zip":
            tree = datasets.Folder(path) if path.is_dir() else datasets.Archive(path, encoding)
            stack.callback(tree.close)
            self._take(tree, path, [name for name in tree.names() if _may_be_media(tree, name)])
            self.skipped += tree.skipped
        elif suffix in _LISTS:
            dataset = stack.enter_context(datasets.read(path, encoding, images=images))
            self._take(dataset.tree, path.parent, [sample.path for sample in dataset.samples])
            self.skipped += dataset.skipped
            self.image_ids |= {_shown(path.parent, name): id for name, id in dataset.image_ids.items()}
            self.category_ids |= dataset.category_ids
        elif path.is_file():
            self._take(datasets.Folder(path.parent), path.parent, [path.name])
        else:  # a pipe, such as /dev/stdin
            self.files[str(path)] = path.read_bytes

    def _take(self, tree: "Tree", root: Path, names: list[str]) -> None:
        self.files |= {_shown(root, name): partial(tree.read, name) for name in names}


def _shown(root: Path, name: str) -> str:
    return os.path.normpath(root / name)


def _may_be_media(tree: "Tree", name: str) -> bool:
    """A folder's notes are passed over. What is only named like an image is sent, so that it is reported."""
    try:
        named = (mimetypes.guess_type(name)[0] or "").startswith(("image/", "audio/"))
        return named or bool(media.media_type(tree.read(name, 64)))
    except Invalid:
        return True


def _print_json(saliency: bool, path: str, result: Recognition) -> None:
    left_out = None if saliency else {"labels": {"__all__": {"saliency"}}}
    print(json.dumps({"path": path, **result.model_dump(exclude=left_out, exclude_none=True)}), flush=True)


def _print_text(path: str, result: Recognition) -> None:
    say(path if result.labels else f"{path}: nothing recognised")
    remote.table(((f"{each.score:.2f}", each.label, _places(each)) for each in result.labels), "  ")


def _places(label: LabelResult) -> str:
    boxes = (f"{box.width:.0f}x{box.height:.0f} at {box.x:.0f},{box.y:.0f}" for box in label.boxes)
    return "; ".join([*boxes, *(f"{each.start:.1f} to {each.end:.1f} s" for each in label.segments)])


def register(app: typer.Typer) -> None:
    remote.add(
        app,
        "recognize",
        recognize,
        "logos street.jpg",
        "logos photos/ --draw drawn/ --csv found.csv",
        "logos instances_val.json --threshold 0 --coco results.json",
    )
