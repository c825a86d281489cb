"""`insignia history`, `review` and `usage`."""

import mimetypes
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from insignia import media
from insignia.models import PastQuery, QueryStatus, clean_label
from service.cli import remote
from service.cli.remote import URL, CollectionName, Json, Key, Url, count


def history(
    collection: CollectionName,
    status: Annotated[
        QueryStatus | None, typer.Option(help="Only those that have it.", envvar="INSIGNIA_QUERY_STATUS")
    ] = None,
    groups: Annotated[
        bool,
        typer.Option("--groups", help="Those that wait for a review, with photos of one thing together."),
    ] = False,
    limit: Annotated[
        int, typer.Option(help="Most rows listed.", min=1, envvar="INSIGNIA_HISTORY_LIMIT")
    ] = 50,
    save: Annotated[
        Path | None, typer.Option(help="Write their files to this folder.", file_okay=False)
    ] = None,
    forget: Annotated[str | None, typer.Option(help="Delete this query and its file.", metavar="ID")] = None,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List a collection's newest queries. `configure --history-days` has them kept."""
    if groups and status:
        raise typer.BadParameter("give either --groups or --status")
    with remote.connected(url, api_key) as client:
        if forget is not None:
            client.delete_query(collection, forget)
            remote.note(f"Forgot the query {forget}.")
            return
        if not client.collection(collection).history_days:
            remote.note(
                f"{collection} keeps no new queries. Run: insignia configure {collection} --history-days 30"
            )
        if groups:
            remote.follow(client, client.group_queries(collection), "Grouping")
            largest = list(islice(every := client.groups(collection), limit))
            found, more = (
                [query for group in largest for query in group.queries],
                next(every, None) is not None,
            )
            remote.listing(
                largest, as_json, ("size", "queries"), lambda g: (g.size, " ".join(q.id for q in g.queries))
            )
        else:
            found = list(islice(newest := client.queries(collection, status=status), limit))
            more = next(newest, None) is not None
            remote.listing(found, as_json, ("id", "time", "key", "status", "labels"), _row)
        if more:
            remote.note(f"These are the first {limit:,}. Raise --limit to see more.")
        for query in found if save else ():
            _save(save or Path(), query.id, client.query_file(collection, query.id))


def review(
    collection: CollectionName,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Queries, as `history` lists them.")],
    label: Annotated[
        list[str] | None, typer.Option(help="They show this. Repeatable.", parser=clean_label, metavar="TEXT")
    ] = None,
    background: Annotated[bool, typer.Option("--background", help="They show no label.")] = False,
    teach: Annotated[bool, typer.Option(help="Teach them, or only keep them as tests.")] = True,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take their reviews back, with what they taught.")
    ] = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Say what queries of the history show."""
    if sum(map(bool, (label, background, undo))) != 1:
        raise typer.BadParameter("give one of --label, --background and --undo")
    with remote.connected(url, api_key) as client:
        for id in ids:
            if undo:
                client.undo_review(collection, id)
            else:
                client.review(collection, id, label or (), background=background, teach=teach)
    remote.note(f"{'Took back' if undo else 'Stored'} {count(len(ids), 'review')}.")


def usage(
    collection: Annotated[str | None, typer.Argument(help="Only this collection's.")] = None,
    key: Annotated[
        str | None, typer.Option(help="Only this key's.", metavar="ID", envvar="INSIGNIA_USAGE_KEY")
    ] = None,
    since: Annotated[datetime | None, typer.Option(help="The first day.", formats=["%Y-%m-%d"])] = None,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Show requests and the share recognised, by day, collection and key."""
    with remote.connected(url, api_key) as client:
        remote.listing(
            client.usage(collection, key=key, since=since and since.date()),
            as_json,
            ("day", "collection", "key", "requests", "recognised"),
            lambda u: (
                u.day,
                u.collection,
                u.key_name or u.key or "-",
                f"{u.requests:,}",
                f"{u.recognized / u.requests:.0%}",
            ),
        )


def _row(query: PastQuery) -> tuple[str, ...]:
    guess = (
        f"{query.guess.label}? {query.guess.score:.2f}"
        if query.guess and query.status == "doubtful"
        else None
    )
    return (
        query.id,
        f"{query.time:%Y-%m-%d %H:%M:%S}",
        query.key or "-",
        query.status,
        guess or ", ".join(query.labels),
    )


def _save(folder: Path, id: str, data: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    suffix = mimetypes.guess_extension(media.media_type(data) or "") or ""
    (folder / f"{id}{suffix}").write_bytes(data)


def register(app: typer.Typer) -> None:
    remote.add(app, "history", history, "logos --status doubtful", "logos --groups --save photos")
    remote.add(app, "review", review, "logos ID --label Acme", "logos ID --background --no-teach")
    remote.add(app, "usage", usage, "", "logos --since 2030-01-01")
