"""`insignia train`, `prune`, `learn`, `jobs` and `collections`."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.filesize import decimal

from insignia.models import Collection, Job, JobStatus, LearnResult, PruneResult, TrainedModel, TrainResult
from service.cli import remote
from service.cli.remote import URL, CollectionName, Json, Key, Url, Wait, count, say

if TYPE_CHECKING:
    from insignia.client import Client

_SHOWN = 10


def train(
    collection: CollectionName,
    mirror: Annotated[bool, typer.Option("--mirror", help="Also learn each reference flipped.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Remove the model.")] = False,
    wait: Wait = True,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Fit the classifier, and compare it with voting. The old one answers meanwhile."""
    with remote.connected(url, api_key) as client:
        if undo:
            client.undo_train(collection)
            say(f"{collection} has no model, and answers by voting.")
            return
        job = client.train(collection, mirror=mirror)
        result = TrainResult.model_validate(_follow(client, job, "Training", wait, as_json))
    measure = (
        "Cross-validated top1" if result.cross_validated else "top1 (too high, as pruning saw the files)"
    )
    top1 = "" if result.top1 is None else f" {measure}: {result.top1:.3f}."
    say(f"Trained {count(len(result.labels), 'label')} of {collection}.{top1}")
    methods = [
        (name, *("" if share is None else f"{share:.2f}" for share in (one.top1, one.recall, one.precision)))
        for name, one in (("with the model", result.auto), ("voting alone", result.vote))
        if one
    ]
    _section(("held-out references", "top1", "recall", "precision"), methods)
    if not result.used:
        say("Voting did better, so `auto` does not use the model.")
    if result.voted_labels:
        say(f"Left on voting, for too few references: {count(result.voted_labels, 'label')}.")
    weakest = sorted(result.labels, key=lambda each: each.precision + each.recall)[:_SHOWN]
    rows = [(e.label, e.references, f"{e.precision:.2f}", f"{e.recall:.2f}") for e in weakest]
    _section(("weakest labels", "references", "precision", "recall"), rows)
    pairs = [(each.label, each.mistaken_for, each.count) for each in result.confusions[:_SHOWN]]
    _section(("label", "taken for", "times"), pairs)


def prune(
    collection: CollectionName,
    atoms: Annotated[int | None, typer.Option(help="Keep this many patches.", min=1)] = None,
    descriptors: Annotated[int | None, typer.Option(help="Keep this many descriptors.", min=1)] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring back what pruning removed.")] = False,
    wait: Wait = True,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Shrink the index to the patches that the classifier needs."""
    if sum(map(bool, (atoms, descriptors, undo))) != 1:
        raise typer.BadParameter("give one of --atoms, --descriptors and --undo")
    with remote.connected(url, api_key) as client:
        before = client.collection(collection)
        job = (
            client.undo_prune(collection)
            if undo
            else client.prune(collection, atoms, descriptors=descriptors)
        )
        result = PruneResult.model_validate(
            _follow(client, job, "Restoring" if undo else "Pruning", wait, as_json)
        )
        after = client.collection(collection)
    say(
        f"{collection} went from {before.descriptors:,} to {count(after.descriptors, 'descriptor')}, "
        f"and its index from {decimal(before.index_bytes)} to {decimal(after.index_bytes)}."
    )
    rows = [
        (f"{each.atoms:,}", f"{each.descriptors:,}", "-" if each.top1 is None else f"{each.top1:.3f}")
        for each in result.rounds
    ]
    _section(("atoms", "descriptors", "top1"), rows)
    if rows and not result.held_out:
        say("There were too few files to hold any out, so top1 is too high.")


def learn(
    collection: CollectionName,
    path: Annotated[
        Path | None,
        typer.Argument(help="A folder or a zip of photos, or a video. Without it, the history.", exists=True),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Remove what was learned.")] = False,
    job: Annotated[str | None, typer.Option(help="With --undo: only this job's.", metavar="ID")] = None,
    zip_encoding: remote.ZipEncoding = None,
    wait: Wait = True,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Get better from photos that have no labels: find the taught things, and teach the sure finds."""
    if (path and undo) or (job and not undo):
        raise typer.BadParameter("give either a path to learn from, or --undo with perhaps a --job")
    with remote.connected(url, api_key) as client:
        if undo:
            undone = client.undo_learn(collection, job)
            return (
                remote.say_json(undone) if as_json else say(f"Removed {count(undone.removed, 'reference')}.")
            )
        client.collection(collection)  # before a long upload
        started = client.learn(collection, path, zip_encoding=zip_encoding)
        result = LearnResult.model_validate(_follow(client, started, "Learning", wait, as_json))
    remote.show_skipped(result.skipped)
    for warning in result.warnings:
        remote.note(warning)
    gain = f"{count(result.learned, 'reference')} of {count(len(result.labels), 'label')}"
    say(f"Learned {gain} from {count(result.photos, 'photo')}, in {count(len(result.rounds), 'round')}.")
    _section(("label", "learned"), list(result.labels.items())[:_SHOWN])
    if result.learned:
        say(f"To take it back: insignia learn {collection} --undo --job {started.id}")
    return remote.finish(result.photos or 1, len(result.skipped))  # An empty history is no failure.


def jobs(
    collection: Annotated[str | None, typer.Argument(help="Only this collection's.")] = None,
    cancel: Annotated[str | None, typer.Option(help="Stop this job.", metavar="ID")] = None,
    follow: Annotated[str | None, typer.Option(help="Wait until this job ends.", metavar="ID")] = None,
    status: Annotated[JobStatus | None, typer.Option(help="Only those that have this status.")] = None,
    # INSIGNIA_LIMIT is a recognition's.
    limit: Annotated[int, typer.Option(help="Most jobs listed.", min=1, envvar="INSIGNIA_JOBS_LIMIT")] = 50,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List the newest jobs, cancel one, or wait for one."""
    with remote.connected(url, api_key) as client:
        if cancel or follow:
            found = [client.cancel_job(cancel) if cancel else client.wait(follow or "")]
        else:
            every = client.jobs(collection, status=status)
            found = list(islice(every, limit))
            if next(every, None):
                remote.note(f"These are the newest {limit:,}. Raise --limit to see older ones.")
    header = ("id", "kind", "collection", "status", "done", "")
    remote.listing(
        found,
        as_json,
        header,
        lambda j: (j.id, j.kind, j.collection, j.status, f"{j.progress:.0%}", j.error or j.message or ""),
    )


def collections(
    # Each has a variable of its own, so that one which was set for another command deletes nothing.
    delete: Annotated[
        str | None,
        typer.Option(
            help="Remove this one, with all it holds.", metavar="NAME", envvar="INSIGNIA_DELETE_COLLECTION"
        ),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not ask first.", envvar="INSIGNIA_DELETE_YES")
    ] = False,
    as_json: Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """List the collections, or delete one."""
    with remote.connected(url, api_key) as client:
        if delete is not None:
            _delete(client, client.collection(delete), yes)
            return
        found = list(client.collections())
    header = ("name", "features", "encoding", "labels", "references", "descriptors", "trained")
    remote.listing(found, as_json, header, _collection_row)


def _delete(client: "Client", doomed: Collection, yes: bool) -> None:
    what = f"{doomed.name}, with its {count(doomed.references, 'reference')}"
    if not (yes or sys.stdin.isatty()):
        remote.fail(f"This would delete {what}. Add --yes to do so.")
    if yes or typer.confirm(f"Delete {what}? It cannot be undone.", abort=True, err=True):
        client.delete_collection(doomed.name)
        remote.note(f"Deleted {what}.")


def _collection_row(each: Collection) -> tuple[str, ...]:
    sizes = (f"{number:,}" for number in (each.labels, each.references, each.descriptors))
    return (
        each.name,
        each.features + " + network" * each.network,
        each.encoding,
        *sizes,
        _staleness(each.model),
    )


def _follow(client: "Client", job: Job, title: str, wait: bool, as_json: bool) -> dict[str, Any]:
    """The job's result, where it is still to be shown. Otherwise this ends the command."""
    if not wait:
        print(json.dumps(job.model_dump(mode="json")) if as_json else job.id)
        raise typer.Exit
    job = remote.follow(client, job, title)
    if as_json:
        print(json.dumps(job.result))
        raise typer.Exit
    return job.result or {}


def _staleness(model: TrainedModel | None) -> str:
    if model is None:
        return "never"
    return f"{count(model.changes, 'change')} ago" if model.changes else "up to date"


def _section(header: tuple[str, ...], rows: list[Any]) -> None:
    if rows:
        say()
        remote.table([header, *rows])


def register(app: typer.Typer) -> None:
    remote.add(app, "train", train, "logos", "flowers --mirror --no-wait")
    remote.add(app, "prune", prune, "logos --descriptors 100000", "logos --undo")
    remote.add(app, "learn", learn, "logos photos/", "logos match.mp4", "logos --undo")
    remote.add(app, "jobs", jobs, "logos", "--cancel 5f0c2b")
    remote.add(app, "collections", collections, "--url http://localhost:8001", "--delete logos")
