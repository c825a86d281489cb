"""`insignia import` and `insignia export`."""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from insignia.errors import Invalid, NotFound
from insignia.models import Encoding, FeatureScheme, ImportResult
from service.cli import remote
from service.cli.remote import URL, CollectionName, Images, Json, Key, TextEncoding, Url, ZipEncoding, count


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
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the labels that it would make, and teach nothing.")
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
        if not dataset.samples:
            _show_notes(dataset.preview())
            raise Invalid(f"There is nothing to teach in {path}.")
        if dry_run:
            _show_preview(dataset.preview(), as_json)
            remote.finish(len(dataset.samples), len(dataset.skipped))
            return
        try:
            settings = client.collection(collection).model_dump(include={"features", "encoding"})
        except NotFound:
            settings = bulk.suggest_settings(dataset).model_dump()
        chosen: dict[str, Any] = {
            "features": features or settings["features"],
            "encoding": feature_encoding or settings["encoding"],
        }
        client.create_collection(collection, **settings | chosen)
        total = len(dataset.samples)
        with remote.progress("Teaching", total) as show:
            result = bulk.import_dataset(
                client, collection, dataset, lambda done: show(done, f"{done:,.0f} of {total:,} files")
            )
        if as_json:
            remote.say_json(result)
        else:
            _show_notes(result)
            replaced = f" (replacing {result.replaced:,})" if result.replaced else ""
            now = client.collection(collection)
            remote.say(
                f"Imported {result.imported:,}{replaced}, already there {result.existing:,}, "
                f"skipped {len(result.skipped):,}. {collection} has {count(now.references, 'reference')} "
                f"of {count(now.labels, 'label')}."
            )
    remote.finish(result.imported + result.existing, len(result.skipped))


def _show_notes(result: ImportResult) -> None:
    remote.show_skipped(result.skipped)
    for warning in result.warnings:
        remote.note(f"warning: {warning}")


def _show_preview(preview: ImportResult, as_json: bool) -> None:
    if as_json:
        remote.say_json(preview)
        return
    _show_notes(preview)
    remote.say(f"Would teach {count(preview.remaining, 'file')}. The labels with the most:")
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
        "scenes scenes.zip --features dense-sift --feature-encoding fisher",
    )
    remote.add(app, "export", export, "logos logos.zip")
