"""`insignia search` and `duplicates`."""

import json
from functools import partial
from typing import Annotated, Any

import typer

from insignia.models import FoundReference
from service.cli import query, remote
from service.cli.inputs import Files, opened
from service.cli.remote import URL, CollectionName, Images, Json, Key, Parallel, TextEncoding, Url, count, say


def search(
    collection: CollectionName,
    files: Files,
    threshold: query.Threshold = None,
    limit: Annotated[int, typer.Option(help="Most references for a file.", min=1)] = 1000,
    label: query.Label = None,
    detail: query.Detail = "fine",
    region: query.Region = None,
    filter: query.Filter = None,
    metadata: query.Metadata = False,
    as_json: Json = False,
    encoding: TextEncoding = "utf-8",
    zip_encoding: remote.ZipEncoding = None,
    images: Images = None,
    parallel: Parallel = 4,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List every reference that a picture is a copy, a crop or a photo of."""
    asked: dict[str, Any] = {"threshold": threshold, "limit": limit, "label": label or (), "detail": detail}
    asked |= {"region": region, "filter": filter or (), "metadata": metadata}
    with remote.connected(url, api_key) as client:
        client.collection(collection)
        with opened(files, encoding, zip_encoding, images) as inputs:
            for path, result in inputs.answers(
                "Searching", partial(client.search, collection, **asked), parallel
            ):
                if as_json:
                    print(json.dumps({"path": path, **result.model_dump(exclude_none=True)}), flush=True)
                else:
                    say(path if result.references else f"{path}: nothing found")
                    remote.table(map(_row, result.references), "  ")
                query.note_truncation(path, result.truncated)


def _row(found: FoundReference) -> tuple[str, ...]:
    places = query.places(found.boxes, found.segments)
    return f"{found.score:.2f}", found.external_id or found.id, ", ".join(found.labels), places


def duplicates(
    collection: CollectionName,
    conflicts: Annotated[
        bool, typer.Option("--conflicts", help="Only copies that bear different labels.")
    ] = False,
    threshold: Annotated[float, typer.Option(help="The lowest score of a copy.", min=0, max=1)] = 0.5,
    filter: query.Filter = None,
    as_json: Json = False,
    parallel: Parallel = 4,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List a collection's near copies, in groups. Those that bear different labels come first."""
    from insignia.duplicates import find

    with remote.connected(url, api_key) as client, remote.progress("Searching") as show:
        found = find(
            client,
            collection,
            threshold=threshold,
            filter=filter or (),
            parallel=parallel,
            progress=lambda done, total: show(done / total, f"{done:,} of {total:,} references"),
        )
    for group in found.groups:
        if conflicts and not group.conflict:
            break
        if as_json:
            remote.say_json(group)
            continue
        say(f"{len(group.references)} near copies{', with different labels' * group.conflict}")
        rows = (
            (
                f"{each.score:.2f}",
                each.external_id or each.id,
                ", ".join(each.labels) or "(counter-example)",
                f"{each.width:g} x {each.height:g}",
                each.filename or "",
            )
            for each in group.references
        )
        remote.table(rows, "  ")
    remote.show_skipped(found.skipped)
    remote.note(
        f"{count(len(found.groups), 'group')} of near copies among {count(found.searched, 'reference')}, "
        f"{sum(group.conflict for group in found.groups):,} with different labels."
    )
    if found.skipped:
        remote.finish(found.searched, len(found.skipped))


def register(app: typer.Typer) -> None:
    remote.add(app, "search", search, "archive crop.jpg", "archive suspects/ --json")
    remote.add(app, "duplicates", duplicates, "shop", "shop --conflicts --json")
