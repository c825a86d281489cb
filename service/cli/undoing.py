"""`insignia undo`."""

from typing import Annotated

import typer

from service.cli import remote
from service.cli.remote import URL, CollectionName, Json, Key, Url


def undo(
    collection: CollectionName,
    action: Annotated[str | None, typer.Argument(help="Its id. Without it, the actions are listed.")] = None,
    force: Annotated[bool, typer.Option(help="Give up what was changed since in its references.")] = False,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Take back an action of the last day, such as a batch or a correction that was made in the console."""
    with remote.connected(url, api_key) as client:
        if action is None:
            remote.listing(
                client.actions(collection),
                as_json,
                ("id", "time", "added", "changed", "deleted"),
                lambda each: (each.id, f"{each.time:%F %T %Z}", each.added, each.changed, each.deleted),
            )
        elif as_json:
            remote.say_json(client.undo(collection, action, force=force))
        else:
            undone = client.undo(collection, action, force=force)
            remote.note(f"References removed: {len(undone.removed)}. Restored: {len(undone.restored)}.")


def register(app: typer.Typer) -> None:
    remote.add(app, "undo", undo, "logos", "logos 5f1c09ab77e2d430")
