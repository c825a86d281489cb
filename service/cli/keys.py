"""`insignia keys`."""

from typing import Annotated

import typer

from insignia import models
from insignia.models import Role
from service.cli import remote
from service.cli.remote import URL, Json, Key, Url, say


def keys(
    create: Annotated[str | None, typer.Option(help="Make a key with this name.", metavar="NAME")] = None,
    # INSIGNIA_ROLE is a worker's.
    role: Annotated[Role, typer.Option(help="What it may do.", envvar="INSIGNIA_KEY_ROLE")] = "recognize",
    collection: Annotated[
        list[str] | None, typer.Option(help="Where: a name, or a pattern such as 'acme-*'. Repeatable.")
    ] = None,
    expires: Annotated[
        str | None, typer.Option(help="When it ends: 2030-01-31, or with a time. In UTC.", metavar="DATE")
    ] = None,
    per_minute: Annotated[int | None, typer.Option(help="Its most requests a minute.", min=1)] = None,
    delete: Annotated[str | None, typer.Option(help="End this key at once.", metavar="ID")] = None,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List the keys, make one or end one. It needs the service's --api-key."""
    if create is not None and delete is not None:
        raise typer.BadParameter("give either --create or --delete")
    if (create is not None) != bool(collection):
        raise typer.BadParameter(
            "a new key needs both --create and --collection. For all collections, give '*'"
        )
    if create is None and (expires or per_minute):
        raise typer.BadParameter("--expires and --per-minute are for a new key: give --create")
    with remote.connected(url, api_key) as client:
        if delete is not None:
            client.delete_key(delete)
            remote.note(f"Ended the key {delete}.")
        elif create is not None:
            made = client.create_key(create, role, collection or (), expires=expires, per_minute=per_minute)
            remote.note(f"Made the key {made.id}. Keep it now: it is never shown again.")
            remote.say_json(made) if as_json else say(made.key)
        else:
            header = "id", "name", "role", "collections", "made", "expires", "per minute", "last used"
            remote.listing(client.keys(), as_json, header, _row)


def _row(key: models.Key) -> tuple[object, ...]:
    expires, used = (f"{time:%Y-%m-%d %H:%M}" if time else "never" for time in (key.expires, key.last_used))
    made = key.created_at.date()
    return key.id, key.name, key.role, " ".join(key.collections), made, expires, key.per_minute or "any", used


def register(app: typer.Typer) -> None:
    remote.add(
        app,
        "keys",
        keys,
        "",
        "--create 'Acme app' --role write --collection 'acme-*'",
        "--create Visitors --collection exhibits --per-minute 600 --expires 2030-01-31",
        "--delete 019b5a3c7e214f0d",
    )
