"""`insignia recognize`."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from insignia.models import LabelResult, Recognition
from service.cli import query, remote, scanning
from service.cli.inputs import Files, opened
from service.cli.remote import URL, CollectionName, Images, Key, Parallel, TextEncoding, Url, say

_OUTPUT = "Output"


def recognize(
    collection: CollectionName,
    files: Files,
    threshold: query.Threshold = None,
    limit: scanning.Limit = None,
    label: query.Label = None,
    detail: query.Detail = "fine",
    region: query.Region = None,
    filter: query.Filter = None,
    metadata: query.Metadata = False,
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
        Path | None, typer.Option(help="Write drawn images here, or a drawn video.", rich_help_panel=_OUTPUT)
    ] = None,
    report: scanning.Report = None,
    encoding: TextEncoding = "utf-8",
    zip_encoding: remote.ZipEncoding = None,
    images: Images = None,
    parallel: Parallel = 4,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Find known things in images, sounds or videos."""
    from insignia import outputs

    if {path.resolve() for path in (csv, coco, report) if path} & {path.resolve() for path in files}:
        raise typer.BadParameter("the results would overwrite one of the inputs. Name another file")
    asked: dict[str, Any] = {"threshold": threshold, "limit": limit, "label": label or (), "method": method}
    asked |= {"detail": detail, "region": region, "filter": filter or (), "metadata": metadata}
    if scanning.are_videos(files):
        if coco:
            raise typer.BadParameter("--coco is for images. Use --csv or --json for a video")
        scanning.scan_files(
            collection, files, asked, scanning.Outputs(as_json, csv, draw, report), url, api_key
        )
        return
    if report:
        raise typer.BadParameter("--report is for videos. For a report of photos, use `insignia scan`")
    if draw and draw.is_file():
        raise typer.BadParameter("for images, --draw names a folder")
    with remote.connected(url, api_key) as client, ExitStack() as stack:
        client.collection(collection)
        inputs = stack.enter_context(opened(files, encoding, zip_encoding, images))
        writers: list[outputs.Writer] = [partial(_print_json, saliency) if as_json else _print_text]
        if csv:
            writers.append(stack.enter_context(outputs.csv_writer(csv)))
        if coco:
            writers.append(
                stack.enter_context(outputs.coco_writer(coco, inputs.image_ids, inputs.category_ids))
            )
        if draw:
            writers.append(outputs.picture_writer(draw, map(Path, inputs.files)))
        ask = partial(client.recognize, collection, saliency=saliency or bool(draw), **asked)
        for name, result in inputs.answers("Recognising", ask, parallel):
            for write in writers:
                write(name, result)
            query.note_truncation(name, result.truncated)


def _print_json(saliency: bool, path: str, result: Recognition) -> None:
    left_out = None if saliency else {"labels": {"__all__": {"saliency"}}}
    print(json.dumps({"path": path, **result.model_dump(exclude=left_out, exclude_none=True)}), flush=True)


def _print_text(path: str, result: Recognition) -> None:
    say(path if result.labels else f"{path}: nothing recognised")
    remote.table(map(_row, result.labels), "  ")


def _row(found: LabelResult) -> tuple[str, ...]:
    copies = len(found.boxes) + len(found.segments)
    counted = f"x{copies}" if copies else ""
    return f"{found.score:.2f}", found.label, counted, query.places(found.boxes, found.segments)


def register(app: typer.Typer) -> None:
    remote.add(
        app,
        "recognize",
        recognize,
        "logos street.jpg",
        "logos photos/ --draw drawn/ --csv found.csv",
        "logos match.mp4 --report exposure.html",
        "logos instances_val.json --threshold 0 --coco results.json",
    )
