"""`insignia evaluate`."""

import json
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from insignia import metrics
from insignia.errors import InsigniaError, Invalid
from insignia.models import QueryDetail
from service.cli import query, remote
from service.cli.remote import (
    URL,
    CollectionName,
    Images,
    Json,
    Key,
    Parallel,
    TextEncoding,
    Url,
    ZipEncoding,
    say,
)

if TYPE_CHECKING:
    from insignia.client import Client
    from insignia.evaluation import Evaluation


def evaluate(
    collection: CollectionName,
    lists: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[CSV]...",
            help="Labelled queries, in any form that `import` reads. Several count as one.",
        ),
    ] = None,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Ask the history's reviewed queries, without what they taught.")
    ] = False,
    method: remote.MethodOption = "auto",
    detail: query.Detail = "fine",
    filter: query.Filter = None,
    precision: Annotated[
        float | None, typer.Option(help="Find the threshold for this precision, such as 0.99.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write an HTML page, with curve and pictures.", dir_okay=False)
    ] = None,
    mistakes: Annotated[int, typer.Option(help="How many of the worst to show.", min=0)] = 12,
    as_json: Json = False,
    encoding: TextEncoding = "utf-8",
    zip_encoding: ZipEncoding = None,
    images: Images = None,
    parallel: Parallel = 4,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Measure a collection on files that it was not taught. A row with no label is a stranger."""
    from insignia import datasets, evaluation

    if precision is not None and not 0 < precision < 1:
        raise typer.BadParameter("give a share above 0 and below 1, such as 0.99", param_hint="--precision")
    if not (lists or reviewed):
        raise typer.BadParameter("give a list of labelled queries, or --reviewed")
    if filter and not lists:
        raise typer.BadParameter(
            "a reviewed query is asked with the filter it came with", param_hint="--filter"
        )
    with remote.connected(url, api_key) as client, ExitStack() as stack:
        sets = [
            stack.enter_context(datasets.read(path, encoding, None, images, zip_encoding))
            for path in lists or ()
        ]
        client.collection(collection)
        tests = _reviewed(client, collection) if reviewed else []
        if report:
            report.parent.mkdir(parents=True, exist_ok=True)
        with remote.progress("Asking", len(tests) + sum(len(each.samples) for each in sets)) as show:
            outcome = evaluation.evaluate(
                client,
                collection,
                sets,
                method,
                parallel,
                show,
                detail=detail,
                filter=filter or (),
                reviewed=tests,
            )
        remote.show_skipped(outcome.skipped)
        for warning in (
            sets[0].warnings if len(sets) == 1 else ()
        ):  # one list may name what another leaves out
            remote.note(f"warning: {warning}")
        for cause, answers in outcome.truncated.items():
            query.note_truncation(remote.count(answers, "answer"), [cause])
        if not outcome.answers:
            raise Invalid("There is no query to ask." + " Review some, and keep a few untaught." * reviewed)
        _warn_of_untaught(client, outcome)
        if as_json:
            print(json.dumps(outcome.summary(precision)))
        else:
            _show(outcome, mistakes, precision)
        if report:
            from insignia.report import render

            report.write_text(render(outcome, mistakes, precision), "utf-8")
            remote.note(f"Wrote {report}.")
    remote.finish(len(outcome.answers), len(outcome.skipped))


def _reviewed(client: "Client", collection: str) -> list[QueryDetail]:
    every = [client.query(collection, each.id) for each in client.queries(collection, status="reviewed")]
    tests = [each for each in every if each.testable]
    if len(tests) < len(every):
        remote.note(
            f"Left out {len(every) - len(tests):,} of {len(every):,} reviewed queries: their labels have no "
            "reference but what was taught from them."
        )
    return tests


def _show(outcome: "Evaluation", mistakes: int, precision: float | None) -> None:
    figures, answers = outcome.figures, outcome.answers
    say(
        f"{outcome.collection}, method={outcome.method}: {figures.known:,} known, "
        f"{remote.count(figures.strangers, 'stranger')}"
        + (f", true boxes: {boxes:,}" if (boxes := outcome.box_figures.boxes) else "")
    )
    meanings = metrics.MEANINGS | metrics.BOX_MEANINGS
    shares = ((name, share) for name, share in outcome.shares().items() if share is not None)
    remote.table((name, f"{share:.3f}", meanings[name]) for name, share in shares)
    if precision:
        say()
        say(outcome.threshold(precision)["verdict"])
    wrong = metrics.mistakes(answers)
    if worst := [(outcome.queries[at].sample.path, answers[at]) for at in wrong[:mistakes]]:
        say()
        say(f"Worst mistakes, {len(worst):,} of {len(wrong):,}:")
        rows = [
            (f"{a.first_wrong[1]:.2f}", a.first_wrong[0] or "-", ", ".join(a.truth) or "-", path)
            for path, a in worst
        ]
        remote.table([("score", "answer", "truth", "file"), *rows], "  ")


def _warn_of_untaught(client: "Client", outcome: "Evaluation") -> None:
    """A label that is spelt another way in the list would otherwise look like a fault of recognition."""
    untaught = {label for answer in outcome.answers for label in answer.truth}
    untaught -= {answer.label for answer in outcome.answers}
    with suppress(InsigniaError):  # a key that can only recognise cannot list labels
        if untaught and (untaught := untaught - {label.name for label in client.labels(outcome.collection)}):
            names = ", ".join(map(repr, sorted(untaught)[:5])) + (", ..." if len(untaught) > 5 else "")
            remote.note(f"warning: {outcome.collection} was never taught {names}: those queries must fail.")


def register(app: typer.Typer) -> None:
    remote.add(
        app,
        "evaluate",
        evaluate,
        "logos query.csv",
        "logos --reviewed",
        "logos query.csv unrelated.csv --precision 0.99",
        "logos query.csv unrelated.csv --method vote --report report.html",
    )
