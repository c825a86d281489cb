"""`insignia import` and `insignia export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from insignia.errors import Conflict, Invalid, NotFound, Unreachable
from insignia.models import Collection, Encoding, FeatureScheme, ImportResult
from insignia.models.jobs import Unannotated
from service.cli import remote
from service.cli.remote import URL, CollectionName, Images, Json, Key, TextEncoding, Url, ZipEncoding, count

if TYPE_CHECKING:
    from insignia.client import Client
    from insignia.datasets import Dataset
    from insignia.datasets.comparison import Comparison

_NAMES_SHOWN = 20


def _setting(choices: Any, default: str) -> Any:
    text = f"For a new collection: {', '.join(get_args(choices))}. By default {default}."
    return typer.Option(help=text, metavar="NAME")


def import_(
    collection: CollectionName,
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="Label folders, a CSV, a labelling tool's export, or a zip."),
    ],
    label: Annotated[
        str | None, typer.Option(help="What every file shows. PATH may then be one image or sound.")
    ] = None,
    features: Annotated[FeatureScheme | None, _setting(FeatureScheme, "sift, or audio for sounds")] = None,
    feature_encoding: Annotated[Encoding | None, _setting(Encoding, "snn")] = None,
    encoding: TextEncoding = "utf-8",
    zip_encoding: ZipEncoding = None,
    images: Images = None,
    unannotated: Annotated[
        Unannotated, typer.Option(help="What becomes of an export's images in which nothing is marked.")
    ] = "skip",
    sync: Annotated[
        bool, typer.Option("--sync", help="Also delete the references whose external id the list lacks.")
    ] = False,
    max_deletions: Annotated[
        int | None,
        typer.Option(help="The most that --sync may delete.", min=0, show_default="it asks past a fifth"),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Let --sync delete any number without asking.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be added, changed and deleted, and do nothing.")
    ] = False,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Teach many files, creating the collection if needed. Run it again to go on after an interruption."""
    from insignia import bulk, datasets

    if label is not None and not label.strip():
        raise typer.BadParameter("it is empty. For counter-examples give _background", param_hint="--label")
    with (
        remote.connected(url, api_key) as client,
        datasets.read(path, encoding, label, images, zip_encoding) as dataset,
    ):
        dataset.prepare(unannotated)
        if not dataset.samples:
            _show_notes(ImportResult(skipped=dataset.skipped, warnings=dataset.warnings))
            raise Invalid(f"There is nothing to teach in {path}.")
        comparison = _compare(client, collection, dataset, sync, dry_run) if sync or dry_run else None
        if not dry_run:
            if comparison and not yes:
                _confirm(comparison, max_deletions)
            _create(client, collection, dataset, features, feature_encoding)
        total = len(dataset.samples)
        with remote.progress("Comparing" if dry_run else "Teaching", total) as bar:

            def show(done: float) -> None:
                bar(done, f"{done:,.0f} of {total:,} files")

            if not comparison:
                result = bulk.import_dataset(client, collection, dataset, show)
            elif dry_run:
                result = comparison.preview(show)
            else:
                result = bulk.sync_dataset(client, collection, comparison, show)
        if as_json:
            remote.say_json(result)
        elif dry_run:
            _show_preview(result, sync)
        else:
            _show_result(result, client.collection(collection), sync)
    remote.finish(result.imported + result.existing + result.deleted, len(result.skipped))


def _compare(
    client: "Client", collection: str, dataset: "Dataset", sync: bool, dry_run: bool
) -> "Comparison":
    """A list can be tried out with no service at hand."""
    from insignia import bulk
    from insignia.datasets.comparison import Comparison

    try:
        return bulk.compare(client, collection, dataset, sync)
    except Unreachable:
        if sync or not dry_run:
            raise
        dataset.warnings.append(f"No answer came from {client.url}, so every file counts as new.")
        return Comparison(dataset, (), (), sync)


def _confirm(comparison: "Comparison", max_deletions: int | None) -> None:
    try:
        comparison.check_deletions(max_deletions)
    except Conflict as refusal:
        if max_deletions is not None or not sys.stdin.isatty():
            raise Conflict(
                f"{refusal.detail} The flag is --max-deletions, or --yes for any number."
            ) from None
        remote.note(comparison.deletions())
        typer.confirm("Delete them?", abort=True, err=True)


def _create(
    client: "Client", collection: str, dataset: "Dataset", features: str | None, encoding: str | None
) -> None:
    """The collection, if it is missing. The service refuses another scheme for one that exists."""
    from insignia import bulk

    try:
        settings = client.collection(collection).model_dump(include={"features", "encoding"})
    except NotFound:
        settings = bulk.suggest_settings(dataset).model_dump()
    settings.update(features=features or settings["features"], encoding=encoding or settings["encoding"])
    client.create_collection(collection, **settings)


def _show_notes(result: ImportResult) -> None:
    remote.show_skipped(result.skipped)
    if result.more_skipped:
        remote.note(f"skipped {result.more_skipped:,} more")
    for warning in result.warnings:
        remote.note(f"warning: {warning}")


def _show_result(result: ImportResult, now: Collection, sync: bool) -> None:
    _show_notes(result)
    replaced = f" (replacing {result.replaced:,})" if result.replaced else ""
    synced = f", deleted {result.deleted:,}, changed {count(result.edited_labels, 'label')}" if sync else ""
    remote.say(
        f"Imported {result.imported:,}{replaced}, already there {result.existing:,}{synced}, "
        f"skipped {len(result.skipped) + result.more_skipped:,}. {now.name} has "
        f"{count(now.references, 'reference')} of {count(now.labels, 'label')}."
    )


def _show_preview(preview: ImportResult, sync: bool) -> None:
    _show_notes(preview)
    deleted = f", delete {preview.deleted:,}" if sync else ""
    added = preview.imported - preview.replaced
    remote.say(
        f"Would add {added:,}, change {preview.replaced:,}{deleted}; {preview.existing:,} already there."
    )
    if preview.edited_labels:
        remote.say(f"Would set the name, id or metadata of {count(preview.edited_labels, 'label')}.")
    for kind, names in preview.changes.items():
        if names:
            remote.say(f"  {kind}: {', '.join(names[:_NAMES_SHOWN])}{', ...' * (len(names) > _NAMES_SHOWN)}")
    remote.say("The labels with the most:")
    remote.table([("files", "label"), *((files, label) for label, files in preview.labels.items())], "  ")


def export(
    collection: CollectionName,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A new or empty folder, or a new file that ends in .zip.")
    ],
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Write a collection's files, labels, boxes, ids, metadata and settings, for `import` to read back."""
    from insignia import bulk

    with remote.connected(url, api_key) as client:
        about = client.collection(collection)
        with remote.progress("Exporting", about.references) as show:
            written = bulk.export(client, collection, path, show)
        remote.say(f"Exported {count(written, 'reference')} to {path}.")
        if about.model:
            remote.note("The classifier is not part of an export: run `insignia train` after importing it.")


def register(app: typer.Typer) -> None:
    remote.add(
        app,
        "import",
        import_,
        "logos photos/",
        "logos acme.png --label Acme",
        "logos roboflow.zip --dry-run",
        "logos list.csv --encoding cp1252",
        "shop catalogue.csv --sync",
        "scenes scenes.zip --features dense-sift --feature-encoding fisher",
    )
    remote.add(app, "export", export, "logos logos.zip")
