"""`insignia configure`, `teach`, `delete`, `references` and `labels`: a collection, one thing at a time."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from insignia.errors import NotFound
from insignia.models import Encoding, FeatureScheme, clean_label
from insignia.models.common import appearance
from service.cli import query, remote
from service.cli.remote import URL, CollectionName, Json, Key, Url, count, say


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise typer.BadParameter("""give a JSON object, such as '{"shop": "north"}'""")
    return value


def _metadata(text: str, flag: str = "--set-metadata") -> Any:
    return typer.Option(flag, help=text, parser=_json_object, metavar="JSON")


def configure(
    collection: CollectionName,
    threshold: Annotated[
        float | None, typer.Option(help="The default of its requests.", min=0, max=1)
    ] = None,
    network: Annotated[bool | None, typer.Option(help="Use the neural network too.")] = None,
    history_days: Annotated[
        int | None, typer.Option(help="Keep queries and their answers for so long; 0 keeps none.", min=0)
    ] = None,
    public_filter: Annotated[
        list[str] | None,
        typer.Option(help="A metadata key on which a recognize key may filter. Repeatable; '' for none."),
    ] = None,
    features: Annotated[FeatureScheme | None, typer.Option(help="Of a new collection.")] = None,
    feature_encoding: Annotated[Encoding | None, typer.Option(help="Of a new collection.")] = None,
    wait: remote.Wait = True,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Show or change a collection's settings. Given any, it creates the collection if needed."""
    with remote.connected(url, api_key) as client:
        edit: dict[str, Any] = {"threshold": threshold, "network": network, "history_days": history_days}
        edit["public_filters"] = list(filter(None, public_filter)) if public_filter else None
        changes = any(each is not None for each in (*edit.values(), features, feature_encoding))
        try:
            old = client.collection(collection)
            scheme: dict[str, Any] = {
                "features": features or old.features,
                "encoding": feature_encoding or old.encoding,
            }
        except NotFound:
            if not changes:
                raise
            scheme = {"features": features or "sift", "encoding": feature_encoding or "snn"}
            client.create_collection(collection, **scheme, network=network)
        if changes:
            client.create_collection(collection, **scheme)  # which refuses another scheme
            job = client.edit_collection(collection, **edit).job
            if job and not wait:
                remote.note(f"The job {job.id} embeds the references.")
            elif job:
                for id in (remote.follow(client, job, "Embedding").result or {}).get("unreadable", ()):
                    remote.note(f"skipped reference {id}: its file cannot be read.")
        now = client.collection(collection)
    if as_json:
        remote.say_json(now)
    else:
        names = "features", "encoding", "threshold", "network", "history_days"
        shown = [(name, getattr(now, name)) for name in names]
        remote.table([*shown, ("public_filters", ", ".join(now.public_filters))])


def teach(
    collection: CollectionName,
    file: Annotated[Path, typer.Argument(help="An image or a sound.", exists=True, dir_okay=False)],
    label: Annotated[
        list[str] | None, typer.Option(help="It shows this. Repeatable.", parser=clean_label, metavar="TEXT")
    ] = None,
    background: Annotated[bool, typer.Option("--background", help="It is a counter-example.")] = False,
    external_id: Annotated[
        str | None, typer.Option(help="Your own id. It replaces the one that has it.")
    ] = None,
    metadata: Annotated[dict[str, Any] | None, _metadata("The reference's metadata.")] = None,
    label_external_id: Annotated[
        str | None, typer.Option(help="Your own id of the label. Under another name, that is renamed.")
    ] = None,
    label_metadata: Annotated[
        dict[str, Any] | None, _metadata("The label's metadata.", "--label-metadata")
    ] = None,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Teach one file. For many, or for boxes, use import."""
    if background and label:
        raise typer.BadParameter("a counter-example shows no label: give either --background or --label")
    if not (label or background or external_id or label_external_id):
        raise typer.BadParameter("say what the file shows: give --label, --background or --external-id")
    with remote.connected(url, api_key) as client:
        taught = client.teach(
            collection,
            file,
            label or (),
            background=background,
            metadata=metadata,
            external_id=external_id,
            label_external_id=label_external_id,
            label_metadata=label_metadata,
        )
    for warning in taught.warnings:
        remote.note(warning)
    if as_json:
        remote.say_json(taught)
    else:
        done, shows = "Replaced" if taught.replaced else "Taught", ", ".join(taught.labels)
        say(f"{done} {taught.id}: {shows or 'a counter-example'}, {count(taught.descriptors, 'descriptor')}.")


def delete(
    collection: CollectionName,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="External ids, or references' own.")],
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Delete references, with their files."""
    deleted = 0
    with remote.connected(url, api_key) as client:
        for id in ids:
            holder = next(client.references(collection, external_id=id), None)
            try:
                client.delete_reference(collection, holder.id if holder else id)
                deleted += 1
            except NotFound:
                remote.note(f"skipped {id}: no reference has this id.")
    say(f"Deleted {count(deleted, 'reference')}.")
    remote.finish(deleted, len(ids) - deleted)


def references(
    collection: CollectionName,
    label: Annotated[str | None, typer.Option(help="Only those that show this.")] = None,
    external_id: Annotated[str | None, typer.Option(help="Only the one with this id of yours.")] = None,
    learned: Annotated[bool | None, typer.Option(help="Only learned references, or none.")] = None,
    filter: query.Filter = None,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List a collection's references."""
    with remote.connected(url, api_key) as client:
        found = client.references(
            collection, label=label, external_id=external_id, learned=learned, filter=filter or ()
        )
        remote.listing(
            found,
            as_json,
            ("id", "external id", "labels", "file", "metadata"),
            lambda each: (
                each.id,
                each.external_id or "",
                ", ".join(each.labels),
                each.filename or "",
                _shown(each.metadata),
            ),
        )


def labels(
    collection: CollectionName,
    name: Annotated[
        str | None, typer.Argument(help="Only this label.", parser=clean_label, metavar="[LABEL]")
    ] = None,
    metadata: Annotated[dict[str, Any] | None, _metadata("Give that label this metadata.")] = None,
    external_id: Annotated[
        str | None, typer.Option("--set-external-id", help="Give that label this id of yours; '' for none.")
    ] = None,
    new_name: Annotated[
        str | None,
        typer.Option(
            "--rename", help="Another label's name merges them.", parser=clean_label, metavar="TEXT"
        ),
    ] = None,
    remove: Annotated[bool, typer.Option("--delete", help="Delete that label and its references.")] = False,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List a collection's labels, or change one: its name, and what comes with its recognitions."""
    changes = (metadata, external_id, new_name) != (None,) * 3
    if (changes or remove) and name is None:
        raise typer.BadParameter("name the label, after the collection")
    with remote.connected(url, api_key) as client:
        found = list(client.labels(collection, search=name))
        if name:
            alike = [each for each in found if appearance(each.name) == appearance(name)]
            if not (found := [each for each in alike if each.name == name] or alike[:1]):
                raise NotFound(f"The collection {collection!r} has no label {name!r}.")
        if remove:
            client.delete_label(collection, found[0].id)
            say(f"Deleted the label {found[0].name}.")
            return
        if changes:
            edited = client.edit_label(
                collection, found[0].id, name=new_name, metadata=metadata, external_id=external_id
            )
            for warning in edited.warnings:
                remote.note(warning)
            found = [edited]
    remote.listing(
        found,
        as_json,
        ("id", "name", "references", "metadata", "external id"),
        lambda each: (each.id, each.name, each.references, _shown(each.metadata), each.external_id or ""),
    )


def _shown(metadata: dict[str, Any]) -> str:
    return json.dumps(metadata, ensure_ascii=False) if metadata else ""


def register(app: typer.Typer) -> None:
    remote.add(app, "configure", configure, "logos --threshold 0.7", "logos --network")
    remote.add(
        app,
        "teach",
        teach,
        "logos acme.png --label Acme",
        """shop tea.jpg --external-id A-113 --set-metadata '{"aisle": 4}'""",
    )
    remote.add(app, "delete", delete, "shop A-113 A-114")
    remote.add(app, "references", references, "shop --filter aisle:4", "shop --external-id A-113 --json")
    remote.add(app, "labels", labels, "shop", """shop Tea --set-metadata '{"price": 2.5}'""")
